import { cpus } from 'node:os';
import { Argument, Command, InvalidArgumentError, Option } from 'commander';
import { benchAdmission } from './admission.ts';
import { benchFleet } from './fleet.ts';
import { benchForwarder } from './forwarder.ts';
import { benchRoll } from './kubeadm-comparison.ts';
import { note } from './report.ts';
import { benchRest, REST_PARTS } from './rest.ts';
import { benchScale } from './scale.ts';
import { benchBothVersions, benchRepair, benchSurge } from './slow-boots.ts';
import { benchUpgrade } from './upgrade.ts';
import { benchWorkers } from './workers.ts';

/** `npm run bench`. `docs/reference/performance.md` gives each one's method. */

const BENCHMARKS = {
  admission: { title: 'Admission, beside a route that allows everything', run: benchAdmission },
  upgrade: { title: "The example's upgrade, beside a bare script", run: benchUpgrade },
  workers: { title: 'Four workers beside one, with 50 ms added to every call', run: benchWorkers },
  roll: { title: 'Rolling three machines, beside the KubeadmControlPlane controller', run: benchRoll, peer: true },
  surge: { title: 'Three API servers at once, beside the KubeadmControlPlane controller', run: benchSurge, peer: true },
  versions: { title: 'Both versions with stable endpoints, beside direct ones', run: benchBothVersions, peer: true },
  repair: { title: 'A dead member with stable endpoints, beside direct ones', run: benchRepair, peer: true },
  forwarder: { title: 'A write through a stable endpoint, beside a direct one', run: benchForwarder },
  fleet: {
    title: 'Simulated clusters, beside the KubeadmControlPlane controller',
    run: benchFleet,
    peer: true,
  },
  scale: { title: 'Simulated clusters, beside a tenth as many', run: benchScale },
  rest: { title: 'Simulated clusters at rest', run: benchRest },
};

function whole(text) {
  if (!/^[1-9]\d*$/.test(text) || Number(text) > 15_000)
    throw new InvalidArgumentError('It must be a whole number from 1 to 15000.');
  return Number(text);
}

const command = new Command('npm run bench --')
  .addArgument(new Argument('[benchmark...]', 'which to run (default: all)').choices(Object.keys(BENCHMARKS)))
  .addOption(new Option('--parts <part...>', 'of rest').choices(REST_PARTS).default(REST_PARTS))
  .option('--seconds <n>', 'how long rest is idle', whole, 300)
  .option('--edits <n>', 'how many clusters rest edits', whole, 200)
  .option('--deaths <n>', 'how many clusters lose a member in rest', whole, 100)
  .option('--deaths-within <n>', 'the seconds over which those members die', whole, 20)
  .option('--workers <n>', 'in rest', whole, 2)
  .option('--probe-seconds <n>', "in rest (default: the workers' own)", whole)
  .option('--profile <dir>', 'write CPU profiles of the workers and the watcher, for each part of rest')
  .option('--heap-snapshots <dir>', 'write their heaps at the end of rest')
  .option('--runs <n>', 'of upgrade, roll, surge, versions and repair', whole, 3)
  .option('--boot-seconds <n>', 'how long a new machine waits in surge, versions and repair', whole, 60)
  .option(
    '--timeline',
    'print each step and wait of surge, versions and repair, and the requests after an edit in rest',
  )
  .option('--clusters <n>', 'the larger size in scale and rest', whole, 1000)
  .option('--peer-clusters <n>', 'one size for fleet, in place of 10 and 50', whole)
  .option('--no-peer', 'leave the KubeadmControlPlane controller out of fleet')
  .option('--requests', 'print the requests of fleet by client, verb and resource, and its steps')
  .parse();
const options = { ...command.opts(), clusterApi: process.env.QUORATE_CLUSTER_API_DIR };

console.log(`${cpus().length} × ${cpus()[0].model}, Node ${process.version}`);
for (const name of command.args.length > 0 ? command.args : Object.keys(BENCHMARKS)) {
  const { title, run, peer } = BENCHMARKS[name];
  console.log(`\n${name}: ${title}`);
  if (peer && !options.clusterApi) note`Skipped: QUORATE_CLUSTER_API_DIR is not set.`;
  else await run(options);
}
