// Times the example's upgrade, from the apply until both objects are settled. Usage: upgrade.ts [RUNS]
import { exampleAt, faultsIn, measure } from '../../services/sandbox/demo/upgrade.ts';
import { FROM, TO } from '../../services/sandbox/demo/versions.ts';
import { Rig } from '../support/rig.ts';

const GOAL_SECONDS = 45;
const runs = Number(process.argv[2] ?? 3);
if (!Number.isInteger(runs) || runs < 1)
  throw new Error(`The number of runs must be 1 or more, not ${process.argv[2]}.`);

const times = [];
for (let run = 1; run <= runs; run += 1) {
  const rig = new Rig({ probeSeconds: 10 });
  await rig.up();
  try {
    const cluster = await rig.empty('demo');
    const apply = (versions) =>
      cluster.kubectl(['apply', '-f', '-'], exampleAt(versions)).then(() => cluster.settled());
    await apply(FROM);
    const report = await measure(cluster, () => apply(TO));
    const faults = faultsIn(report, TO);
    if (faults.length > 0) throw new Error(faults.join(' '));
    times.push(report.seconds);
    console.log(
      `Run ${run}: ${report.seconds.toFixed(1)} s, ${report.acknowledged} writes, ${report.failures.length} failed`,
    );
  } finally {
    await rig.down();
  }
}
const median = times.sort((a, b) => a - b)[Math.floor(runs / 2)];
console.log(`Median: ${median.toFixed(1)} s. The goal on 2 cores is under ${GOAL_SECONDS} s.`);
