import { formatKey } from '../../lib/api/cluster-key.ts';
import type { KubeObject } from '../../lib/kube/objects.ts';
import {
  clusters,
  controlPlanes,
  etcdClusters,
  kubeadmControlPlanes,
  type Sighting,
  type Source,
} from './watched-kinds.ts';

interface Entry extends Sighting {
  namespace: string;
  name: string;
}

/** Each of these objects gives its cluster a key. */
const OWNERS: readonly Source[] = [controlPlanes, kubeadmControlPlanes, etcdClusters];

type Change = [before: Entry | undefined, after: Entry | undefined];

/** Turns events on objects into the keys of the clusters that they are news for. It does no I/O. */
export class FanIn {
  readonly #entries = new Map<Source, Map<string, Entry>>();
  #keys = new Set<string>();
  /** A ControlPlane's `namespace/name` → the keys of the Clusters that name it. */
  #namedBy = new Map<string, string[]>();

  keys(): string[] {
    return [...this.#keys];
  }

  change(source: Source, object: KubeObject): string[] {
    return this.#wake(source, [this.#store(source, object)]);
  }

  delete(source: Source, object: KubeObject): string[] {
    const entry = toEntry(source, object);
    this.#of(source).delete(formatKey(entry));
    return this.#wake(source, [[entry, undefined]]);
  }

  /** Takes everything there is, and finds what has changed or gone unseen. */
  list(source: Source, objects: KubeObject[]): string[] {
    const known = this.#of(source);
    const present = new Set(objects.map(({ metadata: { namespace = '', name } }) => formatKey({ namespace, name })));
    const gone = [...known].filter(([id]) => !present.has(id));
    for (const [id] of gone) known.delete(id);
    const changes = objects.map((object) => this.#store(source, object));
    return this.#wake(source, [...changes, ...gone.map(([, entry]): Change => [entry, undefined])]);
  }

  #of(source: Source): Map<string, Entry> {
    const entries = this.#entries.get(source) ?? new Map<string, Entry>();
    this.#entries.set(source, entries);
    return entries;
  }

  #store(source: Source, object: KubeObject): Change {
    const entry = toEntry(source, object);
    const before = this.#of(source).get(formatKey(entry));
    this.#of(source).set(formatKey(entry), entry);
    return [before, entry];
  }

  #wake(source: Source, changes: Change[]): string[] {
    const news = changes.filter(isNews).flat();
    if (news.length === 0) return [];
    const shapesKeys = [...OWNERS, clusters].includes(source) && changes.some(mayMoveKey);
    const added = shapesKeys ? this.#reindex() : [];
    const touched = news.flatMap((entry) => (entry ? this.#keysOf(source, entry) : []));
    return [...new Set([...added, ...touched])].filter((key) => this.#keys.has(key));
  }

  #keysOf(source: Source, entry: Entry): string[] {
    const namedBy = source === controlPlanes ? this.#namedBy.get(formatKey(entry)) : undefined;
    return namedBy ?? [formatKey({ namespace: entry.namespace, name: entry.cluster })];
  }

  /** Gives the keys that are new. A change to a Cluster can move a ControlPlane to another key. */
  #reindex(): string[] {
    this.#namedBy = new Map();
    for (const [key, { namespace, controlPlane }] of this.#of(clusters)) {
      if (controlPlane === undefined) continue;
      const id = formatKey({ namespace, name: controlPlane });
      this.#namedBy.set(id, [...(this.#namedBy.get(id) ?? []), key]);
    }
    const before = this.#keys;
    const keysIn = (source: Source): string[] =>
      [...this.#of(source).values()].flatMap((entry) => this.#keysOf(source, entry));
    this.#keys = new Set(OWNERS.flatMap(keysIn));
    return [...this.#keys.difference(before)];
  }
}

function toEntry(source: Source, object: KubeObject): Entry {
  const { namespace = '', name } = object.metadata;
  return { ...source.sight(object), namespace, name };
}

function mayMoveKey([before, after]: Change): boolean {
  return before?.cluster !== after?.cluster || before?.controlPlane !== after?.controlPlane;
}

function isNews([before, after]: Change): boolean {
  if (!after) return true;
  const wiped = before?.reported?.some((field) => !after.reported?.includes(field)) ?? false;
  return wiped || before?.digest !== after.digest;
}
