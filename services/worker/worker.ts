import { reconcile } from '../../functions/reconcile.ts';
import { KubeClient } from '../../lib/kube/client.ts';
import { loadKubeConfig } from '../../lib/kube/config.ts';
import type { Logger } from '../../lib/log.ts';
import type { Registry } from '../../lib/metrics.ts';
import type { RedisSettings } from '../../lib/queue/redis-options.ts';
import type { Service } from '../cli/service.ts';
import { startLoop } from './loop.ts';
import { livePorts } from './ports.ts';

export interface WorkerOptions extends RedisSettings {
  kubeconfig?: string;
  probeSeconds: number;
  concurrency: number;
}

export async function startWorker(options: WorkerOptions, log: Logger, registry?: Registry): Promise<Service> {
  const settings = { ...options, probeMs: options.probeSeconds * 1000 };
  const config = loadKubeConfig(options.kubeconfig);
  const ports = livePorts(new KubeClient(config, { agent: 'quorate-worker', timeoutMs: 5000 }));
  const loop = await startLoop(settings, (key, passLog) => reconcile(ports, key, passLog), log, registry);
  return {
    async close() {
      await loop.close();
      ports.close();
      config.close();
    },
  };
}
