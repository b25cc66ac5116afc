/** Identifies a Cluster, and so everything that Quorate runs for it. In the queue it is written `namespace/name`. */
export interface ClusterKey {
  namespace: string;
  name: string;
}

export function formatKey({ namespace, name }: ClusterKey): string {
  return `${namespace}/${name}`;
}

export function parseKey(text: string): ClusterKey {
  const [, namespace, name] = /^([^/]+)\/([^/]+)$/.exec(text) ?? [];
  if (namespace === undefined || name === undefined) throw new Error(`"${text}" is not a namespace/name key`);
  return { namespace, name };
}
