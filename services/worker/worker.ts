import type { Clients } from '../../functions/clients.ts';
import { makeDueAgain, type Findings } from '../../functions/reconcile/failures.ts';
import { reconcile } from '../../functions/reconcile/reconcile.ts';
import { runTask } from '../../functions/reconcile/run-task.ts';
import { parseIdentityGrants } from '../../lib/backup/identity-grants.ts';
import { formatKey, type ClusterKey } from '../../lib/api/cluster-key.ts';
import { KubeClient } from '../../lib/kube/client.ts';
import { loadKubeConfig } from '../../lib/kube/config.ts';
import type { Logger } from '../../lib/process/log.ts';
import type { Registry } from '../../lib/process/metrics.ts';
import { ChangeMarks } from '../../lib/queue/change-marks.ts';
import type { RedisSettings } from '../../lib/queue/redis-options.ts';
import { connectRedis } from '../../lib/queue/redis.ts';
import type { Service } from '../lifecycle/service.ts';
import { startChangeLoop } from './change-loop.ts';
import { startLoop, type Reconcile, type Result, type Retry, type RunTask } from './loop.ts';
import { liveClients } from './clients.ts';
import { QuietClusters } from './quiet-clusters.ts';
import { ReadCaches } from './read-caches.ts';

export interface WorkerOptions extends RedisSettings {
  kubeconfig?: string;
  namespace?: string;
  watchFilter?: string;
  allowCloudIdentity?: string;
  probeSeconds: number;
  probesPerSecond?: number;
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
  const probeMs = options.probeSeconds * 1000;
  // The caches must not wait for Redis, so they have a connection of their own. The main loop's logs an outage.
  let marks: ChangeMarks | undefined;
  const connecting = connectRedis(options, 'fail', log.child({}, { level: 'silent' })).then((redis) => {
    marks = new ChangeMarks(redis);
    return { close: async () => redis.disconnect() };
  });
  const caches = new ReadCaches({ kube: live.kube, marks: () => marks, probeMs, watchFilter: options.watchFilter });
  const quiet = new QuietClusters();
  const reconcileOne: Reconcile = async (key, clusterLog, startTask, { routine }) => {
    // Redis may still hold clusters from before the installation was limited to one namespace.
    if (options.namespace && key.namespace !== options.namespace) return { kind: 'gone' };
    const id = formatKey(key);
    const reconcileWith = async (given: Clients): Promise<Result> => {
      let findings: Findings | undefined;
      const outcome = await reconcile(given, key, clusterLog, (found) => (findings = found));
      if (findings?.logsChanges) await (await changes).queue.ensure(id);
      return { ...outcome, findings };
    };
    const own = { ...clients, ...live.connectionsOf(id), startTask };
    return caches.use(key, routine, (cached, seen) =>
      quiet.run({ key: id, routine, marks: seen }, { ...own, ...cached }, reconcileWith),
    );
  };
  // The cluster is queued after each of these, and its job has to see what they wrote.
  const noteWrite = (key: ClusterKey) => () => caches.noteWrite(formatKey(key));
  const retry: Retry = (key, failure, startTask) =>
    makeDueAgain({ ...clients, startTask }, key, failure).finally(noteWrite(key));
  const runOne: RunTask = (key, task, startTask) =>
    runTask({ ...clients, startTask }, key, task).finally(noteWrite(key));
  const forget = (key: string): void => {
    caches.forget(key);
    quiet.forget(key);
    live.forget(key);
  };
  const services = await Promise.all([
    startLoop({ ...options, probeMs, runTask: runOne, retry, forget }, reconcileOne, log, registry),
    changes,
    connecting,
  ]);
  return {
    async close() {
      await Promise.all(services.map((service) => service.close()));
      clients.close();
      config.close();
    },
  };
}
