import * as fc from 'fast-check';
import { beforeEach, describe, expect, test } from 'vitest';
import { LABEL, recordName } from '../../../lib/api/names.ts';
import { FanIn } from '../../../services/watcher/cluster-index.ts';
import {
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
const condemned = {
  conditions: ['HealthCheckSucceeded', 'OwnerRemediated'].map((type) => ({ type, status: 'False' })),
};
const secret = (value, metadata = {}) => ({
  metadata: { name: 's', namespace: 'default', labels: { [LABEL.clusterName]: 'demo' }, ...metadata },
  data: { value },
});
const bootstrapData = (value) => ({ ...secret(value), data: { value, format: 'cloud-config' } });
const record = (data) => ({ metadata: { name: recordName('demo'), namespace: 'default' }, data });
const reporting = (status?) => etcdCluster({}, {}, status);

let fanIn;
beforeEach(() => {
  fanIn = new FanIn();
});

describe('in a known cluster', () => {
  beforeEach(() => fanIn.change(controlPlanes, controlPlane()));
  const status = { ...condition('Settled', 'False'), endpoints: ['a'], observedGeneration: 1 };

  const NEWS = [
    ['a new spec', controlPlanes, controlPlane(), controlPlane({}, { generation: 2 })],
    ['an annotation', etcdClusters, etcdCluster(), etcdCluster({}, { annotations: { a: '' } })],
    ['the start of a deletion', etcdClusters, etcdCluster(), etcdCluster({}, { deletionTimestamp: 'now' })],
    ['a wiped status', etcdClusters, reporting(status), reporting()],
    ['wiped endpoints', etcdClusters, reporting(status), reporting({ ...status, endpoints: [] })],
    ['an address', machines, member(), member({ addresses: [{ type: 'InternalIP', address: '10.0.0.1' }] })],
    ['a failed health check', machines, member(), member(condemned)],
    ['the end of a boot', machines, member(), running()],
    ['a failed boot', machines, member(), member(condition('InfrastructureReady', 'False', { reason: 'BootFailed' }))],
    ['a host that goes down', machines, running(), running(condition('InfrastructureReady', 'False'))],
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
  const NOISE = [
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
    ["a worker's progress", machines, machine('demo'), machine('demo', {}, { nodeRef: { name: 'n' } })],
    ['a mirrored status', clusters, cluster('demo'), cluster('demo', '', condition('ControlPlaneAvailable', 'True'))],
    ["a Secret's annotation", secrets, secret('a'), secret('a', { annotations: { seen: 'now' } })],
    ['a write to the record', records, record({ a: '1' }), record({ a: '2' })],
  ];

  test.each(NEWS)('%s is news, whether watched or found by a list', (_, source, before, after) => {
    fanIn.change(source, before);
    expect(fanIn.change(source, after)).toEqual(DEMO);
    fanIn.change(source, before);
    expect(fanIn.list(source, [after])).toEqual(DEMO);
  });

  test.each(NOISE)('%s is not', (_, source, before, after) => {
    fanIn.change(source, before);
    expect(fanIn.change(source, after)).toEqual([]);
    expect(fanIn.list(source, [after])).toEqual([]);
  });

  test.each([
    ['the record', records, record({})],
    ['a worker', machines, machine('demo')],
    ['a Secret', secrets, secret('a')],
    ['the Cluster', clusters, cluster('demo', 'demo')],
  ])('the deletion of %s is news, whether watched or found by a list', (_, source, object) => {
    fanIn.change(source, object);
    expect(fanIn.delete(source, object)).toEqual(DEMO);
    fanIn.change(source, object);
    expect(fanIn.list(source, [])).toEqual(DEMO);
  });
});

test('a cluster with no Quorate object is never woken', () => {
  expect(fanIn.change(clusters, cluster('demo', 'demo'))).toEqual([]);
  expect(fanIn.change(machines, member())).toEqual([]);
  expect(fanIn.change(etcdClusters, etcdCluster({}, { name: 'any' }))).toEqual(DEMO);
  expect(fanIn.delete(etcdClusters, etcdCluster({}, { name: 'any' }))).toEqual([]);
  expect(fanIn.keys()).toEqual([]);
});

test('a ControlPlane belongs to the Cluster that names it, else to its label, else to its name', () => {
  expect(fanIn.change(controlPlanes, controlPlane())).toEqual(DEMO);
  const labelled = controlPlane({}, { labels: { [LABEL.clusterName]: 'labelled' } });
  expect(fanIn.change(controlPlanes, labelled)).toEqual(['default/labelled']);
  expect(fanIn.change(clusters, cluster('owner', 'demo'))).toEqual(['default/owner']);
  expect(fanIn.change(controlPlanes, controlPlane())).toEqual(['default/owner']);
  expect(fanIn.keys()).toEqual(['default/owner']);
  expect(fanIn.delete(clusters, cluster('owner', 'demo'))).toEqual(DEMO);
});

test("nothing of a Secret's content is kept", () => {
  const kept = JSON.stringify(secrets.sight(secret('aHVudGVyMg==', { annotations: { applied: 'aHVudGVyMg==' } })));
  expect(kept).not.toMatch(/aHVudGVyMg|hunter2/);
});

test('any history gives the keys that a fresh list would, and wakes each key as it appears', async () => {
  const name = fc.constantFrom('a', 'b', 'c');
  const subject = fc.oneof(
    fc.tuple(name, fc.option(name)).map(([own, named]) => [clusters, cluster(own, named)]),
    fc.tuple(name, name).map(([own, of]) => [etcdClusters, etcdCluster({ clusterName: of }, { name: own })]),
    name.map((own) => [controlPlanes, controlPlane({}, { name: own })]),
  );
  const property = fc.property(fc.array(fc.tuple(fc.constantFrom('change', 'delete'), subject)), (events) => {
    const live = new FanIn();
    const world = new Map([clusters, etcdClusters, controlPlanes].map((source) => [source, new Map()]));
    for (const [generation, [verb, [source, draft]]] of events.entries()) {
      const object = { ...draft, metadata: { ...draft.metadata, generation } };
      if (verb === 'change') world.get(source).set(object.metadata.name, object);
      else world.get(source).delete(object.metadata.name);
      const before = live.keys();
      const woken = live[verb](source, object);
      expect(woken).toEqual(expect.arrayContaining(live.keys().filter((key) => !before.includes(key))));
      expect(live.keys()).toEqual(expect.arrayContaining(woken));
    }
    const fresh = new FanIn();
    for (const [source, objects] of world) fresh.list(source, [...objects.values()]);
    expect(live.keys().sort()).toEqual(fresh.keys().sort());
  });
  await fc.assert(property, { seed: 20_262, numRuns: 300 });
});
