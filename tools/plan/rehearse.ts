import { pino } from 'pino';
import { progressTypeOf } from '../../functions/model/conditions.ts';
import type { Outcome } from '../../functions/reconcile/outcome.ts';
import { reconcile } from '../../functions/reconcile/reconcile.ts';
import { runTask } from '../../functions/reconcile/run-task.ts';
import { MACHINES } from '../../lib/api/cluster-api.ts';
import type { ClusterKey } from '../../lib/api/cluster-key.ts';
import { ETCD_CLUSTERS } from '../../lib/api/etcd-cluster.ts';
import { ANNOTATION } from '../../lib/api/names.ts';
import { findCondition, isDeleting, type Event } from '../../lib/kube/objects.ts';
import { EVENTS } from '../../lib/kube/resources.ts';
import { modelClients, type Gate } from '../model/clients.ts';
import { controlPlaneIn, isDrained } from '../model/machine-controller.ts';
import { movesOf } from '../model/moves.ts';
import { all, amend } from '../model/objects.ts';
import { changeServer, endpointAt, type Move, type State } from '../model/state.ts';
import type { Ledger, PlannedStep } from './ledger.ts';

/** Runs the real `reconcile` on the model, with no faults, on a clock that jumps to whatever is next. */

export type Ending =
  | { kind: 'settled' }
  /** Quorate would wait, for something that the model doesn't do by itself. */
  | { kind: 'waiting'; waits: PlannedStep[] }
  | { kind: 'unknown'; why: string };

const PASS_MS = 50;
const FIRST_WAIT_MS = 1000;
// A wait that nothing has ended by then is taken to need a person.
const LONGEST_WAIT_MS = 24 * 3_600_000;
const MAX_PASSES = 5000;
const SILENT = pino({ enabled: false }, { write() {} });

export async function rehearse(state: State, key: ClusterKey, ledger: Ledger): Promise<Ending> {
  const gate: Gate = (perform, write) => {
    if (write?.to === 'management' && write.kind === EVENTS.kind) ledger.event(write.body as Event);
    return Promise.try(perform);
  };
  const clients = modelClients(state, gate);
  const due = new Map<string, number>();
  let patience = FIRST_WAIT_MS;
  for (let passes = 0; passes < MAX_PASSES; passes++) {
    const outcome = await reconcile(clients, key, SILENT);
    const { tasks = [] } = state;
    state.tasks = undefined;
    // As in a worker, a task that fails says so in its object's status.
    for (const task of tasks) await runTask(clients, key, task).catch(() => {});
    ledger.sample();
    if (outcome.kind === 'gone') return { kind: 'settled' };
    const busy = outcome.kind === 'stepped' || (outcome.kind === 'waiting' && outcome.afterMs === 0);
    const next = nextMove(state, due);
    const atRest = !busy && !next;
    if (atRest && (patience > LONGEST_WAIT_MS || isSettled(state, outcome))) return endingOf(state, outcome, ledger);
    const until = state.now + (busy ? PASS_MS : patience);
    patience = atRest ? patience * 2 : FIRST_WAIT_MS;
    state.now = Math.max(state.now, Math.min(until, next?.at ?? until));
    if (!next || next.at > until) continue;
    due.delete(next.name);
    ledger.move(next.run);
  }
  return { kind: 'unknown', why: `The model had not come to rest after ${MAX_PASSES} passes.` };
}

/** `due` holds when each possible move will happen, counted from when it first became possible. */
function nextMove(state: State, due: Map<string, number>): (Move & { at: number }) | undefined {
  guideJoiners(state);
  const moves = [...movesOf(state), ...hookMoves(state)];
  const timed = moves.map((move) => ({ ...move, at: due.get(move.name) ?? state.now + move.ms }));
  due.clear();
  for (const { name, at } of timed) due.set(name, at);
  return timed.toSorted((a, b) => a.at - b.at)[0];
}

/** A live joiner's bootstrap data is a Secret, and the model finds only IPv4 addresses in that of its own. */
function guideJoiners(state: State): void {
  const endpoints = state.etcds.at(-1)?.members.map(({ address }) => endpointAt(address));
  for (const server of state.servers) {
    if (server.role === 'etcd' && !server.member && !server.endpoints?.length)
      changeServer(state, server, { endpoints });
  }
}

/** Other controllers are trusted to take their hooks away. */
function hookMoves(state: State): Move[] {
  const drained = all(state, MACHINES).filter((machine) => isDeleting(machine) && isDrained(machine));
  return drained.flatMap((machine) =>
    Object.keys(machine.metadata.annotations ?? {})
      .filter((hook) => hook.startsWith('pre-terminate.delete.hook.') && hook !== ANNOTATION.memberHook)
      .map((hook) => ({
        name: `${machine.metadata.name} loses ${hook}`,
        ms: 200,
        run: () => amend(state, machine, { metadata: { annotations: { [hook]: null } } }),
      })),
  );
}

function waitsIn(state: State): PlannedStep[] {
  return [...all(state, ETCD_CLUSTERS), controlPlaneIn(state)].flatMap((owner) => {
    const progress = owner && findCondition(owner, progressTypeOf(owner));
    return progress?.status === 'False' && owner ? { ...progress, kind: owner.kind } : [];
  });
}

const isSettled = (state: State, { kind }: Outcome): boolean => kind === 'waiting' && waitsIn(state).length === 0;

function endingOf(state: State, outcome: Outcome, ledger: Ledger): Ending {
  if (outcome.kind === 'failed') {
    return { kind: 'unknown', why: `The model can't carry out ${outcome.step}: ${outcome.error}` };
  }
  const waits = waitsIn(state).map(({ kind, reason, message }) => ({
    kind,
    reason,
    message: ledger.inRealTerms(message),
  }));
  return waits.length === 0 ? { kind: 'settled' } : { kind: 'waiting', waits };
}
