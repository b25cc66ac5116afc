import { createLogger } from '../../../lib/process/log.ts';
import { startLoop } from '../../../services/worker/loop.ts';

// A worker whose reconciles never end, for a test to kill.
const options = { redisUrl: process.env.QUORATE_REDIS_URL, probeMs: 60_000, concurrency: 1 };
await startLoop(options, () => new Promise(() => console.log('in a pass')), createLogger('worker', 'silent'));
