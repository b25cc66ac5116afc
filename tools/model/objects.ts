import { KubeError, type Selection } from '../../lib/kube/api.ts';
import { isDeleting, type KubeObject, type Secret } from '../../lib/kube/objects.ts';
import type { Resource } from '../../lib/kube/resources.ts';
import type { State } from './state.ts';

/** What an API server does with any object: versions, conflicts, finalizers and garbage collection. */

export type Api = 'management' | 'workload';
type Kind<T extends KubeObject> = Pick<Resource<T>, 'kind' | 'objectType'>;

/** A JSON merge patch of a `T`, or a `T` without its defaults. A field that `T` doesn't have is a type error. */
export type Patch<T> = T extends readonly unknown[]
  ? T
  : T extends object
    ? { [K in keyof T]?: Patch<T[K]> | null }
    : T;

const NONE: readonly KubeObject[] = [];

export function all<T extends KubeObject>(state: State, { kind }: Kind<T>, api: Api = 'management'): readonly T[] {
  return (state[api][kind] ?? NONE) as readonly T[];
}

export function find<T extends KubeObject>(state: State, kind: Kind<T>, name: string, api?: Api): T | undefined {
  return all(state, kind, api).find((object) => object.metadata.name === name);
}

export function select<T extends KubeObject>(objects: readonly T[], selection: Selection = {}): T[] {
  if (objects.length === 0) return [];
  const [label, value] = selection.labelSelector?.split('=') ?? [];
  const terms = selection.fieldSelector?.split(',') ?? [];
  return objects.filter((object) => {
    const found = label === undefined ? '' : object.metadata.labels?.[label];
    const lacks = label?.startsWith('!') && object.metadata.labels?.[label.slice(1)] === undefined;
    const labelled = lacks || (found !== undefined && (value === undefined || found === value));
    return labelled && terms.every((term) => hasField(object, term));
  });
}

function hasField(object: KubeObject, term: string): boolean {
  const [path = '', wanted] = term.split(/!?=/);
  const found = path.split('.').reduce<unknown>((value, field) => (value as Record<string, unknown>)?.[field], object);
  return (found === wanted) !== term.includes('!=');
}

export function insert<T extends KubeObject>(state: State, object: T, api: Api = 'management'): T {
  const { kind, metadata } = object;
  if (find(state, object, metadata.name, api)) throw new KubeError(409, 'AlreadyExists', `${kind} exists already`);
  const stamps = { uid: `uid-${state.serial}`, generation: 1, creationTimestamp: timestamp(state) };
  const stored = store(state, { ...object, metadata: { ...metadata, ...stamps } }, api);
  if (isOrphan(state, stored, api)) remove(state, stored, api);
  return stored;
}

/** The stored object, if the preconditions in `given` hold for it. */
export function current<T extends KubeObject>(
  state: State,
  kind: Kind<T>,
  name: string,
  given: Partial<KubeObject['metadata']> = {},
  api?: Api,
): T {
  const stored = find(state, kind, name, api);
  if (!stored) throw new KubeError(404, 'NotFound', `${kind.kind} ${name} not found`);
  const { uid = stored.metadata.uid, resourceVersion = stored.metadata.resourceVersion } = given;
  if (uid === stored.metadata.uid && resourceVersion === stored.metadata.resourceVersion) return stored;
  throw new KubeError(409, 'Conflict', `${kind.kind} ${name} has been modified`);
}

export function store<T extends KubeObject>(state: State, object: T, api: Api = 'management'): T {
  const next = { ...encoded(object), metadata: { ...object.metadata, resourceVersion: `${++state.serial}` } };
  const objects = all<KubeObject>(state, object, api);
  const index = objects.findIndex(({ metadata }) => metadata.name === next.metadata.name);
  const gone = isDeleting(next) && !next.metadata.finalizers?.length;
  const kept = gone ? objects.toSpliced(index, 1) : index < 0 ? [...objects, next] : objects.with(index, next);
  state[api] = { ...state[api], [object.kind]: kept };
  if (gone) collectGarbage(state, next, api);
  return next;
}

export function amend<T extends KubeObject>(state: State, object: T, patch: NoInfer<Patch<T>>, api?: Api): T {
  return store(state, merged(current<T>(state, object, object.metadata.name, {}, api), patch), api);
}

export function remove(state: State, object: KubeObject | undefined, api?: Api): void {
  const stored = object && find<KubeObject>(state, object, object.metadata.name, api);
  if (stored && !isDeleting(stored)) amend(state, stored, { metadata: { deletionTimestamp: timestamp(state) } }, api);
}

function collectGarbage(state: State, gone: KubeObject, api: Api): void {
  for (const objects of Object.values(state[api])) {
    for (const object of objects) {
      const owned = object.metadata.ownerReferences?.some(({ uid }) => uid === gone.metadata.uid);
      if (owned && isOrphan(state, object, api)) remove(state, object, api);
    }
  }
}

function isOrphan(state: State, { metadata: { ownerReferences: owners } }: KubeObject, api: Api): boolean {
  return owners?.every((owner) => find(state, owner, owner.name, api)?.metadata.uid !== owner.uid) ?? false;
}

/** A JSON merge patch. What it doesn't touch is shared with the original. */
export function merged<T>(original: T, patch: unknown): T {
  if (typeof patch !== 'object' || patch === null || Array.isArray(patch)) return patch as T;
  const changes = patch as Record<string, unknown>;
  let result = { ...original } as Record<string, unknown>;
  for (const key in changes) {
    if (changes[key] === null) {
      const { [key]: _, ...rest } = result;
      result = rest;
    } else if (changes[key] !== undefined) result[key] = merged(result[key], changes[key]);
  }
  return result as T;
}

function encoded<T extends KubeObject>(object: T): T {
  if (!('stringData' in object)) return object;
  const { stringData = {}, ...secret } = object as Secret;
  const added = Object.entries(stringData).map(([key, text]) => [key, Buffer.from(text).toString('base64')]);
  return { ...secret, data: { ...secret.data, ...Object.fromEntries(added) } } as Secret as T;
}

export function timestamp({ now }: State): string {
  return new Date(now - (now % 1000)).toISOString();
}
