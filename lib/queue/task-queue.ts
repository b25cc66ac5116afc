import type { Queue } from 'bullmq';
import type { Redis } from 'ioredis';
import { openQueue } from './settings.ts';

export const TASK_QUEUE = 'tasks';

/**
 * Long-running work, which a step starts and `decide` observes. The job only names the work: its state is in
 * Kubernetes.
 */
export type Task = { task: 'backup'; backup: string } | { task: 'defragment' };

export type TaskJob = Task & { key: string };

/** A task waits or runs at most once at a time, and is never retried: `decide` asks again if it has to. */
export class TaskQueue {
  readonly queue: Queue<TaskJob>;

  constructor(redis: Redis) {
    this.queue = openQueue(TASK_QUEUE, redis);
  }

  async start(key: string, task: Task): Promise<void> {
    const isBackup = task.task === 'backup';
    const deduplication = { id: `${key}/${isBackup ? `backup/${task.backup}` : task.task}`, keepLastIfActive: true };
    // A job with no priority goes first, and a defragmentation holds up its cluster while it waits.
    await this.queue.add(task.task, { ...task, key }, { deduplication, priority: isBackup ? 1 : undefined });
  }
}
