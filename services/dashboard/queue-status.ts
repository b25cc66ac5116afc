import { isDeepStrictEqual } from 'node:util';
import type { ClusterQueue } from '../../lib/queue/cluster-queue.ts';
import { FAILED_STEPS_KEPT, type FailedSteps } from '../../lib/queue/failed-steps.ts';
import type { Failure, Pulse } from './messages.ts';

const FRESH_MS = 1000;

/** The failed steps and the state of the queue. Redis is read only while a page is open, and once for all pages. */
export class QueueStatus {
  failures: Failure[] = [];
  problem: Pulse['queue'];
  readonly #clusters: ClusterQueue['queue'];
  readonly #failed: FailedSteps['queue'];
  #nextAt = 0;

  constructor(clusters: ClusterQueue, failed: FailedSteps) {
    this.#clusters = clusters.queue;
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
    const [jobs, paused, workers] = await Promise.all([
      this.#failed.getFailed(0, FAILED_STEPS_KEPT - 1),
      this.#clusters.isPaused(),
      // A hosted Redis may refuse CLIENT LIST.
      this.#clusters.getWorkersCount().catch(() => undefined),
    ]);
    const failures = jobs.filter(Boolean).map(({ id = '', data: { cluster, step, error }, timestamp }) => {
      return { id, cluster, step, error, at: new Date(timestamp).toISOString() };
    });
    if (!isDeepStrictEqual(failures, this.failures)) this.failures = failures;
    this.problem = paused ? 'paused' : workers === 0 ? 'no-workers' : undefined;
  }
}
