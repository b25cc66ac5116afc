import { afterAll, beforeAll, beforeEach, expect, onTestFinished, test, vi } from 'vitest';
import { viewOf } from '../../functions/view/view.ts';
import { findCondition } from '../../lib/kube/objects.ts';
import { Registry } from '../../lib/process/metrics.ts';
import { ClusterQueue } from '../../lib/queue/cluster-queue.ts';
import { FailedSteps } from '../../lib/queue/failed-steps.ts';
import { noteObservation, Observations } from '../../lib/queue/observations.ts';
import { ProbeQueue } from '../../lib/queue/probe-queue.ts';
import { connectRedis } from '../../lib/queue/redis.ts';
import { missingWatcher } from '../../services/cli/actions/watcher-lease.ts';
import { clusterLines, listLines } from '../../services/cli/output/status-text.ts';
import { render } from '../../services/cli/output/terminal.ts';
import { ClusterViews } from '../../services/dashboard/cluster-views.ts';
import { KubeClient } from '../../lib/kube/client.ts';
import { loadKubeConfig } from '../../lib/kube/config.ts';
import { ClusterIndex } from '../../services/watcher/cluster-index.ts';
import { measureObservations } from '../../services/watcher/gauges.ts';
import { StaleMarker, WRITES_PER_CHECK } from '../../services/watcher/stale-marker.ts';
import { etcdClusters } from '../../services/watcher/watched-kinds.ts';
import { startLoop } from '../../services/worker/loop.ts';
import { objectsOf, runningCluster } from '../support/objects/running-cluster.ts';
import { eventually, memoryLog, startRedis } from '../support/programs/backing-services.ts';
import { startListingServer } from '../support/programs/listing-server.ts';

const DEFAULTS = { probeMs: 10_000, probesPerSecond: 3 };
const MINUTE = 60_000;
const { log } = memoryLog();
let server, redis;

beforeAll(async () => {
  server = await startRedis();
  redis = await connectRedis(server.url, 'fail', log);
});
afterAll(async () => {
  redis.disconnect();
  await server.remove();
});
beforeEach(() => redis.flushall());

async function startWorker(reconcile = async () => ({ kind: 'gone' })) {
  const loop = await startLoop({ redisUrl: server.url, ...DEFAULTS, concurrency: 1 }, reconcile, log);
  onTestFinished(() => loop.close());
  await eventually(async () => expect(await new ClusterQueue(redis).queue.getWorkersCount()).toBe(1));
}

/** A watcher's marker, and a fleet whose clusters have all just been observed. */
async function fleet(size, connection = redis) {
  const objects = new Map(Array.from({ length: size }, (_, n) => [`c${n}`, runningCluster(`c${n}`).etcd]));
  const index = new ClusterIndex(() => {});
  const cache = index.caches.get(etcdClusters);
  cache.onList([...objects.values()]);
  const patch = vi.fn(async (_, { name }, { status }) => {
    Object.assign(objects.get(name).status, status);
    cache.onChange(objects.get(name));
  });
  const marker = new StaleMarker(connection, { get: async (_, { name }) => objects.get(name), patch }, index, log);
  const start = Date.now();
  await Promise.all(index.keys().map((key) => noteObservation(redis, key, DEFAULTS)));
  await marker.check(start);
  const first = objects.get('c0');
  return { marker, index, patch, start, first, mark: () => findCondition(first, 'Stale') };
}

test.each([
  ['ProbesPaused', () => startWorker().then(() => new ProbeQueue(redis).queue.pause())],
  ['QueuePaused', () => new ClusterQueue(redis).queue.pause()],
  ['NoWorkers', () => {}],
  ['NoWorkers', () => redis.flushall()],
  ['RedisUnreachable', (connection) => connection.disconnect()],
  ['ProbeOverdue', () => startWorker()],
])('status is marked once, with the reason %s and its age', async (reason, fault) => {
  const connection = await connectRedis(server.url, 'fail', log);
  onTestFinished(() => connection.disconnect());
  const { marker, patch, start, mark } = await fleet(1, connection);
  const observedAt = marker.observations.observedAt('default/c0');
  await fault(connection);
  await marker.check(start + 29_000);
  expect(patch).not.toHaveBeenCalled();
  for (const later of [50_000, 55_000]) await marker.check(start + later);
  expect(patch).toHaveBeenCalledOnce();
  expect(mark()).toMatchObject({ status: 'True', reason });
  expect(Date.parse(mark().lastTransitionTime)).toBe(observedAt - (observedAt % 1000));
});

test('a watcher that alone has lost Redis soon stops undoing what the workers write', async () => {
  const connection = await connectRedis(server.url, 'fail', log);
  const { marker, index, patch, start, first } = await fleet(1, connection);
  const { conditions } = first.status;
  connection.disconnect();
  for (let ms = 0; ms < 60 * MINUTE; ms += 10_000) {
    await marker.check(start + ms);
    first.status.conditions = conditions;
    index.caches.get(etcdClusters).onChange(first);
  }
  expect(patch).toHaveBeenCalledTimes(6);
});

test('objects that may not be marked keep no other from it', async () => {
  const { marker, patch, start } = await fleet(2 * WRITES_PER_CHECK);
  patch.mockRejectedValue(new Error('forbidden'));
  for (const later of [50_000, 52_000, 54_000]) await marker.check(start + later);
  expect(new Set(patch.mock.calls.map(([, { name }]) => name)).size).toBe(2 * WRITES_PER_CHECK);
  expect(patch).toHaveBeenCalledTimes(2 * WRITES_PER_CHECK);
});

test('a reconcile that fails to observe does not count, and its error is given', async () => {
  const findings = { failedTasks: [], isStillDue: () => false };
  await startWorker(async ({ name }) =>
    name === 'c0' ? { kind: 'failed', step: 'observe', error: 'forbidden' } : { kind: 'waiting', findings },
  );
  const { marker, start, mark } = await fleet(2);
  await redis.del('quorate:observed');
  for (const key of ['default/c1', 'default/c0']) await new ClusterQueue(redis).enqueue(key);
  await eventually(async () => expect(await new FailedSteps(redis).queue.getFailedCount()).toBe(1));
  expect(await redis.hkeys('quorate:observed')).toEqual(['default/c1']);
  await marker.check(start + 50_000);
  expect(mark().message).toContain('The last attempt failed: forbidden');
});

test('a large fleet may wait for its turn, and is marked a few at a time once it is overdue', async () => {
  const { marker, patch, start } = await fleet(1000);
  await marker.check(start + 11 * MINUTE);
  expect(patch).not.toHaveBeenCalled();
  await marker.check(start + 12 * MINUTE);
  expect(patch).toHaveBeenCalledTimes(WRITES_PER_CHECK);
  await marker.check(start + 12 * MINUTE);
  expect(new Set(patch.mock.calls.map(([, { name }]) => name)).size).toBe(2 * WRITES_PER_CHECK);
});

test('the metrics and the command line show it, and call no member healthy', async () => {
  const { marker, index, start, first } = await fleet(1);
  const registry = new Registry();
  measureObservations(registry, marker.observations, { leading: true, index });
  const labels = '{namespace="default",cluster="c0"}';
  expect(await registry.metrics()).toContain(`quorate_status_stale${labels} 0`);
  await marker.check(start + 50_000);
  expect(await registry.metrics()).toContain(`quorate_status_stale${labels} 1`);
  const seconds = marker.observations.observedAt('default/c0') / 1000;
  expect(await registry.metrics()).toContain(`quorate_last_observed_timestamp_seconds${labels} ${seconds}`);

  const view = viewOf({ namespace: 'default', name: 'c0' }, [first]);
  const now = Date.parse(view.stale.since) + 30 * MINUTE;
  expect(render(listLines([view], false, now))).toMatch(/c0 +Stale .* NoWorkers \(checked 30m ago\)/);
  expect(render(clusterLines(view, now))).toContain('Overview, as of 30m ago');
  expect(render(clusterLines(view, now))).not.toContain('healthy');
});

test('the dashboard can tell without a watcher', async () => {
  const [api, stopping] = [await startListingServer(), new AbortController()];
  onTestFinished(() => (stopping.abort(), api.close()));
  api.put(...objectsOf(runningCluster()));
  const [views, observations] = [new ClusterViews(log), new Observations(redis)];
  views.watch(new KubeClient(loadKubeConfig(api.kubeconfig)), undefined, stopping.signal);
  await eventually(() => expect(views.health().loaded).toBe(true));
  await noteObservation(redis, 'default/demo', DEFAULTS);
  const stateAfter = async (ms) => {
    await observations.refresh(['default/demo'], observations.observedAt('default/demo') + ms);
    views.setOverdue(observations);
    return views.all().get('default/demo').state;
  };
  await observations.refresh(['default/demo']);
  expect([await stateAfter(0), await stateAfter(MINUTE), await stateAfter(0)]).toEqual(['Settled', 'Stale', 'Settled']);
});

test('the command line tells from the Lease that no watcher runs, if it may read that', async () => {
  const lease = (renewedAt) => ({ spec: { leaseDurationSeconds: 15, renewTime: new Date(renewedAt).toISOString() } });
  const given = (...leases) => missingWatcher({ list: async () => leases }, 5 * MINUTE);
  expect(await given(lease(MINUTE))).toMatchObject({ reason: 'NoWatcher', since: '1970-01-01T00:01:00Z' });
  expect(await given(lease(MINUTE), lease(4.5 * MINUTE))).toBeUndefined();
  expect(await given()).toBeUndefined();
  expect(await missingWatcher({ list: () => Promise.reject(new Error('forbidden')) })).toBeUndefined();
});
