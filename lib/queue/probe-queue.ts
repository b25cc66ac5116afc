import { Queue, type RateLimiterOptions } from 'bullmq';
import type { Redis } from 'ioredis';
import type { KeyJob } from './cluster-queue.ts';
import { queueOptions } from './settings.ts';

export const PROBE_QUEUE = 'probes';

/** Over all workers together, and evenly spaced. */
export const probeLimiter = (perSecond: number): RateLimiterOptions => ({
  max: 1,
  duration: Math.ceil(1000 / perSecond),
});

/**
 * The clusters that have nothing to do, waiting for their next look. They go on to the queue of clusters at a bounded
 * rate, so however many there are, their probes cost the same and leave the workers free for real work.
 */
export class ProbeQueue {
  readonly queue: Queue<KeyJob, void, 'probe'>;

  constructor(redis: Redis) {
    const defaultJobOptions = { removeOnComplete: true, removeOnFail: true };
    this.queue = new Queue(PROBE_QUEUE, { ...queueOptions(redis), defaultJobOptions });
    // It repeats the connection's errors, which are already logged.
    this.queue.on('error', () => {});
  }

  /** A key has one probe. One that is not due yet is put off. */
  async enqueueAfter(key: string, delayMs: number): Promise<void> {
    const deduplication = { id: key, replace: true, keepLastIfActive: true };
    await this.queue.add('probe', { key }, { delay: Math.ceil(delayMs), deduplication });
  }

  /** Gives a probe to each key that has none. */
  async ensure(keys: string[]): Promise<void> {
    for (const key of keys) await this.queue.add('probe', { key }, { deduplication: { id: key } });
  }
}
