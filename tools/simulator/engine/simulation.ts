import type { Objects, State } from '../../model/state.ts';
import { plainNames } from '../../../test/support/objects/machine-names.ts';
import { judgeChangeOfState, remember, RULES, type Finding, type Memory } from '../invariants/checks.ts';
import type { Progress, Trap } from './worker.ts';

/** A history in progress. Like the model's state, it is never changed below its own fields, so a copy is cheap. */
export interface Simulation {
  state: State;
  memory: Memory;
  /** The state of the generator that varies how long things take. With 0, nothing varies. */
  dice: number;
  /** When each move that is possible will happen. */
  due: Record<string, number>;
  /** How long the last wait for news was. */
  patience: number;
  /** Cluster API and the machines do nothing before this time. */
  stalledUntil: number;
  trap?: Trap;
  /** The world stands still once this step has been made, or a line of its own has this text. */
  breakpoint?: { mark: string; hit: boolean };
  frozen: Progress[];
  defragmenting?: Progress;
  /** Secrets that were lost, for a person to restore. */
  backups: object[];
  /** A backup of the management cluster. */
  copy?: Objects;
  /** The objects of another cluster in the same namespace. */
  neighbour?: Objects;
  transcript?: Line;
  violation?: Violation;
  /** The known limits that this history ran into. */
  limits: string[];
  passes: number;
  writes: number;
  faults: number;
}

export interface Line {
  at: number;
  who: string;
  text: string;
  step?: string;
  before?: Line;
}

export interface Violation {
  invariant: number;
  rule: string;
  message: string;
}

/** What is counted, and not failed. `docs/how-it-works/safety.md` explains each. */
const LIMITS = [
  'stand-in-heir',
  'joined-after-release',
  'unseen-first-machine',
  'forgotten-defragmentation',
  'kubeadm-changed-version',
];
/** The same, for a request of a worker that froze after it had decided. */
const LATE_LIMITS = [
  'promotes-living',
  'leader-first',
  'heir-stays',
  'keeps-api',
  'in-contact',
  'bounded',
  'needs-cluster',
  'defragments-alone',
  'can-finish',
  'no-false-outage',
  'no-false-death',
];

export function begin(state: State): Simulation {
  return {
    state,
    memory: remember(state, { peak: { etcd: 0, cp: 0 }, pauses: {} }),
    dice: 0,
    due: {},
    patience: 0,
    stalledUntil: 0,
    trap: undefined,
    breakpoint: undefined,
    frozen: [],
    defragmenting: undefined,
    backups: [],
    transcript: undefined,
    violation: undefined,
    limits: [],
    passes: 0,
    writes: 0,
    faults: 0,
  };
}

export const fork = (simulation: Simulation): Simulation => ({ ...simulation, state: { ...simulation.state } });

export function note(simulation: Simulation, who: string, full: string, step?: string) {
  const text = plainNames(full);
  simulation.transcript = { at: simulation.state.now, who, text, step, before: simulation.transcript };
  const mark = simulation.breakpoint?.mark;
  if (mark && (step === mark || (who !== 'quorate' && text.includes(mark))))
    simulation.breakpoint = { mark, hit: true };
}

export function linesOf({ transcript }: Simulation): Line[] {
  const lines = [];
  for (let line = transcript; line; line = line.before) lines.push(line);
  return lines.reverse();
}

export function transcriptOf(simulation: Simulation): string {
  const lines = linesOf(simulation);
  const seconds = ({ at }: Line) => ((at - lines[0].at) / 1000).toFixed(2).padStart(9);
  return lines.map((line) => `${seconds(line)}s  ${line.who.padEnd(8)} ${line.text}`).join('\n');
}

/** Runs something that Quorate or the world does, and checks what came of it. */
export function judged<T>(simulation: Simulation, action: () => T, late = false): T {
  const before = { ...simulation.state };
  const result = action();
  report(simulation, judgeChangeOfState(before, simulation.state, simulation.memory), late);
  simulation.memory = remember(simulation.state, simulation.memory);
  return result;
}

export function report(simulation: Simulation, findings: Iterable<Finding>, late = false) {
  for (const [rule, message] of findings) {
    if (LIMITS.includes(rule) || (late && LATE_LIMITS.includes(rule))) {
      simulation.limits = [...simulation.limits, `limit: ${late ? 'late ' : ''}${rule}`];
      note(simulation, 'limit', message);
    } else if (!simulation.violation) {
      simulation.violation = { invariant: RULES[rule], rule, message };
      note(simulation, 'BROKEN', `invariant ${RULES[rule]}, ${rule}: ${message}`);
    }
  }
}
