import type { KubeObject } from './objects.ts';
import type { Resource } from './resources.ts';

/** Names one object. An object's own `metadata` will do. */
export interface ObjectName {
  name: string;
  namespace?: string;
}

export interface Selection {
  namespace?: string;
  labelSelector?: string;
  fieldSelector?: string;
  /** Each object may come with nothing but its metadata. */
  metadataOnly?: true;
  /** Objects that fail this test may be dropped as each page arrives, to save memory. It is not for cached reads. */
  keep?: (object: KubeObject) => boolean;
}

export type Draft<T extends KubeObject> = Omit<T, 'apiVersion' | 'kind'>;

/** The Kubernetes API as Quorate uses it. No read comes from a cache, and every call has a deadline. */
export interface KubeApi {
  /** Returns `undefined` for an object that does not exist. */
  get<T extends KubeObject>(resource: Resource<T>, name: ObjectName): Promise<T | undefined>;
  /** As `get`, without the cost of the object's body. */
  getMetadata(resource: Resource<KubeObject>, name: ObjectName): Promise<KubeObject['metadata'] | undefined>;
  list<T extends KubeObject>(resource: Resource<T>, selection?: Selection): Promise<T[]>;
  create<T extends KubeObject>(resource: Resource<T>, draft: Draft<T>): Promise<T>;
  /** Fails with a conflict unless `metadata.resourceVersion` is current. */
  replace<T extends KubeObject>(resource: Resource<T>, object: T, subresource?: 'status'): Promise<T>;
  /**
   * A JSON merge patch. Put `metadata.resourceVersion` in it to make it conditional. With `conditions`, it is a server-side
   * apply of `status.conditions`, which has to list all that this client sets, and leaves other types alone.
   */
  patch<T extends KubeObject>(
    resource: Resource<T>,
    name: ObjectName,
    patch: object,
    part?: 'status' | 'conditions',
  ): Promise<T>;
  /** Deletes only the object with `uid`, if one is given. An object that is already gone is no error. */
  delete(resource: Resource<KubeObject>, name: ObjectName & { uid?: string }): Promise<void>;
}

/** An error response from the API server. A lost connection or a timeout is a plain `Error`. */
export class KubeError extends Error {
  override readonly name = 'KubeError';
  readonly status: number;
  readonly reason: string;

  constructor(status: number, reason: string, message: string) {
    super(message);
    this.status = status;
    this.reason = reason;
  }
}

export function hasReason(error: unknown, reason: 'NotFound' | 'AlreadyExists' | 'Conflict'): boolean {
  return error instanceof KubeError && error.reason === reason;
}

/** Catches the error from listing a kind whose CRD is not installed, and returns an empty list. */
export function emptyIfNotInstalled(error: unknown): never[] {
  if (hasReason(error, 'NotFound')) return [];
  throw error;
}

export const isForbidden = (error: unknown): boolean => error instanceof KubeError && error.status === 403;

/** Lists in all namespaces. A client that is confined to its own namespace gets the objects there. */
export async function listVisible<T extends KubeObject>(
  kube: KubeApi,
  resource: Resource<T>,
  { namespace }: { namespace: string },
  selection?: Selection,
): Promise<T[]> {
  try {
    return await kube.list(resource, selection);
  } catch (error) {
    if (!isForbidden(error)) throw error;
    return kube.list(resource, { ...selection, namespace });
  }
}
