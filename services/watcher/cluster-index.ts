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

/** Says that an object of a cluster has changed, even if that calls for no reconcile. `lib/queue/change-marks.ts` says what a mark is. */
export type OnChange = (key: string, kind: string, mark: string) => void;

/** Knows which cluster each watched object belongs to, and which changes call for a reconcile. */
export class ClusterIndex {
  readonly caches: ReadonlyMap<WatchedKind, WatchCache<KubeObject, Entry>>;
  #keys = new Set<string>();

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
    return [...this.#keys];
  }

  /** The keys that a worker has something to do for. That includes a backup to verify, for a cluster that does not exist. */
  keysWithWork(): string[] {
    const unverified =
      this.caches
        .get(backups)
        ?.list()
        .filter((entry) => entry.unverified) ?? [];
    return [...new Set([...this.#keys, ...unverified.flatMap((entry) => this.#keysOf(backups, entry))])];
  }

  keysWaitingForTurn(): string[] {
    return this.objectsWithStatus().flatMap(({ key, waitsForTurn }) => (waitsForTurn ? key : []));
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
    const added = [...OWNERS, clusters].includes(kind) && changes.some(mayChangeKeys) ? this.#updateKeys() : [];
    const touched = entries.flatMap((entry) => this.#keysOf(kind, entry));
    const imported = changes.flatMap(({ after }) => (after?.unverified ? this.#keysOf(kind, after) : []));
    return [...new Set([...added, ...touched])].filter((key) => this.#keys.has(key) || imported.includes(key));
  }

  /** A ControlPlane belongs to the Clusters that refer to it, if any do. */
  #keysOf(kind: WatchedKind, entry: Entry): string[] {
    const referrers = kind === controlPlanes ? this.caches.get(clusters)?.list(formatKey(entry)) : undefined;
    return referrers?.length ? referrers.map(formatKey) : [formatKey({ ...entry, name: entry.cluster })];
  }

  /** Gives the keys that are new. */
  #updateKeys(): string[] {
    const before = this.#keys;
    const keysIn = (kind: WatchedKind): string[] =>
      this.caches
        .get(kind)
        ?.list()
        .flatMap((entry) => (entry.stock ? [] : this.#keysOf(kind, entry))) ?? [];
    this.#keys = new Set(OWNERS.flatMap(keysIn));
    return [...this.#keys.difference(before)];
  }
}

function mayChangeKeys({ before, after }: Change<Entry>): boolean {
  return (
    before?.cluster !== after?.cluster || before?.controlPlane !== after?.controlPlane || before?.stock !== after?.stock
  );
}

function needsReconcile({ before, after }: Change<Entry>): boolean {
  if (!after) return true;
  const statusWiped = before?.statusFields?.some((field) => !after.statusFields?.includes(field)) ?? false;
  return statusWiped || before?.digest !== after.digest;
}
