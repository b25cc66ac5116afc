import { createHash } from 'node:crypto';
import { memoize } from '../memoize.ts';

// A Machine's name becomes a host name and a label value, which end at 63 characters.
const MAX_PREFIX = 50;

export function machineName(cluster: string, role: 'etcd' | 'cp', number: number): string {
  const digest = createHash('sha256').update(cluster).digest('hex').slice(0, 8);
  const prefix = cluster.length <= MAX_PREFIX ? cluster : `${cluster.slice(0, MAX_PREFIX - digest.length)}${digest}`;
  return `${prefix}-${role}-${number}`;
}

/** 0 for a name that Quorate did not give. */
export const machineNumber = memoize((name): number => Number(/-(?:etcd|cp)-(\d{1,9})$/.exec(name)?.[1] ?? 0));
