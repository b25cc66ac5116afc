import { Worker, type Job } from 'bullmq';
import type { Redis } from 'ioredis';
import type { Findings } from '../../functions/reconcile/failures.ts';
import type { Outcome } from '../../functions/reconcile/outcome.ts';
import type { Clients } from '../../functions/clients.ts';
import { formatKey, parseKey, type ClusterKey } from '../../lib/api/cluster-key.ts';
import type { Failure } from '../../lib/api/failure.ts';
import { explain } from '../../lib/process/errors.ts';
import type { Logger } from '../../lib/process/log.ts';
import { Registry } from '../../lib/process/metrics.ts';
import { CLUSTER_QUEUE, ClusterQueue, type KeyJob } from '../../lib/queue/cluster-queue.ts';
import { FAILED_STEPS_QUEUE, FailedSteps, runFailedStep, type FailedStep } from '../../lib/queue/failed-steps.ts';
import { backOffMs, FailureCounts } from '../../lib/queue/failure-counts.ts';
import { forgetObservation, noteObservation } from '../../lib/queue/observations.ts';
import { PROBE_QUEUE, ProbeQueue } from '../../lib/queue/probe-queue.ts';
import type { RedisSettings } from '../../lib/queue/redis-options.ts';
import { connectRedis, measureConnection } from '../../lib/queue/redis.ts';
import { workerOptions } from '../../lib/queue/settings.ts';
import { TASK_QUEUE, TaskQueue, type Task, type TaskJob } from '../../lib/queue/task-queue.ts';
import type { Service } from '../lifecycle/service.ts';
import { Dispatcher, type Probe } from './dispatcher.ts';
import type { QueuedJob } from './handover.ts';
import { renderMembers } from './member-metrics.ts';
import { MemberReadings } from './member-readings.ts';
import { measureReconciles, measureTasks, type ReconcileRecorder, type TaskRecorder } from './metrics.ts';

/** It has `findings` if the cluster was observed, and its status is up to date. */
export type Result = Outcome & { findings?: Findings };

/** It is `routine` if it is a probe. */
export type Reconcile = (
  key: ClusterKey,
  log: Logger,
  startTask: Clients['startTask'],
  cause: { routine: boolean },
) => Promise<Result>;
export type Retry = (key: ClusterKey, failure: Failure, startTask: Clients['startTask']) => Promise<void>;
export type RunTask = (key: ClusterKey, task: Task, startTask: Clients['startTask']) => Promise<void>;

// Each backup in flight holds some tens of megabytes.
const TASK_CONCURRENCY = 3;

export interface LoopOptions extends RedisSettings {
  /** How often a cluster is probed, unless there are too many for `probesPerSecond`. */
  probeMs: number;
  probesPerSecond?: number;
  concurrency: number;
  /** Without it, tasks are left to other workers. */
  runTask?: RunTask;
  /** Runs when a person retries a failure, before its cluster is queued. */
  retry?: Retry;
  /** Drops what is kept for a cluster that is gone, or belongs to another worker. */
  forget?: (key: string) => void;
}

interface Loop {
  redis: Redis;
  clusters: ClusterQueue;
  failedSteps: FailedSteps;
  failures: FailureCounts;
  probeMs: number;
  probesPerSecond?: number;
  reconcile: Reconcile;
  startTask: Clients['startTask'];
  record: ReconcileRecorder;
  recordTask: TaskRecorder;
  readings: MemberReadings;
  log: Logger;
}

/** Runs one reconcile for each job and each probe, and queues the key again as the reconcile's outcome asks. */
export async function startLoop(
  options: LoopOptions,
  reconcile: Reconcile,
  log: Logger,
  registry = new Registry(),
): Promise<Service> {
  const { probeMs, probesPerSecond, concurrency, runTask } = options;
  // The metrics are registered first, so that a worker that never reaches Redis reports zero reconciles.
  const record = measureReconciles(registry);
  const recordTask = measureTasks(registry);
  const readings = new MemberReadings(probeMs);
  registry.streamed.push(() => renderMembers(readings.list()));
  const redis = await connectRedis(options, 'wait', log);
  measureConnection(registry, redis);
  const clusters = new ClusterQueue(redis);
  // A cluster's failure count must outlast the longest back-off, and a slow reconcile after it.
  const failures = new FailureCounts(redis, probeMs + 10 * 60_000);
  const tasks = new TaskQueue(redis);
  const startTask: Loop['startTask'] = (key, task) => tasks.start(formatKey(key), task);
  const failedSteps = new FailedSteps(redis);
  const probes = new ProbeQueue(redis);
  const loop: Loop = {
    redis,
    clusters,
    failedSteps,
    failures,
    probeMs,
    probesPerSecond,
    reconcile,
    startTask,
    record,
    recordTask,
    readings,
    log,
  };
  const onError = (error: unknown): void => {
    // The connection itself logs an outage, once.
    if (redis.status === 'ready') log.warn({ error: explain(error) }, 'queue error');
  };
  const run = (cause: QueuedJob | Probe): Promise<Outcome> => runReconcile(loop, cause);
  const forget = (key: string): void => {
    readings.forget(key);
    options.forget?.(key);
  };
  const dispatcher = new Dispatcher({ ...options, redis, clusters, probes, failedSteps, run, forget, onError });
  await dispatcher.start();
  const runJob = async ({ name, data, timestamp }: Job<KeyJob>): Promise<void> => {
    const key = checkedKey(data);
    await (name === 'timer' ? clusters.enqueue(key) : dispatcher.dispatch({ ...data, queuedAt: timestamp }));
  };
  const reconciles = new Worker<KeyJob>(CLUSTER_QUEUE, runJob, workerOptions(redis, concurrency));
  const retry = async (failure: FailedStep): Promise<void> => {
    const { cluster } = failure;
    // If this fails, the reconcile lists the failure again, and it can be retried once more.
    await options
      .retry?.(parseKey(cluster), failure, startTask)
      .catch((error: unknown) => log.warn({ cluster, error: explain(error) }, 'could not prepare a retry'));
    await clusters.enqueue(cluster);
  };
  const retries = new Worker<FailedStep>(
    FAILED_STEPS_QUEUE,
    (job) => runFailedStep(job, retry),
    workerOptions(redis, 1),
  );
  const oldProbes = new Worker<KeyJob>(
    PROBE_QUEUE,
    (job) => probes.ensure([checkedKey(job.data)]),
    workerOptions(redis, 1),
  );
  const taskWorkers = runTask
    ? [new Worker<TaskJob>(TASK_QUEUE, (job) => runTaskJob(loop, runTask, job), workerOptions(redis, TASK_CONCURRENCY))]
    : [];
  const workers: Worker[] = [reconciles, retries, oldProbes, ...taskWorkers];
  for (const worker of workers) worker.on('error', onError);
  reconciles.on('failed', (job, error) => log.warn({ job: job?.id, error: explain(error) }, 'job dropped'));
  await Promise.all(workers.map((worker) => worker.waitUntilReady()));
  return { close: () => stop(workers, dispatcher, redis) };
}

/** It throws if the job names no cluster, which drops the job. */
const checkedKey = ({ key }: KeyJob): string => formatKey(parseKey(key));

async function runReconcile(loop: Loop, cause: QueuedJob | Probe): Promise<Outcome> {
  const { key } = cause;
  const routine = !('queuedAt' in cause);
  const log = loop.log.child({ cluster: key });
  // A job that skipped to the front of the queue is left out, as it would hide how long the others wait.
  const queuedMs = routine || cause.streak ? undefined : Date.now() - cause.queuedAt;
  const started = performance.now();
  const { findings, ...outcome } = await loop
    .reconcile(parseKey(key), log, loop.startTask, { routine })
    .catch((thrown: unknown): Result => {
      const error = explain(thrown);
      log.error({ error }, 'reconcile threw');
      return { kind: 'failed', step: 'reconcile', error };
    });
  loop.record(outcome, { queuedMs, ranMs: performance.now() - started });
  log.debug({ outcome }, 'reconcile done');
  if (findings) loop.readings.follow(key, findings.members ?? []);
  void loop.readings.readIfDue(key, log);
  const { redis, probeMs, probesPerSecond } = loop;
  if (findings) await noteObservation(redis, key, { probeMs, probesPerSecond });
  if (outcome.kind === 'gone') await forgetObservation(redis, key);
  if (routine && isUneventful(cause, outcome, findings)) return outcome;
  await schedule(loop, cause, outcome);
  await listFailures(loop, key, outcome, findings);
  return outcome;
}

/** Most probes have no failure to list or to clear. A distant deadline is left to a later probe, which sees it too. */
function isUneventful({ intervalMs, hasListedFailures }: Probe, outcome: Outcome, findings?: Findings): boolean {
  if (outcome.kind !== 'waiting' || hasListedFailures || findings?.failedTasks.length) return false;
  return (outcome.afterMs ?? Infinity) > 2 * intervalMs;
}

/** A failure is listed until its step succeeds or is no longer wanted. Without findings, nothing is known of that. */
async function listFailures(loop: Loop, key: string, outcome: Outcome, findings?: Findings): Promise<void> {
  const failed = outcome.kind === 'failed' ? [{ step: outcome.step, error: explain(outcome.error) }] : [];
  const remains = (failure: Failure): boolean => {
    if (outcome.kind === 'gone' || (outcome.kind === 'stepped' && outcome.step === failure.step)) return false;
    return findings?.isStillDue(failure) ?? true;
  };
  const isComplete = await loop.failedSteps.update(key, [...failed, ...(findings?.failedTasks ?? [])], remains);
  // No probe brings back a cluster that is gone.
  if (!isComplete && outcome.kind === 'gone') await loop.clusters.enqueueAfter(key, 1000);
}

async function runTaskJob(loop: Loop, runTask: RunTask, { data: { key, ...task } }: Job<TaskJob>): Promise<void> {
  const log = loop.log.child({ cluster: key, ...task });
  const started = performance.now();
  const error = await runTask(parseKey(key), task, loop.startTask).then(() => undefined, explain);
  const ms = Math.round(performance.now() - started);
  loop.recordTask(task.task, error === undefined ? 'done' : 'failed', ms);
  await loop.clusters.enqueue(key);
  if (error === undefined) return log.info({ ms }, 'task done');
  log.warn({ ms, error }, 'task failed');
}

async function schedule(loop: Loop, job: KeyJob, outcome: Outcome): Promise<void> {
  const { key } = job;
  const { clusters, failures, probeMs } = loop;
  if (outcome.kind === 'failed') {
    const count = await failures.increment(key);
    return clusters.enqueueAfter(key, backOffMs(count, probeMs));
  }
  await failures.reset(key);
  if (outcome.kind === 'stepped') await clusters.resume(job);
  if (outcome.kind === 'waiting' && outcome.afterMs !== undefined) await clusters.enqueueAfter(key, outcome.afterMs);
}

/**
 * Lets running reconciles finish. Without Redis they never could, and their keys are queued again when it returns.
 * A task may take minutes, and is left to another worker.
 */
async function stop(workers: Worker[], dispatcher: Dispatcher, redis: Redis): Promise<void> {
  const connected = redis.status === 'ready';
  const lost = new Promise((resolve) => redis.once('close', resolve));
  const ended = Promise.allSettled(workers.map((worker) => worker.close(!connected || worker.name === TASK_QUEUE)));
  await Promise.race([connected ? dispatcher.drain(ended) : ended, lost]);
  dispatcher.close();
  redis.disconnect();
}
