import type { ControlPlaneSpec } from '../../../lib/api/control-plane.ts';
import type { EtcdCluster, EtcdClusterSpec } from '../../../lib/api/etcd-cluster.ts';
import type { Secret } from '../../../lib/kube/objects.ts';
import type { Task } from '../../../lib/queue/task-queue.ts';
import { plainNames } from '../cluster/plain-names.ts';
import type { Objects, State } from '../../model/state.ts';
import { checkChangeOfState } from '../invariants/checker.ts';
import { CHECKS, LATE_LIMITS, LIMITS, type Check, type Finding } from '../invariants/checks.ts';
import { remember, type Memory, type Pauses } from '../invariants/memory.ts';

/** A history in progress. As with the model's state, only its own fields are ever assigned, so a copy is cheap. */
export interface Simulation {
  state: State;
  memory: Memory;
  /** The state of the random generator that varies how long things take. With 0, nothing varies. */
  timingSeed: number;
  /** When each of the model's possible transitions will happen. */
  due: Record<string, number | undefined>;
  /** The last wait between two reconciles. It grows for as long as nothing happens. */
  backoffMs: number;
  /** Cluster API and the machines do nothing before this time. */
  delayedUntil: number;
  /** A command that finds nothing to act on is skipped, rather than an error. Random histories need this. */
  lenient: boolean;
  plannedFault?: PlannedFault;
  /** The model stands still once Quorate has run this step, or a line by anyone else has this text. */
  breakpoint?: { text: string; hit: boolean };
  stalledWorkers: Progress[];
  /** The kinds whose changes the workers' caches are missing, with the objects that they had then. */
  staleCache?: { objects: Objects; workload?: Objects; onlyOneWorker: boolean };
  /** The task that waits for its member's defragmentation to end. */
  defragmenting?: Progress;
  /** `heal` puts these back. */
  lostSecrets: Secret[];
  /** A backup of the management cluster. */
  objectBackup?: Objects;
  /** The specs of the objects that were deleted with `deletionPolicy: Orphan`. */
  orphanedSpecs?: { etcd?: EtcdClusterSpec; cp?: ControlPlaneSpec };
  /** The EtcdCluster of another cluster in the same namespace. */
  neighbour?: EtcdCluster;
  /** The last line, which links to those before it. */
  transcript?: Line;
  violation?: { invariant: number; check: Check; message: string };
  /** The known limits that this history ran into. */
  limits: string[];
  reconciles: number;
  writes: number;
  faults: number;
}

/** `stall-before` holds a request back until `resume-worker`, and `stall-after` holds back its reply. */
export const WORKER_FAULTS = [
  'die-before',
  'die-after',
  'lose-request',
  'lose-reply',
  'stall-before',
  'stall-after',
] as const;

export interface PlannedFault {
  fault: (typeof WORKER_FAULTS)[number];
  /** `request`, `write`, or the start of a write's label, such as `etcd-remove` or `create-Machine`. */
  at: string;
  /** How many matching requests to let through first. */
  skip: number;
}

/** A reconcile depends only on the replies that it gets and the times that it reads, so these are enough to resume it. */
export interface Progress {
  replies: Promise<unknown>[];
  times: number[];
  /** The pauses that were set when it began. */
  pauses: Pauses;
  /** What its cache held when it began. */
  cached?: Pick<State, 'management' | 'workload'>;
  /** How many requests it was about to send when it stalled. A step may send several at once. */
  held: number;
  /** Set if the worker runs a task rather than a reconcile. */
  task?: Task | { task: 'changes' };
}

export interface Line {
  at: number;
  who: string;
  text: string;
  step?: string;
  before?: Line;
}

export function begin(state: State): Simulation {
  return {
    state,
    memory: remember(state, { peak: { etcd: 0, cp: 0 }, pauses: {} }),
    timingSeed: 0,
    due: {},
    backoffMs: 0,
    delayedUntil: 0,
    lenient: false,
    plannedFault: undefined,
    breakpoint: undefined,
    stalledWorkers: [],
    staleCache: undefined,
    defragmenting: undefined,
    lostSecrets: [],
    transcript: undefined,
    violation: undefined,
    limits: [],
    reconciles: 0,
    writes: 0,
    faults: 0,
  };
}

export const fork = (simulation: Simulation): Simulation => ({ ...simulation, state: { ...simulation.state } });

export function note(simulation: Simulation, who: string, full: string, step?: string): void {
  const text = plainNames(full);
  simulation.transcript = { at: simulation.state.now, who, text, step, before: simulation.transcript };
  const awaited = simulation.breakpoint?.text;
  if (awaited && (step === awaited || (who !== 'quorate' && text.includes(awaited))))
    simulation.breakpoint = { text: awaited, hit: true };
}

export function linesOf({ transcript }: Simulation): Line[] {
  const lines = [];
  for (let line = transcript; line; line = line.before) lines.push(line);
  return lines.reverse();
}

export function transcriptOf(simulation: Simulation): string {
  const lines = linesOf(simulation);
  const seconds = ({ at }: Line): string => ((at - (lines[0]?.at ?? 0)) / 1000).toFixed(2).padStart(9);
  return lines.map((line) => `${seconds(line)}s  ${line.who.padEnd(8)} ${line.text}`).join('\n');
}

/** Runs something that Quorate or the model does, and checks its effect. `late` marks a resumed worker's request. */
export function runChecked<T>(simulation: Simulation, action: () => T, late = false): T {
  const before = { ...simulation.state };
  const result = action();
  report(simulation, checkChangeOfState(before, simulation.state, simulation.memory), late);
  simulation.memory = remember(simulation.state, simulation.memory);
  return result;
}

export function report(simulation: Simulation, findings: Iterable<Finding>, late = false): void {
  for (const [check, message] of findings) {
    if (LIMITS.includes(check) || (late && LATE_LIMITS.includes(check))) {
      simulation.limits = [...simulation.limits, `limit: ${late ? 'late ' : ''}${check}`];
      note(simulation, 'limit', message);
    } else if (!simulation.violation) {
      simulation.violation = { invariant: CHECKS[check], check, message };
      note(simulation, 'BROKEN', `invariant ${CHECKS[check]}, ${check}: ${message}`);
    }
  }
}
