import type { Redis } from 'ioredis';
import { formatKey } from '../../lib/api/cluster-key.ts';
import type { KubeObject } from '../../lib/kube/objects.ts';
import { addGauge, type Registry, type Sample } from '../../lib/process/metrics.ts';
import { ClusterQueue } from '../../lib/queue/cluster-queue.ts';
import { FailedSteps } from '../../lib/queue/failed-steps.ts';
import { ProbeQueue } from '../../lib/queue/probe-queue.ts';
import { TaskQueue } from '../../lib/queue/task-queue.ts';
import { CLUSTER_GAUGES, type Readings } from './cluster-samples.ts';
import type { Source } from './watched-kinds.ts';

export interface WatcherState {
  leading: boolean;
  /** The sources whose watch is down. */
  failing: Set<Source>;
  keys: () => string[];
}

const QUEUE_STATES = ['waiting', 'active', 'delayed', 'failed'] as const;

/** The latest readings of every watched object. Only the leader reports them, so that nothing is counted twice. */
export class ClusterGauges {
  readonly #latest = new Map<Source, Map<string, Readings & { namespace: string }>>();

  constructor(registry: Registry, state: WatcherState) {
    for (const [name, { help, labels }] of Object.entries(CLUSTER_GAUGES)) {
      const labelNames = ['namespace', 'cluster', ...labels];
      addGauge(registry, { name, help, labelNames }, () => (state.leading ? this.#samples(name, state.keys()) : []));
    }
  }

  list(source: Source, objects: KubeObject[]): void {
    this.#latest.set(source, new Map());
    for (const object of objects) this.change(source, object);
  }

  change(source: Source, object: KubeObject): void {
    const { namespace = '' } = object.metadata;
    if (source.read) this.#latest.get(source)?.set(idOf(object), { ...source.read(object), namespace });
  }

  delete(source: Source, object: KubeObject): void {
    this.#latest.get(source)?.delete(idOf(object));
  }

  /** Secrets and Machines of clusters that Quorate has no part in are watched too, but not reported. */
  #samples(name: string, keys: string[]): Sample[] {
    const ours = new Set(keys);
    const entries = [...this.#latest.values()].flatMap((objects) => [...objects.values()]);
    return entries.flatMap(({ namespace, cluster, readings }) => {
      const isOurs = ours.has(formatKey({ namespace, name: cluster }));
      return readings
        .filter(([gauge, labels]) => gauge === name && (isOurs || 'kind' in labels))
        .map(([, labels, value]): Sample => [{ namespace, cluster, ...labels }, value]);
    });
  }
}

const idOf = ({ metadata: { namespace = '', name } }: KubeObject): string => formatKey({ namespace, name });

export function measureWatcher(registry: Registry, state: WatcherState): void {
  addGauge(registry, { name: 'quorate_watcher_leader', help: '1 for the watcher that queues clusters.' }, () => [
    [{}, Number(state.leading)],
  ]);
  addGauge(registry, { name: 'quorate_watches_failing', help: 'Kinds that this watcher fails to watch.' }, () => [
    [{}, state.failing.size],
  ]);
}

export function measureQueues(registry: Registry, redis: Redis, state: WatcherState): void {
  const queues = [ClusterQueue, ProbeQueue, TaskQueue, FailedSteps].map((Kind) => new Kind(redis).queue);
  const count = async (queue: (typeof queues)[number]): Promise<Sample[]> => {
    const counts = await queue.getJobCounts(...QUEUE_STATES);
    return QUEUE_STATES.map((each) => [{ queue: queue.name, state: each }, counts[each] ?? 0]);
  };
  const description = { name: 'quorate_queue_jobs', help: 'Jobs in a queue.', labelNames: ['queue', 'state'] };
  addGauge(registry, description, async () => {
    if (!state.leading || redis.status !== 'ready') return [];
    // The clusters' gauges must not go missing because Redis has.
    return (await Promise.all(queues.map(count)).catch(() => [])).flat();
  });
}
