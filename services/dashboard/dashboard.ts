import { createBullBoard } from '@bull-board/api';
import { BullMQAdapter } from '@bull-board/api/bullMQAdapter';
import { FastifyAdapter } from '@bull-board/fastify';
import { fastify } from 'fastify';
import type { Redis } from 'ioredis';
import type { Logger } from '../../lib/log.ts';
import { Registry } from '../../lib/metrics.ts';
import { ClusterQueue } from '../../lib/queue/cluster-queue.ts';
import { FailedSteps } from '../../lib/queue/failed-steps.ts';
import type { RedisSettings } from '../../lib/queue/redis-options.ts';
import { connectRedis, measureConnection } from '../../lib/queue/redis.ts';
import { listen, type Address } from '../cli/listen.ts';
import type { Service } from '../cli/service.ts';
import { guard } from './guard.ts';
import { requireLogin } from './login.ts';

export interface DashboardOptions extends Address, RedisSettings {
  /** The default is `QUORATE_DASHBOARD_PASSWORD`. */
  password?: string;
}

export async function startDashboard(
  options: DashboardOptions,
  log: Logger,
  registry = new Registry(),
): Promise<Service> {
  const app = fastify({ requestTimeout: 10_000, forceCloseConnections: true });
  guard(app, options.host);
  requireLogin(app, options.host, options.password ?? process.env['QUORATE_DASHBOARD_PASSWORD']);
  const redis = await connectRedis(options, 'fail', log);
  measureConnection(registry, redis);
  app.get('/healthz', () => 'ok');
  app.addHook('onRequest', (request, reply, done) => {
    if (redis.status === 'ready' || !request.url.startsWith('/api/')) done();
    else reply.code(503).send({ message: 'Redis is unreachable.' });
  });
  await app.register(board(redis).registerPlugin());
  return {
    url: `http://${await listen(app, options)}`,
    async close() {
      await app.close();
      redis.disconnect();
    },
  };
}

function board(redis: Redis): FastifyAdapter {
  const serverAdapter = new FastifyAdapter();
  const queues = [
    new BullMQAdapter(new ClusterQueue(redis).queue, {
      description: 'Clusters that are waiting for a pass, and the timers that bring them back.',
    }),
    new BullMQAdapter(new FailedSteps(redis).queue, {
      description: 'The latest error of each step that has failed. Retry queues its cluster now.',
    }),
  ];
  createBullBoard({ queues, serverAdapter, options: { uiConfig: { boardTitle: 'Quorate' } } });
  return serverAdapter;
}
