import { KubeError } from '../../../lib/kube/api.ts';
import { findCondition, type Condition, type KubeObject } from '../../../lib/kube/objects.ts';
import type { Read } from './api-server.ts';
import type { StoredObject } from './stored-objects.ts';

/** What the objects in a copy are, and whether its API server can decode them. */

export interface Unreadable {
  resource: string;
  namespace?: string;
  name: string;
  /** An object that is `NotServed` is of an API that this API server lacks, or has turned off. */
  reason: 'Encrypted' | 'NotServed' | 'Damaged';
  detail?: string;
}

export interface NodeSummary {
  name: string;
  controlPlane: boolean;
  kubeletVersion?: string;
  ready: boolean;
}

export interface Contents {
  resources: Record<string, number>;
  namespaces: Record<string, number>;
  nodes: NodeSummary[];
  unreadable: Unreadable[];
}

interface Node extends KubeObject {
  status?: { conditions?: Condition[]; nodeInfo?: { kubeletVersion?: string } };
}

const PAGE = 200;

export async function describeContents(objects: StoredObject[], read: Read): Promise<Contents> {
  const unreadable: Unreadable[] = [];
  const nodes: NodeSummary[] = [];
  const byType = Map.groupBy(objects, ({ resource, encoding }) => JSON.stringify([resource, encoding]));
  for (const same of byType.values()) {
    const collect = (object: KubeObject): unknown => same[0]?.resource === 'nodes' && nodes.push(summaryOf(object));
    for (const each of await findUnreadable(same, read, collect)) unreadable.push(each);
  }
  return {
    resources: counts(objects.map(({ resource }) => resource)),
    namespaces: counts(objects.flatMap(({ namespace }) => namespace ?? [])),
    nodes,
    unreadable,
  };
}

/** `objects` have the same resource and encoding. Those that the API server decodes are passed to `collect`. */
async function findUnreadable(
  objects: StoredObject[],
  read: Read,
  collect: (object: KubeObject) => unknown,
): Promise<Unreadable[]> {
  const mark = (these: StoredObject[], reason: Unreadable['reason'], detail?: string): Unreadable[] =>
    these.map(({ resource, namespace, name }) => ({ resource, namespace, name, reason, detail }));
  const [{ resource, encoding }] = objects as [StoredObject];
  if (encoding.as === 'encrypted') return mark(objects, 'Encrypted', encoding.provider);
  if (encoding.as === 'unknown') return mark(objects, 'Damaged');
  // A custom resource is plain JSON, which has been parsed. To serve it, the API server might need a conversion webhook.
  if (encoding.as === 'json' && resource.includes('.')) return [];

  const { apiVersion, kind } = encoding;
  const { base, plural } = (await findResource(apiVersion, kind, read)) ?? {};
  if (base === undefined || plural === undefined) return mark(objects, 'NotServed', `${apiVersion} ${kind}`);

  // One object that can't be decoded fails the whole list. Those that the list did not give are then read one by one.
  const left = new Map(objects.map((each) => [`${each.namespace}/${each.name}`, each]));
  let next: string | undefined = '';
  while (next !== undefined) {
    type Page = { items: KubeObject[]; metadata: { continue?: string } } | undefined;
    const page: Page = await unlessRefused(read<Page>(`${base}/${plural}?limit=${PAGE}&continue=${next}`));
    for (const item of page?.items ?? []) {
      if (left.delete(`${item.metadata.namespace}/${item.metadata.name}`)) collect(item);
    }
    next = page?.metadata.continue ? encodeURIComponent(page.metadata.continue) : undefined;
  }
  const damaged: StoredObject[] = [];
  for (const each of left.values()) {
    const parts = [...(each.namespace === undefined ? [] : ['namespaces', each.namespace]), plural, each.name];
    try {
      collect(await read(`${base}/${parts.map(encodeURIComponent).join('/')}`));
    } catch (error) {
      if (!(error instanceof KubeError)) throw error;
      // An Event expires, and the API server removes some objects when it starts.
      if (error.status !== 404) damaged.push(each);
    }
  }
  return mark(damaged, 'Damaged');
}

/** An API server may store a kind in one version of its group, and serve it only in another. */
async function findResource(
  apiVersion: string,
  kind: string,
  read: Read,
): Promise<{ base: string; plural: string } | undefined> {
  const basesOf = async (group: string): Promise<string[]> => {
    const found = await unlessRefused(read<{ versions?: { version: string }[] }>(group));
    return found?.versions?.map(({ version }) => `${group}/${version}`) ?? [];
  };
  const bases =
    apiVersion === 'v1' ? ['/api/v1'] : await basesOf(`/apis/${encodeURIComponent(apiVersion.split('/')[0] ?? '')}`);
  for (const base of bases) {
    const served = await unlessRefused(read<{ resources: { name: string; kind: string }[] }>(base));
    const plural = served?.resources.find((each) => each.kind === kind && !each.name.includes('/'))?.name;
    if (plural !== undefined) return { base, plural };
  }
  return undefined;
}

function unlessRefused<T>(reading: Promise<T>): Promise<T | undefined> {
  return reading.catch((error: unknown) => {
    if (error instanceof KubeError) return undefined;
    throw error;
  });
}

function summaryOf(node: Node): NodeSummary {
  return {
    name: node.metadata.name,
    controlPlane: 'node-role.kubernetes.io/control-plane' in (node.metadata.labels ?? {}),
    kubeletVersion: node.status?.nodeInfo?.kubeletVersion || undefined,
    ready: findCondition(node, 'Ready')?.status === 'True',
  };
}

function counts(names: string[]): Record<string, number> {
  const groups = Map.groupBy(names.toSorted(), (name) => name);
  return Object.fromEntries([...groups].map(([name, { length }]) => [name, length]));
}
