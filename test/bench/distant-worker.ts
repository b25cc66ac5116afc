// A worker whose every call to an API server or to etcd takes longer. Usage: distant-worker.ts KUBECONFIG MS CONCURRENCY
import { setTimeout as sleep } from 'node:timers/promises';
import { reconcile } from '../../functions/reconcile/reconcile.ts';
import { KubeClient } from '../../lib/kube/client.ts';
import { loadKubeConfig } from '../../lib/kube/config.ts';
import { createLogger } from '../../lib/process/log.ts';
import { startLoop } from '../../services/worker/loop.ts';
import { liveClients } from '../../services/worker/clients.ts';

const [kubeconfig, delayMs, concurrency] = process.argv.slice(2);

const distant = (client) =>
  new Proxy(client, {
    get:
      (_, method) =>
      (...args) =>
        sleep(Number(delayMs)).then(() => client[method](...args)),
  });

const near = liveClients(new KubeClient(loadKubeConfig(kubeconfig), { agent: 'quorate-worker' }));
const clients = {
  ...near,
  kube: distant(near.kube),
  workload: (access) => distant(near.workload(access)),
  forwardedEtcd: (...route) => distant(near.forwardedEtcd(...route)),
};

async function reconcileAndReport(key, log, startTask) {
  const outcome = await reconcile({ ...clients, startTask }, key, log);
  process.send({ name: key.name, outcome });
  return outcome;
}

const options = { redisUrl: process.env.QUORATE_REDIS_URL, probeMs: 3_600_000, concurrency: Number(concurrency) };
await startLoop(options, reconcileAndReport, createLogger('worker', 'warn'));
process.on('disconnect', () => process.exit());
process.send('ready');
