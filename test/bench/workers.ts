import { fork } from 'node:child_process';
import { once } from 'node:events';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { CONTROL_PLANES } from '../../lib/api/control-plane.ts';
import { sandboxEnv } from '../../tools/sandbox/sandbox.ts';
import { ClusterSet, relabel } from './cluster-set.ts';
import { checkGoal, note } from './report.ts';

const CLUSTERS = 12;
const DELAY_MS = 50;
// Low enough for four workers to wait on the network, and not on this machine's cores.
const CONCURRENCY = 1;
const WARM_UP_MS = 15_000;
const WINDOW_MS = 30_000;

/** Steps a second with one worker and with four, while every cluster always has one to run. */
export async function benchWorkers() {
  await using clusterSet = await ClusterSet.up({ probeSeconds: 3600 });
  await clusterSet.create(CLUSTERS);
  for (const pid of clusterSet.sandbox.pids('worker')) process.kill(pid, 'SIGSTOP');
  const one = await stepsPerSecond(clusterSet, 1);
  const four = await stepsPerSecond(clusterSet, 4);
  note`Steps a second, at a concurrency of ${CONCURRENCY}: ${one} with one worker, ${four} with four`;
  checkGoal('Four over one', four / one, { atLeast: 3.5 });
}

async function stepsPerSecond(clusterSet, count) {
  const { KUBECONFIG, QUORATE_REDIS_URL } = sandboxEnv(clusterSet.sandbox.dir);
  const args = [KUBECONFIG, DELAY_MS, CONCURRENCY].map(String);
  const start = () => fork(join(import.meta.dirname, 'distant-worker.ts'), args, { env: { QUORATE_REDIS_URL } });
  const workers = Array.from({ length: count }, start);
  // Each edit gives a step for each of the cluster's three Machines.
  const edit = (name) =>
    clusterSet.kube.patch(CONTROL_PLANES, { namespace: name, name }, { spec: relabel(`${Date.now()}`) });
  let steps = 0;
  const onPass = ({ name, outcome }) => {
    if (outcome.kind === 'stepped') steps++;
    else if (outcome.kind === 'waiting' && outcome.afterMs === undefined) void edit(name);
  };
  try {
    await Promise.all(workers.map((worker) => once(worker, 'message')));
    for (const worker of workers) worker.on('message', onPass);
    await Promise.all(clusterSet.names.map(edit));
    await sleep(WARM_UP_MS);
    steps = 0;
    await sleep(WINDOW_MS);
    return steps / (WINDOW_MS / 1000);
  } finally {
    for (const worker of workers) worker.kill('SIGKILL');
  }
}
