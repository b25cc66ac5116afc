import type { ReachedMember } from '../../functions/observe/etcd.ts';
import { parseKey } from '../../lib/api/cluster-key.ts';
import type { MemberId } from '../../lib/etcd/api.ts';
import { parsePerformance, type Performance } from '../../lib/etcd/performance.ts';
import { explain } from '../../lib/process/errors.ts';
import type { Logger } from '../../lib/process/log.ts';

const PROBES_PER_READ = 6;
const LONGEST_INTERVAL_MS = 60_000;
// Prometheus itself treats a sample as current for this long.
const MAX_AGE_MS = 5 * 60_000;

export interface Reading {
  labels: { namespace: string; cluster: string; member: string; member_name: string };
  at: number;
  /** It is absent if the read failed. */
  performance?: Performance;
}

interface Followed {
  members: ReachedMember[];
  readings: Map<MemberId, Reading>;
  dueAt: number;
  isReading: boolean;
}

/**
 * The latest metrics of the members of this worker's clusters. It has no timer, so whatever limits or pauses probes does
 * the same to its reads. No reconcile waits for a read, or learns of its result.
 */
export class MemberReadings {
  readonly #clusters = new Map<string, Followed>();
  readonly #intervalMs: number;
  readonly #now: () => number;

  constructor(probeMs: number, now = () => performance.now()) {
    this.#intervalMs = Math.min(PROBES_PER_READ * probeMs, LONGEST_INTERVAL_MS);
    this.#now = now;
  }

  /** Says which members the cluster has now. The readings of all others are dropped. */
  follow(key: string, members: ReachedMember[]): void {
    if (members.length === 0) return this.forget(key);
    // A worker gains many clusters at once, and must not read them all at once ever after.
    const dueAt = this.#now() + Math.random() * this.#intervalMs;
    const cluster: Followed = this.#clusters.get(key) ?? { members, readings: new Map(), dueAt, isReading: false };
    this.#clusters.set(key, Object.assign(cluster, { members }));
    for (const id of cluster.readings.keys()) if (!has(cluster, id)) cluster.readings.delete(id);
  }

  /** It never throws. */
  async readIfDue(key: string, log: Logger): Promise<void> {
    const cluster = this.#clusters.get(key);
    if (!cluster || cluster.isReading || this.#now() < cluster.dueAt) return;
    const missed = Math.floor((this.#now() - cluster.dueAt) / this.#intervalMs);
    cluster.dueAt += (missed + 1) * this.#intervalMs;
    // If two reads overtook each other, a counter would fall, and Prometheus would take that for a restart.
    cluster.isReading = true;
    await Promise.all(cluster.members.map((member) => this.#read(key, cluster, member, log)));
    cluster.isReading = false;
  }

  forget(key: string): void {
    this.#clusters.delete(key);
  }

  list(): Reading[] {
    const oldest = this.#now() - MAX_AGE_MS;
    const all = this.#clusters.values().flatMap(({ readings }) => readings.values());
    return all.filter(({ at }) => at > oldest).toArray();
  }

  async #read(key: string, cluster: Followed, { id, name, etcd }: ReachedMember, log: Logger): Promise<void> {
    const { namespace, name: clusterName } = parseKey(key);
    const reading: Reading = {
      labels: { namespace, cluster: clusterName, member: id, member_name: name },
      at: this.#now(),
    };
    try {
      reading.performance = parsePerformance(await etcd.metrics(), id);
    } catch (error) {
      const last = cluster.readings.get(id);
      if (!last || last.performance)
        log.info({ member: id, error: explain(error) }, "could not read a member's metrics");
    }
    if (has(cluster, id)) cluster.readings.set(id, reading);
  }
}

const has = ({ members }: Followed, id: MemberId): boolean => members.some((member) => member.id === id);
