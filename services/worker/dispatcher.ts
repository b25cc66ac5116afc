import { setTimeout as sleep } from 'node:timers/promises';
import type { Redis } from 'ioredis';
import type { Outcome } from '../../functions/reconcile/outcome.ts';
import type { ClusterQueue } from '../../lib/queue/cluster-queue.ts';
import type { FailedSteps } from '../../lib/queue/failed-steps.ts';
import { observationTimes, type ProbeSettings } from '../../lib/queue/observations.ts';
import type { ProbeQueue } from '../../lib/queue/probe-queue.ts';
import { CpuSlots } from './cpu-slots.ts';
import { Handover, type QueuedJob } from './handover.ts';
import { Peers } from './peers.ts';
import { Prober } from './prober.ts';

const REFRESH_MS = 1000;
// The list of clusters is read whenever its length changes, which misses one cluster that takes another's place.
const RELIST_MS = 10_000;

/** What a probe's reconcile is told, so that it can leave Redis alone when there is nothing to note. */
export interface Probe {
  key: string;
  intervalMs: number;
  hasListedFailures: boolean;
}

export interface DispatcherOptions extends ProbeSettings {
  redis: Redis;
  clusters: ClusterQueue;
  probes: ProbeQueue;
  failedSteps: FailedSteps;
  concurrency: number;
  run(cause: QueuedJob | Probe): Promise<Outcome>;
  forget?: (key: string) => void;
  onError: (error: unknown) => void;
}

/** Gets each cluster reconciled by the worker that owns it, one reconcile at a time, for its jobs and its probes. */
export class Dispatcher {
  readonly #options: DispatcherOptions;
  readonly #peers: Peers;
  readonly #handover: Handover;
  readonly #prober: Prober;
  readonly #slots = new CpuSlots();
  /** The end of the last reconcile that is running or waiting here, for each cluster. */
  readonly #running = new Map<string, Promise<void>>();
  /** The clusters whose last reconcile here failed. The cause may be this worker, such as its route to the API server. */
  readonly #failing = new Set<string>();
  readonly #closing = new AbortController();
  #jobs = 0;
  #listed = { count: 0, at: -Infinity };
  #hasListedFailures: (key: string) => boolean = () => true;
  #isPaused = false;
  #isStopping = false;

  constructor(options: DispatcherOptions) {
    this.#options = options;
    this.#peers = new Peers(options.redis);
    this.#handover = new Handover(options.redis, this.#peers, (job) => this.#accept(job));
    this.#prober = new Prober({
      probeMs: options.probeMs,
      mostRunning: 16 * options.concurrency,
      shortestIntervalMs: () => this.#shortestIntervalMs(),
      isPaused: () => this.#isPaused || !this.#peers.isCurrent,
      probe: (key) => this.#probe(key).catch(options.onError),
    });
  }

  async start(): Promise<void> {
    const { signal } = this.#closing;
    const refresh = (): Promise<void> => this.#refresh().catch(this.#options.onError);
    const repeat = async (): Promise<void> => {
      while (await sleep(REFRESH_MS, true, { signal }).catch(() => false)) await refresh();
    };
    await refresh();
    void repeat();
  }

  /** Resolves once some worker has run the job. */
  async dispatch(job: QueuedJob): Promise<void> {
    if (!(await this.#handover.offer(job))) await this.#runJob(job);
  }

  /** Gives up this worker's clusters, and leaves once `jobsEnded` has resolved and its reconciles have ended. */
  async drain(jobsEnded: Promise<unknown>): Promise<void> {
    this.#isStopping = true;
    this.#prober.stop();
    await Promise.all([this.#refresh().catch(this.#options.onError), jobsEnded]);
    await Promise.all(this.#running.values());
    this.#closing.abort();
    await this.#peers.leave().catch(this.#options.onError);
  }

  close(): void {
    this.#closing.abort();
    this.#prober.stop();
    this.#handover.close();
  }

  /**
   * An owner leaves a job to the worker that took it if it is stopping, has far more than its share of the jobs, or has
   * just failed at this cluster.
   */
  async #accept(job: QueuedJob): Promise<boolean> {
    const isOverloaded = this.#jobs >= 2 * this.#options.concurrency;
    if (this.#isStopping || !this.#peers.isCurrent || isOverloaded || this.#failing.has(job.key)) {
      await this.#running.get(job.key);
      return false;
    }
    await this.#runJob(job).catch(this.#options.onError);
    return true;
  }

  async #runJob(job: QueuedJob): Promise<void> {
    const { key } = job;
    this.#jobs++;
    await this.#inTurn(key, async () => {
      const { kind } = await this.#slots.run(() => this.#run(job));
      const isOwn = this.#peers.ownerOf(key) === this.#peers.id;
      if (!isOwn) this.#drop(key);
      if (kind !== 'waiting') return;
      await this.#options.probes.ensure([key]);
      if (isOwn) this.#prober.add([[key, 0]]);
    }).finally(() => this.#jobs--);
  }

  /** A job takes the probe's place, even one that a worker of an earlier release is running. */
  async #probe(key: string): Promise<void> {
    if (this.#running.has(key)) return;
    await this.#inTurn(key, async () => {
      if (await this.#options.clusters.hasJob(key)) return;
      const intervalMs = Math.max(this.#options.probeMs, this.#shortestIntervalMs());
      await this.#run({ key, intervalMs, hasListedFailures: this.#hasListedFailures(key) });
      // The cluster may have gone to another worker meanwhile.
      if (!this.#prober.has(key)) this.#drop(key);
    });
  }

  async #run(cause: QueuedJob | Probe): Promise<Outcome> {
    const outcome = await this.#options.run(cause);
    if (outcome.kind === 'failed') this.#failing.add(cause.key);
    else this.#failing.delete(cause.key);
    if (outcome.kind !== 'gone') return outcome;
    this.#drop(cause.key);
    await this.#options.probes.remove(cause.key);
    return outcome;
  }

  #inTurn(key: string, work: () => Promise<void>): Promise<void> {
    const result = (this.#running.get(key) ?? Promise.resolve()).then(work);
    const release = (): void => {
      if (this.#running.get(key) === ended) this.#running.delete(key);
    };
    const ended: Promise<void> = result.then(release, release);
    this.#running.set(key, ended);
    return result;
  }

  #drop(key: string): void {
    this.#prober.delete(key);
    this.#failing.delete(key);
    this.#options.forget?.(key);
  }

  /** If every cluster waits this long, all workers together keep to the rate limit. */
  #shortestIntervalMs(): number {
    return (1000 * Math.max(1, this.#listed.count)) / (this.#options.probesPerSecond ?? Infinity);
  }

  async #refresh(): Promise<void> {
    const { clusters, probes, failedSteps } = this.#options;
    // While this worker counted as lost, others took back the jobs that they had offered it.
    if (!this.#peers.isCurrent) await this.#handover.discard();
    const report = { isStopping: this.#isStopping, probes: this.#prober.counts() };
    const [haveOwnersChanged, count, hasListedFailures, ...pauses] = await Promise.all([
      this.#peers.refresh(report),
      probes.count(),
      failedSteps.listedClusters(),
      clusters.queue.isPaused(),
      probes.queue.isPaused(),
    ]);
    this.#isPaused = pauses.includes(true);
    this.#hasListedFailures = hasListedFailures;
    const isListOld = count !== this.#listed.count || performance.now() - this.#listed.at > RELIST_MS;
    if (!this.#isStopping && (haveOwnersChanged || isListOld)) await this.#takeShare();
  }

  async #takeShare(): Promise<void> {
    const { redis, probes } = this.#options;
    const isOwn = (key: string): boolean => this.#peers.ownerOf(key) === this.#peers.id;
    const listed = new Set(await probes.keys());
    // Redis may have lost these. If a cluster is really gone, its next probe removes it again.
    const missing = this.#prober.keys().filter((key) => !listed.has(key));
    await probes.ensure(missing);
    this.#listed = { count: listed.size + missing.length, at: performance.now() };
    for (const key of this.#prober.keys()) if (!isOwn(key)) this.#drop(key);
    const gained = [...listed].filter((key) => !this.#prober.has(key) && isOwn(key));
    const [times, now] = [await observationTimes(redis, gained), Date.now()];
    this.#prober.add(gained.map((key, index) => [key, Math.max(0, now - (times[index] ?? now))]));
  }
}
