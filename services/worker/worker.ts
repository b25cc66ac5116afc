import { reconcile } from '../../functions/reconcile/reconcile.ts';
import { runTask } from '../../functions/reconcile/run-task.ts';
import { KubeClient } from '../../lib/kube/client.ts';
import { loadKubeConfig } from '../../lib/kube/config.ts';
import type { Logger } from '../../lib/process/log.ts';
import type { Registry } from '../../lib/process/metrics.ts';
import type { RedisSettings } from '../../lib/queue/redis-options.ts';
import type { Service } from '../lifecycle/service.ts';
import { startLoop, type Reconcile, type RunTask } from './loop.ts';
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
  const reconcileOne: Reconcile = (key, clusterLog, startTask) => reconcile({ ...clients, startTask }, key, clusterLog);
  const runOne: RunTask = (key, task, startTask) => runTask({ ...clients, startTask }, key, task);
  const probeMs = options.probeSeconds * 1000;
  const loop = await startLoop({ ...options, probeMs, runTask: runOne }, reconcileOne, log, registry);
  return {
    async close() {
      await loop.close();
      clients.close();
      config.close();
    },
  };
}
