import { randomUUID } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import type { Redis } from 'ioredis';
import { explain } from '../../lib/process/errors.ts';
import type { Logger } from '../../lib/process/log.ts';
import { ClusterQueue } from '../../lib/queue/cluster-queue.ts';
import { ProbeQueue } from '../../lib/queue/probe-queue.ts';
import { PREFIX } from '../../lib/queue/settings.ts';

const CHECK_MS = 500;
const SENTINEL_SECONDS = 60;

/** Gets keys into the queue, whatever happens to Redis: a key stays pending here until Redis has taken it. */
export class Doorbell {
  readonly #redis: Redis;
  readonly #queue: ClusterQueue;
  readonly #probes: ProbeQueue;
  readonly #log: Logger;
  readonly #pending = new Set<string>();
  // Each watcher has its own, so that one can't hide a flush from another.
  readonly #sentinel = `${PREFIX}:watcher:${randomUUID()}`;
  #sending = false;

  constructor(redis: Redis, log: Logger) {
    this.#redis = redis;
    this.#queue = new ClusterQueue(redis);
    this.#probes = new ProbeQueue(redis);
    this.#log = log;
  }

  ring(keys: string[]): void {
    for (const key of keys) this.#pending.add(key);
    if (!this.#sending) void this.#send();
  }

  /** Rings for every key at the start, and whenever Redis may have lost jobs. A resync sees that each has a probe. */
  async keepRinging(allKeys: () => string[], resyncMs: number, signal: AbortSignal): Promise<void> {
    const ringAll = (reason: string): void => {
      const keys = allKeys();
      this.#log.info({ reason, clusters: keys.length }, 'queueing every cluster');
      this.ring(keys);
    };
    // A restart or a failover can bring back older data, with the sentinel still in it.
    const onReady = (): void => ringAll('reconnected');
    this.#redis.on('ready', onReady);
    const restoreProbes = (): void =>
      void this.#probes.ensure(allKeys()).catch((error: unknown) => this.#report(error));
    const resync = setInterval(restoreProbes, resyncMs);
    await this.#sentinelWasGone();
    ringAll('started');
    while (await sleep(CHECK_MS, true, { signal }).catch(() => false)) {
      if (await this.#sentinelWasGone()) ringAll('Redis was emptied');
      else this.ring([]);
    }
    clearInterval(resync);
    this.#redis.off('ready', onReady);
  }

  async #sentinelWasGone(): Promise<boolean> {
    try {
      return (await this.#redis.set(this.#sentinel, '1', 'EX', SENTINEL_SECONDS, 'GET')) === null;
    } catch (error) {
      this.#report(error);
      return false;
    }
  }

  async #send(): Promise<void> {
    this.#sending = true;
    // Taken out first, so that a key that rings again while it is being sent is sent again.
    for (const key of this.#pending) {
      this.#pending.delete(key);
      try {
        await this.#queue.enqueue(key);
        this.#log.debug({ cluster: key }, 'queued');
      } catch (error) {
        this.#pending.add(key);
        this.#report(error);
        break;
      }
    }
    this.#sending = false;
  }

  #report(error: unknown): void {
    // An outage is logged by the connection, once.
    if (this.#redis.status === 'ready') this.#log.warn({ error: explain(error) }, 'queue error');
  }
}
