import { secretName, type SecretPurpose } from '../../../lib/api/names.ts';
import { timestamp } from '../../../lib/kube/objects.ts';
import { oldCaExpiry, renewalTime } from '../../model/certificates.ts';
import type { ConditionState } from '../../model/conditions.ts';
import { namesOf } from '../../model/decision.ts';
import { pauseOf, type MachineState, type ManagedPool, type Pool } from '../../model/pool.ts';
import { ETCD_SECRETS } from '../../model/world.ts';
import { dueForRenewal } from '../rollout/effective-spec.ts';

const MAX_NOTICE_MS = 30 * 86_400_000;

export interface Certificate {
  name: string;
  expiresAt: number;
  /** By then it should have been renewed long ago. */
  warnAt: number;
}

/** The one that expires first is first. */
export function certificatesOf(pool: Pool): Certificate[] {
  const { world, scope, machines } = pool;
  const entry = (name: string, expiresAt: number | undefined, lifetime: number): Certificate[] =>
    expiresAt === undefined
      ? []
      : [{ name, expiresAt, warnAt: expiresAt - Math.min(MAX_NOTICE_MS, Math.max(0, lifetime / 10)) }];
  const purposes: readonly SecretPurpose[] =
    scope === 'etcd' ? ETCD_SECRETS : ['ca', 'proxy', 'kubeconfig', ...(world.etcdCluster ? [] : ETCD_SECRETS)];
  const ofSecrets = purposes.flatMap((purpose) => {
    const { expiresAt = NaN, renewAt = -Infinity } = world.secrets[purpose] ?? {};
    return entry(`Secret ${secretName(world.key.name, purpose)}`, expiresAt || undefined, 2 * (expiresAt - renewAt));
  });
  // `spec.rollout.before` may put a renewal late. Then it gets half of the remaining time before it counts as stuck.
  const ofMachine = (name: string, machine: MachineState, expiresAt: number | undefined): Certificate[] =>
    entry(name, expiresAt, (expiresAt ?? 0) - machine.createdAt).map((each) => ({
      ...each,
      warnAt: Math.max(each.warnAt, (renewalTime(pool, machine, each.expiresAt) + each.expiresAt) / 2),
    }));
  const ofMachines = machines.flatMap((machine) => [
    ...ofMachine(`Machine ${machine.name}`, machine, machine.expiresAt),
    ...ofMachine(`Machine ${machine.name}, as etcd's client`, machine, machine.etcdClientExpiresAt),
    ...entry(`The CA's certificate on Machine ${machine.name}`, oldCaExpiry(world, scope, machine.name), Infinity),
  ]);
  return [...ofMachines, ...ofSecrets].sort((a, b) => a.expiresAt - b.expiresAt);
}

export function certificatesValid(pool: ManagedPool, certificates: Certificate[]): ConditionState {
  const type = 'CertificatesValid';
  const late = certificates.find(({ warnAt }) => warnAt <= pool.now);
  const held = late ? undefined : describeHeldRenewal(pool);
  if (held !== undefined) return { type, holds: false, reason: 'RenewalPaused', message: held };
  if (!late) return { type, holds: true, reason: 'Valid' };
  const [reason, verb] = late.expiresAt <= pool.now ? ['Expired', 'expired'] : ['ExpiringSoon', 'expires'];
  return { type, holds: false, reason, message: `${late.name} ${verb} at ${timestamp(late.expiresAt)}.` };
}

/** A renewal that is due but held up is reported at once, which is months before the certificate expires. */
function describeHeldRenewal(pool: ManagedPool): string | undefined {
  const { world, scope, now } = pool;
  const machines = dueForRenewal(pool).filter(({ deleting }) => !deleting);
  const purpose = scope === 'etcd' ? 'apiserver-etcd-client' : 'kubeconfig';
  const { ours, renewAt = Infinity } = world.secrets[purpose] ?? {};
  const pause = pauseOf(pool);
  if (machines.length === 0) {
    const name = secretName(world.key.name, purpose);
    return pause && ours && renewAt <= now
      ? `The Secret ${name} is due for renewal, which a pause stops. ${pause.message}`
      : undefined;
  }
  const cause = pause ? `a pause stops that. ${pause.message}` : describeOtherHold(pool);
  return cause && `The certificates of ${namesOf(machines)} are due for renewal, and ${cause}`;
}

function describeOtherHold(pool: ManagedPool): string | undefined {
  const { world, scope, rolloutBlocker } = pool;
  const { controlPlane } = world;
  if (dueForRenewal(pool).some(({ paused }) => paused)) return 'a paused Machine is not replaced.';
  if (scope === 'etcd' && controlPlane && pauseOf({ ...pool, scope: 'controlPlane', owner: controlPlane }))
    return `that needs new API servers, but the ${controlPlane.kind} is paused.`;
  const mixed =
    "the rollout is stopped while the machines have different specs. It goes on by itself in the last tenth of the certificates' life.";
  return rolloutBlocker && mixed;
}
