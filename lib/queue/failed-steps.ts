import { createHash } from 'node:crypto';
import type { Queue, Job } from 'bullmq';
import type { Redis } from 'ioredis';
import { openQueue } from './settings.ts';

export const FAILED_STEPS_QUEUE = 'failed-steps';
export const FAILED_STEPS_KEPT = 200;
const KEPT_SECONDS = 7 * 86_400;

export interface FailedStep {
  cluster: string;
  step: string;
  error: string;
}

/** Failures for the dashboard: one job per cluster and step, with its latest error. No decision depends on them. */
export class FailedSteps {
  readonly queue: Queue<FailedStep>;

  constructor(redis: Redis) {
    this.queue = openQueue(FAILED_STEPS_QUEUE, redis, { count: FAILED_STEPS_KEPT, age: KEPT_SECONDS });
  }

  /** While a key keeps failing in the same way, its job keeps the time of the first failure. */
  async record(failure: FailedStep, failuresInARow: number): Promise<void> {
    const name = `${failure.step} ${failure.cluster}`;
    const jobId = `step-${createHash('sha256').update(name).digest('hex').slice(0, 12)}`;
    const known = await this.queue.getJob(jobId);
    if (known?.data.error === failure.error && failuresInARow > 1) return;
    if (known) await this.queue.remove(jobId);
    await this.queue.add(name, failure, { jobId });
  }
}

/** BullMQ can't add a job as failed, so the first run fails it. Any later run is a person's retry. */
export async function runFailedStep(job: Job<FailedStep>, enqueue: (key: string) => Promise<void>): Promise<void> {
  const { cluster, step, error } = job.data;
  if (job.attemptsMade > 0) return enqueue(cluster);
  const reason = `${step} failed for ${cluster}: ${error}`;
  // The dashboard shows the stack, and this function's own would mislead.
  throw Object.assign(new Error(reason), { stack: reason });
}
