import type { Queue, RateLimiterOptions } from 'bullmq';
import type { Redis } from 'ioredis';
import type { KeyJob } from './cluster-queue.ts';
import { openQueue } from './settings.ts';

export const PROBE_QUEUE = 'probes';

/** Limits the rate of probes across all workers, and spaces them evenly. */
export const probeLimiter = (perSecond: number): RateLimiterOptions => ({
  max: 1,
  duration: Math.ceil(1000 / perSecond),
});

/**
 * Holds idle clusters until their next health check. They move to the cluster queue at a limited rate, so that probing
 * costs the same however many clusters there are, and leaves the workers free for those with work to do.
 */
export class ProbeQueue {
  readonly queue: Queue<KeyJob, void, 'probe'>;

  constructor(redis: Redis) {
    this.queue = openQueue(PROBE_QUEUE, redis);
  }

  /** Schedules the key's probe. A key has one probe, so this postpones any that is not due yet. */
  async enqueueAfter(key: string, delayMs: number): Promise<void> {
    const deduplication = { id: key, replace: true, keepLastIfActive: true };
    await this.queue.add('probe', { key }, { delay: Math.ceil(delayMs), deduplication });
  }

  /** Schedules a probe for each key that has none. */
  async ensure(keys: string[]): Promise<void> {
    for (const key of keys) await this.queue.add('probe', { key }, { deduplication: { id: key } });
  }
}
