import { randomUUID } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import type { Redis } from 'ioredis';
import { explain } from '../../lib/process/errors.ts';
import type { Logger } from '../../lib/process/log.ts';
import { ClusterQueue } from '../../lib/queue/cluster-queue.ts';
import { ProbeQueue } from '../../lib/queue/probe-queue.ts';
import { PREFIX } from '../../lib/queue/settings.ts';

const CHECK_MS = 500;
const MARKER_SECONDS = 60;

/** Adds clusters to the queue despite outages of Redis: a key stays pending here until Redis has accepted it. */
export class Enqueuer {
  readonly #redis: Redis;
  readonly #queue: ClusterQueue;
  readonly #probes: ProbeQueue;
  readonly #log: Logger;
  readonly #pending = new Set<string>();
  // A Redis key whose absence shows a flush. Each watcher has its own, so that one can't hide a flush from another.
  readonly #marker = `${PREFIX}:watcher:${randomUUID()}`;
  #sending = false;

  constructor(redis: Redis, log: Logger) {
    this.#redis = redis;
    this.#queue = new ClusterQueue(redis);
    this.#probes = new ProbeQueue(redis);
    this.#log = log;
  }

  enqueue(keys: string[]): void {
    for (const key of keys) this.#pending.add(key);
    if (!this.#sending) void this.#send();
  }

  /** Enqueues every cluster at the start and whenever Redis may have lost jobs. Each resync restores missing probes. */
  async run(allKeys: () => string[], resyncMs: number, signal: AbortSignal): Promise<void> {
    const enqueueAll = (reason: string): void => {
      const keys = allKeys();
      this.#log.info({ reason, clusters: keys.length }, 'queueing every cluster');
      this.enqueue(keys);
    };
    // A restart or a failover can bring back older data, with the marker still in it.
    const onReady = (): void => enqueueAll('reconnected');
    this.#redis.on('ready', onReady);
    const restoreProbes = (): void =>
      void this.#probes.ensure(allKeys()).catch((error: unknown) => this.#report(error));
    const resync = setInterval(restoreProbes, resyncMs);
    await this.#wasFlushed();
    enqueueAll('started');
    while (await sleep(CHECK_MS, true, { signal }).catch(() => false)) {
      if (await this.#wasFlushed()) enqueueAll('Redis was emptied');
      else this.enqueue([]);
    }
    clearInterval(resync);
    this.#redis.off('ready', onReady);
  }

  async #wasFlushed(): Promise<boolean> {
    try {
      return (await this.#redis.set(this.#marker, '1', 'EX', MARKER_SECONDS, 'GET')) === null;
    } catch (error) {
      this.#report(error);
      return false;
    }
  }

  async #send(): Promise<void> {
    this.#sending = true;
    // A key is removed before it is sent, so that a change during the send enqueues it again.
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
    // The connection itself logs an outage, once.
    if (this.#redis.status === 'ready') this.#log.warn({ error: explain(error) }, 'queue error');
  }
}
