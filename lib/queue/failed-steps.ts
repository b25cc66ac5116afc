import { hash } from 'node:crypto';
import { isDeepStrictEqual } from 'node:util';
import type { Queue, Job } from 'bullmq';
import type { Redis } from 'ioredis';
import type { Failure } from '../api/failure.ts';
import { openQueue } from './settings.ts';

export const FAILED_STEPS_QUEUE = 'failed-steps';
export const FAILED_STEPS_KEPT = 200;
const KEPT_SECONDS = 7 * 86_400;

export type FailedStep = Failure & { cluster: string };

const digest = (text: string): string => hash('sha256', text).slice(0, 12);
const nameOf = ({ step, subject, cluster }: FailedStep): string => [step, subject, cluster].filter(Boolean).join(' ');
// An ID starts with its cluster's digest, so that a cluster's jobs are found without reading any other.
const idOf = (failure: FailedStep): string => `${digest(failure.cluster)}-${digest(nameOf(failure))}`;

/** What fails at present, for people to read and to retry: a job for each step or task. No decision depends on them. */
export class FailedSteps {
  readonly queue: Queue<FailedStep>;

  constructor(redis: Redis) {
    this.queue = openQueue(FAILED_STEPS_QUEUE, redis, { count: FAILED_STEPS_KEPT, age: KEPT_SECONDS });
  }

  /** While something keeps failing in the same way, its job keeps the time of the first failure. */
  async record(failure: FailedStep): Promise<void> {
    const jobId = idOf(failure);
    const known = await this.queue.getJob(jobId);
    if (isDeepStrictEqual(known?.data, failure)) return;
    if (known) await this.queue.remove(jobId);
    await this.queue.add(nameOf(failure), failure, { jobId });
  }

  async errorOf(cluster: string, step: string): Promise<string | undefined> {
    return (await this.queue.getJob(idOf({ cluster, step, error: '' })))?.data.error;
  }

  /** Gives a test for whether a cluster has a failure listed at present. */
  async listedClusters(): Promise<(cluster: string) => boolean> {
    const digests = new Set((await this.#ids()).map((id) => id.split('-')[0]));
    return (cluster) => digests.size > 0 && digests.has(digest(cluster));
  }

  /**
   * Records the cluster's `current` failures, and removes its others unless they `remain`. It gives false if one could
   * not be removed yet, because its job is running.
   */
  async update(cluster: string, current: Failure[], remains: (failure: Failure) => boolean): Promise<boolean> {
    const failures = current.map((failure) => ({ cluster, ...failure }));
    const [prefix, currentIds] = [digest(cluster), failures.map(idOf)];
    let isComplete = true;
    for (const id of await this.#ids()) {
      // These IDs are from an earlier release, and name no cluster. A step that still fails is recorded again.
      if (id.startsWith('step-')) await this.queue.remove(id);
      if (!id.startsWith(prefix) || currentIds.includes(id)) continue;
      const job = await this.queue.getJob(id);
      if (job && !remains(job.data) && (await this.queue.remove(id)) === 0) isComplete = false;
    }
    for (const failure of failures) await this.record(failure);
    return isComplete;
  }

  #ids(): Promise<string[]> {
    return this.queue.getRanges(['waiting', 'active', 'failed'], 0, -1);
  }
}

/** BullMQ can't add a job as failed, so the first run fails it. Any later run is a person's retry. */
export async function runFailedStep(
  job: Job<FailedStep>,
  retry: (failure: FailedStep) => Promise<void>,
): Promise<void> {
  const { cluster, step, subject, error } = job.data;
  if (job.attemptsMade > 0) return retry(job.data);
  const reason = `${step}${subject ? ` ${subject}` : ''} failed for ${cluster}: ${error}`;
  // The dashboard shows the stack, and this function's own would mislead.
  throw Object.assign(new Error(reason), { stack: reason });
}
