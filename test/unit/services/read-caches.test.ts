import { expect, test } from 'vitest';
import { reconcile } from '../../../functions/reconcile/reconcile.ts';
import { MACHINES } from '../../../lib/api/cluster-api.ts';
import { formatKey } from '../../../lib/api/cluster-key.ts';
import { ETCD_MAINTENANCES } from '../../../lib/api/etcd-maintenance.ts';
import { WATCH_FILTER, withWatchFilter } from '../../../lib/api/watch-filter.ts';
import { findCondition } from '../../../lib/kube/objects.ts';
import { CONFIG_MAPS, SECRETS } from '../../../lib/kube/resources.ts';
import { ClusterIndex } from '../../../services/watcher/cluster-index.ts';
import { ReadCaches } from '../../../services/worker/read-caches.ts';
import { modelClients } from '../../../tools/model/clients.ts';
import { all, amend, find, insert, select } from '../../../tools/model/objects.ts';
import { KEY, TEMPLATES } from '../../../tools/simulator/cluster/manifests.ts';
import { objectOf } from '../../../tools/simulator/cluster/queries.ts';
import { playScript } from '../../../tools/simulator/commands/history.ts';
import { perform } from '../../../tools/simulator/commands/perform.ts';

/** The workers' real caches and the watcher's real index, on the model. A variable stands in for Redis. */

const PROBE_MS = 10_000;
const log = { debug() {}, info() {}, warn() {} };

async function setUp(given, watchFilter) {
  const simulation = await playScript(`given ${given}`);
  const { state } = simulation;
  if (watchFilter)
    amend(state, all(state, ETCD_MAINTENANCES)[0], { metadata: { labels: { [WATCH_FILTER]: watchFilter } } });
  const redis = { term: 'first', writer: undefined, kinds: {} };
  const onChange = (key, kind, mark) => key === formatKey(KEY) && (redis.kinds[kind] = mark);
  const index = new ClusterIndex(() => {}, watchFilter, onChange);
  const watch = () => {
    for (const [kind, cache] of index.caches)
      cache.onList(select(all(state, kind.resource), withWatchFilter(kind, watchFilter)));
  };
  watch();
  let writes = 0;
  const marks = { read: async () => structuredClone(redis), noteWrite: async () => (redis.writer = `${++writes}`) };
  const startWorker = () => {
    const clients = { ...modelClients(state), watchFilter };
    const reads = [];
    const counted = ['get', 'getMetadata', 'list'].map((verb) => [
      verb,
      (resource, ...rest) => reads.push(resource.kind) && clients.kube[verb](resource, ...rest),
    ]);
    const workload = clients.workload();
    for (const verb of ['get', 'getMetadata']) {
      const read = workload[verb];
      workload[verb] = (resource, name) => reads.push(`workload ${name.name}`) && read(resource, name);
    }
    clients.workload = () => workload;
    const kube = { ...clients.kube, ...Object.fromEntries(counted) };
    const caches = new ReadCaches({ kube, marks: () => marks, probeMs: PROBE_MS, watchFilter, now: () => state.now });
    const run = async (routine = true) => {
      const outcome = await caches.use(KEY, routine, (cached) => reconcile({ ...clients, ...cached }, KEY, log));
      return { outcome, reads: reads.splice(0) };
    };
    return { run, caches };
  };
  const worker = startWorker();
  await worker.run();
  const reason = () => findCondition(objectOf(state, 'cp'), 'Settled').reason;
  return { state, redis, watch, startWorker, ...worker, reason, act: (line) => perform(simulation, line) };
}

test.each(['cp=3', 'etcd=3 cp=1 stable', 'etcd=1 cp=1 kubeadm', 'cp=3 kubeadm backups'])(
  'a probe of a healthy cluster reads nothing: %s',
  async (given) => {
    const { state, run } = await setUp(given);
    state.now += PROBE_MS;
    expect(await run()).toMatchObject({ outcome: { kind: 'waiting' }, reads: [] });
  },
);

test('only the kind that has changed is read again', async () => {
  const { state, watch, run } = await setUp('cp=3');
  amend(state, all(state, MACHINES)[0], { status: { phase: 'Running' } });
  watch();
  expect((await run()).reads).toEqual(['Machine']);
  expect((await run()).reads).toEqual([]);
});

test("a Cluster's summary of its Machines causes no read and no second observation", async () => {
  const { state, watch, run, act } = await setUp('cp=1');
  amend(state, objectOf(state, 'cluster'), { status: { phase: 'Scaling' } });
  watch();
  expect((await run()).reads).toEqual([]);
  await act('set cp replicas 3');
  watch();
  const { outcome, reads } = await run();
  expect([outcome.kind, reads.filter((kind) => kind === 'Cluster')]).toEqual(['stepped', ['Cluster']]);
});

test('a step of a rollout confirms only what it depends on', async () => {
  const { run } = await setUp('cp=3\nset cp version v1.34.3\nuntil cp-2 is drained');
  const { outcome, reads } = await run();
  // The claim confirms the record.
  expect([outcome.step, reads]).toEqual(['release-machine', ['Cluster', 'ControlPlane', 'Machine']]);
});

test('an answer that proves old is read again, without the others', async () => {
  const { state, watch, run, act } = await setUp('cp=1');
  await act('set cp replicas 3');
  watch();
  await act('pause cluster');
  const { outcome, reads } = await run();
  expect(outcome.kind).toBe('waiting');
  expect(findCondition(objectOf(state, 'cp'), 'Paused').status).toBe('True');
  // The Cluster is found changed, and then read.
  expect(reads.filter((kind) => kind === 'Cluster')).toHaveLength(2);
});

test('an edit takes effect as soon as the watcher has marked it', async () => {
  const { watch, run, act } = await setUp('cp=1');
  await act('set cp replicas 3');
  expect((await run()).outcome).toMatchObject({ kind: 'waiting' });
  watch();
  expect((await run()).outcome).toMatchObject({ kind: 'stepped' });
});

test.each([1, 2])('%i workers take the same steps as without a cache, although the watcher lags', async (count) => {
  const stepsOf = async (runners) => {
    const steps = [];
    for (let turn = 0; turn < 6; turn++) steps.push((await runners[turn % runners.length]()).outcome);
    return steps;
  };
  const [cached, live] = [await setUp('cp=1'), await setUp('cp=1')];
  const workers = [cached, cached.startWorker()].slice(0, count).map(({ run }) => run);
  await stepsOf(workers);
  for (const { act } of [cached, live]) await act('set cp version v1.34.3');
  cached.watch();
  const expected = await stepsOf([() => live.startWorker().run()]);
  expect(expected.filter(({ kind }) => kind === 'stepped').length).toBeGreaterThan(1);
  expect(await stepsOf(workers)).toEqual(expected);
});

test("a worker's own write is not read back, before or after the watcher has seen it", async () => {
  const { state, watch, run, caches } = await setUp('cp=1');
  const write = () => caches.use(KEY, true, ({ kube }) => kube.replace(CONFIG_MAPS, all(state, CONFIG_MAPS)[0]));
  await write();
  watch();
  await write();
  expect((await run()).reads).toEqual([]);
  watch();
  expect((await run()).reads).toEqual([]);
});

test('no answer outlasts a step of a worker that did not tell Redis, as one of 0.1.0 does not', async () => {
  const { state, watch, run, act } = await setUp('cp=1');
  const { version } = objectOf(state, 'cp').spec;
  await act('set cp version v1.34.3');
  await act('until sync-kubeadm-config');
  await act(`set cp version ${version}`);
  watch();
  expect((await run()).outcome).toEqual({ kind: 'stepped', step: 'sync-kubeadm-config' });
});

test("a task's write is seen before the watcher has marked it", async () => {
  const { run, caches } = await setUp('cp=1');
  await caches.noteWrite(formatKey(KEY));
  expect((await run()).reads).toContain('EtcdBackup');
});

test("nothing counts from a watcher's earlier term, or after the cluster was forgotten", async () => {
  const { redis, run, caches } = await setUp('cp=1');
  redis.term = 'second';
  expect((await run()).reads).toContain('Machine');
  caches.forget(formatKey(KEY));
  expect((await run()).reads).toContain('Machine');
});

test('without a watcher, a job reads everything, and a probe does so within six intervals', async () => {
  const { state, redis, run } = await setUp('cp=1');
  redis.term = undefined;
  expect((await run(false)).reads).toContain('Machine');
  state.now += 2 * PROBE_MS;
  expect((await run()).reads).toEqual([]);
  state.now += 4 * PROBE_MS;
  expect((await run()).reads).toContain('Machine');
});

test('a lost template is noticed within 30 intervals, and its return at once', async () => {
  const { state, run, act, reason } = await setUp('cp=1');
  const template = find(state, TEMPLATES, 'a');
  await act('lose-template a');
  state.now += 14 * PROBE_MS;
  await run();
  expect(reason()).toBe('Settled');
  state.now += 16 * PROBE_MS;
  await run();
  expect(reason()).toBe('TemplateNotFound');
  insert(state, template);
  await run();
  expect(reason()).toBe('Settled');
});

test('drift in kubeadm-config is repaired within 30 intervals, and the reply is kept', async () => {
  const { state, run, act } = await setUp('etcd=1 cp=1');
  await act('edit-kubeadm-config');
  expect((await run()).outcome.kind).toBe('waiting');
  state.now += 30 * PROBE_MS;
  expect((await run()).outcome).toEqual({ kind: 'stepped', step: 'sync-kubeadm-config' });
  await run();
  expect(await run()).toMatchObject({ outcome: { kind: 'waiting' }, reads: [] });
});

test('the end of a pause is noticed on a KubeadmControlPlane that the watch filter leaves out', async () => {
  const { state, watch, run, act, startWorker } = await setUp('cp=1 kubeadm backups', 'blue');
  const paused = () => findCondition(all(state, ETCD_MAINTENANCES)[0], 'Paused').status;
  await act('pause cp');
  await startWorker().run();
  watch();
  await run();
  expect(paused()).toBe('True');
  await act('resume cp');
  watch();
  await run();
  expect(paused()).toBe('False');
});

test('bootstrap data and managedFields are not kept', async () => {
  const { caches } = await setUp('cp=1');
  const read = { verb: 'get', resource: SECRETS, name: { name: 'any' } };
  const recalled = (object) =>
    caches.use(KEY, true, async ({ cache }) => {
      cache.keep(read, [{ kind: 'Secret', ...object }]);
      return cache.recall(read)?.answer[0];
    });
  expect(await recalled({ metadata: { name: 'any' }, data: { format: '', value: '' } })).toBeUndefined();
  expect((await recalled({ metadata: { name: 'any', managedFields: [] } })).metadata).toEqual({ name: 'any' });
});

test('a cluster that is too large is read live', async () => {
  const { state, watch, run } = await setUp('cp=1');
  amend(state, objectOf(state, 'cluster'), { metadata: { annotations: { large: 'x'.repeat(9 * 1024 ** 2) } } });
  watch();
  await run();
  expect((await run()).reads).toContain('Machine');
});
