import { EventEmitter } from 'node:events';
import { isDeepStrictEqual } from 'node:util';
import { explain } from '../../../lib/process/errors.ts';
import type { Draft } from '../../../lib/kube/api.ts';
import type { KubeClient } from '../../../lib/kube/client.ts';
import { follow } from '../../../lib/kube/follow.ts';
import { isDeleting, type KubeObject, type ObjectMeta } from '../../../lib/kube/objects.ts';
import type { Resource } from '../../../lib/kube/resources.ts';
import type { Logger } from '../../../lib/process/log.ts';

/** Announces the namespace in which something changed. */
export type Changes = EventEmitter<{ change: [namespace: string | undefined] }>;

/** A watched copy of one kind. Its own writes show in it at once, and each is conditional on the version that was read. */
export class Store<T extends KubeObject> extends EventEmitter<{ gone: [object: T] }> {
  readonly resource: Resource<T>;
  readonly #kube: KubeClient;
  readonly #changes: Changes;
  readonly #namespaces = new Map<string | undefined, Map<string | undefined, T>>();
  /** The reply to a write may arrive after the news that the object has gone. */
  readonly #goneUids = new Set<string | undefined>();

  constructor(kube: KubeClient, resource: Resource<T>, changes: Changes) {
    super();
    this.resource = resource;
    this.#kube = kube;
    this.#changes = changes;
  }

  /** Resolves after the first list. */
  watch(log: Logger, signal: AbortSignal): Promise<void> {
    return new Promise((resolve) => {
      const follower = {
        onList: (objects: T[]): void => {
          this.#replace(objects);
          resolve();
        },
        onChange: (object: T): void => void this.#keep(object),
        onDelete: (object: T): void => this.#forget(object),
        onError: (error: unknown): void => log.warn({ kind: this.resource.kind, error: explain(error) }, 'watch broke'),
      };
      void follow(this.#kube, this.resource, {}, follower, signal);
    });
  }

  get(namespace: string | undefined, name: string | undefined): T | undefined {
    return this.#namespaces.get(namespace)?.get(name);
  }

  list(namespace?: string): T[] {
    const chosen = namespace ? [this.#namespaces.get(namespace)] : [...this.#namespaces.values()];
    return chosen.flatMap((objects) => [...(objects?.values() ?? [])]);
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

  #keep(object: T): T {
    const { namespace, name, uid } = object.metadata;
    const known = this.get(namespace, name);
    if (this.#goneUids.has(uid) || (known && versionOf(known) >= versionOf(object))) return object;
    if (known && known.metadata.uid !== uid) this.#forget(known);
    this.#namespaces.set(namespace, (this.#namespaces.get(namespace) ?? new Map()).set(name, object));
    this.#changes.emit('change', namespace);
    return object;
  }

  #forget(object: T): void {
    const { namespace, name, uid } = object.metadata;
    this.#goneUids.add(uid);
    if (this.get(namespace, name)?.metadata.uid === uid) this.#namespaces.get(namespace)?.delete(name);
    this.emit('gone', object);
    this.#changes.emit('change', namespace);
  }

  #replace(objects: T[]): void {
    const listed = new Set(objects.map(({ metadata }) => metadata.uid));
    for (const known of this.list().filter(({ metadata }) => !listed.has(metadata.uid))) {
      this.#forget(known);
      // It may only have been created after the list was taken, and then the watch brings it back.
      this.#goneUids.delete(known.metadata.uid);
    }
    for (const object of objects) this.#keep(object);
  }
}

// The sandbox's API server is known to use etcd's revisions, so they can be compared.
function versionOf({ metadata }: KubeObject): number {
  return Number(metadata.resourceVersion);
}
