import { MACHINES, MEMBER_CONDITION, POD_CONDITIONS } from '../../lib/api/cluster-api.ts';
import type { KubeApi } from '../../lib/kube/api.ts';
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

/** The health conditions on Machines, under the names and reasons that a KubeadmControlPlane uses. */

const UNREACHABLE = 'ConnectionDown';

export async function writeMachineConditions(kube: KubeApi, world: World, now: number): Promise<void> {
  const writes = managedPools(world, now)
    .filter((pool) => !pauseOf(pool))
    .flatMap((pool) =>
      pool.machines.filter(({ ours, paused }) => ours && !paused).map((each) => write(kube, pool, each)),
    );
  await Promise.all(writes);
}

async function write(kube: KubeApi, pool: Pool, machine: MachineState): Promise<void> {
  const { world, scope, now } = pool;
  const { name, resourceVersion, generation, conditions: stored } = machine;
  const pods = Object.entries(POD_CONDITIONS).filter(
    ([component]) => scope === 'controlPlane' && (component !== 'etcd' || runsMembers(pool)),
  );
  const states = [
    ...pods.map(([component, type]) => ({ type, ...podHealth(world, machine, component) })),
    ...(runsMembers(pool) ? [{ type: MEMBER_CONDITION, ...memberHealth(world, machine) }] : []),
  ];
  const ours = toConditions({ kind: 'Machine', metadata: { generation }, status: { conditions: stored } }, states, now);
  if (ours.every((condition) => stored.some((each) => samePruned(condition, { message: '', ...each })))) return;
  const others = stored.filter(({ type }) => !states.some((state) => state.type === type));
  // The patch replaces the whole list, so the resource version keeps it from undoing a write by Cluster API.
  const patch = { metadata: { resourceVersion }, status: { conditions: [...others, ...ours] } };
  await kube.patch(MACHINES, { ...world.key, name }, patch, 'status');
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
