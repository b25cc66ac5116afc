import type { ClusterKey } from '../../lib/api/cluster-key.ts';
import type { Task } from '../../lib/queue/task-queue.ts';
import type { Clients } from '../clients.ts';
import { runBackup } from '../features/backup/effects/task.ts';
import { runDefragmentation } from '../features/defragmentation/effects/task.ts';

/** A task is work that takes too long for a step. It checks that it is still wanted, so losing or repeating it does no harm. */
export function runTask(clients: Clients, key: ClusterKey, task: Task): Promise<void> {
  return task.task === 'backup' ? runBackup(clients, key, task.backup) : runDefragmentation(clients, key);
}
