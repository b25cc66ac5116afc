import { reconcile } from '../../functions/reconcile/reconcile.ts';
import { runTask } from '../../functions/reconcile/run-task.ts';
import { KubeClient } from '../../lib/kube/client.ts';
import { loadKubeConfig } from '../../lib/kube/config.ts';
import type { Logger } from '../../lib/process/log.ts';
import type { Registry } from '../../lib/process/metrics.ts';
import type { RedisSettings } from '../../lib/queue/redis-options.ts';
import type { Service } from '../lifecycle/service.ts';
import { startLoop, type Pass, type Work } from './loop.ts';
import { liveClients } from './clients.ts';

export interface WorkerOptions extends RedisSettings {
  kubeconfig?: string;
  probeSeconds: number;
  probesPerSecond: number;
  concurrency: number;
}

export async function startWorker(options: WorkerOptions, log: Logger, registry?: Registry): Promise<Service> {
  const config = loadKubeConfig(options.kubeconfig);
  const clients = liveClients(new KubeClient(config, { agent: 'quorate-worker', timeoutMs: 5000 }));
  const pass: Pass = (key, passLog, startTask) => reconcile({ ...clients, startTask }, key, passLog);
  const work: Work = (key, task, startTask) => runTask({ ...clients, startTask }, key, task);
  const loop = await startLoop({ ...options, probeMs: options.probeSeconds * 1000, work }, pass, log, registry);
  return {
    async close() {
      await loop.close();
      clients.close();
      config.close();
    },
  };
}
