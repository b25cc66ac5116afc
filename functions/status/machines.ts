import { MACHINES, MEMBER_CONDITION, POD_CONDITIONS, UP_TO_DATE } from '../../lib/api/cluster-api.ts';
import { ANNOTATION } from '../../lib/api/names.ts';
import type { KubeApi } from '../../lib/kube/api.ts';
import { timestamp, type Condition } from '../../lib/kube/objects.ts';
import { samePruned } from '../../lib/kube/prune.ts';
import { isKnownDown } from '../model/api-server-pool.ts';
import type { ConditionState } from '../model/conditions.ts';
import { managedPools } from '../model/etcd-pool.ts';
import { runsMembers } from '../model/etcd.ts';
import { isVoter } from '../model/members.ts';
import { nodeOf } from '../model/nodes.ts';
import { isQuorumLost } from '../model/outage.ts';
import { isNew, pauseOf, type MachineState, type Pool } from '../model/pool.ts';
import type { World } from '../model/world.ts';
import { toConditions } from './conditions.ts';

/** What Quorate reports on its Machines, under the names and reasons that a KubeadmControlPlane uses. */

const UNREACHABLE = 'ConnectionDown';

/** Gives whether it has changed something that the next decision or status depends on. */
export async function writeMachineReports(kube: KubeApi, world: World, now: number): Promise<boolean> {
  const writes = managedPools(world, now)
    .filter((pool) => !pauseOf(pool))
    .flatMap((pool) =>
      pool.machines.filter(({ ours, paused }) => ours && !paused).map((each) => report(kube, pool, each)),
    );
  return (await Promise.all(writes)).includes(true);
}

async function report(kube: KubeApi, pool: Pool, machine: MachineState): Promise<boolean> {
  const { deleting, outdated, markedUpToDate } = machine;
  await writeConditions(kube, pool, machine);
  await noteCertificateExpiry(kube, pool, machine);
  const hasChangedUpToDate = !deleting && markedUpToDate !== !outdated;
  // Status sums up that condition of the etcd Machines. On any Machine, a rollout does not count as over while it is false.
  return hasChangedUpToDate && (pool.scope === 'etcd' || markedUpToDate === false);
}

async function writeConditions(kube: KubeApi, pool: Pool, machine: MachineState): Promise<void> {
  const { world, scope, now } = pool;
  const { name, generation, conditions: stored } = machine;
  const pods = Object.entries(POD_CONDITIONS).filter(
    ([component]) => scope === 'controlPlane' && (component !== 'etcd' || runsMembers(pool)),
  );
  const states = [
    ...pods.map(([component, type]) => ({ type, ...podHealth(world, machine, component) })),
    ...(runsMembers(pool) ? [{ type: MEMBER_CONDITION, ...memberHealth(world, machine) }] : []),
    upToDate(pool, machine),
  ];
  const ours = toConditions({ kind: 'Machine', metadata: { generation }, status: { conditions: stored } }, states, now);
  // Cluster API changes a Machine's spec twice while it boots, which is no reason to write the same conditions again.
  const comparable = (each: Condition): Condition => ({
    message: '',
    ...each,
    ...(isNew(machine) && { observedGeneration: undefined }),
  });
  if (ours.every((condition) => stored.some((each) => samePruned(comparable(condition), comparable(each))))) return;
  await kube.patch(MACHINES, { ...world.key, name }, { status: { conditions: ours } }, 'conditions');
}

/** Cluster API leaves this condition to a Machine's owner, and counts it in the Cluster's status. */
function upToDate({ owner }: Pool, { outdated }: MachineState): ConditionState {
  const message = `* It does not match the spec of ${owner.kind} ${owner.metadata.name}`;
  return outdated
    ? { type: UP_TO_DATE, holds: false, reason: 'NotUpToDate', message }
    : { type: UP_TO_DATE, holds: true, reason: 'UpToDate' };
}

/**
 * Cluster API copies this annotation to the Machine's `status.certificatesExpiryDate`. It has only a date that was read from
 * the API server, and never one that is assumed.
 */
async function noteCertificateExpiry(
  kube: KubeApi,
  { world, scope, owner }: Pool,
  machine: MachineState,
): Promise<void> {
  const expiresAt = nodeOf(world, machine)?.expiresAt ?? Infinity;
  if (scope !== 'controlPlane' || machine.deleting || expiresAt === Infinity) return;
  const key = ANNOTATION.certificatesExpiry;
  // If the template has the annotation, the two would overwrite each other.
  if (owner.spec.machineTemplate.metadata?.annotations?.[key] !== undefined) return;
  const expiry = timestamp(expiresAt);
  if (machine.annotations[key] === expiry) return;
  const metadata = { uid: machine.uid, annotations: { [key]: expiry } };
  await kube.patch(MACHINES, { ...world.key, name: machine.name }, { metadata });
}

type State = Omit<ConditionState, 'type'>;

function podHealth(world: World, machine: MachineState, component: string): State {
  const { workload } = world;
  const node = nodeOf(world, machine);
  if (machine.deleting) return { holds: false, reason: 'Deleting' };
  if (node?.unreadyComponents?.includes(component) === false) return { holds: true, reason: 'Running' };
  if (isNew(machine)) return { holds: false, reason: 'Provisioning' };
  if (component === 'kube-apiserver' && isKnownDown(world, machine))
    return { holds: false, reason: 'Failed', message: 'The API server is not running.' };
  if (!workload.reachable)
    return { holds: undefined, reason: UNREACHABLE, message: "Quorate can't reach the workload cluster's API." };
  if (!node) return { holds: false, reason: 'DoesNotExist', message: 'The machine has no Node.' };
  return node.unreadyComponents === undefined
    ? { holds: undefined, reason: 'InspectionFailed', message: 'The kubelet has stopped reporting.' }
    : { holds: false, reason: 'Failed', message: `The Pod ${component}-${node.name} is not ready.` };
}

function memberHealth(world: World, machine: MachineState): State {
  const { member } = machine;
  const not = (message: string): State => ({ holds: false, reason: 'NotHealthy', message });
  if (machine.deleting) return { holds: false, reason: 'Deleting' };
  if (member?.healthy && !member.learner) return { holds: true, reason: 'Healthy' };
  if (isQuorumLost(world) && !isNew(machine)) return not('etcd has no quorum.');
  if (isNew(machine) && !isVoter(machine)) return not('The machine has no voting etcd member yet.');
  if (!world.etcd.hasQuorum || member?.seenByPeers || machine.state === 'unknown')
    return { holds: undefined, reason: UNREACHABLE, message: "Quorate can't reach this machine's etcd member." };
  return not(member ? 'Its etcd member is not healthy.' : 'The machine has no etcd member.');
}
