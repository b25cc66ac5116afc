import { randomUUID } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import type { Redis } from 'ioredis';
import { explain } from '../../lib/process/errors.ts';
import type { Logger } from '../../lib/process/log.ts';
import { ChangeMarks, type Marks, type WatchScope } from '../../lib/queue/change-marks.ts';
import { ClusterQueue } from '../../lib/queue/cluster-queue.ts';
import { ProbeQueue } from '../../lib/queue/probe-queue.ts';
import { PREFIX } from '../../lib/queue/settings.ts';

const CHECK_MS = 500;
const MARKER_SECONDS = 60;

interface Watches extends WatchScope {
  /** It is false while a watch is failing. */
  isWatching(): boolean;
}

/**
 * Adds clusters to the queue, and marks their changes for the workers' caches. It does so despite outages of Redis: a key
 * stays pending here until Redis has accepted it.
 */
export class Enqueuer {
  readonly #redis: Redis;
  readonly #queue: ClusterQueue;
  readonly #probes: ProbeQueue;
  readonly #log: Logger;
  readonly #marks: ChangeMarks;
  readonly #watches: Watches;
  readonly #pending = new Set<string>();
  readonly #pendingMarks = new Map<string, Marks['kinds']>();
  /** A new one makes the workers drop all that they have cached. */
  #term = '';
  // A Redis key whose absence shows a flush. Each watcher has its own, so that one can't hide a flush from another.
  readonly #marker = `${PREFIX}:watcher:${randomUUID()}`;
  #sending = false;

  constructor(redis: Redis, watches: Watches, log: Logger) {
    this.#watches = watches;
    this.#marks = new ChangeMarks(redis);
    this.#redis = redis;
    this.#queue = new ClusterQueue(redis);
    this.#probes = new ProbeQueue(redis);
    this.#log = log;
  }

  enqueue(keys: string[]): void {
    for (const key of keys) this.#pending.add(key);
    if (!this.#sending) void this.#send();
  }

  /** The next call of `enqueue` sends it. */
  mark(key: string, kind: string, mark: string): void {
    this.#pendingMarks.set(key, { ...this.#pendingMarks.get(key), [kind]: mark });
  }

  /** Enqueues every cluster at the start and whenever Redis may have lost jobs. Each resync restores missing probes. */
  async run(allKeys: () => string[], resyncMs: number, signal: AbortSignal): Promise<void> {
    const enqueueAll = (reason: string): void => {
      const keys = allKeys();
      this.#log.info({ reason, clusters: keys.length }, 'queueing every cluster');
      this.#term = randomUUID();
      this.#renewTerm();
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
      if (this.#watches.isWatching()) this.#renewTerm();
    }
    clearInterval(resync);
    this.#redis.off('ready', onReady);
  }

  #renewTerm(): void {
    this.#marks.renewTerm(this.#watches, this.#term).catch((error: unknown) => this.#report(error));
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
    try {
      while (this.#pending.size + this.#pendingMarks.size > 0) {
        const [key = ''] = this.#pending.size > 0 ? this.#pending : this.#pendingMarks.keys();
        await this.#sendOne(key);
      }
    } catch (error) {
      this.#report(error);
    }
    this.#sending = false;
  }

  /** A key is removed before it is sent, so that a change during the send makes it pending again. */
  async #sendOne(key: string): Promise<void> {
    const isDue = this.#pending.delete(key);
    const kinds = this.#pendingMarks.get(key);
    this.#pendingMarks.delete(key);
    try {
      // Redis runs one connection's commands in order, so the job can't find the marks from before the change.
      await Promise.all([kinds && this.#marks.set(key, kinds), isDue && this.#queue.enqueue(key)]);
      if (isDue) this.#log.debug({ cluster: key }, 'queued');
    } catch (error) {
      if (isDue) this.#pending.add(key);
      if (kinds) this.#pendingMarks.set(key, { ...kinds, ...this.#pendingMarks.get(key) });
      throw error;
    }
  }

  #report(error: unknown): void {
    // The connection itself logs an outage, once.
    if (this.#redis.status === 'ready') this.#log.warn({ error: explain(error) }, 'queue error');
  }
}
