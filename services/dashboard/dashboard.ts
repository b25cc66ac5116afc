import { createBullBoard } from '@bull-board/api';
import { BullMQAdapter } from '@bull-board/api/bullMQAdapter';
import { FastifyAdapter } from '@bull-board/fastify';
import { fastify } from 'fastify';
import { KubeClient } from '../../lib/kube/client.ts';
import { loadKubeConfig } from '../../lib/kube/config.ts';
import type { PooledKubeConfig } from '../../lib/kube/pooled-config.ts';
import type { Logger } from '../../lib/process/log.ts';
import { Registry } from '../../lib/process/metrics.ts';
import { ChangeQueue } from '../../lib/queue/change-queue.ts';
import { ClusterQueue } from '../../lib/queue/cluster-queue.ts';
import { FailedSteps } from '../../lib/queue/failed-steps.ts';
import { Observations } from '../../lib/queue/observations.ts';
import { ProbeQueue } from '../../lib/queue/probe-queue.ts';
import type { RedisSettings } from '../../lib/queue/redis-options.ts';
import { connectRedis, measureConnection } from '../../lib/queue/redis.ts';
import { TaskQueue } from '../../lib/queue/task-queue.ts';
import { listen, type Address } from '../lifecycle/listen.ts';
import type { Service } from '../lifecycle/service.ts';
import { ClusterViews } from './cluster-views.ts';
import { restrictBrowsers } from './browser-security.ts';
import { addLiveRoutes } from './live-routes.ts';
import { requireLogin, type Logins } from './login.ts';
import { servePage } from './page-files.ts';
import { adaptQueuePage, BOARD } from './queue-page.ts';
import { QueueStatus } from './queue-status.ts';

export interface DashboardOptions extends Address, RedisSettings, Logins {
  kubeconfig?: string;
  namespace?: string;
  watchFilter?: string;
}

const LONGEST_NAME = 253;

export async function startDashboard(
  options: DashboardOptions,
  log: Logger,
  registry = new Registry(),
): Promise<Service> {
  const routerOptions = { maxParamLength: LONGEST_NAME, ignoreTrailingSlash: true };
  const app = fastify({ requestTimeout: 10_000, forceCloseConnections: true, routerOptions });
  const {
    password = process.env['QUORATE_DASHBOARD_PASSWORD'],
    adminPassword = process.env['QUORATE_DASHBOARD_ADMIN_PASSWORD'],
  } = options;
  restrictBrowsers(app, Boolean(password));
  const roleOf = requireLogin(app, options.host, { ...options, password, adminPassword });
  adaptQueuePage(app, roleOf);
  const config = managementCluster(options);
  const kube = config && new KubeClient(config, { agent: 'quorate-dashboard', timeoutMs: 30_000 });
  const redis = await connectRedis(options, 'fail', log);
  measureConnection(registry, redis);
  const [clusters, failed, views] = [
    new ClusterQueue(redis),
    new FailedSteps(redis),
    new ClusterViews(log, options.watchFilter),
  ];

  app.get('/healthz', () => 'ok');
  app.addHook('onRequest', (request, reply, done) => {
    if (redis.status === 'ready' || !request.url.startsWith(`${BOARD}/api/`)) done();
    else reply.code(503).send({ message: 'Redis is unreachable.' });
  });
  servePage(app);
  addLiveRoutes(app, { roleOf, kube, views, queue: new QueueStatus(new Observations(redis), failed, views) });
  const queues = board(clusters, failed, new TaskQueue(redis), new ProbeQueue(redis), new ChangeQueue(redis));
  await app.register(queues.registerPlugin(), { prefix: BOARD });
  const url = `http://${await listen(app, options)}`;

  const stopping = new AbortController();
  if (kube) views.watch(kube, options.namespace || undefined, stopping.signal);
  return {
    url,
    async close() {
      stopping.abort();
      await app.close();
      redis.disconnect();
      config?.close();
    },
  };
}

/** Without a management cluster, the dashboard still shows the queues. */
function managementCluster({ kubeconfig }: DashboardOptions): PooledKubeConfig | undefined {
  const given = kubeconfig || process.env['KUBECONFIG'] || process.env['KUBERNETES_SERVICE_HOST'];
  return given ? loadKubeConfig(kubeconfig) : undefined;
}

function board(
  clusters: ClusterQueue,
  failed: FailedSteps,
  tasks: TaskQueue,
  probes: ProbeQueue,
  changes: ChangeQueue,
): FastifyAdapter {
  const serverAdapter = new FastifyAdapter();
  const queues = [
    new BullMQAdapter(clusters.queue, {
      description: 'Clusters that are waiting for a reconcile, and the timers that enqueue them again.',
    }),
    new BullMQAdapter(failed.queue, {
      description: 'Steps, backups and defragmentations whose last attempt failed. Retry asks for another attempt now.',
    }),
    new BullMQAdapter(tasks.queue, { description: 'Backups and defragmentations that are waiting or running.' }),
    new BullMQAdapter(probes.queue, {
      description: 'Pause this queue to stop the health probes. Workers run them from timers, so it holds no jobs.',
    }),
    new BullMQAdapter(changes.queue, { description: "Clusters whose etcd's changes are being copied to storage." }),
  ];
  const utc = { timeZone: 'UTC', dateStyle: 'short', timeStyle: 'long', hourCycle: 'h23' } as const;
  const uiConfig = {
    boardTitle: 'Quorate',
    dateFormats: { short: { ...utc, dateStyle: undefined }, common: utc, full: utc },
  };
  createBullBoard({ queues, serverAdapter, options: { uiConfig } });
  return serverAdapter;
}
