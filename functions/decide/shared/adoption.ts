import { etcdMode, specEndpoints, withEndpoints } from '../../../lib/api/control-plane.ts';
import { ANNOTATION, type SecretPurpose } from '../../../lib/api/names.ts';
import { controlPlaneRevision, etcdRevision } from '../../../lib/api/revision.ts';
import { canFollow, etcdVersion } from '../../../lib/api/versions.ts';
import { normalizeEndpoints } from '../../../lib/etcd/endpoints.ts';
import { isEtcdCluster } from '../../build/machine-metadata.ts';
import { STACKED_PURPOSES } from '../../observe/secrets.ts';
import type { MachineFacts, SecretFacts } from '../../observe/world.ts';
import type { Stamps } from '../../steps/adopt-machine.ts';
import { listOf, wait, type Verdict } from '../decision.ts';
import { memberAt } from './quorum.ts';
import type { Case } from './roster.ts';

/** Machines and Secrets that were here before their owner. */

// No spec has this hash, so the machine is outdated.
const UNMATCHED = 'unmatched';

/** One at a time, and only those that have no controller. Beside any other, nothing is done at all. */
export function adoptMachines(subject: Case): Verdict {
  const { world, scope, owner } = subject;
  const foreign = world.machines[scope].filter((machine) => !machine.ours);
  const elsewhere = foreign.filter((machine) => isFree(machine) && usesAnotherEtcd(subject, machine));
  if (elsewhere.length > 0) {
    const remedy = 'Give it the etcd that they use: stacked, their endpoints, or an EtcdCluster that has adopted it.';
    return wait(
      'ForeignMachines',
      `${listOf(elsewhere)} may use another etcd than this ${owner.kind}. ${remedy}`,
      2000,
    );
  }
  const distant = foreign.find(
    (each) => isFree(each) && scope !== 'etcd' && !canFollow(each.version ?? '', owner.spec.version),
  );
  if (distant) {
    const remedy = 'Set spec.version to that minor version, or to the next.';
    return wait('ForeignMachines', `${distant.name} runs ${distant.version}, so it is not adopted. ${remedy}`);
  }
  const next = foreign.find((machine) => (machine.orphaned || isFree(machine)) && !machine.paused);
  if (next)
    return { step: 'adopt-machine', machine: next.name, stamps: next.orphaned ? undefined : stampsFor(subject, next) };
  if (foreign.length === 0) return undefined;
  const remedy = `It adopts Machines that have no controller and are not paused${scope === 'etcd' ? ', if it has spec.adopt' : ''}.`;
  return wait(
    'ForeignMachines',
    `This ${owner.kind} is not the controller of ${listOf(foreign)}, so it stays still. ${remedy}`,
  );
}

const isFree = ({ candidate, controlled }: MachineFacts): boolean => candidate !== undefined && !controlled;

/** Its replacement would start without the cluster's data. */
function usesAnotherEtcd({ world, owner }: Case, { candidate, etcdEndpoints }: MachineFacts): boolean {
  if (isEtcdCluster(owner) || candidate?.stacked === undefined) return false;
  const mode = etcdMode(owner.spec);
  if (mode === 'stacked' || candidate.stacked) return candidate.stacked !== (mode === 'stacked');
  const known =
    mode === 'managed' ? world.membership.members.map(({ endpoint }) => endpoint) : specEndpoints(owner.spec);
  return !normalizeEndpoints(known).some((endpoint) => etcdEndpoints?.includes(endpoint));
}

export function stampsFor({ world, owner }: Case, machine: MachineFacts): Stamps {
  const { candidate, etcdEndpoints, addresses, createdAt } = machine;
  if (isEtcdCluster(owner)) {
    const member = memberAt(world.membership, addresses);
    const runsSpec = member?.version === undefined || member.version === etcdVersion(owner.spec.version);
    return { revision: candidate?.matches && runsSpec ? etcdRevision(owner.spec) : UNMATCHED };
  }
  // With its own endpoints, which the spec may not have been given yet.
  const built = etcdMode(owner.spec) === 'stacked' ? owner.spec : withEndpoints(owner.spec, etcdEndpoints ?? []);
  const { renewAt = Infinity, expiresAt = 0 } = world.secrets['apiserver-etcd-client'] ?? {};
  const bootedWithIt = 2 * renewAt - expiresAt <= createdAt;
  return {
    revision: candidate?.matches ? controlPlaneRevision(built) : UNMATCHED,
    etcdEndpoints,
    etcdClientExpiresAt: bootedWithIt ? expiresAt : undefined,
  };
}

/** They lost their owner when the machines did. Nobody else would renew them, or delete them with the cluster. */
export function adoptSecrets({ world, scope, owner }: Case): Verdict {
  const inherits = isEtcdCluster(owner)
    ? owner.spec.adopt !== undefined
    : world.machines[scope].some(({ annotations }) => ANNOTATION.adopted in annotations);
  if (!inherits) return undefined;
  const purposes: readonly SecretPurpose[] = isEtcdCluster(owner)
    ? ['managed-etcd', 'etcd', 'apiserver-etcd-client']
    : STACKED_PURPOSES.filter((purpose) => purpose !== 'etcd' || etcdMode(owner.spec) === 'stacked');
  const keeper = (scope === 'etcd' ? owner : world.cluster)?.metadata.uid;
  // A KubeadmControlPlane makes itself the owner of external etcd's Secrets, and renews none of them.
  const isUnkept = ({ orphaned, ours, owners, bequeathed }: SecretFacts): boolean =>
    orphaned ||
    (bequeathed && !owners.includes(keeper ?? '')) ||
    (scope === 'etcd' && !ours && owners.every((uid) => uid === world.controlPlane?.metadata.uid));
  const purpose = purposes.find((each) => world.secrets[each] && isUnkept(world.secrets[each]));
  return purpose && { step: 'adopt-secret', purpose };
}
