import type { ControlPlaneRoster } from '../decide/control-plane/roster.ts';
import { isolatedMembers, isQuorumLost, servesApi } from '../decide/shared/outage.ts';
import type { World } from '../observe/world.ts';
import { flag, type Finding } from './conditions.ts';

/** `Available` is false only on evidence. What Quorate can't reach is unknown. */

const type = 'Available';
const unknown = (message?: string): Finding => ({ type, holds: undefined, reason: 'Unreachable', message });

export function etcdAvailable(world: World): Finding {
  const { quorate, trouble } = world.membership;
  if (quorate) return flag(type, true);
  if (servesApi(world)) return flag(type, true, "Quorate can't ask the members, but the API answers from them.");
  return world.record.etcd.clusterId === undefined || isQuorumLost(world)
    ? flag(type, false, trouble)
    : unknown(trouble);
}

export function apiAvailable({ world, initialized, mode }: ControlPlaneRoster): Finding {
  const { workload } = world;
  if (workload.reachable) return flag(type, initialized);
  const isolated = isolatedMembers(world);
  const isDown =
    !initialized || workload.down || isolated !== undefined || (mode !== 'unmanaged' && isQuorumLost(world));
  return isDown ? flag(type, false, isolated ?? workload.trouble) : unknown(workload.trouble);
}
