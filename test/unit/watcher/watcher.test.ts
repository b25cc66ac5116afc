import * as fc from 'fast-check';
import { beforeEach, describe, expect, test } from 'vitest';
import { LABEL, recordName } from '../../../lib/api/names.ts';
import { ClusterIndex } from '../../../services/watcher/cluster-index.ts';
import {
  backups,
  clusters,
  controlPlanes,
  etcdClusters,
  machines,
  records,
  secrets,
} from '../../../services/watcher/watched-kinds.ts';
import { cluster, controlPlane, etcdCluster, machine } from '../../support/objects/api-objects.ts';

const DEMO = ['default/demo'];
const condition = (type, status, more = {}) => ({ conditions: [{ type, status, reason: 'Because', ...more }] });
const member = (status?) => machine('demo', { [LABEL.etcdCluster]: 'demo' }, status);
const running = (status?) => ({ ...member(status), spec: { providerID: 'local:///a' } });
const deleting = (reason, ...more) => {
  const { metadata, ...rest } = running({ conditions: [{ type: 'Deleting', status: 'True', reason }, ...more] });
  return { ...rest, metadata: { ...metadata, deletionTimestamp: 'now' } };
};
const markedForRemediation = {
  conditions: ['HealthCheckSucceeded', 'OwnerRemediated'].map((type) => ({ type, status: 'False' })),
};
const secret = (value, metadata = {}) => ({
  metadata: { name: 's', namespace: 'default', labels: { [LABEL.clusterName]: 'demo' }, ...metadata },
  data: { value },
});
const bootstrapData = (value) => ({ ...secret(value), data: { value, format: 'cloud-config' } });
const record = (data) => ({ metadata: { name: recordName('demo'), namespace: 'default' }, data });
const reporting = (status?) => etcdCluster({}, {}, status);

/** Each method delivers an event to a kind's cache, and gives the keys that it enqueued. */
function emptyIndex() {
  const enqueued = [];
  const index = new ClusterIndex((keys) => enqueued.push(...keys));
  const deliver = (event) => (kind, payload) => {
    index.caches.get(kind)[event](payload);
    return enqueued.splice(0);
  };
  const stored = (kind) => index.caches.get(kind).list();
  return {
    change: deliver('onChange'),
    delete: deliver('onDelete'),
    list: deliver('onList'),
    keys: () => index.keys(),
    keysWithWork: () => index.keysWithWork(),
    keysWaitingForTurn: () => index.keysWaitingForTurn(),
    stored,
  };
}

let index;
beforeEach(() => {
  index = emptyIndex();
});

test('an imported backup is enqueued without its cluster, until it has been verified', () => {
  const backup = (spec, status?) => ({ metadata: { name: 'b', namespace: 'default' }, spec, status });
  const imported = { clusterName: 'demo', stored: { path: 'a' } };
  expect(index.change(backups, backup({ clusterName: 'demo' }))).toEqual([]);
  expect(index.change(backups, backup(imported))).toEqual(DEMO);
  expect([index.keys(), index.keysWithWork()]).toEqual([[], DEMO]);
  expect(index.change(backups, backup(imported, { phase: 'Verified' }))).toEqual([]);
  expect(index.keysWithWork()).toEqual([]);
  expect(index.change(backups, backup(imported))).toEqual(DEMO);
});

describe('in a known cluster', () => {
  beforeEach(() => index.change(controlPlanes, controlPlane()));
  const status = { ...condition('Settled', 'False'), endpoints: ['a'], observedGeneration: 1 };

  const RELEVANT = [
    ['a new spec', controlPlanes, controlPlane(), controlPlane({}, { generation: 2 })],
    ['an annotation', etcdClusters, etcdCluster(), etcdCluster({}, { annotations: { a: '' } })],
    ['the start of a deletion', etcdClusters, etcdCluster(), etcdCluster({}, { deletionTimestamp: 'now' })],
    ['a wiped status', etcdClusters, reporting(status), reporting()],
    ['wiped endpoints', etcdClusters, reporting(status), reporting({ ...status, endpoints: [] })],
    ['an address', machines, member(), member({ addresses: [{ type: 'InternalIP', address: '10.0.0.1' }] })],
    ['a failed health check', machines, member(), member(markedForRemediation)],
    ['the end of a boot', machines, member(), running()],
    ['a failed boot', machines, member(), member(condition('InfrastructureReady', 'False', { reason: 'BootFailed' }))],
    ['a machine that goes down', machines, running(), running(condition('InfrastructureReady', 'False'))],
    [
      'a Node that goes down',
      machines,
      running(condition('NodeReady', 'True')),
      running(condition('NodeReady', 'False')),
    ],
    [
      'a death during a drain',
      machines,
      deleting('DrainingNode'),
      deleting('DrainingNode', { type: 'InfrastructureReady', status: 'False' }),
    ],
    ['the end of a drain', machines, deleting('DrainingNode'), deleting('WaitingForPreTerminateHook')],
    ['infrastructure', clusters, cluster('demo'), cluster('demo', '', { initialization: { a: true } })],
    ['a teardown', clusters, cluster('demo'), cluster('demo', '', condition('Deleting', 'True'))],
    ["a Secret's content", secrets, secret('a'), secret('b')],
  ];
  const IRRELEVANT = [
    [
      'the steps of a deletion after the hooks',
      machines,
      deleting('WaitingForPreTerminateHook'),
      deleting('WaitingForInfrastructureDeletion', { type: 'InfrastructureReady', status: 'False' }),
    ],
    ['a first status', etcdClusters, reporting(), reporting(status)],
    ['a new status', etcdClusters, reporting(status), reporting({ ...status, endpoints: ['b'], replicas: 3 })],
    ['a resource version', controlPlanes, controlPlane(), controlPlane({}, { resourceVersion: '9' })],
    [
      "a condition's time and message",
      machines,
      running(condition('NodeReady', 'True')),
      running(condition('NodeReady', 'True', { lastTransitionTime: 'now', message: 'still' })),
    ],
    ['a stage of a boot', machines, member(), member(condition('InfrastructureReady', 'False', { reason: 'Booting' }))],
    ['a stage of a deletion', machines, deleting('DrainingNode'), deleting('WaitingForVolumeDetach')],
    ['bootstrap data', secrets, bootstrapData('a'), bootstrapData('b')],
    ["a worker node's progress", machines, machine('demo'), machine('demo', {}, { nodeRef: { name: 'n' } })],
    ['a mirrored status', clusters, cluster('demo'), cluster('demo', '', condition('ControlPlaneAvailable', 'True'))],
    ["a Secret's annotation", secrets, secret('a'), secret('a', { annotations: { seen: 'now' } })],
    ['a write to the record', records, record({ a: '1' }), record({ a: '2' })],
  ];

  test.each(RELEVANT)('%s enqueues the cluster, whether watched or found by a list', (_, kind, before, after) => {
    index.change(kind, before);
    expect(index.change(kind, after)).toEqual(DEMO);
    index.change(kind, before);
    expect(index.list(kind, [after])).toEqual(DEMO);
  });

  test.each(IRRELEVANT)('%s enqueues nothing', (_, kind, before, after) => {
    index.change(kind, before);
    expect(index.change(kind, after)).toEqual([]);
    expect(index.list(kind, [after])).toEqual([]);
  });

  test.each([
    ['the record', records, record({})],
    ['a worker node', machines, machine('demo')],
    ['a Secret', secrets, secret('a')],
    ['the Cluster', clusters, cluster('demo', 'demo')],
  ])('the deletion of %s enqueues the cluster, whether watched or found by a list', (_, kind, object) => {
    index.change(kind, object);
    expect(index.delete(kind, object)).toEqual(DEMO);
    index.change(kind, object);
    expect(index.list(kind, [])).toEqual(DEMO);
  });
});

test('a cluster with no Quorate object is never enqueued', () => {
  expect(index.change(clusters, cluster('demo', 'demo'))).toEqual([]);
  expect(index.change(machines, member())).toEqual([]);
  expect(index.change(etcdClusters, etcdCluster({}, { name: 'any' }))).toEqual(DEMO);
  expect(index.delete(etcdClusters, etcdCluster({}, { name: 'any' }))).toEqual([]);
  expect(index.keys()).toEqual([]);
});

test('a ControlPlane belongs to the Cluster that names it, else to its label, else to its name', () => {
  expect(index.change(controlPlanes, controlPlane())).toEqual(DEMO);
  const labelled = controlPlane({}, { labels: { [LABEL.clusterName]: 'labelled' } });
  expect(index.change(controlPlanes, labelled)).toEqual(['default/labelled']);
  expect(index.change(clusters, cluster('owner', 'demo'))).toEqual(['default/owner']);
  expect(index.change(controlPlanes, controlPlane())).toEqual(['default/owner']);
  expect(index.keys()).toEqual(['default/owner']);
  expect(index.delete(clusters, cluster('owner', 'demo'))).toEqual(DEMO);
});

test("nothing of a Secret's content is kept", () => {
  index.change(secrets, secret('aHVudGVyMg==', { annotations: { applied: 'aHVudGVyMg==' } }));
  const kept = JSON.stringify(index.stored(secrets));
  expect(kept).toContain('demo');
  expect(kept).not.toMatch(/aHVudGVyMg|hunter2/);
});

test('a free place under a RolloutPolicy wakes only a few of the clusters that wait', () => {
  const status = (phase) => ({ ...condition('Settled', 'False'), rollout: { phase } });
  const named = (name, phase) => ({ ...controlPlane({}, { name }), status: status(phase) });
  index.list(controlPlanes, [named('a', 'Rolling'), named('b', 'WaitingForTurn')]);
  expect(index.keysWaitingForTurn()).toEqual(['default/b']);
  for (let n = 0; n < 100; n++) index.change(controlPlanes, named(`c${n}`, 'WaitingForTurn'));
  expect(index.keysWaitingForTurn()).toHaveLength(16);
});

test('any history gives the keys that a fresh list would, and enqueues each key as it appears', async () => {
  const name = fc.constantFrom('a', 'b', 'c');
  const subject = fc.oneof(
    fc.tuple(name, fc.option(name)).map(([own, named]) => [clusters, cluster(own, named)]),
    fc.tuple(name, name).map(([own, of]) => [etcdClusters, etcdCluster({ clusterName: of }, { name: own })]),
    name.map((own) => [controlPlanes, controlPlane({}, { name: own })]),
  );
  const property = fc.property(fc.array(fc.tuple(fc.constantFrom('change', 'delete'), subject)), (events) => {
    const live = emptyIndex();
    const world = new Map([clusters, etcdClusters, controlPlanes].map((kind) => [kind, new Map()]));
    for (const [generation, [verb, [kind, draft]]] of events.entries()) {
      const object = { ...draft, metadata: { ...draft.metadata, generation } };
      if (verb === 'change') world.get(kind).set(object.metadata.name, object);
      else world.get(kind).delete(object.metadata.name);
      const before = live.keys();
      const enqueued = live[verb](kind, object);
      expect(enqueued).toEqual(expect.arrayContaining(live.keys().filter((key) => !before.includes(key))));
      expect(live.keys()).toEqual(expect.arrayContaining(enqueued));
    }
    const fresh = emptyIndex();
    for (const [kind, objects] of world) fresh.list(kind, [...objects.values()]);
    expect(live.keys().sort()).toEqual(fresh.keys().sort());
  });
  await fc.assert(property, { seed: 20_262, numRuns: 300 });
});
