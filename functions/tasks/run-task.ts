import type { ClusterKey } from '../../lib/api/cluster-key.ts';
import type { Task } from '../../lib/queue/task-queue.ts';
import type { Clients } from '../clients.ts';
import { runBackup } from './backup.ts';
import { runDefragmentation } from './defragment.ts';

/** Does the work if the cluster still asks for it. A task that is lost or run twice does no harm. */
export function runTask(clients: Clients, key: ClusterKey, task: Task): Promise<void> {
  return task.task === 'backup' ? runBackup(clients, key, task.backup) : runDefragmentation(clients, key);
}
