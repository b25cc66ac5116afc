import type { ClusterKey } from '../lib/api/cluster-key.ts';
import { explain } from '../lib/process/errors.ts';
import { EtcdRefusal } from '../lib/etcd/api.ts';
import { hasReason, type KubeApi } from '../lib/kube/api.ts';
import { findCondition, type Event } from '../lib/kube/objects.ts';
import type { Logger } from '../lib/process/log.ts';
import { keeperScope } from './decide/care/keeper.ts';
import { choose, LANES, SCOPES, verdicts, type Lane } from './decide/decide.ts';
import { isStep, pollAfter, type Step, type Verdict, type Wait } from './decide/decision.ts';
import type { Owner } from './decide/shared/roster.ts';
import { withSpecsInForce } from './decide/shared/working-spec.ts';
import { noteTimers } from './note-timers.ts';
import { observe } from './observe/observe.ts';
import { ownerOf, type Scope, type World } from './observe/world.ts';
import type { Outcome } from './outcome.ts';
import type { Clients } from './clients.ts';
import { RecordStore } from './record-store.ts';
import { failurePrefix, progressOf, STEP_FAILED } from './report/conditions.ts';
import { emitEvent } from './report/events.ts';
import { report, reportSurplus } from './report/report.ts';
import { reportRestores } from './report/restores.ts';
import { isFresh, isRace, runStep, StaleView } from './run-step.ts';
import { definitionOf, reasonOf } from './steps/registry.ts';
import type { StepContext } from './steps/step.ts';

const LOOK_AGAIN: Outcome = { kind: 'waiting', afterMs: 0 };
// Three times etcd's settling rule. From then on a refusal is shown, and retried with back-off, as any failure is.
const LASTING_REFUSAL_MS = 15_000;

/** One job: observe, decide, report, and run one step. It never throws. */
export async function reconcile(clients: Clients, key: ClusterKey, log: Logger): Promise<Outcome> {
  try {
    return await pass(clients, key, log, LANES);
  } catch (error) {
    log.warn({ error: explain(error) }, 'could not observe or report');
    return { kind: 'failed', step: 'observe', error: explain(error) };
  }
}

async function pass(clients: Clients, key: ClusterKey, log: Logger, lanes: readonly Lane[]): Promise<Outcome> {
  const observation = await observe(clients, key);
  if (!observation) return { kind: 'gone' };
  const now = clients.now();
  const seen = withSpecsInForce(observation.world, now);
  const first = verdicts(seen, now);
  const world = isFresh(observation, now) ? await noteTimers(clients, seen, first) : seen;
  const all = world === seen ? first : verdicts(world, now);

  // Status comes before the step: the webhook lets in only those endpoints that status has published.
  const owners = await reportAll(clients.kube, world, all, now);
  if (!owners) return { kind: 'waiting', afterMs: 50 };

  const decision = choose(all, lanes);
  if (!isStep(decision)) return { kind: 'waiting', afterMs: nextLook(world, decision, now) };
  const { lane, ...step } = decision;
  const scope = lane === 'backups' ? keeperScope(world) : lane;
  const record = new RecordStore(clients.kube, world);
  // Writing status has given it a new resource version, and its stored spec.
  const owner = { ...owners[scope], spec: ownerOf(world, scope)?.spec } as Owner;
  const context = { ...observation, world, clients, scope, owner, record };
  const outcome = await attempt(step, lane, context, log);

  // A step of etcd's that keeps failing must not keep the control plane from its own, such as a repair.
  const others = lanes.filter((other) => other !== lane && isStep(all[other]));
  if (outcome.kind === 'stepped' || outcome === LOOK_AGAIN || others.length === 0) return outcome;
  const second = await pass(clients, key, log, others);
  return outcome.kind === 'failed' ? outcome : second.kind === 'waiting' ? outcome : second;
}

/** A rollout that is not due yet is nothing to wait for in status, but it starts on time. */
function nextLook(world: World, decision: Wait | undefined, now: number): number | undefined {
  const rollouts = SCOPES.map((scope) => Date.parse(ownerOf(world, scope)?.spec.rollout?.after ?? '') - now);
  const soonest = Math.min(decision?.afterMs ?? Infinity, ...rollouts.filter((ms) => ms > 0));
  return soonest === Infinity ? undefined : soonest;
}

/** Gives the objects as they then are, or nothing if one has changed or gone since it was read. */
async function reportAll(
  kube: KubeApi,
  world: World,
  all: Record<Lane, Verdict>,
  now: number,
): Promise<Partial<Record<Scope, Owner>> | undefined> {
  const owners: Partial<Record<Scope, Owner>> = {};
  try {
    for (const scope of SCOPES) {
      const owner = ownerOf(world, scope);
      if (owner) owners[scope] = await report(kube, { world, scope, owner, now }, all[scope]);
    }
    await reportSurplus(kube, world, now);
    await reportRestores(kube, world, all, now);
    return owners;
  } catch (error) {
    if (isRace(error) || hasReason(error, 'NotFound')) return undefined;
    throw error;
  }
}

async function attempt(step: Step, lane: Lane, context: StepContext, log: Logger): Promise<Outcome> {
  const { clients, world, scope, owner } = context;
  const definition = definitionOf(step);
  const description = definition.describe(step);
  const started = clients.now();
  const fields = { step: step.step, kind: owner.kind };
  const tell = (type: Event['type'], reason: string, message: string): Promise<void> =>
    emitEvent(clients.kube, owner, { type, reason, message, durationMs: clients.now() - started }, clients.now()).catch(
      (error: unknown) => log.debug({ ...fields, error: explain(error) }, 'could not create an Event'),
    );

  try {
    await runStep(step, context);
  } catch (cause) {
    if (isRace(cause)) return LOOK_AGAIN;
    const error = explain(cause);
    if (cause instanceof StaleView) {
      log.warn({ ...fields, error }, `${description}: dropped`);
      return LOOK_AGAIN;
    }
    const { refused } = world.record[scope];
    const lasting = refused?.step === step.step && clients.now() - refused.since >= LASTING_REFUSAL_MS;
    if (cause instanceof EtcdRefusal && !lasting) {
      log.debug({ ...fields, error }, 'etcd put the step off');
      const lastNews = Math.max(0, ...Object.values(world.record[scope].timers).map(({ since }) => since));
      return { kind: 'waiting', afterMs: pollAfter(lastNews, clients.now()) };
    }
    log.warn({ ...fields, error }, `${description}: failed`);
    // `Settled` is not about backups.
    if (lane === 'backups') return { kind: 'failed', step: step.step, error };
    const repeated = findCondition(owner, progressOf(owner))?.message.startsWith(failurePrefix(step));
    if (!repeated) await tell('Warning', STEP_FAILED, `${failurePrefix(step)}${error}`);
    await report(clients.kube, { world, scope, owner, now: clients.now() }, step, error).catch(() => {});
    return { kind: 'failed', step: step.step, error };
  }
  log[definition.quiet ? 'debug' : 'info']({ ...fields, ms: clients.now() - started }, description);
  if (!definition.quiet) await tell('Normal', reasonOf(step), description);
  return { kind: 'stepped', step: step.step };
}
