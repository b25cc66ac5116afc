import { hash } from 'node:crypto';
import type { Ports, WorkloadAccess } from '../../functions/ports.ts';
import { parseKubeConfig } from '../../lib/kube/config.ts';
import { Tunnel } from '../../lib/kube/tunnel.ts';
import { servedUntil } from '../../lib/pki/served.ts';

const HOUR_MS = 3_600_000;
const RETRY_MS = 30_000;

/** Reads a Pod's certificate through a port-forward: once an hour, and more often as its end comes near. */
export function certificateReader(): Ports['servedUntil'] {
  const readings = new Map<string, { expiresAt: number | undefined; staleAt: number }>();
  let sweptAt = Date.now();
  return async (access, pod, port) => {
    const now = Date.now();
    if (now - sweptAt > HOUR_MS) {
      for (const [key, { staleAt }] of readings) if (staleAt <= now) readings.delete(key);
      sweptAt = now;
    }
    // A Node's name may be used again, by a machine that then has another name.
    const key = hash('sha256', JSON.stringify([access, pod, port]), 'base64');
    const known = readings.get(key);
    if (known && now < known.staleAt) return known.expiresAt;
    const expiresAt = await read(access, pod, port);
    const freshFor = expiresAt === undefined ? RETRY_MS : Math.min(HOUR_MS, Math.max(5000, (expiresAt - now) / 20));
    readings.set(key, { expiresAt, staleAt: now + freshFor });
    return expiresAt;
  };
}

async function read({ kubeconfig }: WorkloadAccess, pod: string, port: number): Promise<number | undefined> {
  const tunnel = new Tunnel(parseKubeConfig(kubeconfig), { namespace: 'kube-system', pod, port });
  try {
    return await servedUntil('127.0.0.1', await tunnel.port);
  } finally {
    tunnel.close();
  }
}
