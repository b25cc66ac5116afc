import { reconcile } from '../../functions/reconcile.ts';
import { KubeClient } from '../../lib/kube/client.ts';
import { loadKubeConfig } from '../../lib/kube/config.ts';
import type { Logger } from '../../lib/log.ts';
import { redisUrl } from '../../lib/queue/redis.ts';
import type { Service } from '../cli/service.ts';
import { startLoop } from './loop.ts';
import { livePorts } from './ports.ts';

export interface WorkerOptions {
  kubeconfig?: string;
  probeSeconds: number;
  concurrency: number;
}

export async function startWorker(options: WorkerOptions, log: Logger): Promise<Service> {
  const settings = { redisUrl: redisUrl(), probeMs: options.probeSeconds * 1000, concurrency: options.concurrency };
  const config = loadKubeConfig(options.kubeconfig);
  const ports = livePorts(new KubeClient(config, { agent: 'quorate-worker', timeoutMs: 5000 }));
  const loop = await startLoop(settings, (key, passLog) => reconcile(ports, key, passLog), log);
  return {
    async close() {
      await loop.close();
      ports.close();
      config.close();
    },
  };
}
