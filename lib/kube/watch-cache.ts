import { explain } from '../process/errors.ts';
import type { Logger } from '../process/log.ts';
import { hasReason, type Selection } from './api.ts';
import type { KubeClient } from './client.ts';
import { follow, type Follower } from './follow.ts';
import type { KubeObject, ObjectMeta } from './objects.ts';
import type { Resource } from './resources.ts';

/** `before` is missing for an object that is new, and `after` for one that is gone. */
export interface Change<V> {
  before?: V;
  after?: V;
}

export interface WatchCacheOptions<T extends KubeObject, V> extends Omit<Selection, 'namespace' | 'keep'> {
  resource: Resource<T>;
  /** The kind's CRD need not be installed. The cache is empty until it is. */
  optional?: boolean;
  /** Drops what `transform` does not need, so that a long list takes less memory while it is read. */
  trim?: (object: T) => T;
  /** Gives what is stored in place of the object. Returning `stored` ignores the update. */
  transform: (object: T, stored: V | undefined) => V;
  /** Gives the key under which `list` finds a value. */
  index?: (value: V) => string | undefined;
  /** Called once for each event and once for a whole list, after the cache has been updated. */
  onChange?: (changes: Change<V>[]) => void;
}

/** The objects of one kind, kept up to date by a watch. `follow` says why this is not client-node's informer. */
export class WatchCache<T extends KubeObject, V = T> implements Omit<Follower<T>, 'onError'> {
  /** The objects have been listed at least once. */
  synced = false;
  /** Set while the watch is failing, when the cache may be out of date. */
  failure: { since: number; error: string } | undefined;
  readonly #options: WatchCacheOptions<T, V>;
  readonly #entries = new Map<string, { uid?: string; value: V }>();
  readonly #index = new Map<string, Map<string, V>>();

  constructor(options: WatchCacheOptions<T, V>) {
    this.#options = options;
  }

  /** Resolves after the first list, and goes on watching until `signal` aborts. */
  start(
    kube: KubeClient,
    signal: AbortSignal,
    { namespace, log }: { namespace?: string; log?: Logger },
  ): Promise<void> {
    const { resource, labelSelector, fieldSelector, optional, trim } = this.#options;
    const { kind, apiVersion } = resource;
    const synced = Promise.withResolvers<void>();
    const onList = (objects: T[]): void => {
      if (this.failure) log?.info({ kind }, 'watching again');
      this.failure = undefined;
      this.onList(objects);
      synced.resolve();
    };
    const onError = (cause: unknown): void => {
      const missing = hasReason(cause, 'NotFound');
      if (missing && optional) return onList([]);
      const error = missing
        ? `The API server does not serve ${kind} in ${apiVersion}. Install its CRD.`
        : explain(cause);
      if (error !== this.failure?.error) log?.warn({ kind, error }, 'watch failed');
      this.failure = { since: this.failure?.since ?? Date.now(), error };
    };
    const follower = { trim, onList, onError, onChange: this.onChange.bind(this), onDelete: this.onDelete.bind(this) };
    void follow(kube, resource, { namespace, labelSelector, fieldSelector }, follower, signal);
    return synced.promise;
  }

  get(name: Pick<ObjectMeta, 'namespace' | 'name'>): V | undefined {
    return this.#entries.get(idOf(name))?.value;
  }

  /** Gives the values under one key of the index, or all of them. */
  list(key?: string): V[] {
    if (key === undefined) return Array.from(this.#entries.values(), ({ value }) => value);
    return [...(this.#index.get(key)?.values() ?? [])];
  }

  onList(objects: T[]): void {
    const listed = new Set(objects.map(({ metadata }) => idOf(metadata)));
    const gone = [...this.#entries.keys()].filter((id) => !listed.has(id));
    const changes = [...gone.map((id) => this.#set(id)), ...objects.map((it) => this.#set(idOf(it.metadata), it))];
    this.synced = true;
    this.#notify(changes);
  }

  onChange(object: T): void {
    this.#notify([this.#set(idOf(object.metadata), object)]);
  }

  onDelete({ metadata }: T): void {
    const id = idOf(metadata);
    // A caller that stores its own writes may already have stored a new object under this name.
    if (this.#entries.get(id)?.uid === metadata.uid) this.#notify([this.#set(id)]);
  }

  /** Without an object, this removes the entry. */
  #set(id: string, object?: T): Change<V> {
    const { transform, index } = this.#options;
    const before = this.#entries.get(id)?.value;
    const after = object && transform(object, before);
    if (after === before) return {};
    const [oldKey, newKey] = [before, after].map((value) => (value === undefined ? undefined : index?.(value)));
    if (oldKey !== undefined && oldKey !== newKey) {
      this.#index.get(oldKey)?.delete(id);
      if (this.#index.get(oldKey)?.size === 0) this.#index.delete(oldKey);
    }
    if (after === undefined) this.#entries.delete(id);
    else this.#entries.set(id, { uid: object?.metadata.uid, value: after });
    if (newKey !== undefined) this.#index.set(newKey, (this.#index.get(newKey) ?? new Map()).set(id, after));
    return { before, after };
  }

  #notify(updates: Change<V>[]): void {
    const changes = updates.filter(({ before, after }) => before !== after);
    if (changes.length > 0) this.#options.onChange?.(changes);
  }
}

const idOf = ({ namespace = '', name }: Pick<ObjectMeta, 'namespace' | 'name'>): string => `${namespace}/${name}`;
