import { SECRET_PURPOSES, secretName, type SecretPurpose } from '../../../lib/api/names.ts';
import { timestamp } from '../../../lib/kube/objects.ts';
import type { ControlPlanePool } from '../../model/api-server-pool.ts';
import { isStep, wait, type Decision, type Wait } from '../../model/decision.ts';
import { etcdMayExist, type EtcdPool } from '../../model/etcd-pool.ts';
import { hasRestoredEtcd } from '../../model/etcd.ts';
import { isEtcdCaInDoubt } from '../../model/outage.ts';
import type { Pool } from '../../model/pool.ts';
import { lacksEtcdCa, obtainEtcdCa } from '../../model/workload-ca.ts';

/** A root Secret holds a CA or a signing key. The others are derived from one, and so can be issued again at any time. */

const REPLACE = 'Correct it, or delete it so that Quorate issues a new one.';

export function requireFreeNames({ world: { key, takenSecrets }, scope }: Pool): Wait | undefined {
  const purpose = SECRET_PURPOSES.find((each) => takenSecrets[each] && (scope === 'etcd' || each !== 'managed-etcd'));
  if (!purpose) return undefined;
  const clash = `This Cluster needs a Secret named ${secretName(key.name, purpose)}, and that is a Secret of the Cluster ${takenSecrets[purpose]}.`;
  return wait('SecretNameTaken', `${clash} Create this Cluster under another name, or in another namespace.`);
}

export function ensureEtcdSecrets(pool: EtcdPool): Decision {
  const mayBeInUse = etcdMayExist(pool) || pool.machines.length > 0 || hasRestoredEtcd(pool.world);
  const root = ensureRoot(pool, 'managed-etcd', mayBeInUse);
  // The Secrets that the API servers have may still work, and ones issued by the wrong CA would not.
  if (root || hasWrongEtcdCa(pool)) return root;
  return ensureDerived(pool, 'etcd') ?? ensureDerived(pool, 'apiserver-etcd-client');
}

export const hasWrongEtcdCa = (pool: EtcdPool): boolean => etcdMayExist(pool) && isEtcdCaInDoubt(pool.world);

export function ensureControlPlaneSecrets(pool: ControlPlanePool): Decision {
  const mayBeInUse = pool.initialized || pool.machines.length > 0;
  const roots = (['ca', 'sa', 'proxy'] as const).map((purpose) => ensureRoot(pool, purpose, mayBeInUse));
  const etcd = ensureAccessToEtcd(pool, mayBeInUse);
  const next = roots.find(Boolean) ?? requireMatchingKubeconfig(pool) ?? ensureDerived(pool, 'kubeconfig') ?? etcd;
  // No root Secret depends on another, so one step issues all that are missing.
  const purposes = [...roots, etcd].flatMap((each) =>
    isStep(each) && each.step === 'issue-secret' ? each.purposes : [],
  );
  return isStep(next) && roots.includes(next) ? { step: 'issue-secret', purposes } : next;
}

/** The CA may be replaced before it is first used. After that, the kubeconfig that works must not be replaced. */
function requireMatchingKubeconfig({ world, initialized }: ControlPlanePool): Decision {
  const { ours, fromAnotherCa } = world.secrets.kubeconfig ?? {};
  if (!ours || !fromAnotherCa) return undefined;
  if (!initialized) return { step: 'issue-secret', purposes: ['kubeconfig'] };
  const [ca, kubeconfig] = [secretName(world.key.name, 'ca'), secretName(world.key.name, 'kubeconfig')];
  const remedy = `Put back the CA that the API servers have. If they have this one, delete ${kubeconfig}.`;
  return wait('SecretInvalid', `The Secret ${ca} does not hold the CA that signed ${kubeconfig}. ${remedy}`);
}

function ensureAccessToEtcd(pool: ControlPlanePool, mayBeInUse: boolean): Decision {
  switch (pool.world.etcd.mode) {
    case 'managed':
      return undefined;
    case 'unmanaged': {
      const remedy = 'Quorate does not run this etcd, so you have to supply the Secret.';
      return requireSecret(pool, 'etcd', remedy) ?? requireSecret(pool, 'apiserver-etcd-client', remedy);
    }
    case 'stacked':
      if (lacksEtcdCa(pool.world)) return obtainEtcdCa(pool, mayBeInUse);
      return requireSecret(pool, 'etcd', "It must hold the certificate and the key of etcd's CA.");
  }
}

/** Once a machine may depend on a root Secret, it is never issued again: a new one would lock everybody out. */
function ensureRoot(pool: Pool, purpose: SecretPurpose, mayBeInUse: boolean): Decision {
  if (!pool.world.secrets[purpose] && !mayBeInUse) return { step: 'issue-secret', purposes: [purpose] };
  const remedy = mayBeInUse ? 'Restore it from a backup: the running cluster would not trust a new one.' : REPLACE;
  return requireSecret(pool, purpose, remedy) ?? requireUnexpiredCa(pool, purpose);
}

/** No new machine could connect. The front proxy's CA is an exception, because only aggregated APIs depend on it. */
function requireUnexpiredCa({ world, now }: Pool, purpose: SecretPurpose): Decision {
  const { expiresAt = Infinity } = world.secrets[purpose] ?? {};
  if (now < expiresAt || purpose === 'proxy') return undefined;
  const name = secretName(world.key.name, purpose);
  return wait(
    'SecretInvalid',
    `The CA in the Secret ${name} expired at ${timestamp(expiresAt)}. Sign it again, with the same key and subject.`,
  );
}

function ensureDerived(pool: Pool, purpose: SecretPurpose): Decision {
  const secret = pool.world.secrets[purpose];
  const isStale = secret?.problem !== undefined || secret?.hasOldCa || (secret?.renewAt ?? Infinity) <= pool.now;
  if (!secret || (secret.ours && (isStale || secret.orphaned))) return { step: 'issue-secret', purposes: [purpose] };
  return requireSecret(pool, purpose, REPLACE);
}

function requireSecret({ world }: Pool, purpose: SecretPurpose, remedy: string): Wait | undefined {
  const secret = world.secrets[purpose];
  const name = secretName(world.key.name, purpose);
  if (!secret) return wait('SecretNotFound', `The Secret ${name} does not exist, or is empty. ${remedy}`);
  if (secret.problem === undefined) return undefined;
  return wait('SecretInvalid', `The Secret ${name} can't be used: ${secret.problem}. ${remedy}`);
}
