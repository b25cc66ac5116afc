import { Worker, type Job } from 'bullmq';
import type { Redis } from 'ioredis';
import type { Outcome } from '../../functions/outcome.ts';
import { parseKey, type ClusterKey } from '../../lib/cluster-key.ts';
import { explain } from '../../lib/errors.ts';
import type { Logger } from '../../lib/log.ts';
import { Registry } from '../../lib/metrics.ts';
import { CLUSTER_QUEUE, ClusterQueue, type KeyJob } from '../../lib/queue/cluster-queue.ts';
import { FAILED_STEPS_QUEUE, FailedSteps, runFailedStep, type FailedStep } from '../../lib/queue/failed-steps.ts';
import { backOffMs, FailureCounts } from '../../lib/queue/failure-counts.ts';
import type { RedisSettings } from '../../lib/queue/redis-options.ts';
import { connectRedis, measureConnection } from '../../lib/queue/redis.ts';
import { workerOptions } from '../../lib/queue/settings.ts';
import type { Service } from '../cli/service.ts';
import { measurePasses, type PassRecorder } from './metrics.ts';

export type Pass = (key: ClusterKey, log: Logger) => Promise<Outcome>;

export interface LoopOptions extends RedisSettings {
  /** The longest that a cluster goes without a pass. */
  probeMs: number;
  concurrency: number;
}

interface Loop {
  clusters: ClusterQueue;
  failedSteps: FailedSteps;
  failures: FailureCounts;
  probeMs: number;
  pass: Pass;
  record: PassRecorder;
  log: Logger;
}

/** Runs one pass for each job, and queues the key again as the pass's outcome asks. */
export async function startLoop(
  options: LoopOptions,
  pass: Pass,
  log: Logger,
  registry = new Registry(),
): Promise<Service> {
  const { probeMs, concurrency } = options;
  // First, so that a worker that never reaches Redis reports zero passes.
  const record = measurePasses(registry);
  const redis = await connectRedis(options, 'wait', log);
  measureConnection(registry, redis);
  const clusters = new ClusterQueue(redis);
  // The count must outlast the longest back-off, and a slow pass after it.
  const failures = new FailureCounts(redis, probeMs + 10 * 60_000);
  const loop: Loop = { clusters, failedSteps: new FailedSteps(redis), failures, probeMs, pass, record, log };
  const passes = new Worker<KeyJob>(CLUSTER_QUEUE, (job) => runJob(loop, job), workerOptions(redis, concurrency));
  const retries = new Worker<FailedStep>(
    FAILED_STEPS_QUEUE,
    (job) => runFailedStep(job, (key) => clusters.enqueue(key)),
    workerOptions(redis, 1),
  );
  const workers: Worker[] = [passes, retries];
  for (const worker of workers) {
    worker.on('error', (error) => {
      // An outage is logged by the connection, once.
      if (redis.status === 'ready') log.warn({ error: explain(error) }, 'queue error');
    });
  }
  passes.on('failed', (job, error) => log.warn({ job: job?.id, error: explain(error) }, 'job dropped'));
  await Promise.all(workers.map((worker) => worker.waitUntilReady()));
  return { close: () => stop(workers, redis) };
}

async function runJob(loop: Loop, job: Job<KeyJob>): Promise<void> {
  const { key } = job.data;
  const cluster = parseKey(key);
  if (job.name === 'timer') return loop.clusters.enqueue(key);
  const log = loop.log.child({ cluster: key });
  const queuedMs = Date.now() - job.timestamp;
  const started = performance.now();
  const outcome = await loop.pass(cluster, log).catch((cause: unknown): Outcome => {
    const error = explain(cause);
    log.error({ error }, 'pass threw');
    return { kind: 'failed', step: 'reconcile', error };
  });
  loop.record(outcome, { queuedMs, ranMs: performance.now() - started });
  log.debug({ outcome }, 'pass done');
  return schedule(loop, key, outcome);
}

async function schedule(loop: Loop, key: string, outcome: Outcome): Promise<void> {
  const { clusters, failedSteps, failures, probeMs } = loop;
  if (outcome.kind === 'failed') {
    const count = await failures.increment(key);
    await clusters.enqueueAfter(key, backOffMs(count, probeMs));
    await failedSteps.record({ cluster: key, step: outcome.step, error: explain(outcome.error) }, count);
    return;
  }
  await failures.reset(key);
  if (outcome.kind === 'stepped') await clusters.enqueue(key);
  if (outcome.kind === 'waiting') await clusters.enqueueAfter(key, Math.min(outcome.afterMs ?? probeMs, probeMs));
}

/** Lets running passes finish. Without Redis they never could, and their keys are queued again when it returns. */
async function stop(workers: Worker[], redis: Redis): Promise<void> {
  const connected = redis.status === 'ready';
  const lost = new Promise((resolve) => redis.once('close', resolve));
  await Promise.race([Promise.allSettled(workers.map((worker) => worker.close(!connected))), lost]);
  redis.disconnect();
}
