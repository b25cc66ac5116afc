import type { ControlPlanePool } from '../model/api-server-pool.ts';
import { simpleCondition, type ConditionState } from '../model/conditions.ts';
import { apiProvesQuorum, describeIsolatedMembers, isQuorumLost } from '../model/outage.ts';
import type { World } from '../model/world.ts';

/** `Available` is false only on evidence. If Quorate can't reach something, it is unknown. */

const type = 'Available';
const unknown = (message?: string): ConditionState => ({ type, holds: undefined, reason: 'Unreachable', message });

export function etcdAvailable(world: World): ConditionState {
  const { hasQuorum, problem } = world.etcd;
  if (hasQuorum) return simpleCondition(type, true);
  if (apiProvesQuorum(world))
    return simpleCondition(type, true, "Quorate can't ask the members, but the API answers from them.");
  // The etcd of an EtcdMaintenance may have run for years before Quorate first reaches it.
  const isDown = (!world.maintenance && world.record.etcd.clusterId === undefined) || isQuorumLost(world);
  return isDown ? simpleCondition(type, false, problem) : unknown(problem);
}

export function apiAvailable({ world, initialized }: ControlPlanePool): ConditionState {
  const { workload, etcd } = world;
  if (workload.reachable) return simpleCondition(type, initialized);
  const isolated = describeIsolatedMembers(world);
  const isDown =
    !initialized || workload.down || isolated !== undefined || (etcd.mode !== 'unmanaged' && isQuorumLost(world));
  return isDown ? simpleCondition(type, false, isolated ?? workload.problem) : unknown(workload.problem);
}
