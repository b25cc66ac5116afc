import { isDeepStrictEqual } from 'node:util';
import type { KubeApi, ObjectName, Selection } from './api.ts';
import type { KubeObject } from './objects.ts';
import type { Resource } from './resources.ts';

/** One read of the Kubernetes API as plain data, so that its answer can be cached and checked again. */
export type Read = {
  resource: Resource<KubeObject>;
  /** It is set for a read of a workload cluster. An answer counts only for reads that have the same value. */
  workload?: string;
} & ({ verb: 'get' | 'getMetadata'; name: ObjectName } | { verb: 'list'; selection: Selection });

/** The objects that a read has found. A `get` finds one or none. */
export type Answer = readonly Pick<KubeObject, 'metadata'>[];

export type Reader = Pick<KubeApi, 'get' | 'getMetadata' | 'list'>;

/** It is the same for two reads that ask the same. */
export function idOfRead(read: Read): string {
  const what = `${read.workload ?? ''} ${read.verb} ${read.resource.apiVersion} ${read.resource.kind}`;
  return read.verb === 'list'
    ? `${what} ${JSON.stringify(read.selection)}`
    : `${what} ${read.name.namespace}/${read.name.name}`;
}

/** Whether a write to this object may change the answer. */
export function isAbout(read: Read, kind: string, name: string): boolean {
  return read.resource.kind === kind && (read.verb === 'list' || read.name.name === name);
}

export async function send(kube: Reader, read: Read): Promise<Answer> {
  if (read.verb === 'list') return kube.list(read.resource, read.selection);
  if (read.verb === 'get') {
    const object = await kube.get(read.resource, read.name);
    return object ? [object] : [];
  }
  const metadata = await kube.getMetadata(read.resource, read.name);
  return metadata ? [{ metadata }] : [];
}

/** The opposite of `send`: a client whose reads are answered by a function. */
export function readerOf(answer: (read: Read) => Promise<Answer>): Reader {
  return {
    get: async <T extends KubeObject>(resource: Resource<T>, name: ObjectName) =>
      (await answer({ verb: 'get', resource, name }))[0] as T | undefined,
    getMetadata: async (resource, name) => (await answer({ verb: 'getMetadata', resource, name }))[0]?.metadata,
    list: async <T extends KubeObject>(resource: Resource<T>, selection: Selection = {}) =>
      [...(await answer({ verb: 'list', resource, selection }))] as T[],
  };
}

/** Is told which object a write is for, and has to call `perform`. */
export type WriteFollower = <T extends KubeObject | void>(
  resource: Resource<KubeObject>,
  name: ObjectName,
  perform: () => Promise<T>,
) => Promise<T>;

/** A client whose writes all go through `write`. */
export function followingWrites(kube: KubeApi, write: WriteFollower): KubeApi {
  return {
    get: (resource, name) => kube.get(resource, name),
    getMetadata: (resource, name) => kube.getMetadata(resource, name),
    list: (resource, selection) => kube.list(resource, selection),
    create: (resource, draft) => write(resource, draft.metadata, () => kube.create(resource, draft)),
    replace: (resource, object, part) => write(resource, object.metadata, () => kube.replace(resource, object, part)),
    patch: (resource, name, patch, part) => write(resource, name, () => kube.patch(resource, name, patch, part)),
    delete: (resource, name) => write(resource, name, () => kube.delete(resource, name)),
  };
}

/**
 * Whether the read still finds the same objects at the same resource versions. It asks only for their metadata. With
 * `partsOf`, it reads the whole objects and compares those parts instead.
 */
export async function isUnchanged(
  kube: Reader,
  read: Read,
  earlier: Answer,
  partsOf?: (object: KubeObject) => unknown,
): Promise<boolean> {
  if (partsOf) {
    const [now, then] = [await send(kube, read), earlier].map((answer) => (answer as KubeObject[]).map(partsOf));
    return isDeepStrictEqual(now, then);
  }
  const brief: Read =
    read.verb === 'list'
      ? { ...read, selection: { ...read.selection, metadataOnly: true } }
      : { ...read, verb: 'getMetadata' };
  return versionsIn(await send(kube, brief)) === versionsIn(earlier);
}

const versionsIn = (answer: Answer): string =>
  answer
    .map(({ metadata }) => `${metadata.uid} ${metadata.resourceVersion}`)
    .sort()
    .join();
