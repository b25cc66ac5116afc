import { createLogger } from '../../../lib/process/log.ts';
import { startLoop } from '../../../services/worker/loop.ts';

// A worker for a test to kill or to stall. It prints the name of each cluster that it reconciles.
const options = { redisUrl: process.env.QUORATE_REDIS_URL, probeMs: 200, concurrency: 8 };
const reconcile = async ({ name }) => {
  console.log(name);
  return { kind: 'waiting' };
};
await startLoop(options, reconcile, createLogger('worker', 'silent'));
