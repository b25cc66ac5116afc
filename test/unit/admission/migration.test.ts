import { describe, expect, test } from 'vitest';
import { validate } from '../../../functions/admission/admit.ts';
import { mutateControlPlane } from '../../../functions/admission/mutation/control-plane.ts';
import { validateControlPlane } from '../../../functions/admission/validation/control-plane.ts';
import { validateEtcdCluster } from '../../../functions/admission/validation/etcd-cluster.ts';
import { specEndpoints, withEndpoints } from '../../../lib/api/control-plane.ts';
import { ANNOTATION } from '../../../lib/api/names.ts';
import { blind, machineOf, NOW, request, seeing } from '../../support/objects/admission.ts';
import { cluster, controlPlane, etcdCluster, managed } from '../../support/objects/api-objects.ts';

const [A, B, ELSEWHERE] = ['https://10.0.0.1:2379', 'https://10.0.0.2:2379', 'https://10.9.9.9:2379'];
const DELETING = { deletionTimestamp: '2029-01-01T00:00:00Z' };
const marked = (object, metadata) => ({ ...object, metadata: { ...object.metadata, ...metadata } });
const changed = (object, spec) => ({ ...object, spec: { ...object.spec, ...spec } });
const using = (object, ...endpoints) => ({ ...object, spec: withEndpoints(object.spec, endpoints) });
const etcdAt = (...endpoints) => etcdCluster({}, {}, { members: endpoints.map((endpoint) => ({ id: 'a', endpoint })) });

describe("switching between someone else's etcd and a managed one", () => {
  const unmanaged = using(controlPlane(), A, B);
  const referring = controlPlane(managed());
  const write = (written, stored, etcd) => {
    const mutated = mutateControlPlane(written, stored, etcd);
    const errors = validateControlPlane(mutated, stored, [machineOf(stored, 1)]);
    return errors.length > 0 ? errors[0].advice : specEndpoints(mutated.spec);
  };

  test('the reference may be added once the EtcdCluster has seen these members, and the endpoints stay', () => {
    expect(write(referring, unmanaged, etcdAt(A, B))).toEqual([A, B]);
    const rolled = {
      ...etcdAt(A, B, ELSEWHERE),
      status: { ...etcdAt(A, B, ELSEWHERE).status, endpoints: [ELSEWHERE] },
    };
    expect(write(using(referring, ELSEWHERE), unmanaged, rolled)).toEqual([A, B]);
  });

  test.each([
    ['another etcd', etcdAt(ELSEWHERE)],
    ['one that has seen no member', etcdCluster()],
    ['one that is missing', undefined],
  ])('it may not name %s', (_, etcd) => {
    expect(write(using(referring, A, B), unmanaged, etcd)).toContain('leave its data behind');
  });

  test('the reference may be dropped, with the same endpoints only', () => {
    const stored = using(referring, A, B);
    expect(write(unmanaged, stored, undefined)).toEqual([A, B]);
    expect(write(using(controlPlane(), ELSEWHERE), stored, undefined)).toContain('leave its data behind');
  });
});

test("an EtcdCluster that has started an etcd can't adopt another", () => {
  const adopt = { endpoints: [A], authoritySecretRef: { name: 'ca' } };
  const errors = (stored) => validateEtcdCluster(changed(stored, { adopt }), stored).map(({ field }) => field);
  expect(errors(etcdCluster({}, {}, { endpoints: [B] }))).toEqual(['spec.adopt']);
  expect(errors(etcdCluster({ adopt }, {}, { endpoints: [A] }))).toEqual([]);
  expect(errors(etcdCluster())).toEqual([]);
});

describe('deletion', () => {
  const namespace = { kind: 'Namespace', metadata: { name: 'default' } };
  const owner = marked(cluster('demo', 'demo'), { uid: 'cluster' });
  const plane = marked(using(controlPlane(), A), { uid: 'plane' });
  const server = machineOf(plane, 1, { ownerReferences: [{ uid: 'plane' }] });
  const orphaning = changed(plane, { deletionPolicy: 'Orphan' });
  const remove = async (target, objects, propagationPolicy = 'Background') => {
    const lookup = objects ? seeing(namespace, target, ...objects) : blind();
    const response = await validate({ ...request(null, target), options: { propagationPolicy } }, lookup, NOW);
    return response.allowed || response.status.message;
  };

  test("of a live Cluster's ControlPlane is refused, also when that can't be checked", async () => {
    expect(await remove(plane, [owner, server])).toMatch(/runs the live Cluster demo.*Orphan.*confirm-deletion/);
    expect(await remove(plane, undefined)).toContain("can't check");
  });

  test.each([
    ['the Cluster is being deleted', plane, [marked(owner, DELETING), server]],
    ['the Cluster is gone', plane, [server]],
    ['it has no machines of its own', plane, [owner, machineOf(plane, 1)]],
    [
      'a person has confirmed it',
      marked(plane, { annotations: { [ANNOTATION.confirmDeletion]: '' } }),
      [owner, server],
    ],
    ['it is being moved', marked(plane, { annotations: { [ANNOTATION.deleteForMove]: '' } }), [owner, server]],
    ['its policy is Orphan', orphaning, [owner, server]],
    ['the deletion itself orphans', plane, [owner, server], 'Orphan'],
  ])('is allowed when %s', async (_, target, objects, propagation?) => {
    expect(await remove(target, objects, propagation)).toBe(true);
  });

  test('with Orphan is refused in the foreground, and while a member is being removed', async () => {
    expect(await remove(orphaning, [owner, server], 'Foreground')).toContain('Delete it with --cascade=background');
    const going = marked(server, { ...DELETING, annotations: { [ANNOTATION.memberHook]: '' } });
    expect(await remove(orphaning, [owner, going])).toContain(
      'still removing the etcd member of the Machine demo-cp-1',
    );
  });

  test('of an EtcdCluster is refused while a control plane uses its endpoints without a reference', async () => {
    const etcd = etcdAt(A);
    const objects = [owner, plane, server, machineOf(etcd, 2)];
    expect(await remove(etcd, objects)).toContain('holds the data of the ControlPlane demo');
    expect(await remove(changed(etcd, { deletionPolicy: 'Orphan' }), objects)).toBe(true);
    expect(await remove(etcd, [owner, plane, server])).toBe(true);
  });
});
