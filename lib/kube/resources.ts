import type { AnyObject, ConfigMap, Event, KubeObject, Node, Pod, Secret } from './objects.ts';

/** Where the objects of one kind live in the API. */
export interface Resource<T extends KubeObject = AnyObject> {
  readonly apiVersion: string;
  readonly kind: string;
  readonly plural: string;
  /** Never set: it ties the resource to the type of its objects. */
  readonly objectType?: T;
  /** It is a subresource of this kind, and can only be created. */
  readonly parent?: Resource<KubeObject>;
}

export function resource<T extends KubeObject = AnyObject>(
  apiVersion: string,
  kind: string,
  plural = `${kind.toLowerCase()}s`,
): Resource<T> {
  return { apiVersion, kind, plural };
}

/** With no namespace, this is the path of a cluster-wide kind, or of a namespaced kind across all namespaces. */
export function collectionPath({ apiVersion, plural }: Resource<KubeObject>, namespace?: string): string {
  const root = apiVersion.includes('/') ? '/apis' : '/api';
  const scope = namespace === undefined ? '' : `/namespaces/${encodeURIComponent(namespace)}`;
  return `${root}/${apiVersion}${scope}/${plural}`;
}

export const SECRETS = resource<Secret>('v1', 'Secret');
export const CONFIG_MAPS = resource<ConfigMap>('v1', 'ConfigMap');
export const NODES = resource<Node>('v1', 'Node');
export const PODS = resource<Pod>('v1', 'Pod');
/** Creating one deletes the Pod of that name, if its PodDisruptionBudgets allow. */
export const EVICTIONS: Resource<KubeObject & { deleteOptions?: object }> = {
  ...resource('policy/v1', 'Eviction', 'eviction'),
  parent: PODS,
};
export const EVENTS = resource<Event>('v1', 'Event');
export const CRDS = resource('apiextensions.k8s.io/v1', 'CustomResourceDefinition');
