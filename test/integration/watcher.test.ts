import { afterAll, beforeAll, expect, onTestFinished, test, vi } from 'vitest';
import { CLUSTERS, MACHINES } from '../../lib/api/cluster-api.ts';
import { CONTROL_PLANES } from '../../lib/api/control-plane.ts';
import { ETCD_CLUSTERS } from '../../lib/api/etcd-cluster.ts';
import { LABEL, recordName } from '../../lib/api/names.ts';
import { WATCH_FILTER } from '../../lib/api/watch-filter.ts';
import { KubeClient } from '../../lib/kube/client.ts';
import { findCondition } from '../../lib/kube/objects.ts';
import { CONFIG_MAPS, CRDS, SECRETS } from '../../lib/kube/resources.ts';
import { ChangeMarks } from '../../lib/queue/change-marks.ts';
import { ClusterQueue } from '../../lib/queue/cluster-queue.ts';
import { ProbeQueue } from '../../lib/queue/probe-queue.ts';
import { connectRedis } from '../../lib/queue/redis.ts';
import { clusterApiCrds } from '../../tools/sandbox/crds/cluster-api.ts';
import { startWatcher } from '../../services/watcher/watcher.ts';
import { startWorker } from '../../services/worker/worker.ts';
import { cluster, controlPlane, etcdCluster, machine } from '../support/objects/api-objects.ts';
import {
  eventually,
  memoryLog,
  REDIS_PASSWORD,
  startKubernetes,
  startRedis,
} from '../support/programs/backing-services.ts';

const ALL = ['default/demo', 'default/marker'];
const { log, lines } = memoryLog();
const named = (name) => ({ namespace: 'default', name });
let k8s, kube, server, redis, queue, watcher, starting;
let writes = 0;

const options = (resyncSeconds) => ({ kubeconfig: k8s.kubeconfig, redisUrl: server.url, resyncSeconds });
const touch = (resource, name) =>
  kube.patch(resource, named(name), { metadata: { annotations: { touched: `${++writes}` } } });
const marks = (watchFilter?) => new ChangeMarks(redis).read(named('demo'), watchFilter);
const waiting = async () => (await queue.getWaiting()).map((job) => job.data.key).sort();

/** Expects exactly these keys, and takes them off the queue. */
async function expectQueued(keys) {
  await eventually(async () => expect(await waiting()).toEqual(keys));
  await queue.drain();
}

/** One kind's events arrive in order, so once a later write to the marker is queued, earlier ones have been handled. */
async function expectNothingQueued(resource, marker = 'marker') {
  await touch(resource, marker);
  await expectQueued(['default/marker']);
}

beforeAll(async () => {
  k8s = await startKubernetes();
  server = await startRedis();
  kube = k8s.kube;
  redis = await connectRedis(server.url, 'wait', memoryLog().log);
  queue = new ClusterQueue(redis).queue;
  starting = startWatcher(options(3600), log);
});
afterAll(async () => {
  redis?.disconnect();
  await Promise.all([watcher?.close(), k8s?.remove(), server?.remove()]);
});

// Each test goes on from the one before.

test("it names a missing CRD, waits for it, and then queues what exists under its Cluster's key", async () => {
  await eventually(() => expect(JSON.stringify(lines)).toContain('does not serve Cluster in cluster.x-k8s.io/v1beta2'));
  const install = ({ kind }) =>
    kube.create(
      CRDS,
      clusterApiCrds().find((crd) => crd.spec.names.kind === kind),
    );
  await install(CLUSTERS);
  await eventually(() => kube.create(CLUSTERS, cluster('demo', 'plane')));
  await kube.create(CLUSTERS, cluster('foreign'));
  await kube.create(CONTROL_PLANES, controlPlane({}, named('plane')));
  await kube.create(ETCD_CLUSTERS, etcdCluster({}, named('members')));
  await kube.create(ETCD_CLUSTERS, etcdCluster({ clusterName: 'marker' }, named('marker')));
  await install(MACHINES);
  watcher = await starting;
  await expectQueued(ALL);
});

test('a change to any object of a cluster queues its key', async () => {
  const labels = { [LABEL.clusterName]: 'demo' };
  const changes = [
    () => kube.patch(CONTROL_PLANES, named('plane'), { spec: { version: 'v1.34.3' } }),
    () => touch(ETCD_CLUSTERS, 'members'),
    () => kube.patch(CLUSTERS, named('demo'), { spec: { paused: true } }),
    () => kube.create(MACHINES, machine('demo', { [LABEL.controlPlane]: '' })),
    () => kube.patch(MACHINES, named('demo-1'), { status: { nodeRef: { name: 'node' } } }, 'status'),
    () => kube.create(SECRETS, { metadata: { ...named('demo-ca'), labels }, stringData: { key: 'top-secret' } }),
    () => kube.delete(SECRETS, named('demo-ca')),
  ];
  for (const change of changes) {
    await change();
    await expectQueued(['default/demo']);
  }
  expect(JSON.stringify(lines)).not.toMatch(new RegExp(`top-secret|${btoa('top-secret')}`));
});

test('a status write enqueues nothing, but a wiped status does', async () => {
  await kube.patch(ETCD_CLUSTERS, named('members'), { status: { observedGeneration: 1, replicas: 1 } }, 'status');
  await kube.patch(ETCD_CLUSTERS, named('members'), { status: { replicas: 2 } }, 'status');
  await expectNothingQueued(ETCD_CLUSTERS);
  await kube.patch(ETCD_CLUSTERS, named('members'), { status: null }, 'status');
  await expectQueued(['default/demo']);
});

test('heartbeats, and clusters that Quorate does not manage, enqueue nothing', async () => {
  await kube.create(MACHINES, machine('marker', { [LABEL.controlPlane]: '' }));
  await expectQueued(['default/marker']);
  const conditions = [
    { type: 'Beating', status: 'True', reason: 'Now', message: '', lastTransitionTime: '2030-01-01T00:00:00Z' },
  ];
  await kube.patch(MACHINES, named('demo-1'), { status: { conditions } }, 'status');
  await kube.create(MACHINES, machine('foreign', { [LABEL.controlPlane]: '' }));
  await expectNothingQueued(MACHINES, 'marker-1');
});

test('a record enqueues its cluster only when it is deleted', async () => {
  const record = (name) => ({ metadata: { ...named(recordName(name)), labels: { [LABEL.record]: '' } } });
  await kube.create(CONFIG_MAPS, record('demo'));
  await kube.patch(CONFIG_MAPS, named(recordName('demo')), { data: { a: 'b' } });
  await kube.create(CONFIG_MAPS, record('marker'));
  await kube.delete(CONFIG_MAPS, named(recordName('marker')));
  await expectQueued(['default/marker']);
  await kube.delete(CONFIG_MAPS, named(recordName('demo')));
  await expectQueued(['default/demo']);
});

test('a change is marked by the time that its cluster is queued, and also if it queues nothing', async () => {
  const edited = await touch(CONTROL_PLANES, 'plane');
  await expectQueued(['default/demo']);
  expect((await marks()).kinds.ControlPlane).toBe(edited.metadata.resourceVersion);
  const reported = await kube.patch(MACHINES, named('demo-1'), { status: { phase: 'Running' } }, 'status');
  await eventually(async () => expect((await marks()).kinds.Machine).toBe(reported.metadata.resourceVersion));
  expect(await waiting()).toEqual([]);
  expect((await marks('another filter')).term).toBeUndefined();
});

test('every key is queued again after a flush, in a new term', async () => {
  const { term } = await marks();
  await redis.flushall();
  await expectQueued(ALL);
  expect([term, undefined]).not.toContain((await marks()).term);
});

test('it outlives the API server', async () => {
  await k8s.apiServer.stop();
  await k8s.apiServer.start();
  await eventually(() => touch(CONTROL_PLANES, 'plane'));
  await expectQueued(['default/demo']);
});

test('it outlives Redis', async () => {
  await server.stop();
  await touch(CONTROL_PLANES, 'plane');
  await server.start();
  await expectQueued(ALL);
  expect(JSON.stringify(lines)).not.toContain(REDIS_PASSWORD);
});

test('a resync gives a probe to each cluster that has lost its own', async () => {
  await watcher.close();
  watcher = await startWatcher(options(0.3), log);
  await expectQueued(ALL);
  const probes = new ProbeQueue(redis);
  for (let round = 0; round < 3; round++) {
    await eventually(async () => expect((await probes.keys()).sort()).toEqual(ALL));
    await probes.remove('default/demo');
  }
  expect(await waiting()).toEqual([]);
});

test('with a watch filter, it queues only the clusters that have or get that label', async () => {
  const label = (resource, name, value) =>
    kube.patch(resource, named(name), { metadata: { labels: { [WATCH_FILTER]: value } } });
  await watcher.close();
  await Promise.all([label(ETCD_CLUSTERS, 'marker', 'blue'), label(ETCD_CLUSTERS, 'members', 'green')]);
  watcher = await startWatcher({ ...options(3600), watchFilter: 'blue' }, log);
  await expectQueued(['default/marker']);
  await touch(ETCD_CLUSTERS, 'members');
  await expectNothingQueued(ETCD_CLUSTERS);
  await label(CONTROL_PLANES, 'plane', 'blue');
  await expectQueued(['default/demo']);
});

test('a worker stops reading what the watcher watches, and still follows its changes', async () => {
  const key = { namespace: 'kube-public', name: 'demo' };
  await watcher.close();
  await redis.flushall();
  watcher = await startWatcher({ ...options(3600), namespace: key.namespace }, log);
  const worker = await startWorker({ ...options(3600), probeSeconds: 0.1, probesPerSecond: 100, concurrency: 1 }, log);
  onTestFinished(() => worker.close());
  const call = vi.spyOn(KubeClient.prototype, 'call');
  const expectReason = (reason) =>
    eventually(async () => expect(findCondition(await kube.get(CONTROL_PLANES, key), 'Settled')?.reason).toBe(reason));
  const reconciles = () => lines.filter((line) => JSON.stringify(line).includes('reconcile done')).length;

  await kube.create(CONTROL_PLANES, controlPlane({}, key));
  await expectReason('ClusterNotFound');
  await kube.create(CLUSTERS, { ...cluster('demo', 'demo'), metadata: key });
  await expectReason('WaitingForInfrastructure');

  // The cluster is waiting, so what nobody watches is still read: its missing Secrets and its provider's CRD.
  await eventually(async () => {
    const before = reconciles();
    call.mockClear();
    await eventually(() => expect(reconciles()).toBeGreaterThan(before + 3));
    const kinds = call.mock.calls.map(([, path]) => /secrets|customresourcedefinitions/.exec(path)?.[0] ?? path);
    expect(new Set(kinds)).toEqual(new Set(['secrets', 'customresourcedefinitions']));
  });

  await kube.patch(CLUSTERS, key, { spec: { paused: true } });
  await expectReason('Paused');
  // Before status was written, the cached list was confirmed.
  const lists = call.mock.calls.filter(([, path]) => path.endsWith('/etcdclusters'));
  expect(lists[0][2].headers.accept).toContain('PartialObjectMetadataList');
});
