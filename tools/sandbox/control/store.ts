import { EventEmitter } from 'node:events';
import { isDeepStrictEqual } from 'node:util';
import type { Draft } from '../../../lib/kube/api.ts';
import type { KubeClient } from '../../../lib/kube/client.ts';
import { isDeleting, type KubeObject, type ObjectMeta } from '../../../lib/kube/objects.ts';
import type { Resource } from '../../../lib/kube/resources.ts';
import { WatchCache, type Change } from '../../../lib/kube/watch-cache.ts';
import type { Logger } from '../../../lib/process/log.ts';

/** Announces the namespace in which something changed. */
export type Changes = EventEmitter<{ change: [namespace: string | undefined] }>;

/** A watched copy of one kind. Its own writes show in it at once, and each is conditional on the version that was read. */
export class Store<T extends KubeObject> extends EventEmitter<{ gone: [object: T] }> {
  readonly resource: Resource<T>;
  readonly #kube: KubeClient;
  readonly #cache: WatchCache<T>;
  /** The reply to a write may arrive after the watch has reported that the object is gone. */
  readonly #goneUids = new Set<string | undefined>();

  constructor(kube: KubeClient, resource: Resource<T>, changes: Changes) {
    super();
    this.resource = resource;
    this.#kube = kube;
    this.#cache = new WatchCache<T>({
      resource,
      transform: (object, stored) => (stored && versionOf(stored) >= versionOf(object) ? stored : object),
      index: ({ metadata }) => metadata.namespace,
      onChange: (all) => all.forEach((change) => this.#announce(change, changes)),
    });
  }

  /** Resolves after the first list. */
  watch(log: Logger, signal: AbortSignal): Promise<void> {
    return this.#cache.start(this.#kube, signal, { log });
  }

  get(namespace: string | undefined, name: string | undefined): T | undefined {
    return name === undefined ? undefined : this.#cache.get({ namespace, name });
  }

  list(namespace?: string): T[] {
    return this.#cache.list(namespace);
  }

  async create(draft: Draft<T>): Promise<T> {
    return this.#keep(await this.#kube.create(this.resource, draft));
  }

  async patch(object: T, patch: { metadata?: Partial<ObjectMeta>; spec?: object }): Promise<T> {
    const metadata = { ...patch.metadata, resourceVersion: object.metadata.resourceVersion };
    return this.#keep(await this.#kube.patch(this.resource, object.metadata, { ...patch, metadata }));
  }

  /** Replaces the status, unless it is the same already. */
  async setStatus(object: T & { status?: object }, status: object): Promise<T> {
    if (isDeepStrictEqual(JSON.parse(JSON.stringify(status)), object.status)) return object;
    return this.#keep(await this.#kube.replace(this.resource, { ...object, status }, 'status'));
  }

  async addFinalizer(object: T, finalizer: string): Promise<T> {
    const { finalizers = [] } = object.metadata;
    if (finalizers.includes(finalizer) || isDeleting(object)) return object;
    return this.patch(object, { metadata: { finalizers: [...finalizers, finalizer] } });
  }

  async removeFinalizer(object: T, finalizer: string): Promise<void> {
    const { finalizers = [] } = object.metadata;
    if (!finalizers.includes(finalizer)) return;
    const { resourceVersion } = object.metadata;
    const metadata = { resourceVersion, finalizers: finalizers.filter((other) => other !== finalizer) };
    await this.#kube.patch(this.resource, object.metadata, { metadata });
  }

  async delete(object: T): Promise<void> {
    if (!isDeleting(object)) await this.#kube.delete(this.resource, object.metadata);
  }

  /** Asks the API server, for when an absence must be certain. */
  fetch(namespace: string | undefined, name: string): Promise<T | undefined> {
    return this.#kube.get(this.resource, { namespace, name });
  }

  /** Stores the reply to a write, without waiting for the watch to deliver it. */
  #keep(object: T): T {
    if (!this.#goneUids.has(object.metadata.uid)) this.#cache.onChange(object);
    return object;
  }

  #announce({ before, after }: Change<T>, changes: Changes): void {
    // An object that was created just after a list is missing from that list, and the watch then brings it back.
    this.#goneUids.delete(after?.metadata.uid);
    if (before && before.metadata.uid !== after?.metadata.uid) {
      this.#goneUids.add(before.metadata.uid);
      this.emit('gone', before);
    }
    changes.emit('change', (after ?? before)?.metadata.namespace);
  }
}

// The sandbox's API server is known to use etcd's revisions, so they can be compared.
function versionOf({ metadata }: KubeObject): number {
  return Number(metadata.resourceVersion);
}
