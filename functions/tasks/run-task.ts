import type { ClusterKey } from '../../lib/cluster-key.ts';
import type { Task } from '../../lib/queue/task-queue.ts';
import type { Ports } from '../ports.ts';
import { runBackup } from './backup.ts';
import { runDefragmentation } from './defragment.ts';

/** Does the work if the cluster still asks for it. A task that is lost or run twice does no harm. */
export function runTask(ports: Ports, key: ClusterKey, task: Task): Promise<void> {
  return task.task === 'backup' ? runBackup(ports, key, task.backup) : runDefragmentation(ports, key);
}
