import * as fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { mutateControlPlane } from '../../../functions/admission/mutation/control-plane.ts';
import { mutateEtcdCluster } from '../../../functions/admission/mutation/etcd-cluster.ts';
import { specEndpoints } from '../../../lib/api/control-plane.ts';
import { ANNOTATION, FINALIZER, HOLD } from '../../../lib/api/names.ts';
import { controlPlaneRevision, etcdRevision } from '../../../lib/api/revision.ts';
import { controlPlane, etcdCluster, external, managed } from '../../support/objects/api-objects.ts';

const NOW = Date.parse('2030-01-01T00:00:00Z');
const OLD = ['https://10.0.0.1:2379', 'https://10.0.0.2:2379'];
const NEW = ['https://10.0.0.3:2379', 'https://10.0.0.4:2379'];
const annotated = (name, value = 'true') => ({ annotations: { [name]: value } });
const settled = etcdCluster({}, {}, { endpoints: NEW });
const upgrading = etcdCluster({}, annotated(ANNOTATION.upgrading), { endpoints: NEW });

/** The object after mutation. Also checks that the inputs were not changed. */
function admitted(object, stored?, etcd?) {
  const before = structuredClone([object, stored]);
  const result =
    object.kind === 'EtcdCluster' ? mutateEtcdCluster(object, stored, NOW) : mutateControlPlane(object, stored, etcd);
  expect([object, stored]).toEqual(before);
  return result;
}

describe('defaults', () => {
  test('fill in a ControlPlane, and leave it stacked', () => {
    expect(admitted(controlPlane({ version: '1.33.4' })).spec).toEqual(
      controlPlane({ replicas: 1, rollout: { strategy: { type: 'RollingUpdate', rollingUpdate: { maxSurge: 1 } } } })
        .spec,
    );
  });

  test('keep what was given', () => {
    const rollout = {
      after: '2031-01-01T00:00:00Z',
      strategy: { type: 'RollingUpdate', rollingUpdate: { maxSurge: 0 } },
    };
    const object = controlPlane({ replicas: 3, rollout });
    expect(admitted(object)).toEqual(object);
  });

  test("normalise someone else's endpoints, which are theirs to change", () => {
    const written = controlPlane(external(['HTTPS://B:2379/', 'https://a:2379', 'https://b:2379']));
    const { spec } = admitted(written, controlPlane(external(OLD)));
    expect(spec.kubeadmConfigSpec.clusterConfiguration.etcd.external).toEqual({
      endpoints: ['https://a:2379', 'https://b:2379'],
      caFile: '/etc/kubernetes/pki/etcd/ca.crt',
      certFile: '/etc/kubernetes/pki/apiserver-etcd-client.crt',
      keyFile: '/etc/kubernetes/pki/apiserver-etcd-client.key',
    });
  });

  test("fill in an EtcdCluster's replicas only", () => {
    expect(admitted(etcdCluster())).toEqual(etcdCluster({ replicas: 1 }));
  });
});

describe('an EtcdCluster update', () => {
  const after = (time) => ({ rollout: { after: time } });
  const PAST = after('2029-01-01T00:00:00Z');

  test.each([
    ['a new version', {}, { version: '3.4.16' }, 'true'],
    ['a new flag', {}, { extraArgs: [{ name: 'quota-backend-bytes', value: '1' }] }, 'true'],
    ['more replicas', {}, { replicas: 3 }, 'true'],
    ['fewer replicas', { replicas: 3 }, {}, 'true'],
    ['a rollout time that has passed', {}, PAST, 'true'],
    ['a rollout time to come', {}, after('2031-01-01T00:00:00Z'), undefined],
    ['the same rollout time', PAST, after('2029-01-01T01:00:00+01:00'), undefined],
    ['no rollout time any more', PAST, {}, undefined],
    ['another spelling of the version', {}, { version: 'v3.4.15' }, undefined],
    ['the default replicas', {}, { replicas: 1 }, undefined],
    ['a soak time', {}, { minReadySeconds: 5 }, undefined],
  ])('with %s sets upgrading only if members change', (_, before, spec, expected) => {
    const result = admitted(etcdCluster(spec), etcdCluster(before, {}, { endpoints: OLD }));
    expect(result.metadata.annotations?.[ANNOTATION.upgrading]).toBe(expected);
  });

  test('is no upgrade before anything was published', () => {
    expect(admitted(etcdCluster({ replicas: 3 }), etcdCluster()).metadata.annotations).toBeUndefined();
  });

  test('keeps the cluster ID, which shows that etcd exists even if status was wiped', () => {
    const result = admitted(etcdCluster({ replicas: 3 }), etcdCluster({}, annotated(ANNOTATION.etcdClusterId, 'ab')));
    expect(result.metadata.annotations).toEqual({ [ANNOTATION.etcdClusterId]: 'ab', [ANNOTATION.upgrading]: 'true' });
  });

  test('keeps the note on an exposed CA, which outlives the machines that were given its key', () => {
    const result = admitted(etcdCluster(), etcdCluster({}, annotated(ANNOTATION.exposedCa, 'ab')));
    expect(result.metadata.annotations).toEqual({ [ANNOTATION.exposedCa]: 'ab' });
  });

  test('may remove the upgrading annotation', () => {
    expect(admitted(settled, upgrading).metadata.annotations).toBeUndefined();
  });
});

describe('a ControlPlane with managed etcd', () => {
  test.each([
    ['omitted', undefined, settled, OLD],
    ['empty', [], settled, OLD],
    ['empty, like the published ones', [], etcdCluster(), OLD],
    ['blank', [''], settled, OLD],
    ['a placeholder', ['https://placeholder:2379'], settled, OLD],
    ['only some of the published', NEW.slice(1), settled, OLD],
    ['published, during an upgrade', NEW, upgrading, OLD],
    ['unverifiable', NEW, undefined, OLD],
    ['published', NEW, settled, NEW],
    ['published, in another order', NEW.toReversed(), settled, NEW],
  ])('whose endpoints are %s', (_, written, etcd, expected) => {
    const result = admitted(controlPlane(managed(written)), controlPlane(managed(OLD)), etcd);
    expect(result.spec.kubeadmConfigSpec.clusterConfiguration.etcd.external.endpoints).toEqual(expected);
  });

  test.each([
    ['a create', undefined],
    ["a switch from someone else's etcd", controlPlane(external(OLD))],
    ['a switch from another EtcdCluster', controlPlane({ ...managed(OLD), etcdClusterRef: { name: 'other' } })],
  ])('gets no unpublished endpoints from %s', (_, stored) => {
    expect(specEndpoints(admitted(controlPlane(managed(OLD)), stored, settled).spec)).toEqual([]);
  });

  test('keeps its endpoints when a move or a restore creates it', () => {
    const moved = controlPlane(managed(OLD), { finalizers: [FINALIZER] });
    for (const etcd of [undefined, etcdCluster(), settled])
      expect(specEndpoints(admitted(moved, undefined, etcd).spec)).toEqual(OLD);
  });

  test.each([
    ['is held while etcd upgrades', {}, upgrading, HOLD],
    ['is not held otherwise', {}, settled, undefined],
    ['is not held when the EtcdCluster is unreadable', {}, undefined, undefined],
    ["keeps a person's pause", annotated(ANNOTATION.paused), upgrading, 'true'],
    ["keeps a person's pause that has no value", annotated(ANNOTATION.paused, ''), upgrading, ''],
    ['is not held under manual orchestration', annotated(ANNOTATION.manualOrchestration, ''), upgrading, undefined],
    ['is not held while being deleted', { deletionTimestamp: '2029-01-01T00:00:00Z' }, upgrading, undefined],
  ])('%s', (_, metadata, etcd, paused) => {
    const object = controlPlane(managed(OLD), metadata);
    expect(admitted(object, object, etcd).metadata.annotations?.[ANNOTATION.paused]).toBe(paused);
  });
});

describe('properties', () => {
  const runs = { seed: 20_261, numRuns: 500 };
  const some = (fields) => fc.record(fields, { requiredKeys: [], noNullPrototype: true });
  const endpoints = fc.shuffledSubarray([...OLD, ...NEW, 'HTTPS://10.0.0.1:2379/', '']);
  const replicas = fc.constantFrom(1, 3, 5);
  const planes = fc
    .tuple(
      some({ replicas, version: fc.constantFrom('1.33.4', 'v1.34.3') }),
      fc.oneof(fc.constant({}), fc.constant(managed()), endpoints.map(managed), endpoints.map(external)),
    )
    .map(([spec, etcd]) => controlPlane({ ...spec, ...etcd }));
  const etcds = some({ replicas, version: fc.constantFrom('v3.4.15', '3.4.16') }).map((spec) =>
    etcdCluster(spec, {}, { endpoints: OLD }),
  );
  const seen = fc.constantFrom(settled, upgrading, undefined);

  test('a second invocation changes nothing', async () => {
    await fc.assert(
      fc.property(fc.oneof(fc.tuple(planes, planes), fc.tuple(etcds, etcds)), seen, ([written, stored], etcd) => {
        const once = admitted(written, stored, etcd);
        expect(admitted(once, stored, etcd)).toEqual(once);
      }),
      runs,
    );
  });

  test('writing an object back changes no revision', async () => {
    await fc.assert(
      fc.property(planes, etcds, seen, (plane, members, etcd) => {
        expect(controlPlaneRevision(admitted(plane, plane, etcd).spec)).toBe(controlPlaneRevision(plane.spec));
        expect(etcdRevision(admitted(members, members).spec)).toBe(etcdRevision(members.spec));
      }),
      runs,
    );
  });
});
