import { makeDueAgain, type Findings } from '../../functions/reconcile/failures.ts';
import { reconcile } from '../../functions/reconcile/reconcile.ts';
import { runTask } from '../../functions/reconcile/run-task.ts';
import { parseIdentityGrants } from '../../lib/backup/identity-grants.ts';
import { formatKey, type ClusterKey } from '../../lib/api/cluster-key.ts';
import { KubeClient } from '../../lib/kube/client.ts';
import { loadKubeConfig } from '../../lib/kube/config.ts';
import type { Logger } from '../../lib/process/log.ts';
import type { Registry } from '../../lib/process/metrics.ts';
import type { RedisSettings } from '../../lib/queue/redis-options.ts';
import type { Service } from '../lifecycle/service.ts';
import { startChangeLoop } from './change-loop.ts';
import { startLoop, type Reconcile, type Retry, type RunTask } from './loop.ts';
import { liveClients } from './clients.ts';

export interface WorkerOptions extends RedisSettings {
  kubeconfig?: string;
  watchFilter?: string;
  allowCloudIdentity?: string;
  probeSeconds: number;
  probesPerSecond: number;
  concurrency: number;
}

export async function startWorker(options: WorkerOptions, log: Logger, registry?: Registry): Promise<Service> {
  const identityGrants = parseIdentityGrants('--allow-cloud-identity', options.allowCloudIdentity ?? '[]');
  const config = loadKubeConfig(options.kubeconfig);
  const kube = new KubeClient(config, { agent: 'quorate-worker', timeoutMs: 5000 });
  const live = { ...liveClients(kube), watchFilter: options.watchFilter, identityGrants };
  // The main loop registers its metrics before it waits for Redis, so this one must not hold it up.
  const changes = startChangeLoop(options, live, log);
  const clients = { ...live, changeProgress: async (key: ClusterKey) => (await changes).changeProgress(key) };
  const reconcileOne: Reconcile = async (key, clusterLog, startTask) => {
    let findings: Findings | undefined;
    const outcome = await reconcile({ ...clients, startTask }, key, clusterLog, (found) => (findings = found));
    if (findings?.logsChanges) await (await changes).queue.ensure(formatKey(key));
    return { ...outcome, findings };
  };
  const retry: Retry = (key, failure, startTask) => makeDueAgain({ ...clients, startTask }, key, failure);
  const runOne: RunTask = (key, task, startTask) => runTask({ ...clients, startTask }, key, task);
  const probeMs = options.probeSeconds * 1000;
  const services = await Promise.all([
    startLoop({ ...options, probeMs, runTask: runOne, retry }, reconcileOne, log, registry),
    changes,
  ]);
  return {
    async close() {
      await Promise.all(services.map((service) => service.close()));
      clients.close();
      config.close();
    },
  };
}
