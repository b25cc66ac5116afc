import { setTimeout as sleep } from 'node:timers/promises';
import { CONTROL_PLANES } from '../../lib/api/control-plane.ts';
import { ETCD_CLUSTERS } from '../../lib/api/etcd-cluster.ts';
import { follow } from '../../lib/kube/follow.ts';
import { findCondition } from '../../lib/kube/objects.ts';
import { exampleAt, problemsIn, measure, SETTLE_TIMEOUT_MS } from '../../tools/sandbox/demo/upgrade.ts';
import { FROM, TO } from '../../tools/sandbox/demo/versions.ts';
import { TestSandbox } from '../support/sandbox/test-sandbox.ts';
import { upgradeByScript } from './baseline.ts';
import { median } from './usage.ts';
import { checkGoal, note } from './report.ts';

/** The example's upgrade while a client writes, by Quorate and by a bare script, in turn. */
export async function benchUpgrade({ runs }) {
  const [quorate, baseline] = [[], []];
  for (let run = 1; run <= runs; run++) {
    quorate.push(await timed(() => upgradeByQuorate));
    baseline.push(await timed(withoutOperator));
    note`Run ${run}: Quorate ${quorate.at(-1)} s, the script ${baseline.at(-1)} s`;
  }
  checkGoal('Median over median', median(quorate) / median(baseline), { atMost: 1.15 });
}

function withoutOperator(sandbox) {
  for (const pid of [...sandbox.pids('worker'), ...sandbox.pids('watcher')]) process.kill(pid, 'SIGSTOP');
  return (cluster) => upgradeByScript(cluster, TO);
}

/** The two writes that `kubectl apply` would send, without the time that kubectl takes to start. */
async function upgradeByQuorate({ kube, key }) {
  const watching = new AbortController();
  const settled = (kind, { metadata: { generation } }) =>
    new Promise((resolve) => {
      const onChange = (object) => {
        const { status, observedGeneration } = findCondition(object, 'Settled');
        if (status === 'True' && observedGeneration >= generation) resolve();
      };
      const follower = { onChange, onList: (objects) => objects.forEach(onChange), onDelete() {}, onError() {} };
      void follow(kube, kind, { namespace: key.namespace }, follower, watching.signal);
    });
  const etcd = await kube.patch(ETCD_CLUSTERS, key, { spec: { version: TO.etcd } });
  const controlPlane = await kube.patch(CONTROL_PLANES, key, { spec: { version: TO.kubernetes } });
  const late = sleep(SETTLE_TIMEOUT_MS, undefined, { ref: false }).then(() =>
    Promise.reject(new Error('The upgrade stalled.')),
  );
  await Promise.race([
    Promise.all([settled(ETCD_CLUSTERS, etcd), settled(CONTROL_PLANES, controlPlane)]),
    late,
  ]).finally(() => watching.abort());
}

async function timed(prepare) {
  const sandbox = new TestSandbox({ probeSeconds: 10 });
  await sandbox.up();
  try {
    const cluster = await sandbox.empty('demo');
    await cluster.kubectl(['apply', '-f', '-'], exampleAt(FROM));
    await cluster.settled();
    const upgrade = prepare(sandbox);
    const report = await measure(cluster, () => upgrade(cluster));
    const problems = problemsIn(report, TO);
    if (problems.length > 0) throw new Error(problems.join(' '));
    return report.seconds;
  } finally {
    await sandbox.down();
  }
}
