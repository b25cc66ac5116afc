import type { QueueOptions, WorkerOptions } from 'bullmq';
import type { Redis } from 'ioredis';

/** Every Redis key that Quorate writes starts with this and a colon. */
export const PREFIX = 'quorate';

export function queueOptions(connection: Redis): QueueOptions {
  // A version check that an outage interrupts would leave the queue broken for good.
  return { connection, prefix: PREFIX, skipVersionCheck: true, streams: { events: { maxLen: 1000 } } };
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
