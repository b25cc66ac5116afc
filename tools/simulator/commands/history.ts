import { converge, tick, type Ending } from '../engine/clock.ts';
import { perform } from './perform.ts';
import { begin, fork, transcriptOf, type Simulation } from '../engine/simulation.ts';
import { manifests } from '../cluster/manifests.ts';

/** Runs histories. Their fault-free beginnings are run once, and shared. */

export interface History {
  /** `etcd=3 cp=3` for a settled cluster, and `new etcd=3 cp=3` for its bare manifests. */
  given: string;
  /** What a person asks for first. */
  opening: string[];
  /** How far that has come, in hundredths, when the trouble starts. */
  progress: number;
  dice: number;
  commands: string[];
}

const MAX_STAGES = 150;

const worlds = new Map<string, Simulation>();
const openings = new Map<string, Simulation[]>();

export async function given(description: string): Promise<Simulation> {
  if (!worlds.has(description)) {
    const words = description.split(' ');
    const simulation = begin(manifests(words.filter((word) => word !== 'new')));
    if (words[0] !== 'new' && (await converge(simulation)) !== 'converged') throw new Error(transcriptOf(simulation));
    worlds.set(description, { ...simulation, transcript: undefined, patience: 0, passes: 0 });
  }
  return fork(worlds.get(description));
}

/** The state before each pass of an undisturbed run. */
async function stagesOf({ given: description, opening }: History): Promise<Simulation[]> {
  const key = [description, ...opening].join('\n');
  if (!openings.has(key)) {
    const simulation = await given(description);
    for (const line of opening) await perform(simulation, line);
    const stages = [];
    // An opening that ends on hold never converges, so it is followed only until nothing happens any more.
    await converge(simulation, () => stages.push(fork(simulation)) > MAX_STAGES || simulation.patience > 200_000);
    openings.set(key, simulation.violation ? [simulation] : stages);
  }
  return openings.get(key);
}

export interface Result {
  simulation: Simulation;
  ending: Ending;
  /** The same history as a scenario file. */
  script: string[];
  /** The passes that this history ran itself, without those of its shared beginning. */
  passes: number;
}

export async function play(history: History): Promise<Result> {
  const stages = await stagesOf(history);
  const stage = Math.floor((history.progress * stages.length) / 100);
  const simulation = { ...fork(stages[stage]), dice: history.dice };
  const commands = [...history.commands, 'heal'];
  for (const line of commands) if (!simulation.violation) await perform(simulation, line);
  const ending = await converge(simulation);
  const script = [
    `given ${history.given}`,
    ...history.opening,
    `passes ${stage}`,
    `dice ${history.dice}`,
    ...commands,
    'converge',
  ];
  return { simulation, ending, script, passes: simulation.passes - stages[stage].passes };
}

/** Runs a scenario file. `check` is given each line that begins with `expect`. */
export async function playScript(text: string, check = (_simulation: Simulation, _words: string[]) => {}) {
  const [first, ...lines] = text
    .split('\n')
    .map((line) => line.replace(/#.*/, '').trim())
    .filter(Boolean);
  const simulation = await given(first.replace(/^given /, ''));
  try {
    for (const line of lines) {
      const [name, ...words] = line.split(' ');
      if (simulation.violation) break;
      if (name === 'expect') check(simulation, words);
      else if (name === 'dice') simulation.dice = Number(words[0]);
      else if (name === 'passes') for (let left = Number(words[0]); left > 0; left--) await tick(simulation);
      else if (name === 'converge') await expectConvergence(simulation);
      else await perform(simulation, line);
    }
  } catch (cause) {
    throw new Error(`${cause.message}\n${transcriptOf(simulation)}`, { cause });
  }
  return simulation;
}

async function expectConvergence(simulation: Simulation) {
  const ending = await converge(simulation);
  if (ending !== 'converged' && ending !== 'violated') throw new Error(`it can't converge: ${ending}`);
}
