import { setTimeout as sleep } from 'node:timers/promises';
import { Worker } from 'bullmq';
import type { Clients } from '../../functions/clients.ts';
import { logChanges } from '../../functions/features/backup/effects/log-changes.ts';
import type { ChangeProgress } from '../../lib/api/change-progress.ts';
import { formatKey, parseKey } from '../../lib/api/cluster-key.ts';
import { explain } from '../../lib/process/errors.ts';
import type { Logger } from '../../lib/process/log.ts';
import { CHANGE_LIMITER, CHANGE_QUEUE, ChangeQueue } from '../../lib/queue/change-queue.ts';
import { ClusterQueue, type KeyJob } from '../../lib/queue/cluster-queue.ts';
import type { RedisSettings } from '../../lib/queue/redis-options.ts';
import { connectRedis } from '../../lib/queue/redis.ts';
import { workerOptions } from '../../lib/queue/settings.ts';
import type { Service } from '../lifecycle/service.ts';

// A job spends nearly all its time waiting, and holds little more than a megabyte.
const CONCURRENCY = 200;
const JOB_MS = 30_000;
const POINT_INTERVAL_MS = 1000;
const RETRY_MS = 5000;
const STOP_MS = 3000;

export interface ChangeLoop extends Service {
  queue: ChangeQueue;
  changeProgress: NonNullable<Clients['changeProgress']>;
}

/** Copies the changes of each cluster that a reconcile has queued, one job after another. */
export async function startChangeLoop(
  options: RedisSettings & { namespace?: string },
  live: Omit<Clients, 'startTask'>,
  log: Logger,
): Promise<ChangeLoop> {
  // The main loop's connection logs an outage.
  const redis = await connectRedis(options, 'wait', log.child({}, { level: 'silent' }));
  const [queue, clusters] = [new ChangeQueue(redis), new ClusterQueue(redis)];
  const changeProgress: ChangeLoop['changeProgress'] = (key) => queue.progress(formatKey(key));
  const clients = { ...live, changeProgress, startTask: () => Promise.reject(new Error('this job starts no task')) };
  let isStopping = false;

  async function run(key: string): Promise<void> {
    // A job from before the installation was limited to one namespace would be refused, and queued again, for ever.
    if (options.namespace && parseKey(key).namespace !== options.namespace) return;
    const end = performance.now() + JOB_MS;
    const next = async (): Promise<boolean> => performance.now() < end && !isStopping && sleep(POINT_INTERVAL_MS, true);
    const report = async (progress: ChangeProgress, isNewRun = false): Promise<void> => {
      await queue.report(key, progress);
      // A new run needs a snapshot.
      if (isNewRun) await clusters.enqueue(key);
    };
    try {
      if (!(await logChanges(clients, parseKey(key), { next, report }))) return;
    } catch (error) {
      log.warn({ cluster: key, error: explain(error) }, "could not copy etcd's changes");
    }
    // A job ends early after a failure or a gap, and either may come again at once.
    if (performance.now() < end && !isStopping) await sleep(RETRY_MS, undefined, { ref: false });
    await queue.ensure(key);
  }

  const settings = { ...workerOptions(redis, CONCURRENCY), limiter: CHANGE_LIMITER };
  const worker = new Worker<KeyJob>(CHANGE_QUEUE, (job) => run(job.data.key), settings);
  worker.on('error', (error) => {
    if (redis.status === 'ready') log.warn({ error: explain(error) }, 'queue error');
  });
  await worker.waitUntilReady();
  return {
    queue,
    changeProgress,
    /** Running jobs get a moment to store what they have read. Otherwise the next job reads it again. */
    async close() {
      isStopping = true;
      if (redis.status === 'ready') await Promise.race([worker.pause(), sleep(STOP_MS, undefined, { ref: false })]);
      await Promise.race([worker.close(true), sleep(STOP_MS, undefined, { ref: false })]);
      redis.disconnect();
    },
  };
}
