import { hash } from 'node:crypto';

// A Machine's name becomes a host name and a label value, which are limited to 63 characters.
const MAX_CLUSTER_PART = 41;

/**
 * Such as `prod-3fa9c1d2-etcd-1`. Many providers adopt an existing VM that has the Machine's name. So the name includes
 * a hash of the Cluster's UID, and no other Cluster of the same name produces it.
 */
export function machineName(cluster: { name: string; uid?: string }, role: 'etcd' | 'cp', number: number): string {
  const readable = cluster.name.slice(0, MAX_CLUSTER_PART).replaceAll('.', '-').replace(/-+$/, '');
  const unique = hash('sha256', `${cluster.name} ${cluster.uid}`).slice(0, 8);
  return `${readable}-${unique}-${role}-${number}`;
}

/** The number at the end of a name that Quorate gave, or 0 for any other name. */
export const machineNumber = (name: string): number => Number(/-(?:etcd|cp)-(\d{1,9})$/.exec(name)?.[1] ?? 0);
