/** How Kubernetes lays its objects out in etcd. */

/** What a value says of itself, without being decoded in full. */
export type Encoding =
  | { as: 'protobuf' | 'json'; apiVersion: string; kind: string }
  | { as: 'encrypted'; provider: string }
  | { as: 'unknown' };

export interface StoredObject {
  /** As kubectl takes it, such as `secrets` or `machines.cluster.x-k8s.io`. The key of a built-in kind has no group. */
  resource: string;
  namespace?: string;
  name: string;
  encoding: Encoding;
}

const PROTOBUF = 'k8s\0';
const ENCRYPTED = /^k8s:enc:([a-z]+):v\d+:([\w.-]+):/;

/** The folders whose name is not that of their resource. */
const RESOURCES = new Map([
  ['minions', 'nodes'],
  ['controllers', 'replicationcontrollers'],
  ['ingress', 'ingresses'],
  ['services/specs', 'services'],
  ['services/endpoints', 'endpoints'],
]);
/** The API server's own bookkeeping, which it does not serve. */
const INTERNAL = ['ranges', 'masterleases', 'peerserverleases'];

export function encodingOf(value: Buffer): Encoding {
  const start = value.toString('latin1', 0, 512);
  const [, provider, keyName] = ENCRYPTED.exec(start) ?? [];
  if (provider !== undefined) return { as: 'encrypted', provider: `${provider} (${keyName})` };
  const { apiVersion, kind } = start.startsWith(PROTOBUF) ? typeInEnvelope(start) : typeInJson(value);
  if (typeof apiVersion !== 'string' || typeof kind !== 'string') return { as: 'unknown' };
  return { as: start.startsWith(PROTOBUF) ? 'protobuf' : 'json', apiVersion, kind };
}

interface Type {
  apiVersion?: unknown;
  kind?: unknown;
}

/** The envelope begins with a message of two short strings. Each has a tag and a length of one byte before it. */
function typeInEnvelope(text: string): Type {
  const stringAt = (at: number, tag: string): string | undefined =>
    text[at] === tag ? text.slice(at + 2, at + 2 + text.charCodeAt(at + 1)) : undefined;
  const first = PROTOBUF.length + 2;
  const apiVersion = stringAt(first, '\x0a');
  return { apiVersion, kind: apiVersion && stringAt(first + 2 + apiVersion.length, '\x12') };
}

function typeInJson(value: Buffer): Type {
  try {
    return (JSON.parse(value.toString()) as Type | null) ?? {};
  } catch {
    return {};
  }
}

/** The API server's `--etcd-prefix`, which shows in the key of a namespace that every cluster has. */
export function prefixOf(keys: Iterable<string>): string | undefined {
  const suffix = '/namespaces/kube-system';
  const [shortest] = [...keys].filter((key) => key.endsWith(suffix)).sort((a, b) => a.length - b.length);
  return shortest?.slice(0, -suffix.length);
}

/** Returns `undefined` for a key that holds no object of the API. */
export function objectAt(prefix: string, key: string, encoding: Encoding): StoredObject | undefined {
  if (!key.startsWith(`${prefix}/`)) return undefined;
  const [first = '', ...rest] = key.slice(prefix.length + 1).split('/');
  const isGroup = first.includes('.');
  const second = isGroup || first === 'services' ? rest.shift() : undefined;
  const name = rest.pop();
  if (name === undefined || rest.length > 1 || INTERNAL.includes(first)) return undefined;
  const folder = second === undefined ? first : `${first}/${second}`;
  const resource = isGroup ? `${second}.${first}` : (RESOURCES.get(folder) ?? folder);
  return { resource, namespace: rest[0], name, encoding };
}
