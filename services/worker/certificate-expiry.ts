import { hash } from 'node:crypto';
import { LRUCache } from 'lru-cache';
import type { Clients, WorkloadAccess } from '../../functions/clients.ts';
import type { PooledKubeConfig } from '../../lib/kube/pooled-config.ts';
import { Tunnel } from '../../lib/kube/tunnel.ts';
import { servedUntil } from '../../lib/pki/served.ts';

const HOUR_MS = 3_600_000;
const LONGEST_RETRY_MS = 30_000;

interface CachedExpiry {
  expiresAt: number | undefined;
  staleAt: number;
  failingSince?: number;
}

/** Reads a Pod's certificate through a port-forward: once an hour, and more often as its expiry nears. */
export function certificateReader(configOf: (access: WorkloadAccess) => PooledKubeConfig): Clients['servedUntil'] {
  const cache = new LRUCache<string, CachedExpiry>({ ttl: HOUR_MS, ttlAutopurge: true });
  return async (access, pod, port, machine) => {
    const now = Date.now();
    const key = hash('sha256', JSON.stringify([access.kubeconfig, pod, port, machine]), 'base64');
    const known = cache.get(key);
    if (known && now < known.staleAt) return known.expiresAt;
    const expiresAt = await servedUntil(new Tunnel(configOf(access), { namespace: 'kube-system', pod, port }));
    cache.set(key, expiresAt === undefined ? failure(now, known?.failingSince) : success(now, expiresAt, machine));
    return expiresAt;
  };
}

/** For a Pod on no known machine, the result also shows that the Pod still runs, so it is cached only briefly. */
function success(now: number, expiresAt: number, machine?: string): CachedExpiry {
  const longest = machine === undefined ? 0 : HOUR_MS;
  return { expiresAt, staleAt: now + Math.max(5000, Math.min(longest, (expiresAt - now) / 20)) };
}

/** A new failure is retried at once. Otherwise the cluster would settle first, and its record be written afterwards. */
function failure(now: number, failingSince = now): CachedExpiry {
  return { expiresAt: undefined, failingSince, staleAt: now + Math.min(LONGEST_RETRY_MS, (now - failingSince) / 10) };
}
