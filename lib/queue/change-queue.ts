import type { Queue, RateLimiterOptions } from 'bullmq';
import type { Redis } from 'ioredis';
import type { ChangeProgress } from '../api/change-progress.ts';
import type { KeyJob } from './cluster-queue.ts';
import { openQueue, PREFIX } from './settings.ts';

export const CHANGE_QUEUE = 'changes';

/** Spaces the jobs' starts across all workers, so that after an outage a fleet does not catch up all at once. */
export const CHANGE_LIMITER: RateLimiterOptions = { max: 1, duration: 40 };

const PROGRESS_SECONDS = 7 * 86_400;

/** Has one job for each cluster whose changes are logged. A job copies them for half a minute, and queues the next. */
export class ChangeQueue {
  readonly queue: Queue<KeyJob, void, 'copy'>;
  readonly #redis: Redis;

  constructor(redis: Redis) {
    this.queue = openQueue(CHANGE_QUEUE, redis);
    this.#redis = redis;
  }

  /** If the cluster's job is running, the next one starts when that ends. */
  async ensure(key: string): Promise<void> {
    await Promise.all([
      this.queue.add('copy', { key }, { deduplication: { id: key, keepLastIfActive: true } }),
      this.#redis.set(progressKey(key), JSON.stringify({ since: Date.now() }), 'EX', PROGRESS_SECONDS, 'NX'),
    ]);
  }

  async progress(key: string): Promise<ChangeProgress | undefined> {
    const text = await this.#redis.get(progressKey(key));
    return text === null ? undefined : (JSON.parse(text) as ChangeProgress);
  }

  async report(key: string, progress: ChangeProgress): Promise<void> {
    await this.#redis.set(progressKey(key), JSON.stringify(progress), 'EX', PROGRESS_SECONDS);
  }
}

const progressKey = (key: string): string => `${PREFIX}:change-progress:${key}`;
