import { randomUUID } from 'node:crypto';
import { formatKey } from '../../lib/api/cluster-key.ts';
import { withWatchFilter } from '../../lib/api/watch-filter.ts';
import type { KubeObject } from '../../lib/kube/objects.ts';
import { WatchCache, type Change } from '../../lib/kube/watch-cache.ts';
import type { ClusterSamples } from './cluster-samples.ts';
import {
  backups,
  clusters,
  controlPlanes,
  etcdClusters,
  kubeadmControlPlanes,
  maintenances,
  WATCHED_KINDS,
} from './watched-kinds.ts';
import type { Summary, WatchedKind } from './watched-kinds.ts';

/** All that the watcher stores of an object. */
interface Entry extends Summary {
  namespace: string;
  name: string;
  resourceVersion?: string;
  metrics?: ClusterSamples;
}

/** Quorate manages a cluster only if the cluster has an object of one of these kinds. */
const OWNERS: readonly WatchedKind[] = [controlPlanes, kubeadmControlPlanes, etcdClusters, maintenances];

const WOKEN_FOR_A_PLACE = 16;

/** Says that an object of a cluster has changed, even if that calls for no reconcile. `lib/queue/change-marks.ts` says what a mark is. */
export type OnChange = (key: string, kind: string, mark: string) => void;

/** Knows which cluster each watched object belongs to, and which changes call for a reconcile. */
export class ClusterIndex {
  readonly caches: ReadonlyMap<WatchedKind, WatchCache<KubeObject, Entry>>;
  /** The keys that each owner makes Quorate manage, and for each such key its number of owners. */
  readonly #owned = new Map<string, string[]>();
  readonly #keys = new Map<string, number>();

  constructor(enqueue: (keys: string[]) => void, watchFilter?: string, onChange?: OnChange) {
    const cacheOf = (kind: WatchedKind): WatchCache<KubeObject, Entry> =>
      new WatchCache({
        ...withWatchFilter(kind, watchFilter),
        transform(object): Entry {
          const { namespace = '', name, resourceVersion } = object.metadata;
          return { ...kind.summarize(object), metrics: kind.sample?.(object), namespace, name, resourceVersion };
        },
        // Clusters are looked up by the ControlPlane that they refer to.
        index: ({ namespace, controlPlane }) => controlPlane && formatKey({ namespace, name: controlPlane }),
        onChange: (changes) => {
          const affected = this.#affectedBy(kind, changes);
          if (onChange) for (const change of changes) this.#report(kind, change, onChange);
          enqueue(affected);
        },
      });
    this.caches = new Map(WATCHED_KINDS.map((kind) => [kind, cacheOf(kind)]));
  }

  /** The keys of the clusters that Quorate manages. */
  keys(): string[] {
    return [...this.#keys.keys()];
  }

  /** The keys that a worker has something to do for. That includes a backup to verify, for a cluster that does not exist. */
  keysWithWork(): string[] {
    const unverified =
      this.caches
        .get(backups)
        ?.list()
        .filter((entry) => entry.unverified) ?? [];
    return [...new Set([...this.keys(), ...unverified.flatMap((entry) => this.#keysOf(backups, entry))])];
  }

  /** Only a few, or each place that is given up would reconcile the whole fleet. The rest look at their next probe. */
  keysWaitingForTurn(): string[] {
    const keys = this.objectsWithStatus().flatMap(({ key, waitsForTurn }) => (waitsForTurn ? key : []));
    return [...new Set(keys)].slice(0, WOKEN_FOR_A_PLACE);
  }

  /** The ControlPlanes, EtcdClusters and EtcdMaintenances on which a worker has reported. */
  objectsWithStatus(): (Entry & { key: string; kind: WatchedKind })[] {
    return [controlPlanes, etcdClusters, maintenances].flatMap((kind: WatchedKind) =>
      (this.caches.get(kind)?.list() ?? [])
        .filter(({ statusFields }) => statusFields?.includes('conditions'))
        .flatMap((entry) => this.#keysOf(kind, entry).map((key) => ({ ...entry, key, kind }))),
    );
  }

  #report(kind: WatchedKind, { before, after }: Change<Entry>, onChange: OnChange): void {
    if (before?.resourceVersion === after?.resourceVersion) return;
    if (kind === clusters && before?.digest === after?.digest) return;
    const keysOf = (entry?: Entry): string[] =>
      entry?.cluster ? [...this.#keysOf(kind, entry), formatKey({ ...entry, name: entry.cluster })] : [];
    const mark = after?.resourceVersion ?? randomUUID();
    for (const key of new Set([...keysOf(before), ...keysOf(after)])) onChange(key, kind.resource.kind, mark);
  }

  #affectedBy(kind: WatchedKind, changes: Change<Entry>[]): string[] {
    const entries = changes.filter(needsReconcile).flatMap(({ before, after }) => [before ?? [], after ?? []].flat());
    if (entries.length === 0) return [];
    const added = entries.flatMap((entry) => this.#updateKeys(kind, entry));
    const touched = entries.flatMap((entry) => this.#keysOf(kind, entry));
    const imported = changes.flatMap(({ after }) => (after?.unverified ? this.#keysOf(kind, after) : []));
    return [...new Set([...added, ...touched])].filter((key) => this.#keys.has(key) || imported.includes(key));
  }

  /** A ControlPlane belongs to the Clusters that refer to it, if any do. */
  #keysOf(kind: WatchedKind, entry: Entry): string[] {
    const referrers = kind === controlPlanes ? this.caches.get(clusters)?.list(formatKey(entry)) : undefined;
    return referrers?.length ? referrers.map(formatKey) : [formatKey({ ...entry, name: entry.cluster })];
  }

  /** Looks at one object only, so that a change costs the same in a fleet of any size. It gives the keys that are new. */
  #updateKeys(kind: WatchedKind, { namespace, name, controlPlane }: Omit<Entry, 'cluster'>): string[] {
    if (controlPlane) return this.#updateKeys(controlPlanes, { namespace, name: controlPlane });
    if (!OWNERS.includes(kind)) return [];
    const id = `${kind.resource.kind}/${namespace}/${name}`;
    const owner = this.caches.get(kind)?.get({ namespace, name });
    const keys = owner && !owner.stock ? this.#keysOf(kind, owner) : [];
    const added = keys.filter((key) => !this.#keys.has(key));
    for (const key of keys) this.#count(key, 1);
    for (const key of this.#owned.get(id) ?? []) this.#count(key, -1);
    if (keys.length > 0) this.#owned.set(id, keys);
    else this.#owned.delete(id);
    return added;
  }

  #count(key: string, change: 1 | -1): void {
    const owners = (this.#keys.get(key) ?? 0) + change;
    if (owners > 0) this.#keys.set(key, owners);
    else this.#keys.delete(key);
  }
}

function needsReconcile({ before, after }: Change<Entry>): boolean {
  if (!after) return true;
  const statusWiped = before?.statusFields?.some((field) => !after.statusFields?.includes(field)) ?? false;
  return statusWiped || before?.digest !== after.digest;
}
