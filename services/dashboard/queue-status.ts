import { isDeepStrictEqual } from 'node:util';
import { FAILED_STEPS_KEPT, type FailedSteps } from '../../lib/queue/failed-steps.ts';
import type { Observations } from '../../lib/queue/observations.ts';
import type { ClusterViews } from './cluster-views.ts';
import type { Failure, Pulse } from './messages.ts';

const FRESH_MS = 1000;

/** The failed steps and the state of the queue. Redis is read only while a page is open, and once for all pages. */
export class QueueStatus {
  failures: Failure[] = [];
  problem: Pulse['queue'];
  readonly observations: Observations;
  readonly #views: ClusterViews;
  readonly #failed: FailedSteps['queue'];
  #nextAt = 0;

  constructor(observations: Observations, failed: FailedSteps, views: ClusterViews) {
    this.observations = observations;
    this.#views = views;
    this.#failed = failed.queue;
  }

  /** Returns at once, because a slow Redis must not hold up the rest of the page. */
  refresh(): void {
    if (performance.now() < this.#nextAt) return;
    this.#nextAt = Infinity;
    void this.#read()
      .catch(() => (this.problem = 'unreachable'))
      .finally(() => (this.#nextAt = performance.now() + FRESH_MS));
  }

  async #read(): Promise<void> {
    await this.observations.refresh([...this.#views.all().keys()]);
    this.#views.setOverdue(this.observations);
    const jobs = await this.#failed.getFailed(0, FAILED_STEPS_KEPT - 1);
    const failures = jobs.filter(Boolean).map(({ id = '', data, timestamp }) => {
      return { id, ...data, at: new Date(timestamp).toISOString() };
    });
    if (!isDeepStrictEqual(failures, this.failures)) this.failures = failures;
    this.problem = this.observations.problem;
  }
}
