import type { Redis } from 'ioredis';
import { formatKey, parseKey } from '../../lib/api/cluster-key.ts';
import { addGauge, type Registry, type Sample } from '../../lib/process/metrics.ts';
import { ChangeQueue } from '../../lib/queue/change-queue.ts';
import { CLUSTER_QUEUE, ClusterQueue } from '../../lib/queue/cluster-queue.ts';
import { FailedSteps } from '../../lib/queue/failed-steps.ts';
import { LiveWorkers, sumProbeCounts } from '../../lib/queue/live-workers.ts';
import type { Observations } from '../../lib/queue/observations.ts';
import { PROBE_QUEUE, ProbeQueue } from '../../lib/queue/probe-queue.ts';
import { TaskQueue } from '../../lib/queue/task-queue.ts';
import type { ClusterIndex } from './cluster-index.ts';
import { CLUSTER_GAUGES } from './cluster-samples.ts';

export interface WatcherState {
  leading: boolean;
  index: ClusterIndex;
}

const QUEUE_STATES = ['waiting', 'active', 'delayed', 'failed'] as const;

/** Only the leader reports these, so that nothing is counted twice. */
export function measureClusters(registry: Registry, state: WatcherState): void {
  for (const [name, { help, labels }] of Object.entries(CLUSTER_GAUGES)) {
    const labelNames = ['namespace', 'cluster', ...labels];
    addGauge(registry, { name, help, labelNames }, () => (state.leading ? samplesOf(name, state.index) : []));
  }
}

/** The Secrets and Machines of clusters that Quorate doesn't manage are watched too, but not reported. */
function samplesOf(name: string, index: ClusterIndex): Sample[] {
  const managed = new Set(index.keys());
  const entries = [...index.caches.values()].flatMap((cache) => cache.list());
  return entries.flatMap(({ namespace, metrics }) => {
    if (!metrics) return [];
    const { cluster, samples } = metrics;
    const isManaged = managed.has(formatKey({ namespace, name: cluster }));
    return samples
      .filter(([gauge, labels]) => gauge === name && (isManaged || 'kind' in labels))
      .map(([, labels, value]): Sample => [{ namespace, cluster, ...labels }, value]);
  });
}

export function measureObservations(registry: Registry, observations: Observations, state: WatcherState): void {
  const add = (name: string, help: string, valueOf: (key: string) => number | undefined): void =>
    addGauge(registry, { name, help, labelNames: ['namespace', 'cluster'] }, () =>
      (state.leading ? state.index.keys() : []).flatMap((key): Sample[] => {
        const [{ namespace, name: cluster }, value] = [parseKey(key), valueOf(key)];
        return value === undefined ? [] : [[{ namespace, cluster }, value]];
      }),
    );
  add('quorate_status_stale', '1 if no worker has observed the cluster in time.', (key) =>
    Number(observations.overdue.has(key)),
  );
  add('quorate_last_observed_timestamp_seconds', 'When a worker last observed the cluster.', (key) => {
    const at = observations.observedAt(key) ?? observations.overdue.get(key);
    return at && at / 1000;
  });
}

export function measureWatcher(registry: Registry, state: WatcherState): void {
  addGauge(registry, { name: 'quorate_watcher_leader', help: '1 for the watcher that queues clusters.' }, () => [
    [{}, Number(state.leading)],
  ]);
  addGauge(registry, { name: 'quorate_watches_failing', help: 'Kinds that this watcher fails to watch.' }, () => [
    [{}, [...state.index.caches.values()].filter(({ failure }) => failure).length],
  ]);
}

export function measureQueues(registry: Registry, redis: Redis, state: WatcherState): void {
  const queues = [ClusterQueue, ProbeQueue, TaskQueue, ChangeQueue, FailedSteps].map((Kind) => new Kind(redis).queue);
  const workers = new LiveWorkers(redis);
  const countAll = async (): Promise<Sample[]> => {
    const { late, ...probes } = sumProbeCounts([...(await workers.list()).values()].map((report) => report.probes));
    // Probes count as jobs. A late one is a cluster that waits for a worker, which is what autoscaling goes by.
    const added: Record<string, Record<string, number>> = { [PROBE_QUEUE]: probes, [CLUSTER_QUEUE]: { waiting: late } };
    const count = async (queue: (typeof queues)[number]): Promise<Sample[]> => {
      const counts = await queue.getJobCounts(...QUEUE_STATES);
      const total = (each: string): number => (counts[each] ?? 0) + (added[queue.name]?.[each] ?? 0);
      return QUEUE_STATES.map((each) => [{ queue: queue.name, state: each }, total(each)]);
    };
    return (await Promise.all(queues.map(count))).flat();
  };
  const description = { name: 'quorate_queue_jobs', help: 'Jobs in a queue.', labelNames: ['queue', 'state'] };
  addGauge(registry, description, async () => {
    if (!state.leading || redis.status !== 'ready') return [];
    // An error here would fail the whole scrape, and the clusters' gauges with it.
    return countAll().catch(() => []);
  });
}
