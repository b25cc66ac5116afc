import { exampleAt, faultsIn, measure } from '../../services/sandbox/demo/upgrade.ts';
import { FROM, TO } from '../../services/sandbox/demo/versions.ts';
import { Rig } from '../support/rig.ts';
import { upgradeByScript } from './floor.ts';
import { median } from './meter.ts';
import { judge, note } from './report.ts';

/** The example's upgrade while a client writes, by Quorate and by a bare script, in turn. */
export async function benchUpgrade({ runs }) {
  const [quorate, floor] = [[], []];
  for (let run = 1; run <= runs; run++) {
    quorate.push(await timed(() => (cluster) => apply(cluster, TO)));
    floor.push(await timed(withoutOperator));
    note`Run ${run}: Quorate ${quorate.at(-1)} s, the script ${floor.at(-1)} s`;
  }
  judge('Median over median', median(quorate) / median(floor), { atMost: 1.15 });
}

function withoutOperator(rig) {
  for (const pid of [...rig.pids('worker'), ...rig.pids('watcher')]) process.kill(pid, 'SIGSTOP');
  return (cluster) => upgradeByScript(cluster, TO);
}

async function apply(cluster, versions) {
  await cluster.kubectl(['apply', '-f', '-'], exampleAt(versions));
  await cluster.settled();
}

async function timed(prepare) {
  const rig = new Rig({ probeSeconds: 10 });
  await rig.up();
  try {
    const cluster = await rig.empty('demo');
    await apply(cluster, FROM);
    const upgrade = prepare(rig);
    const report = await measure(cluster, () => upgrade(cluster));
    const faults = faultsIn(report, TO);
    if (faults.length > 0) throw new Error(faults.join(' '));
    return report.seconds;
  } finally {
    await rig.down();
  }
}
