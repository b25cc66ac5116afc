import type { ClusterView } from '../../functions/view/cluster-view.ts';
import { VIEW_SOURCES, type ViewSource } from '../../functions/view/read.ts';
import { keyOf, viewOf, type Viewed } from '../../functions/view/view.ts';
import { formatKey, parseKey } from '../../lib/api/cluster-key.ts';
import { explain } from '../../lib/process/errors.ts';
import { hasReason } from '../../lib/kube/api.ts';
import type { KubeClient } from '../../lib/kube/client.ts';
import { follow, type Follower } from '../../lib/kube/follow.ts';
import type { Logger } from '../../lib/process/log.ts';
import type { Pulse } from './messages.ts';

interface Entry {
  source: ViewSource;
  cluster: string;
  object: Viewed;
}

/** The view of every cluster, kept up to date by watches. A view is made again only when someone looks. */
export class Fleet {
  readonly #entries = new Map<string, Entry>();
  readonly #byCluster = new Map<string, Set<Entry>>();
  readonly #views = new Map<string, ClusterView>();
  readonly #changed = new Set<string>();
  readonly #listed = new Set<ViewSource>();
  readonly #failing = new Map<ViewSource, NonNullable<Pulse['stale']>>();
  readonly #log: Logger;

  constructor(log: Logger) {
    this.#log = log;
  }

  async watch(kube: KubeClient, namespace: string | undefined, signal: AbortSignal): Promise<void> {
    await Promise.all(
      VIEW_SOURCES.map((source) => {
        const { resource, labelSelector } = source;
        return follow(kube, resource, { namespace, labelSelector }, this.#follower(source), signal);
      }),
    );
  }

  health(): Pick<Pulse, 'loaded' | 'stale'> {
    return { loaded: this.#listed.size === VIEW_SOURCES.length, stale: this.#failing.values().next().value };
  }

  /** By key. A view that has not changed is the same object as before. */
  views(): ReadonlyMap<string, ClusterView> {
    // A cluster would be misjudged from some of its objects.
    if (!this.health().loaded) return this.#views;
    for (const key of this.#changed) {
      const view = this.#viewOf(key);
      if (view) this.#views.set(key, view);
      else this.#views.delete(key);
    }
    this.#changed.clear();
    return this.#views;
  }

  #viewOf(key: string): ClusterView | undefined {
    const objects = [...(this.#byCluster.get(key) ?? [])].map(({ object }) => object);
    try {
      return viewOf(parseKey(key), objects);
    } catch (error) {
      // One malformed object must not blank the whole fleet.
      this.#log.warn({ cluster: key, error: explain(error) }, 'could not show a cluster');
      return undefined;
    }
  }

  #follower(source: ViewSource): Follower<Viewed> {
    const { kind, apiVersion } = source.resource;
    const idOf = ({ metadata }: Viewed): string =>
      `${VIEW_SOURCES.indexOf(source)}/${metadata.namespace}/${metadata.name}`;
    const onChange = (object: Viewed): void =>
      this.#put(idOf(object), { source, cluster: formatKey(keyOf(object)), object: slim(object) });
    const onList = (objects: Viewed[]): void => {
      for (const [id, entry] of this.#entries) if (entry.source === source) this.#remove(id);
      objects.forEach(onChange);
      this.#listed.add(source);
      if (this.#failing.delete(source)) this.#log.info({ kind }, 'watching again');
    };
    const onError = (cause: unknown): void => {
      const missing = hasReason(cause, 'NotFound');
      if (missing && source.optional) return onList([]);
      const error = missing
        ? `The API server does not serve ${kind} in ${apiVersion}. Install its CRD.`
        : explain(cause);
      const before = this.#failing.get(source);
      if (error !== before?.error) this.#log.warn({ kind, error }, 'watch failed');
      this.#failing.set(source, { since: before?.since ?? Date.now(), error });
    };
    return { onList, onChange, onDelete: (object) => this.#remove(idOf(object)), onError };
  }

  #put(id: string, entry: Entry): void {
    this.#remove(id);
    this.#entries.set(id, entry);
    this.#byCluster.set(entry.cluster, (this.#byCluster.get(entry.cluster) ?? new Set<Entry>()).add(entry));
    this.#changed.add(entry.cluster);
  }

  #remove(id: string): void {
    const entry = this.#entries.get(id);
    if (!entry) return;
    this.#entries.delete(id);
    const siblings = this.#byCluster.get(entry.cluster);
    siblings?.delete(entry);
    if (siblings?.size === 0) this.#byCluster.delete(entry.cluster);
    this.#changed.add(entry.cluster);
  }
}

/** `managedFields` is often most of an object. */
function slim(object: Viewed): Viewed {
  const { name, namespace, generation, creationTimestamp, deletionTimestamp, labels, annotations, finalizers } =
    object.metadata;
  return {
    ...object,
    metadata: { name, namespace, generation, creationTimestamp, deletionTimestamp, labels, annotations, finalizers },
  };
}
