import type { Queue } from 'bullmq';
import type { Redis } from 'ioredis';
import { openQueue } from './settings.ts';

export const CLUSTER_QUEUE = 'clusters';

export interface KeyJob {
  /** `namespace/name` */
  key: string;
  /** How many times in a row the key has gone to the front of the queue. */
  streak?: number;
}

// A cluster that never runs out of steps must not keep others waiting.
const LONGEST_STREAK = 8;

/**
 * BullMQ as a work queue: a key waits at most once, runs at most once, and runs again if it is queued while running.
 * That holds only while reconcile jobs are never delayed or retried, so a delay is a separate job that queues the key.
 */
export class ClusterQueue {
  readonly queue: Queue<KeyJob, void, 'reconcile' | 'timer'>;

  constructor(redis: Redis) {
    this.queue = openQueue(CLUSTER_QUEUE, redis);
  }

  async enqueue(key: string): Promise<void> {
    await this.queue.add('reconcile', { key }, { deduplication: { id: key, keepLastIfActive: true } });
  }

  /** Whether a reconcile of the key is waiting or running. */
  async hasJob(key: string): Promise<boolean> {
    const id = await this.queue.getDeduplicationJobId(key);
    return id !== null && (await this.queue.getJob(id)) !== undefined;
  }

  /** Requeues a running key at the front, so that a cluster's steps follow each other closely. */
  async resume({ key, streak = 0 }: KeyJob): Promise<void> {
    if (streak >= LONGEST_STREAK) return this.enqueue(key);
    const deduplication = { id: key, keepLastIfActive: true };
    await this.queue.add('reconcile', { key, streak: streak + 1 }, { deduplication, lifo: true });
  }

  /** Queues the key after a delay. A key has one timer, so this replaces any earlier one. */
  async enqueueAfter(key: string, delayMs: number): Promise<void> {
    const deduplication = { id: `timer/${key}`, replace: true, keepLastIfActive: true };
    await this.queue.add('timer', { key }, { delay: Math.max(1, Math.ceil(delayMs)), deduplication });
  }
}
