// A worker that kills itself as soon as it has caused a side effect that none before it has.
// Usage: crashing-worker.ts KUBECONFIG JOURNAL loop KEY | crashing-worker.ts KUBECONFIG JOURNAL queue EFFECT
import { appendFileSync, readFileSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import { reconcile } from '../../functions/reconcile/reconcile.ts';
import { parseKey } from '../../lib/api/cluster-key.ts';
import { KubeClient } from '../../lib/kube/client.ts';
import { loadKubeConfig } from '../../lib/kube/config.ts';
import { createLogger } from '../../lib/process/log.ts';
import { liveClients } from '../../services/worker/clients.ts';

const [kubeconfig, journal, mode, subject] = process.argv.slice(2);
const WRITES = ['create', 'replace', 'patch', 'delete', 'addLearner', 'promote', 'remove', 'moveLeader'];

/** Describes a side effect without times, versions or keys, so that a repeat has the same description. */
function describe(method, [target, object, patch]) {
  if (typeof target === 'string') return `${method} ${target}`;
  const record = object.data?.['record.json'] && JSON.parse(object.data['record.json']);
  const gist =
    record ||
    object.message ||
    object.status?.conditions?.find(({ type }) => type === 'Settled').message ||
    patch?.metadata;
  const steady = (key, value) =>
    /^(at|firstAt|since|resourceVersion|.*\/fenced-version)$/.test(key) ? undefined : value;
  const name = target.kind === 'Event' ? '' : (object.metadata ?? object).name;
  return `${method} ${target.kind} ${name} ${JSON.stringify(gist, steady)}`;
}

function crashing(client) {
  const wrap = (method) =>
    async function (...args) {
      const result = await client[method](...args);
      const effect = WRITES.includes(method) && describe(method, args);
      const fatal = effect && (mode === 'loop' || effect.startsWith(subject));
      if (fatal && !readFileSync(journal, 'utf8').split('\n').includes(effect)) {
        appendFileSync(journal, `${effect}\n`);
        process.kill(process.pid, 'SIGKILL');
      }
      return result;
    };
  return new Proxy({}, { get: (_, method) => wrap(method) });
}

const live = liveClients(new KubeClient(loadKubeConfig(kubeconfig), { timeoutMs: 5000 }));
const clients = {
  ...live,
  kube: crashing(live.kube),
  workload: (...args) => crashing(live.workload(...args)),
  etcd: (...args) => crashing(live.etcd(...args)),
  forwardedEtcd: (...args) => crashing(live.forwardedEtcd(...args)),
};
const log = createLogger('crashing-worker', 'warn');
process.on('disconnect', () => process.exit());

if (mode === 'queue') {
  const options = { redisUrl: process.env.QUORATE_REDIS_URL, probeMs: 10_000, concurrency: 1 };
  const { startLoop } = await import('../../services/worker/loop.ts');
  await startLoop(options, (key) => reconcile(clients, key, log), log);
  process.send('ready');
} else {
  // It leaves the queue out, which saves waiting for a dead worker's lock a hundred times over.
  for (;;) {
    const outcome = await reconcile(clients, parseKey(subject), log);
    if (outcome.kind !== 'stepped') await sleep(Math.min(outcome.afterMs ?? 500, 500));
  }
}
