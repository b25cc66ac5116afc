import { randomUUID } from 'node:crypto';
import type { Redis } from 'ioredis';
import { chooseOwner, LiveWorkers, WORKER_LIFE_MS, type WorkerReport } from '../../lib/queue/live-workers.ts';

// Time for every live worker to report again, after Redis has lost their reports.
const GRACE_MS = 2500;

/** What one worker knows of the live workers, and so of who owns a cluster. Two workers may disagree for a second. */
export class Peers {
  readonly id: string = randomUUID();
  readonly #workers: LiveWorkers;
  #reports = new Map<string, WorkerReport>();
  #owners: string[] = [];
  #reportedAt = -Infinity;
  #graceUntil = 0;

  constructor(redis: Redis) {
    this.#workers = new LiveWorkers(redis);
  }

  /** It is false after a stall or without Redis, when the others may have taken this worker's clusters. */
  get isCurrent(): boolean {
    return performance.now() - this.#reportedAt < WORKER_LIFE_MS;
  }

  isAlive(id: string): boolean {
    return this.#reports.has(id);
  }

  ownerOf(key: string): string | undefined {
    return chooseOwner(key, this.#owners);
  }

  /** Says that this worker is alive, and learns of the others. It gives true if clusters have changed their owners. */
  async refresh(report: WorkerReport): Promise<boolean> {
    const started = performance.now();
    const [wasKnown, reports] = await Promise.all([this.#workers.report(this.id, report), this.#workers.list()]);
    if (this.#reports.size > 0 && !(wasKnown && reports.has(this.id))) this.#graceUntil = performance.now() + GRACE_MS;
    const remembered = performance.now() < this.#graceUntil ? this.#reports : [];
    this.#reports = new Map([...remembered, ...reports, [this.id, report]]);
    this.#reportedAt = started;
    const before = this.#owners.join();
    this.#owners = [...this.#reports].flatMap(([id, { isStopping }]) => (isStopping ? [] : [id])).sort();
    return this.#owners.join() !== before;
  }

  leave(): Promise<void> {
    return this.#workers.remove(this.id);
  }
}
