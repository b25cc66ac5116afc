import type { Redis } from 'ioredis';
import { ClusterQueue } from './cluster-queue.ts';
import { ProbeQueue } from './probe-queue.ts';
import { PREFIX } from './settings.ts';

/** When each cluster was last observed. This is kept in Redis, because status gets no write while nothing changes. */

const TIMES = `${PREFIX}:observed`;
const PROBE_SETTINGS = `${PREFIX}:probe-settings`;
// Time for a slow reconcile, or for a killed worker's clusters to go to another.
const MARGIN_MS = 10_000;
// These stand in for the workers' settings until a worker has said what they are.
const ASSUMED: ProbeSettings = { probeMs: 55_000, probesPerSecond: 3 };
const MEMORY_MS = 60_000;

export interface ProbeSettings {
  probeMs: number;
  probesPerSecond?: number;
}

export type QueueProblem = 'unreachable' | 'paused' | 'probes-paused' | 'no-workers';

export async function noteObservation(redis: Redis, key: string, settings: ProbeSettings): Promise<void> {
  await Promise.all([redis.hset(TIMES, key, Date.now()), redis.set(PROBE_SETTINGS, JSON.stringify(settings))]);
}

export async function observationTimes(redis: Redis, keys: string[]): Promise<(number | undefined)[]> {
  const times = keys.length === 0 ? [] : await redis.call('HMGET', [TIMES, ...keys]);
  return (times as (string | null)[]).map((time) => (time === null ? undefined : Number(time)));
}

export async function forgetObservation(redis: Redis, key: string): Promise<void> {
  await redis.hdel(TIMES, key);
}

/** What workers have noted, for those who report on it. It remembers the times through a flush or an outage of Redis. */
export class Observations {
  /** What keeps every cluster from being observed. */
  problem: QueueProblem | undefined;
  /** The clusters that have missed two probes, each with the time since which it has not been observed. */
  overdue: ReadonlyMap<string, number> = new Map();
  readonly #redis: Redis;
  readonly #clusters: ClusterQueue['queue'];
  readonly #probes: ProbeQueue['queue'];
  #times = new Map<string, { at: number; isExact: boolean }>();
  #settings = ASSUMED;
  #refreshedAt = 0;

  constructor(redis: Redis) {
    this.#redis = redis;
    this.#clusters = new ClusterQueue(redis).queue;
    this.#probes = new ProbeQueue(redis).queue;
  }

  observedAt(key: string): number | undefined {
    const time = this.#times.get(key);
    return time?.isExact ? time.at : undefined;
  }

  /** `keys` are all the clusters that exist. It never throws. */
  async refresh(keys: string[], now = Date.now()): Promise<void> {
    const noted = await this.#read().catch((): Record<string, string> => {
      this.problem = 'unreachable';
      return {};
    });
    // After a long gap, what is remembered says nothing of what workers have done meanwhile.
    const remembered = now - this.#refreshedAt < MEMORY_MS ? this.#times : undefined;
    const timeOf = (key: string): { at: number; isExact: boolean } =>
      key in noted ? { at: Number(noted[key]), isExact: true } : (remembered?.get(key) ?? { at: now, isExact: false });
    this.#times = new Map(keys.map((key) => [key, timeOf(key)]));
    this.#refreshedAt = now;

    // The rate limit makes a large fleet wait longer on purpose. It is shared with clusters in other namespaces.
    const { probeMs, probesPerSecond = Infinity } = this.#settings;
    const fleet = Math.max(keys.length, Object.keys(noted).length);
    const limitMs = 2 * Math.max(probeMs, (1000 * fleet) / probesPerSecond) + MARGIN_MS;
    this.overdue = new Map([...this.#times].flatMap(([key, { at }]) => (now - at > limitMs ? [[key, at]] : [])));
  }

  async #read(): Promise<Record<string, string>> {
    const [times, settings, paused, probesPaused, workers] = await Promise.all([
      this.#redis.hgetall(TIMES),
      this.#redis.get(PROBE_SETTINGS),
      this.#clusters.isPaused(),
      this.#probes.isPaused(),
      // A hosted Redis may refuse CLIENT LIST.
      this.#clusters.getWorkersCount().catch(() => undefined),
    ]);
    if (settings !== null) this.#settings = JSON.parse(settings) as ProbeSettings;
    this.problem = paused ? 'paused' : workers === 0 ? 'no-workers' : probesPaused ? 'probes-paused' : undefined;
    return times;
  }
}
