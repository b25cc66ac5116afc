import { etcdMode, withEndpoints } from '../../../lib/api/control-plane.ts';
import { ANNOTATION, type SecretPurpose } from '../../../lib/api/names.ts';
import { controlPlaneRevision, etcdRevision } from '../../../lib/api/revision.ts';
import { etcdVersion } from '../../../lib/api/versions.ts';
import { isEtcdCluster } from '../../build/machine-metadata.ts';
import type { MachineFacts } from '../../observe/world.ts';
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
  const next = foreign.find((machine) => (machine.orphaned || isFree(machine)) && !machine.paused);
  if (next)
    return { step: 'adopt-machine', machine: next.name, stamps: next.orphaned ? undefined : stampsFor(subject, next) };
  if (foreign.length === 0) return undefined;
  const remedy = 'It adopts Machines that have no controller and are not paused.';
  return wait(
    'ForeignMachines',
    `This ${owner.kind} is not the controller of ${listOf(foreign)}, so it stays still. ${remedy}`,
  );
}

const isFree = ({ candidate, controlled }: MachineFacts): boolean => candidate !== undefined && !controlled;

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
  const purposes: SecretPurpose[] = isEtcdCluster(owner)
    ? ['managed-etcd', 'etcd', 'apiserver-etcd-client']
    : ['ca', 'sa', 'proxy', 'kubeconfig', ...(etcdMode(owner.spec) === 'stacked' ? (['etcd'] as const) : [])];
  const purpose = purposes.find((each) => world.secrets[each]?.orphaned);
  return purpose && { step: 'adopt-secret', purpose };
}
