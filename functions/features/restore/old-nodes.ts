import type { Decision } from '../../model/decision.ts';
import { nodesWithoutMachine } from '../../model/nodes.ts';
import type { Pool } from '../../model/pool.ts';

/** A control-plane Node that has no Machine, and is older than the first machine, came with the initial backup. */
export function deleteNodesOfInitialBackup({ world, machines }: Pool): Decision {
  const first = machines.find(({ isFirst }) => isFirst);
  if (world.etcd.initialBackup === undefined || !first) return undefined;
  const old = nodesWithoutMachine(world).find(({ createdAt = Infinity }) => createdAt < first.createdAt);
  return old && { step: 'delete-node', node: old.name };
}
