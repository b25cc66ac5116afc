import { randomUUID } from 'node:crypto';
import type { Redis } from 'ioredis';
import { LRUCache } from 'lru-cache';
import type { KeyJob } from '../../lib/queue/cluster-queue.ts';
import { Inbox } from '../../lib/queue/inbox.ts';
import type { Peers } from './peers.ts';

const REPEAT_MS = 500;
const REMEMBERED_REQUESTS = 4096;

export type QueuedJob = KeyJob & { queuedAt: number };

type Request = { id: string; from: string; job: QueuedJob };
type Reply = { id: string; hasRun: boolean };

/**
 * Lets a cluster's owner run a job that another worker has taken. That worker keeps the job active in BullMQ until the
 * owner answers, so the queue's guarantees hold, and no job depends on the owner staying alive.
 */
export class Handover {
  readonly #peers: Peers;
  readonly #inbox: Inbox<Request | Reply>;
  readonly #run: (job: QueuedJob) => Promise<boolean>;
  readonly #awaited = new Map<string, (hasRun: boolean) => void>();
  /** A request is repeated until it is answered, and must run only once. */
  readonly #received = new LRUCache<string, { hasRun?: boolean }>({ max: REMEMBERED_REQUESTS });

  /** `run` is given other workers' jobs. It gives false to decline one, and must not throw. */
  constructor(redis: Redis, peers: Peers, run: (job: QueuedJob) => Promise<boolean>) {
    this.#peers = peers;
    this.#run = run;
    this.#inbox = new Inbox(redis, peers.id, (message) => {
      if ('job' in message) void this.#answer(message);
      else this.#awaited.get(message.id)?.(message.hasRun);
    });
  }

  /** Gives false if the job is left to this worker: it is the owner, or the owner has declined. */
  async offer(job: QueuedJob): Promise<boolean> {
    for (;;) {
      const owner = this.#peers.ownerOf(job.key);
      if (owner === undefined || owner === this.#peers.id) return false;
      const hasRun = await this.#ask(owner, job);
      if (hasRun !== undefined) return hasRun;
    }
  }

  /** Drops the requests that have not been read yet. Those that still matter are repeated. */
  discard(): Promise<void> {
    return this.#inbox.clear(this.#peers.id);
  }

  /** The jobs that still wait end without running. Disconnect from Redis at once, so that it keeps them for another worker. */
  close(): void {
    this.#inbox.close();
    for (const settle of this.#awaited.values()) settle(true);
  }

  /** Gives nothing if the owner is lost before it answers. */
  async #ask(owner: string, job: QueuedJob): Promise<boolean | undefined> {
    const request = { id: randomUUID(), from: this.#peers.id, job };
    const { promise, resolve } = Promise.withResolvers<boolean | undefined>();
    this.#awaited.set(request.id, resolve);
    this.#send(owner, request);
    const repeating = setInterval(() => {
      if (!this.#peers.isAlive(owner)) resolve(undefined);
      else if (this.#peers.isCurrent) this.#send(owner, request);
    }, REPEAT_MS);
    try {
      return await promise;
    } finally {
      clearInterval(repeating);
      this.#awaited.delete(request.id);
    }
  }

  async #answer({ id, from, job }: Request): Promise<void> {
    let state = this.#received.get(id);
    if (!state) {
      state = {};
      this.#received.set(id, state);
      state.hasRun = await this.#run(job);
    }
    if (state.hasRun !== undefined) this.#send(from, { id, hasRun: state.hasRun });
  }

  #send(to: string, message: Request | Reply): void {
    // The request is repeated if it or its reply is lost.
    this.#inbox.send(to, message).catch(() => {});
  }
}
