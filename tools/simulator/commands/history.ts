import { converge, tick, type Ending } from '../engine/clock.ts';
import { present } from '../cluster/queries.ts';
import { command, Count, runNamed } from './command.ts';
import { EXPECTATIONS } from './expectations.ts';
import { expectFaultTriggered } from './faults.ts';
import { perform } from './perform.ts';
import { begin, fork, transcriptOf, type Simulation } from '../engine/simulation.ts';
import { manifests } from '../cluster/manifests.ts';

/** Plays random histories and scenario scripts. Beginnings without faults are run once, and shared. */

export interface History {
  /** `etcd=3 cp=3` for a settled cluster, and `new etcd=3 cp=3` for its bare manifests. */
  given: string;
  /** What a person asks for first. */
  opening: string[];
  /** How far Quorate has come with that, in percent, when the faults start. */
  progress: number;
  timingSeed: number;
  commands: string[];
}

const MAX_STAGES = 150;

const clusters = new Map<string, Simulation>();
const openings = new Map<string, Simulation[]>();

export async function given(description: string): Promise<Simulation> {
  const known = clusters.get(description);
  if (known) return fork(known);
  const words = description.split(' ');
  const simulation = begin(manifests(words.filter((word) => word !== 'new')));
  if (words[0] !== 'new' && (await converge(simulation)) !== 'converged') throw new Error(transcriptOf(simulation));
  clusters.set(description, { ...simulation, transcript: undefined, backoffMs: 0, reconciles: 0 });
  return given(description);
}

/** The state before each reconcile of an undisturbed run. */
async function stagesOf({ given: description, opening }: History): Promise<Simulation[]> {
  const key = [description, ...opening].join('\n');
  const known = openings.get(key);
  if (known) return known;
  const simulation = { ...(await given(description)), lenient: true };
  for (const line of opening) await perform(simulation, line);
  const stages: Simulation[] = [];
  // An opening that ends paused never converges, so it is followed only until nothing happens any more.
  await converge(simulation, () => stages.push(fork(simulation)) > MAX_STAGES || simulation.backoffMs > 200_000);
  const result = simulation.violation ? [simulation] : stages;
  openings.set(key, result);
  return result;
}

export interface Result {
  simulation: Simulation;
  ending: Ending;
  /** The same history as a scenario file. */
  script: string[];
  /** The reconciles that this history ran itself, without those of its shared beginning. */
  reconciles: number;
}

export async function play(history: History): Promise<Result> {
  const stages = await stagesOf(history);
  const stage = Math.floor((history.progress * stages.length) / 100);
  const start = present(stages[stage], `stage ${stage}`);
  const simulation = { ...fork(start), timingSeed: history.timingSeed };
  const commands = [...history.commands, 'heal'];
  for (const line of commands) if (!simulation.violation) await perform(simulation, line);
  const ending = present(await converge(simulation), 'the ending');
  const script = [
    `given ${history.given}`,
    'lenient',
    ...history.opening,
    `reconciles ${stage}`,
    `timing-seed ${history.timingSeed}`,
    ...commands,
    'converge',
  ];
  return { simulation, ending, script, reconciles: simulation.reconciles - start.reconciles };
}

/** The lines that only a script has. They leave nothing in the transcript. */
const DIRECTIVES = {
  lenient: command([], (simulation) => (simulation.lenient = true)),
  'timing-seed': command([Count], (simulation, seed) => (simulation.timingSeed = seed)),
  /** Runs exactly so many, whereas `run` ends early once nothing happens. */
  reconciles: command([Count], async (simulation, count) => {
    for (let left = count; left > 0; left--) await tick(simulation);
  }),
  converge: command([], async (simulation) => {
    const ending = await converge(simulation);
    if (ending !== 'converged' && ending !== 'violated') throw new Error(`it can't converge: ${ending}`);
  }),
  expect: (simulation: Simulation, words: string[]) => runNamed(EXPECTATIONS, simulation, words),
};

/** Plays a scenario. It throws if an expectation fails or a line has no effect, and stops at a violation. */
export async function playScript(text: string): Promise<Simulation> {
  const [first = '', ...lines] = text
    .split('\n')
    .map((line) => line.replace(/#.*/, '').trim())
    .filter(Boolean);
  const simulation = await given(first.replace(/^given /, ''));
  let current = first;
  try {
    for (current of lines) {
      const words = current.split(' ');
      await (Object.hasOwn(DIRECTIVES, words[0] ?? '')
        ? runNamed(DIRECTIVES, simulation, words)
        : perform(simulation, current));
      if (simulation.violation) return simulation;
    }
    expectFaultTriggered(simulation);
  } catch (cause) {
    throw new Error(`${current}: ${(cause as Error).message}\n${transcriptOf(simulation)}`, { cause });
  }
  return simulation;
}
