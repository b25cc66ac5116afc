import type { ClusterKey } from '../../lib/api/cluster-key.ts';
import { isMaintenance } from '../../lib/api/etcd-maintenance.ts';
import { EtcdRefusal } from '../../lib/etcd/api.ts';
import { hasReason, type KubeApi } from '../../lib/kube/api.ts';
import type { Event } from '../../lib/kube/objects.ts';
import { explain } from '../../lib/process/errors.ts';
import type { Logger } from '../../lib/process/log.ts';
import type { Clients } from '../clients.ts';
import { AREAS, chooseNext, decide, SCOPES, type Area, type Decisions } from '../decide.ts';
import { isConflict } from '../effects/conflicts.ts';
import { RecordStore } from '../effects/record-store.ts';
import type { StepContext } from '../effects/step.ts';
import { verifyImports } from '../features/backup/effects/imports.ts';
import { releaseUnusedMaintenances } from '../features/maintenance/effects/removal.ts';
import { readTrialReport } from '../features/restore/effects/trial-report.ts';
import { withEffectiveSpecs } from '../features/rollout/effective-spec.ts';
import { withRolloutPolicies } from '../features/turns/effects/policies.ts';
import { STEP_FAILED } from '../model/conditions.ts';
import { isStep, pollAfter, type Wait } from '../model/decision.ts';
import type { Step } from '../model/step.ts';
import { ownerOf, reporterOf, type Owner, type Reporter, type Scope, type World } from '../model/world.ts';
import { membersWithoutNodes } from '../observe/etcd.ts';
import { observe } from '../observe/observe.ts';
import { failurePrefix, showsFailureOf } from '../status/conditions.ts';
import { emitEvent } from '../effects/events.ts';
import { writeMachineReports } from '../status/machines.ts';
import { writeRestoreStatus } from '../status/restores.ts';
import { markUnusedObjects, writeStatus } from '../status/write.ts';
import { definitionOf, reasonOf } from '../steps.ts';
import { CachedReads, NOTHING, StaleCache } from './cached-reads.ts';
import { dependenciesOfHealth, dependenciesOfStatus, dependenciesOfStep, dependenciesOfWaits } from './dependencies.ts';
import { findingsOf, type Findings } from './failures.ts';
import type { Outcome } from './outcome.ts';
import { recordTimers } from './record-timers.ts';
import { isFresh, runStep, StaleObservation } from './run-step.ts';

const CACHED_ATTEMPTS = 2;
const LOOK_AGAIN: Outcome = { kind: 'waiting', afterMs: 0 };
// etcd refuses membership changes for 5 seconds after a member connects. A refusal that lasts this long is a failure.
const LASTING_REFUSAL_MS = 15_000;

type OnObserved = (findings: Findings) => void;

interface Job {
  key: ClusterKey;
  log: Logger;
  areas: readonly Area[];
  onObserved?: OnObserved;
}

/**
 * One job: observe the cluster, decide, write status, and run at most one step. It never throws. It calls `onObserved`
 * once status is up to date.
 */
export async function reconcile(
  clients: Clients,
  key: ClusterKey,
  log: Logger,
  onObserved?: OnObserved,
): Promise<Outcome> {
  try {
    return await reconcileAreas(clients, { key, log, areas: AREAS, onObserved });
  } catch (error) {
    log.warn({ error: explain(error) }, 'could not observe or report');
    return { kind: 'failed', step: 'observe', error: explain(error) };
  }
}

/** An answer that proves to be out of date leaves the cache, and the reconcile starts again. The last attempt is live. */
async function reconcileAreas(clients: Clients, job: Job): Promise<Outcome> {
  for (let left = CACHED_ATTEMPTS; left > 0; left--) {
    const reads = new CachedReads(clients);
    try {
      return await attempt(clients, reads, job);
    } catch (error) {
      if (!(await reads.explains(error))) throw error;
    }
  }
  return attempt(clients, new CachedReads(clients, 'live'), job);
}

async function attempt(clients: Clients, reads: CachedReads, job: Job): Promise<Outcome> {
  const { key, log, areas, onObserved } = job;
  const observing = { ...clients, kube: reads.kube, workload: reads.workload };
  const observation = await observe(observing, key);
  // The rules for backups need a Cluster, and an object of Quorate's that runs or maintains its etcd.
  const hasRules = observation?.world.cluster && ownerOf(observation.world, observation.world.etcd.scope);
  const importsDueMs = hasRules ? undefined : await verifyImports(observing, key);
  // No probe brings back a cluster that is gone.
  if (!observation) await reads.confirm();
  if (!observation) return importsDueMs === undefined ? { kind: 'gone' } : { kind: 'waiting', afterMs: importsDueMs };
  const trialReport = await readTrialReport(clients, observation.world);
  const now = clients.now();
  const reported = trialReport ? { ...observation.world, trialReport } : observation.world;
  const observed = withEffectiveSpecs(await withRolloutPolicies(reads.kube, reported, now), now);
  const first = { world: observed, decisions: decide(observed, now) };
  const timers = reads.writer(() => dependenciesOfHealth(observed, first.decisions));
  const { world, decisions } = isFresh(observation, now) ? await recordTimers(timers, first, areas, now) : first;
  const decision = chooseNext(decisions, areas);
  if (!isStep(decision)) await reads.confirm(dependenciesOfWaits(world, decisions));

  // Status comes before the step: the webhook lets a control plane have only endpoints that status shows.
  const status = reads.writer((written) => dependenciesOfStatus(world, decisions, written));
  const owners = await writeAllStatus(status, world, decisions, now);
  if (!owners) return { kind: 'waiting', afterMs: 50 };
  if (isStep(decision)) await reads.confirm(dependenciesOfStep(world, decisions, decision));
  onObserved?.({
    ...findingsOf(world, decisions, Object.values(owners), now),
    members: membersWithoutNodes(clients, world, observation.secrets),
  });

  // The Machines' conditions can wait until a run of steps has ended, and a failure to write them holds up nothing.
  const health = reads.writer(() => dependenciesOfHealth(world, decisions));
  // It gives whether the observation is out of date afterwards.
  const reportOnMachines = async (): Promise<boolean> =>
    !isFresh(observation, clients.now()) ||
    writeMachineReports(health, world, now).catch((error: unknown) => {
      if (error instanceof StaleCache) throw error;
      if (isConflict(error) || hasReason(error, 'NotFound')) return true;
      log.warn({ error: explain(error) }, "could not write a Machine's conditions");
      return false;
    });
  if (!isStep(decision)) {
    const isOutdated = await reportOnMachines();
    return isOutdated ? LOOK_AGAIN : { kind: 'waiting', afterMs: nextDelay(world, decision, now) };
  }
  const { area, ...step } = decision;
  const scope = area === 'backups' || area === 'turn' ? world.etcd.scope : area;
  const record = new RecordStore(
    reads.writer(() => NOTHING),
    world,
  );
  // The object has a new resource version from the status write. Its spec has to be the one that was decided on.
  const written = owners[scope];
  const decided = ownerOf(world, scope);
  const owner = { ...(isMaintenance(written) ? decided : written), spec: decided?.spec } as Owner;
  const latest = isMaintenance(written) ? { ...world, maintenance: written } : world;
  const context = {
    ...observation,
    world: latest,
    clients: { ...clients, workload: reads.workload },
    scope,
    owner,
    record,
  };
  const outcome = await runAndReport(step, area, context, log);
  if (outcome.kind === 'failed') await reportOnMachines();

  // A step that keeps failing in one area must not block the others. The control plane may need a repair, for instance.
  const others = areas.filter((other) => other !== area && isStep(decisions[other]));
  if (outcome.kind === 'stepped' || outcome === LOOK_AGAIN || others.length === 0) return outcome;
  const second = await reconcileAreas(clients, { key, log, areas: others });
  return outcome.kind === 'failed' ? outcome : second.kind === 'waiting' ? outcome : second;
}

/** A future `spec.rollout.after` is no wait to show in status, but the rollout still has to start on time. */
function nextDelay(world: World, decision: Wait | undefined, now: number): number | undefined {
  const rollouts = SCOPES.map((scope) => Date.parse(ownerOf(world, scope)?.spec.rollout?.after ?? '') - now);
  const waits = [decision, ...world.unusedMaintenances.map(({ why }) => why)].map((each) => each?.afterMs ?? Infinity);
  const soonest = Math.min(...waits, ...rollouts.filter((ms) => ms > 0));
  return soonest === Infinity ? undefined : soonest;
}

/** Gives the objects as they then are, or nothing if one has changed or gone since it was read. */
async function writeAllStatus(
  kube: KubeApi,
  world: World,
  decisions: Decisions,
  now: number,
): Promise<Partial<Record<Scope, Reporter>> | undefined> {
  const owners: Partial<Record<Scope, Reporter>> = {};
  try {
    for (const scope of SCOPES) {
      const owner = ownerOf(world, scope);
      if (owner) owners[scope] = await writeStatus(kube, { world, scope, owner, now }, decisions[scope]);
    }
    await markUnusedObjects(kube, world, now);
    await releaseUnusedMaintenances(kube, world);
    await writeRestoreStatus(kube, world, decisions, now);
    return owners;
  } catch (error) {
    if (isConflict(error) || hasReason(error, 'NotFound')) return undefined;
    throw error;
  }
}

async function runAndReport(step: Step, area: Area, context: StepContext, log: Logger): Promise<Outcome> {
  const { clients, world, scope, owner } = context;
  const definition = definitionOf(step);
  const description = definition.describe(step);
  const started = clients.now();
  const reporter = reporterOf(context);
  const fields = { step: step.step, kind: reporter.kind };
  const emit = (type: Event['type'], reason: string, message: string): Promise<void> =>
    emitEvent(
      clients.kube,
      reporter,
      { type, reason, message, durationMs: clients.now() - started },
      clients.now(),
    ).catch((error: unknown) => log.debug({ ...fields, error: explain(error) }, 'could not create an Event'));

  try {
    await runStep(step, context);
  } catch (cause) {
    if (cause instanceof StaleCache) throw cause;
    if (isConflict(cause)) return LOOK_AGAIN;
    const error = explain(cause);
    if (cause instanceof StaleObservation) {
      log.warn({ ...fields, error }, `${description}: dropped`);
      return LOOK_AGAIN;
    }
    const { refused } = world.record[scope];
    const lasting = refused?.step === step.step && clients.now() - refused.since >= LASTING_REFUSAL_MS;
    if (cause instanceof EtcdRefusal && !lasting) {
      log.debug({ ...fields, error }, 'etcd refused the step for now');
      const lastChange = Math.max(0, ...Object.values(world.record[scope].timers).map(({ since }) => since));
      return { kind: 'waiting', afterMs: pollAfter(lastChange, clients.now()) };
    }
    log.warn({ ...fields, error }, `${description}: failed`);
    // `Settled` shows the decisions for the two objects.
    if (area !== scope) return { kind: 'failed', step: step.step, error };
    if (!showsFailureOf(reporter, step)) await emit('Warning', STEP_FAILED, `${failurePrefix(step)}${error}`);
    // The step's claim has changed the record since it was observed.
    const latest = { world: { ...world, ...context.record.latest }, scope, owner, now: clients.now() };
    await writeStatus(clients.kube, latest, step, error).catch((unwritten: unknown) =>
      log.warn({ ...fields, error: explain(unwritten) }, 'could not write the failure to status'),
    );
    return { kind: 'failed', step: step.step, error };
  }
  log[definition.quiet ? 'debug' : 'info']({ ...fields, ms: clients.now() - started }, description);
  if (!definition.quiet) await emit(definition.warns ? 'Warning' : 'Normal', reasonOf(step), description);
  return { kind: 'stepped', step: step.step };
}
