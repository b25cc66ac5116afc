import { stalenessOf, type Staleness } from '../../functions/status/staleness.ts';
import type { ClusterView } from '../../functions/view/cluster-view.ts';
import { VIEW_SOURCES } from '../../functions/view/read.ts';
import { keyOf, viewOf, type Viewed } from '../../functions/view/view.ts';
import { formatKey, parseKey } from '../../lib/api/cluster-key.ts';
import { withWatchFilter } from '../../lib/api/watch-filter.ts';
import type { KubeClient } from '../../lib/kube/client.ts';
import { WatchCache, type Change } from '../../lib/kube/watch-cache.ts';
import { explain } from '../../lib/process/errors.ts';
import type { Logger } from '../../lib/process/log.ts';
import type { Observations } from '../../lib/queue/observations.ts';
import type { Pulse } from './messages.ts';

/** The view of every cluster, kept up to date by watches. A view is rebuilt only when a browser asks for it. */
export class ClusterViews {
  readonly #caches: WatchCache<Viewed>[];
  readonly #views = new Map<string, ClusterView>();
  readonly #outdated = new Set<string>();
  readonly #log: Logger;
  #overdue = new Map<string, Staleness>();

  constructor(log: Logger, watchFilter?: string) {
    this.#log = log;
    const onChange = (changes: Change<Viewed>[]): void => {
      for (const object of changes.flatMap(({ before, after }) => [before, after]))
        if (object) this.#outdated.add(clusterOf(object));
    };
    this.#caches = VIEW_SOURCES.map(
      (source) =>
        new WatchCache({
          ...withWatchFilter(source, watchFilter),
          transform: trimMetadata,
          index: clusterOf,
          onChange,
        }),
    );
  }

  watch(kube: KubeClient, namespace: string | undefined, signal: AbortSignal): void {
    for (const cache of this.#caches) void cache.start(kube, signal, { namespace, log: this.#log });
  }

  health(): Pick<Pulse, 'loaded' | 'stale'> {
    const [stale] = this.#caches.flatMap(({ failure }) => failure ?? []).sort((a, b) => a.since - b.since);
    return { loaded: this.#caches.every(({ synced }) => synced), stale };
  }

  /** The watcher says the same in the objects' status, but only if it is running. */
  setOverdue({ overdue, problem }: Observations): void {
    const before = this.#overdue;
    this.#overdue = new Map([...overdue].map(([key, since]) => [key, stalenessOf(since, problem)]));
    for (const key of [...before.keys(), ...overdue.keys()])
      if (before.get(key)?.message !== this.#overdue.get(key)?.message) this.#outdated.add(key);
  }

  /** The views by cluster key. A view that has not changed is the same object as before. */
  all(): ReadonlyMap<string, ClusterView> {
    // A view that was built from only some of a cluster's objects would be wrong.
    if (!this.health().loaded) return this.#views;
    for (const key of this.#outdated) {
      const view = this.#build(key);
      if (view) this.#views.set(key, view);
      else this.#views.delete(key);
    }
    this.#outdated.clear();
    return this.#views;
  }

  #build(key: string): ClusterView | undefined {
    const objects = this.#caches.flatMap((cache) => cache.list(key));
    try {
      return viewOf(parseKey(key), objects, this.#overdue.get(key));
    } catch (error) {
      // One malformed object must not hide every other cluster.
      this.#log.warn({ cluster: key, error: explain(error) }, 'could not show a cluster');
      return undefined;
    }
  }
}

const clusterOf = (object: Viewed): string => formatKey(keyOf(object));

/** Saves memory: `managedFields` is often most of an object. */
function trimMetadata(object: Viewed): Viewed {
  const { name, namespace, uid, generation, creationTimestamp, deletionTimestamp, labels, annotations, finalizers } =
    object.metadata;
  return {
    ...object,
    metadata: {
      name,
      namespace,
      uid,
      generation,
      creationTimestamp,
      deletionTimestamp,
      labels,
      annotations,
      finalizers,
    },
  };
}
