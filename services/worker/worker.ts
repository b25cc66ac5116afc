import { reconcile } from '../../functions/reconcile.ts';
import { runTask } from '../../functions/tasks/run-task.ts';
import { KubeClient } from '../../lib/kube/client.ts';
import { loadKubeConfig } from '../../lib/kube/config.ts';
import type { Logger } from '../../lib/log.ts';
import type { Registry } from '../../lib/metrics.ts';
import type { RedisSettings } from '../../lib/queue/redis-options.ts';
import type { Service } from '../cli/service.ts';
import { startLoop, type Pass, type Work } from './loop.ts';
import { livePorts } from './ports.ts';

export interface WorkerOptions extends RedisSettings {
  kubeconfig?: string;
  probeSeconds: number;
  probesPerSecond: number;
  concurrency: number;
}

export async function startWorker(options: WorkerOptions, log: Logger, registry?: Registry): Promise<Service> {
  const config = loadKubeConfig(options.kubeconfig);
  const ports = livePorts(new KubeClient(config, { agent: 'quorate-worker', timeoutMs: 5000 }));
  const pass: Pass = (key, passLog, startTask) => reconcile({ ...ports, startTask }, key, passLog);
  const work: Work = (key, task, startTask) => runTask({ ...ports, startTask }, key, task);
  const loop = await startLoop({ ...options, probeMs: options.probeSeconds * 1000, work }, pass, log, registry);
  return {
    async close() {
      await loop.close();
      ports.close();
      config.close();
    },
  };
}
