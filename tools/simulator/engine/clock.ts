import { movesOf } from '../../model/moves.ts';
import { findCondition } from '../../../lib/kube/objects.ts';
import { excuse, shortfall } from '../invariants/convergence.ts';
import { judged, note, report, type Simulation } from './simulation.ts';
import { objectOf, ROLES } from '../cluster/queries.ts';
import { runPass, runTasks } from './worker.ts';

/** Interleaves Quorate's passes with the world's moves, on a clock that jumps to whatever is next. */

const PASS_MS = 50;
const FIRST_WAIT_MS = 5000;
// Longer than the boot timeout and the longest back-off of a repair together.
const HOPELESS_MS = 3_600_000;
const MAX_TICKS = 3000;

/** A number from 0 to 1. */
function roll(simulation: Simulation): number {
  if (simulation.dice === 0) return 0.5;
  simulation.dice = (simulation.dice * 48_271) % 2_147_483_647;
  return simulation.dice / 2_147_483_647;
}

/** Mostly up to twice the usual time, and now and then many seconds more. */
function vary(simulation: Simulation, ms: number): number {
  const luck = roll(simulation);
  return Math.ceil(luck > 0.97 ? ms + 20_000 * roll(simulation) : 2 * luck * ms);
}

/** Runs each move that is due by `until`, at its own time. Gives when the next one is due. */
function letWorldRun(simulation: Simulation, until: number): number {
  const { state } = simulation;
  while (!simulation.breakpoint?.hit) {
    const due = {};
    let next;
    for (const move of movesOf(state)) {
      const planned = simulation.due[move.name] ?? state.now + vary(simulation, move.ms);
      due[move.name] = Math.max(planned, simulation.stalledUntil);
      if (!next || due[move.name] < due[next.name]) next = move;
    }
    simulation.due = due;
    if (!next || due[next.name] > until) {
      state.now = until;
      return next ? due[next.name] : Infinity;
    }
    state.now = Math.max(state.now, due[next.name]);
    due[next.name] = undefined;
    note(simulation, 'world', next.name);
    judged(simulation, next.run);
    simulation.patience = 0;
  }
  return state.now;
}

/** One pass, and the time until the next. Gives whether the cluster is at rest: nothing was done and nothing is due. */
export async function tick(simulation: Simulation, latest = Infinity): Promise<boolean> {
  const { state } = simulation;
  const worked = (state.tasks || simulation.defragmenting) && (await runTasks(simulation));
  const outcome = await runPass(simulation);
  const busy = worked || outcome === undefined || outcome.kind === 'stepped' || outcome.afterMs === 0;
  const nextMove = letWorldRun(simulation, state.now + (busy ? PASS_MS : 0));
  if (busy) {
    simulation.patience = 0;
    return false;
  }
  // Polls that could bring no news are left out: to Quorate that is a slow queue.
  simulation.patience = simulation.patience * 3 || vary(simulation, FIRST_WAIT_MS) + 1;
  const news = nextMove + vary(simulation, 400);
  letWorldRun(
    simulation,
    Math.min(news, Math.max(latest, state.now), state.now + Math.max(outcome.afterMs ?? 0, simulation.patience)),
  );
  return nextMove === Infinity && outcome.kind !== 'failed';
}

export function sleep(simulation: Simulation, ms: number) {
  letWorldRun(simulation, simulation.state.now + ms);
  simulation.patience = 0;
}

/** `converged`, `violated`, or why no operator could converge. */
export type Ending = string;

/** Runs without faults until the cluster has reached its spec, or never will. `visit` may end it early. */
export async function converge(simulation: Simulation, visit?: () => boolean): Promise<Ending | undefined> {
  for (let ticks = 0; !simulation.violation; ticks++) {
    if (visit?.()) return undefined;
    const { writes } = simulation;
    const atRest = await tick(simulation);
    if (simulation.violation) break;
    // A pass that found nothing to do, seconds after the last that did something, shows that it stays so.
    if (atRest && writes === simulation.writes && !shortfall(simulation)) return 'converged';
    const excused = atRest && simulation.patience > 200_000 && excuse(simulation);
    if (excused) return excused;
    if (simulation.patience > 3 * HOPELESS_MS || ticks > MAX_TICKS) giveUp(simulation);
  }
  return 'violated';
}

function giveUp(simulation: Simulation) {
  const reasons = ROLES.flatMap((role) => {
    const settled = findCondition(objectOf(simulation.state, role), 'Settled');
    return settled ? `${role}: ${settled.reason} ${settled.message}` : [];
  });
  const problem = shortfall(simulation);
  const finding = problem
    ? ['converges', `${problem} (${reasons.join('; ')})`]
    : ['falls-silent', 'Quorate keeps writing'];
  report(simulation, [finding]);
}
