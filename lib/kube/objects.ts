/** The parts of Kubernetes' own objects that Quorate reads or writes, as they are on the wire. */

export interface OwnerReference {
  apiVersion: string;
  kind: string;
  name: string;
  uid: string;
  controller?: boolean;
  blockOwnerDeletion?: boolean;
}

export interface ObjectMeta {
  name: string;
  namespace?: string;
  uid?: string;
  resourceVersion?: string;
  generation?: number;
  creationTimestamp?: string;
  deletionTimestamp?: string;
  labels?: Record<string, string>;
  annotations?: Record<string, string>;
  finalizers?: string[];
  ownerReferences?: OwnerReference[];
}

export interface KubeObject {
  apiVersion: string;
  kind: string;
  metadata: ObjectMeta;
}

/** An object of a kind that is only known at run time. */
export interface AnyObject extends KubeObject {
  spec?: Record<string, unknown>;
  status?: Record<string, unknown>;
}

export interface Condition {
  type: string;
  status: 'True' | 'False' | 'Unknown';
  reason?: string;
  message?: string;
  lastTransitionTime?: string;
  observedGeneration?: number;
}

export interface Secret extends KubeObject {
  type?: string;
  data?: Record<string, string>;
  stringData?: Record<string, string>;
  immutable?: boolean;
}

export interface ConfigMap extends KubeObject {
  data?: Record<string, string>;
}

export interface Node extends KubeObject {
  spec?: { providerID?: string; unschedulable?: boolean; taints?: { key: string; effect: string; value?: string }[] };
  status?: { conditions?: Condition[]; addresses?: { type: string; address: string }[] };
}

export interface Pod extends KubeObject {
  spec?: { nodeName?: string };
  status?: { phase?: string; conditions?: Condition[] };
}

export interface Event extends KubeObject {
  involvedObject: { apiVersion: string; kind: string; name: string; namespace?: string; uid?: string };
  type: 'Normal' | 'Warning';
  reason: string;
  message: string;
  source?: { component: string };
  reportingComponent?: string;
  firstTimestamp?: string;
  lastTimestamp?: string;
  count?: number;
}

export function findCondition<C extends Condition>(
  object: { status?: { conditions?: C[] } } | undefined,
  type: string,
): C | undefined {
  return object?.status?.conditions?.find((condition) => condition.type === type);
}

/** Formats a time in whole seconds, as the API server stores it. */
export const timestamp = (time: number): string => new Date(time).toISOString().replace(/\.\d+/, '');

/** Epoch milliseconds, or `NaN` if there is no time. */
export const parseTime = (text = ''): number => Date.parse(text);

export function isDeleting(object: KubeObject): boolean {
  return object.metadata.deletionTimestamp !== undefined;
}

export function hasAnnotation(object: KubeObject | undefined, name: string): boolean {
  return object?.metadata.annotations?.[name] !== undefined;
}

export function isOwnedBy(object: KubeObject, owner: KubeObject): boolean {
  return object.metadata.ownerReferences?.some((reference) => reference.uid === owner.metadata.uid) ?? false;
}

export function ownerReference(owner: KubeObject, role: 'owner' | 'controller' = 'owner'): OwnerReference {
  const { name, uid = '' } = owner.metadata;
  const control = role === 'controller' ? { controller: true, blockOwnerDeletion: true } : {};
  return { apiVersion: owner.apiVersion, kind: owner.kind, name, uid, ...control };
}

/** The owner references of `object` with `owner` added. It replaces a reference to an earlier object of that name. */
export function withOwner(object: { metadata?: ObjectMeta }, owner: KubeObject): OwnerReference[] {
  const references = object.metadata?.ownerReferences ?? [];
  if (references.some(({ uid }) => uid === owner.metadata.uid)) return references;
  const others = references.filter(({ kind, name }) => kind !== owner.kind || name !== owner.metadata.name);
  return [...others, ownerReference(owner)];
}

/** One key of a Secret, as text. */
export function secretText(secret: Secret | undefined, key: string): string | undefined {
  const encoded = secret?.data?.[key];
  return encoded === undefined ? undefined : Buffer.from(encoded, 'base64').toString();
}

/** A Secret from a manifest as the API server would store it, with `stringData` merged into `data`. */
export function withEncodedData({ data, stringData, ...secret }: Secret): Secret {
  // A value that is not text would be quoted in the error of `Buffer.from`.
  const texts = (values?: Record<string, string>): [string, string][] =>
    Object.entries(values ?? {}).filter(([, value]) => typeof value === 'string');
  const encoded = texts(stringData).map(([key, text]) => [key, Buffer.from(text).toString('base64')] as const);
  return { ...secret, data: Object.fromEntries([...texts(data), ...encoded]) };
}
