import { backupsSince } from '../../model/backups.ts';
import type { Decision } from '../../model/decision.ts';
import { nodesWithoutMachine } from '../../model/nodes.ts';
import type { PoolContext } from '../../model/pool.ts';

/** A control-plane Node that has no Machine, and is older than this cluster, can only have come with its initial backup. */
export function deleteNodesOfInitialBackup({ world }: PoolContext): Decision {
  if (world.etcd.initialBackup === undefined) return undefined;
  const old = nodesWithoutMachine(world).find(({ createdAt = Infinity }) => createdAt < backupsSince(world));
  return old && { step: 'delete-node', node: old.name };
}
