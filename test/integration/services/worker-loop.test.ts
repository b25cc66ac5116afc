import { once } from 'node:events';
import { createServer } from 'node:net';
import { expect, onTestFinished, test } from 'vitest';
import { createLogger } from '../../../lib/process/log.ts';
import { Registry } from '../../../lib/process/metrics.ts';
import { startLoop } from '../../../services/worker/loop.ts';

test('a worker that has never reached Redis reports zero reconciles, which QuorateNotReconciling needs', async () => {
  const redis = createServer();
  onTestFinished(() => void redis.close());
  await once(redis.listen(0, '127.0.0.1'), 'listening');
  const options = { redisUrl: `redis://:wrong@127.0.0.1:${redis.address().port}`, probeMs: 1000, concurrency: 1 };
  const registry = new Registry();
  const starting = startLoop(options, async () => ({ kind: 'gone' }), createLogger('worker', 'silent'), registry);

  const [socket] = await once(redis, 'connection');
  const metrics = await registry.metrics();
  const refuseEach = (commands) => socket.write('-WRONGPASS no\r\n'.repeat(String(commands).match(/^\*/gm).length));
  socket.on('error', () => {}).on('data', refuseEach);
  await expect(starting).rejects.toThrow('Redis refused');
  expect(metrics).toContain('quorate_passes_total{outcome="waiting"} 0');
});
