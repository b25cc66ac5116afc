import { randomUUID } from 'node:crypto';
import { EventEmitter } from 'node:events';
import { merged } from '../../../tools/model/objects.ts';
import { KubeError } from '../../../lib/kube/api.ts';

const keyOf = ({ kind }, { namespace = '', name }) => `${kind}/${namespace}/${name}`;

/** One workload cluster's objects, in memory. Each change is announced as a watch event. */
export class Objects extends EventEmitter {
  /** Every change so far. One's resource version is its place here, from 1. */
  events = [];
  #stored = new Map();

  get(resource, name) {
    return this.#stored.get(keyOf(resource, name));
  }

  list({ kind }) {
    return this.all().filter((object) => object.kind === kind);
  }

  all() {
    return [...this.#stored.values()];
  }

  load(objects) {
    for (const object of objects) this.#record('ADDED', object);
  }

  create({ apiVersion, kind }, draft) {
    if (this.get({ kind }, draft.metadata)) throw new KubeError(409, 'AlreadyExists', `the ${kind} exists already`);
    const creationTimestamp = new Date().toISOString().replace(/\.\d+/, '');
    const metadata = { ...draft.metadata, uid: randomUUID(), creationTimestamp };
    return this.#record('ADDED', { ...draft, apiVersion, kind, metadata });
  }

  patch(resource, name, patch) {
    const stored = this.require(resource, name);
    const { resourceVersion } = patch.metadata ?? {};
    if (resourceVersion && resourceVersion !== stored.metadata.resourceVersion)
      throw new KubeError(409, 'Conflict', `the ${resource.kind} has been modified`);
    return this.#record('MODIFIED', merged(stored, patch));
  }

  delete(resource, name) {
    const gone = this.#record('DELETED', this.require(resource, name));
    for (const object of this.#stored.values()) {
      if (object.metadata.ownerReferences?.some(({ uid }) => uid === gone.metadata.uid))
        this.#record('DELETED', object);
    }
    return gone;
  }

  require(resource, name) {
    const stored = this.get(resource, name);
    if (!stored) throw new KubeError(404, 'NotFound', `${resource.kind} "${name.name}" not found`);
    return stored;
  }

  #record(type, given) {
    const object = { ...given, metadata: { ...given.metadata, resourceVersion: `${this.events.length + 1}` } };
    if (type === 'DELETED') this.#stored.delete(keyOf(object, object.metadata));
    else this.#stored.set(keyOf(object, object.metadata), object);
    this.events.push({ type, object });
    this.emit('event', { type, object });
    return object;
  }
}
