import type { Queue } from 'bullmq';
import type { Redis } from 'ioredis';
import type { KeyJob } from './cluster-queue.ts';
import { openQueue, PREFIX } from './settings.ts';

export const PROBE_QUEUE = 'probes';
const PROBED = `${PREFIX}:probed`;

/** The clusters that are to be probed. Each worker probes its share of them from a timer, so a probe is not a job. */
export class ProbeQueue {
  /** Pausing it stops the probes. Only earlier releases add jobs to it, each of which names a cluster to probe. */
  readonly queue: Queue<KeyJob, void, 'probe'>;
  readonly #redis: Redis;

  constructor(redis: Redis) {
    this.queue = openQueue(PROBE_QUEUE, redis);
    this.#redis = redis;
  }

  async ensure(keys: string[]): Promise<void> {
    if (keys.length > 0) await this.#redis.sadd(PROBED, keys);
  }

  async remove(key: string): Promise<void> {
    await this.#redis.srem(PROBED, key);
  }

  count(): Promise<number> {
    return this.#redis.scard(PROBED);
  }

  keys(): Promise<string[]> {
    return this.#redis.smembers(PROBED);
  }
}
