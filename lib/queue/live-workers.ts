import { hash } from 'node:crypto';
import type { Redis } from 'ioredis';
import { PREFIX } from './settings.ts';

/** A worker that has not reported for this long counts as lost. */
export const WORKER_LIFE_MS = 4000;
const IDS = `${PREFIX}:workers`;

/** A worker's clusters, by the state of their next probe. */
export interface ProbeCounts {
  /** It is not due yet. */
  delayed: number;
  /** It is due, and may be held back by a pause or by the rate limit. */
  waiting: number;
  /** It is well overdue, because the worker can't keep up. */
  late: number;
  active: number;
}

export interface WorkerReport {
  /** It finishes what it has begun, and owns no cluster. */
  isStopping: boolean;
  probes: ProbeCounts;
}

/** The workers that are alive. Each has a report in Redis that expires, so no two clocks are compared. */
export class LiveWorkers {
  readonly #redis: Redis;

  constructor(redis: Redis) {
    this.#redis = redis;
  }

  /** Gives false if Redis had no earlier report of this worker. */
  async report(id: string, report: WorkerReport): Promise<boolean> {
    const [earlier] = await Promise.all([
      this.#redis.set(reportName(id), JSON.stringify(report), 'PX', WORKER_LIFE_MS, 'GET'),
      this.#redis.sadd(IDS, id),
    ]);
    return earlier !== null;
  }

  async remove(id: string): Promise<void> {
    await Promise.all([this.#redis.del(reportName(id)), this.#redis.srem(IDS, id)]);
  }

  async list(): Promise<Map<string, WorkerReport>> {
    const ids = await this.#redis.smembers(IDS);
    const texts = ids.length === 0 ? [] : await this.#redis.mget(ids.map(reportName));
    const reports = new Map<string, WorkerReport>();
    for (const [index, id] of ids.entries()) {
      const text = texts[index];
      if (text) reports.set(id, JSON.parse(text) as WorkerReport);
      else await this.#redis.srem(IDS, id);
    }
    return reports;
  }
}

/** Rendezvous hashing: when a worker comes or goes, only the clusters that it gains or loses change their owner. */
export function chooseOwner(key: string, workers: Iterable<string>): string | undefined {
  let [owner, highest]: [string | undefined, string] = [undefined, ''];
  for (const worker of workers) {
    const score = hash('sha256', `${worker} ${key}`);
    if (score > highest) [owner, highest] = [worker, score];
  }
  return owner;
}

export function sumProbeCounts(counts: ProbeCounts[]): ProbeCounts {
  const sum = (state: keyof ProbeCounts): number => counts.reduce((total, each) => total + each[state], 0);
  return { delayed: sum('delayed'), waiting: sum('waiting'), late: sum('late'), active: sum('active') };
}

const reportName = (id: string): string => `${PREFIX}:worker:${id}`;
