import { Queue, type JobsOptions, type WorkerOptions } from 'bullmq';
import type { Redis } from 'ioredis';

/** Every Redis key that Quorate writes starts with this and a colon. */
export const PREFIX = 'quorate';

/** A job is removed as soon as it ends, unless `removeOnFail` says how many failed jobs to keep. */
export function openQueue<Data, Result, Name extends string>(
  name: string,
  connection: Redis,
  removeOnFail: JobsOptions['removeOnFail'] = true,
): Queue<Data, Result, Name> {
  const queue = new Queue<Data, Result, Name>(name, {
    connection,
    prefix: PREFIX,
    // A version check that an outage interrupts would leave the queue broken for good.
    skipVersionCheck: true,
    streams: { events: { maxLen: 1000 } },
    defaultJobOptions: { removeOnComplete: true, removeOnFail },
  });
  // The queue repeats the connection's errors, which are already logged.
  return queue.on('error', () => {});
}

export function workerOptions(connection: Redis, concurrency: number): WorkerOptions {
  return {
    connection,
    prefix: PREFIX,
    concurrency,
    // A killed worker blocks its keys for about this long.
    lockDuration: 5000,
    stalledInterval: 1000,
    // Past this count BullMQ fails a job without running it.
    maxStalledCount: 1_000_000,
    runRetryDelay: 500,
  };
}
