import { hash } from 'node:crypto';
import { memoize } from '../cache/memoize.ts';

// A Machine's name becomes a host name and a label value, which end at 63 characters.
const MAX_CLUSTER_PART = 41;

/**
 * Such as `prod-3fa9c1d2-etcd-1`. Many providers adopt an existing VM by its name, so the Cluster's UID goes into it:
 * neither a Cluster of the same name elsewhere, nor an earlier one, nor a copy of this one, gives the same names.
 */
export function machineName(cluster: { name: string; uid?: string }, role: 'etcd' | 'cp', number: number): string {
  const readable = cluster.name.slice(0, MAX_CLUSTER_PART).replaceAll('.', '-').replace(/-+$/, '');
  const unique = hash('sha256', `${cluster.name} ${cluster.uid}`).slice(0, 8);
  return `${readable}-${unique}-${role}-${number}`;
}

/** 0 for a name that Quorate did not give. */
export const machineNumber = memoize((name): number => Number(/-(?:etcd|cp)-(\d{1,9})$/.exec(name)?.[1] ?? 0));
