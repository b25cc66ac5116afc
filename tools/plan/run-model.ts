import { pino } from 'pino';
import { progressTypeOf } from '../../functions/model/conditions.ts';
import type { Outcome } from '../../functions/reconcile/outcome.ts';
import { reconcile } from '../../functions/reconcile/reconcile.ts';
import { runTask } from '../../functions/reconcile/run-task.ts';
import { MACHINES } from '../../lib/api/cluster-api.ts';
import type { ClusterKey } from '../../lib/api/cluster-key.ts';
import { ETCD_CLUSTERS } from '../../lib/api/etcd-cluster.ts';
import { ETCD_MAINTENANCES } from '../../lib/api/etcd-maintenance.ts';
import { ANNOTATION } from '../../lib/api/names.ts';
import { findCondition, isDeleting, type Event } from '../../lib/kube/objects.ts';
import { EVENTS } from '../../lib/kube/resources.ts';
import { modelClients, type Gate } from '../model/clients.ts';
import { hasStackedKubeadm } from '../model/kubeadm-stacked-etcd.ts';
import { controlPlaneIn, isDrained } from '../model/machine-controller.ts';
import { transitionsOf } from '../model/transitions.ts';
import { all, amend } from '../model/objects.ts';
import { changeServer, endpointAt, type Transition, type State } from '../model/state.ts';
import type { Recorder, PlannedStep } from './recorder.ts';

/** Runs the real `reconcile` on the model, with no faults, on a clock that jumps to whatever is next. */

export type Ending =
  | { kind: 'settled' }
  /** Quorate would wait, for something that the model doesn't do by itself. */
  | { kind: 'waiting'; waits: PlannedStep[] }
  /** New machines would not boot. */
  | { kind: 'failing'; problems: string[] }
  | { kind: 'unknown'; why: string };

const RECONCILE_MS = 50;
const FIRST_WAIT_MS = 1000;
// A wait that nothing has ended by then is taken to need a person.
const LONGEST_WAIT_MS = 24 * 3_600_000;
const MAX_RECONCILES = 5000;
const SILENT = pino({ enabled: false }, { write() {} });

export async function runModel(state: State, key: ClusterKey, recorder: Recorder): Promise<Ending> {
  const gate: Gate = (perform, write) => {
    if (write?.to === 'management' && write.kind === EVENTS.kind) recorder.event(write.body as Event);
    return Promise.try(perform);
  };
  // A plan can't see the workers' settings, and assumes that backups succeed.
  const clients = { ...modelClients(state, gate), identityGrants: 'own' as const };
  const due = new Map<string, number>();
  let backoffMs = FIRST_WAIT_MS;
  for (let count = 0; count < MAX_RECONCILES; count++) {
    const outcome = await reconcile(clients, key, SILENT);
    const { tasks = [] } = state;
    state.tasks = undefined;
    // As in a worker, a task that fails says so in its object's status.
    for (const task of tasks) await runTask(clients, key, task).catch(() => {});
    recorder.sample();
    if (outcome.kind === 'gone') return { kind: 'settled' };
    const busy = outcome.kind === 'stepped' || (outcome.kind === 'waiting' && outcome.afterMs === 0);
    const next = nextTransition(state, due);
    const atRest = !busy && !next;
    if (atRest && (backoffMs > LONGEST_WAIT_MS || isSettled(state, outcome))) return endingOf(state, outcome, recorder);
    const until = state.now + (busy ? RECONCILE_MS : backoffMs);
    backoffMs = atRest ? backoffMs * 2 : FIRST_WAIT_MS;
    state.now = Math.max(state.now, Math.min(until, next?.at ?? until));
    if (!next || next.at > until) continue;
    due.delete(next.name);
    recorder.transition(next.run);
  }
  return { kind: 'unknown', why: `The simulation of the change had not ended after ${MAX_RECONCILES} reconciles.` };
}

/** `due` holds when each possible transition will happen, counted from when it first became possible. */
function nextTransition(state: State, due: Map<string, number>): (Transition & { at: number }) | undefined {
  fillJoinEndpoints(state);
  const transitions = [...transitionsOf(state), ...hookTransitions(state)];
  const timed = transitions.map((transition) => ({
    ...transition,
    at: due.get(transition.name) ?? state.now + transition.ms,
  }));
  due.clear();
  for (const { name, at } of timed) due.set(name, at);
  return timed.toSorted((a, b) => a.at - b.at)[0];
}

/**
 * A joining etcd machine may lack the endpoints to join through: a live one has them in a Secret, which a plan doesn't
 * read, and in a new one's bootstrap data the model finds only IPv4 addresses.
 */
function fillJoinEndpoints(state: State): void {
  const endpoints = state.etcds.at(-1)?.members.map(({ address }) => endpointAt(address));
  for (const server of state.servers) {
    if (server.role === 'etcd' && !server.member && !server.endpoints?.length)
      changeServer(state, server, { endpoints });
  }
}

/** Other controllers are assumed to remove their hooks. */
function hookTransitions(state: State): Transition[] {
  const ownHook = hasStackedKubeadm(state) ? ANNOTATION.kubeadmHook : ANNOTATION.memberHook;
  const drained = all(state, MACHINES).filter((machine) => isDeleting(machine) && isDrained(machine));
  return drained.flatMap((machine) =>
    Object.keys(machine.metadata.annotations ?? {})
      .filter((hook) => hook.startsWith('pre-terminate.delete.hook.') && hook !== ownHook)
      .map((hook) => ({
        name: `${machine.metadata.name} loses ${hook}`,
        ms: 200,
        run: () => amend(state, machine, { metadata: { annotations: { [hook]: null } } }),
      })),
  );
}

function waitsIn(state: State): PlannedStep[] {
  return [...all(state, ETCD_CLUSTERS), ...all(state, ETCD_MAINTENANCES), controlPlaneIn(state)].flatMap((owner) => {
    const progress = owner && findCondition(owner, progressTypeOf(owner));
    return progress?.status === 'False' && owner ? { ...progress, kind: owner.kind } : [];
  });
}

const isSettled = (state: State, { kind }: Outcome): boolean => kind === 'waiting' && waitsIn(state).length === 0;

function endingOf(state: State, outcome: Outcome, recorder: Recorder): Ending {
  if (outcome.kind === 'failed') {
    return { kind: 'unknown', why: `The step ${outcome.step} failed in the simulation: ${outcome.error}` };
  }
  const waits = waitsIn(state).map(({ kind, reason, message }) => ({
    kind,
    reason,
    message: recorder.withoutMadeUpValues(message),
  }));
  return waits.length === 0 ? { kind: 'settled' } : { kind: 'waiting', waits };
}
