import { transitionsOf } from '../../model/transitions.ts';
import type { Transition } from '../../model/state.ts';
import { findCondition } from '../../../lib/kube/objects.ts';
import { differenceFromSpec, whyCannotConverge } from '../invariants/convergence.ts';
import { deleteMachinesAsAdvised } from './advice.ts';
import { runChecked, note, report, type Simulation } from './simulation.ts';
import { reporterOf, ROLES } from '../cluster/queries.ts';
import { runWorker, runTasks } from './worker.ts';
import { followAdvice } from './workload.ts';

/** Interleaves Quorate's reconciles with the model's transitions, on a clock that jumps to whatever is next. */

const RECONCILE_MS = 50;
const CHANGE_JOB_MS = 30_000;
const FIRST_WAIT_MS = 5000;
// Longer than the boot timeout and the longest back-off of a repair together.
const GIVE_UP_MS = 3_600_000;
const MAX_TICKS = 3000;

/** A number from 0 to 1. */
function random(simulation: Simulation): number {
  if (simulation.timingSeed === 0) return 0.5;
  simulation.timingSeed = (simulation.timingSeed * 48_271) % 2_147_483_647;
  return simulation.timingSeed / 2_147_483_647;
}

/** Usually returns up to twice `ms`, and now and then many seconds more. */
function vary(simulation: Simulation, ms: number): number {
  const draw = random(simulation);
  return Math.ceil(draw > 0.97 ? ms + 20_000 * random(simulation) : 2 * draw * ms);
}

/** Runs each transition that is due by `until`, at its own time. Returns when the next one is due. */
function advanceModel(simulation: Simulation, until: number): number {
  const { state } = simulation;
  while (!simulation.breakpoint?.hit) {
    const due: Simulation['due'] = {};
    let next: Transition | undefined;
    let nextAt = Infinity;
    for (const transition of transitionsOf(state)) {
      const planned = simulation.due[transition.name] ?? state.now + vary(simulation, transition.ms);
      const at = (due[transition.name] = Math.max(planned, simulation.delayedUntil));
      if (at < nextAt) [next, nextAt] = [transition, at];
    }
    simulation.due = due;
    if (!next || nextAt > until) {
      state.now = until;
      return nextAt;
    }
    state.now = Math.max(state.now, nextAt);
    due[next.name] = undefined;
    note(simulation, 'world', next.name);
    runChecked(simulation, next.run);
    simulation.backoffMs = 0;
  }
  return state.now;
}

/** Runs one reconcile, and waits until the next. Returns whether nothing was done and nothing is due. */
export async function tick(simulation: Simulation, latest = Infinity): Promise<boolean> {
  const { state } = simulation;
  if (state.changeProgress && state.now - (state.changeProgress.copied?.until ?? 0) >= CHANGE_JOB_MS)
    await runWorker(simulation, undefined, { task: 'changes' });
  const worked = (state.tasks || simulation.defragmenting) && (await runTasks(simulation));
  const outcome = await runWorker(simulation);
  const askedMs = outcome?.kind === 'waiting' ? outcome.afterMs : undefined;
  const busy = worked || outcome === undefined || outcome.kind === 'stepped' || askedMs === 0;
  const nextTransition = advanceModel(simulation, state.now + (busy ? RECONCILE_MS : 0));
  if (busy) {
    simulation.backoffMs = 0;
    return false;
  }
  // Reconciles that could find nothing new are skipped. To Quorate, that looks like a slow queue.
  simulation.backoffMs = simulation.backoffMs * 3 || vary(simulation, FIRST_WAIT_MS) + 1;
  const nextChange = nextTransition + vary(simulation, 400);
  advanceModel(
    simulation,
    Math.min(nextChange, Math.max(latest, state.now), state.now + Math.max(askedMs ?? 0, simulation.backoffMs)),
  );
  return nextTransition === Infinity && outcome.kind !== 'failed';
}

export function sleep(simulation: Simulation, ms: number): void {
  advanceModel(simulation, simulation.state.now + ms);
  simulation.backoffMs = 0;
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
    if (atRest) followAdvice(simulation);
    if (atRest) deleteMachinesAsAdvised(simulation);
    // The cluster stays converged if a reconcile still writes nothing, seconds after the last one that did.
    if (atRest && writes === simulation.writes && !differenceFromSpec(simulation)) return 'converged';
    const reason = atRest && simulation.backoffMs > 200_000 && whyCannotConverge(simulation);
    if (reason) return reason;
    if (simulation.backoffMs > 3 * GIVE_UP_MS || ticks > MAX_TICKS) giveUp(simulation);
  }
  return 'violated';
}

function giveUp(simulation: Simulation): void {
  const reasons = ROLES.flatMap((role) => {
    const settled = findCondition(reporterOf(simulation.state, role), 'Settled');
    return settled ? `${role}: ${settled.reason} ${settled.message}` : [];
  });
  const problem = differenceFromSpec(simulation);
  report(simulation, [
    problem ? ['converges', `${problem} (${reasons.join('; ')})`] : ['stops-writing', 'Quorate keeps writing'],
  ]);
}
