import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { availableParallelism } from 'node:os';
import { isMainThread, parentPort, Worker } from 'node:worker_threads';
import { Command, InvalidArgumentError } from 'commander';
import { exhaust, share, type Bounds, type Coverage, type Shared } from './search/exhaustive.ts';
import { playScript } from './commands/history.ts';
import { explore } from './search/random.ts';
import { sizeOf } from './search/seen.ts';
import { transcriptOf } from './engine/simulation.ts';

/** `npm run simulate`: the long runs, on every core. */

const BATCH = 1000;

const SEARCHES: Bounds[] = [
  { given: 'cp=3', faults: 2, edits: 2 },
  { given: 'cp=1', faults: 2, edits: 2 },
  { given: 'etcd=1 cp=1', faults: 2, edits: 1 },
  { given: 'etcd=1 cp=1', faults: 1, edits: 2 },
  { given: 'etcd=1 cp=1 stable', faults: 1, edits: 2 },
  { given: 'etcd=3 cp=1', faults: 1, edits: 1 },
  { given: 'etcd=3 cp=1 stable', faults: 1, edits: 1 },
  { given: 'etcd=3 cp=3', faults: 1, edits: 1 },
  { given: 'etcd=3 cp=3', faults: 2, edits: 0 },
  { given: 'etcd=3 cp=3', faults: 0, edits: 2 },
];

type Job = { seed: number; count: number; matching?: RegExp } | { bounds: Bounds; shared: Shared };

function whole(text: string): number {
  if (!/^[1-9]\d{0,8}$/.test(text)) throw new InvalidArgumentError('It must be a whole number from 1.');
  return Number(text);
}

function upToThree(text: string): number {
  if (!/^[0-3]$/.test(text)) throw new InvalidArgumentError('It must be 0, 1, 2 or 3.');
  return Number(text);
}

function pattern(text: string): RegExp {
  try {
    return new RegExp(text);
  } catch {
    throw new InvalidArgumentError('It must be a regular expression.');
  }
}

async function runAll<J extends Job>(
  jobs: J[],
  threads: number,
  onResult: (job: J, result: Coverage) => void,
): Promise<void> {
  const workers = Array.from({ length: Math.min(threads, jobs.length) }, () => {
    // Nearly all garbage dies within a reconcile, so a large young generation saves most of the collections. For the
    // same reason, package.json stops V8 from guessing which objects will live long.
    return new Worker(import.meta.filename, { resourceLimits: { maxYoungGenerationSizeMb: 192 } });
  });
  const work = async (worker: Worker): Promise<void> => {
    for (let job = jobs.shift(); job; job = jobs.shift()) {
      worker.postMessage(job);
      const [result] = (await once(worker, 'message')) as [Coverage];
      onResult(job, result);
    }
  };
  await Promise.all(workers.map(work)).finally(() => Promise.all(workers.map((worker) => worker.terminate())));
}

const elapsed = (): string => `${process.uptime().toFixed(0).padStart(5)} s`;

/** Adds a result to the totals, and returns them. */
type Tally = (result: Coverage) => Record<string, number>;

interface Options extends Omit<Bounds, 'given'> {
  count: number;
  seed: number;
  threads: number;
  matching?: RegExp;
  exhaustive?: boolean;
  given?: string;
  replay?: string;
}

async function playHistories({ count, seed, threads, matching }: Options, tally: Tally): Promise<void> {
  const jobs = Array.from({ length: Math.ceil(count / BATCH) }, (_, index) => ({
    seed: seed + index,
    count: Math.min(BATCH, count - index * BATCH),
    matching,
  }));
  // Ctrl-C lets the batches that have begun end, so that their figures are not lost.
  process.once('SIGINT', () => (jobs.length = 0));
  await runAll(jobs, threads, (job, result) => {
    const { histories } = tally(result);
    if ((job.seed - seed) % 10 === 9) console.log(`${elapsed()}  ${histories} histories`);
  });
}

async function searchCluster(bounds: Bounds, threads: number, tally: Tally): Promise<void> {
  const shared = share();
  const jobs = Array.from({ length: threads }, () => ({ bounds, shared }));
  const states = (): string => `${sizeOf(shared.seen).toLocaleString('en')} states`;
  const branch = (): string => `branch ${Math.min(...shared.taken, ...shared.total)} of ${shared.total[0]}`;
  const progress = setInterval(() => console.log(`${elapsed()}  ${states()} so far, at ${branch()}`), 60_000);
  await runAll(jobs, threads, (_, result) => tally(result)).finally(() => clearInterval(progress));
  console.log(`${elapsed()}  ${bounds.given}, ${bounds.faults} faults, ${bounds.edits} edits: ${states()}`);
}

async function replay(file: string): Promise<void> {
  const simulation = await playScript(readFileSync(file, 'utf8'));
  console.log(transcriptOf(simulation));
  if (simulation.violation) process.exitCode = 1;
}

async function main(): Promise<void> {
  const options = new Command('npm run simulate --')
    .option('--count <n>', 'how many random histories', whole, 100_000)
    .option('--seed <n>', `the seed of the first ${BATCH}; each further ${BATCH} take the next`, whole, 1)
    .option('--threads <n>', 'how many run at once', whole, availableParallelism())
    .option('--matching <regexp>', 'only histories whose cluster or commands match, such as "[sS]table"', pattern)
    .option('--exhaustive', 'explore every placement of a few faults in small clusters instead')
    .option('--given <cluster>', 'explore only this cluster, such as "etcd=3 cp=1" or "new cp=3"')
    .option('--faults <n>', 'with --given: how many faults, up to 3', upToThree, 1)
    .option('--edits <n>', 'with --given: how many edits, up to 3', upToThree, 1)
    .option('--replay <file>', 'play one scenario, check its expectations and print its transcript')
    .parse()
    .opts<Options>();
  if (options.replay) return replay(options.replay);

  const totals: Record<string, number> = {};
  const tally: Tally = ({ failure, counts, ...figures }) => {
    for (const [name, count] of Object.entries({ ...figures, ...counts })) totals[name] = (totals[name] ?? 0) + count;
    if (failure) console.log(`\n${failure}\n`);
    if (failure) process.exitCode = 1;
    return totals;
  };
  const { given, faults, edits, exhaustive, threads } = options;
  if (given) await searchCluster({ given, faults, edits }, threads, tally);
  else if (exhaustive) for (const bounds of SEARCHES) await searchCluster(bounds, threads, tally);
  else await playHistories(options, tally);
  for (const [name, count] of Object.entries(totals))
    console.log(`${count.toLocaleString('en').padStart(12)}  ${name}`);
  const { user, system } = process.cpuUsage();
  const time = `${process.uptime().toFixed(0)} s, with ${((user + system) / 1e6).toFixed(0)} s of CPU`;
  console.log(`${process.exitCode ? 'An invariant was broken' : 'No invariant was broken'}, in ${time}.`);
}

if (isMainThread) {
  await main();
} else {
  // The model answers with many errors, and nothing reads their stacks.
  Error.stackTraceLimit = 0;
  parentPort?.on('message', (job: Job) => {
    void ('bounds' in job ? exhaust(job.bounds, job.shared) : explore(job.seed, job.count, job.matching)).then(
      (result) => parentPort?.postMessage(result),
    );
  });
}
