import { hash } from 'node:crypto';
import { LRUCache } from 'lru-cache';
import type { Clients, WorkloadAccess } from '../../functions/clients.ts';
import type { PooledKubeConfig } from '../../lib/kube/pooled-config.ts';
import { Tunnel } from '../../lib/kube/tunnel.ts';
import { servedUntil } from '../../lib/pki/served.ts';

const HOUR_MS = 3_600_000;
const LONGEST_RETRY_MS = 30_000;

interface Reading {
  expiresAt: number | undefined;
  staleAt: number;
  failingSince?: number;
}

/** Reads a Pod's certificate through a port-forward: once an hour, and more often as its end comes near. */
export function certificateReader(configOf: (access: WorkloadAccess) => PooledKubeConfig): Clients['servedUntil'] {
  const readings = new LRUCache<string, Reading>({ ttl: HOUR_MS, ttlAutopurge: true });
  return async (access, pod, port, machine) => {
    const now = Date.now();
    const key = hash('sha256', JSON.stringify([access.kubeconfig, pod, port, machine]), 'base64');
    const known = readings.get(key);
    if (known && now < known.staleAt) return known.expiresAt;
    const expiresAt = await read(configOf(access), pod, port);
    readings.set(key, expiresAt === undefined ? failure(now, known?.failingSince) : success(now, expiresAt, machine));
    return expiresAt;
  };
}

/** Of a Pod on no known machine, the reading also says that it is still running. */
function success(now: number, expiresAt: number, machine?: string): Reading {
  const longest = machine === undefined ? 0 : HOUR_MS;
  return { expiresAt, staleAt: now + Math.max(5000, Math.min(longest, (expiresAt - now) / 20)) };
}

/** A passing fault is retried at once, or the cluster would settle first and have its record written later. */
function failure(now: number, failingSince = now): Reading {
  return { expiresAt: undefined, failingSince, staleAt: now + Math.min(LONGEST_RETRY_MS, (now - failingSince) / 10) };
}

async function read(config: PooledKubeConfig, pod: string, port: number): Promise<number | undefined> {
  const tunnel = new Tunnel(config, { namespace: 'kube-system', pod, port });
  try {
    return await servedUntil('127.0.0.1', await tunnel.port);
  } finally {
    tunnel.close();
  }
}
