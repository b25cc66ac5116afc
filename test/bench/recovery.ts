// Measures how long a killed worker holds up its cluster, and how much clusters whose etcd hangs slow another.
import { fork } from 'node:child_process';
import { once } from 'node:events';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { FROM, TO } from '../../tools/sandbox/demo/versions.ts';
import { sandboxEnv } from '../../tools/sandbox/sandbox.ts';
import { TestSandbox } from '../support/sandbox/test-sandbox.ts';

const HANGING = 4;
const sandbox = new TestSandbox({ probeSeconds: 10 });
const signalAll = (pids, signal) => pids.forEach((pid) => process.kill(pid, signal));

async function seconds(work) {
  const started = performance.now();
  await work();
  return ((performance.now() - started) / 1000).toFixed(1);
}

/** The worst case: it dies with the job's lock and a claim in the record, after the effect and before the release. */
async function afterKill(cluster) {
  const { KUBECONFIG, QUORATE_REDIS_URL } = sandboxEnv(sandbox.dir);
  const journal = join(sandbox.dir, 'effects');
  writeFileSync(journal, '');
  const workers = sandbox.pids('worker');
  signalAll(workers, 'SIGSTOP');
  const script = join(import.meta.dirname, '../chaos/crashing-worker.ts');
  const crashing = fork(script, [KUBECONFIG, journal, 'queue', 'addLearner'], { env: { QUORATE_REDIS_URL } });
  await once(crashing, 'message');
  const death = once(crashing, 'exit');
  await cluster.edit('etcd', { version: TO.etcd });
  await death;
  signalAll(workers, 'SIGCONT');
  const delay = await seconds(() => cluster.until('the learner is promoted', () => cluster.count('PromoteLearner')));
  await cluster.settled();
  return delay;
}

await sandbox.up();
try {
  const cluster = await sandbox.apply('measured', { etcd: {} });
  await cluster.settled();
  console.log(`From a worker's death to the next step: ${await afterKill(cluster)} s. The goal is at most 10 s.`);

  const neighbours = [];
  for (let number = 1; number <= HANGING; number += 1) {
    neighbours.push(await sandbox.apply(`neighbour-${number}`, { etcd: {} }));
    await neighbours.at(-1).settled();
  }
  const roll = (version) => seconds(() => cluster.edit('etcd', { version }).then(() => cluster.settled()));
  const alone = await roll(FROM.etcd);
  signalAll(
    neighbours.flatMap((neighbour) => neighbour.processes('etcd').map(({ pid }) => pid)),
    'SIGSTOP',
  );
  await Promise.all(neighbours.map((neighbour) => neighbour.waitsFor('etcd', 'EtcdUnreachable')));
  console.log(
    `A handover beside ${HANGING} clusters: ${alone} s while they are well, ${await roll(TO.etcd)} s while their etcd hangs.`,
  );
} finally {
  await sandbox.down();
}
