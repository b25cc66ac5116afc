import type { Decision } from '../../model/decision.ts';
import { nodesWithoutMachine } from '../../model/nodes.ts';
import { isHealthy, type Pool } from '../../model/pool.ts';

/** A control-plane Node that has no Machine, and is older than the first machine, came with the initial backup. */
export function deleteNodesOfInitialBackup({ world, machines }: Pool): Decision {
  const first = machines.find(({ isFirst }) => isFirst);
  if (world.etcd.initialBackup === undefined || !first) return undefined;
  const old = nodesWithoutMachine(world).find(({ createdAt = Infinity }) => createdAt < first.createdAt);
  return old && { step: 'delete-node', node: old.name };
}

/** Restored data brings back the old Nodes. But a joining machine's Node also appears before its Machine refers to it. */
export function deleteOldNodes({ world, machines }: Pool): Decision {
  const [old] = machines.length > 0 && machines.every(isHealthy) ? nodesWithoutMachine(world) : [];
  return old && { step: 'delete-node', node: old.name };
}
