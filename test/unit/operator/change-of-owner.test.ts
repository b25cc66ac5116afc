import { expect, test } from 'vitest';
import { findControlPlanes } from '../../../functions/observe/owners.ts';
import { KUBEADM_CONTROL_PLANES } from '../../../lib/api/kubeadm-control-plane.ts';
import { FINALIZER, LABEL } from '../../../lib/api/names.ts';
import { findCondition } from '../../../lib/kube/objects.ts';
import { perform } from '../../../tools/simulator/commands/perform.ts';
import { playScript } from '../../../tools/simulator/commands/history.ts';
import { machinesOf, objectOf } from '../../../tools/simulator/cluster/queries.ts';
import { KEY } from '../../../tools/simulator/cluster/manifests.ts';
import { cluster, controlPlane, external } from '../../support/objects/api-objects.ts';

test('a ControlPlane that is being deleted is seen through, though the Cluster names its successor already', async () => {
  const { apiVersion, kind } = KUBEADM_CONTROL_PLANES;
  const successor = {
    ...controlPlane(external(['https://a:2379']), { labels: { [LABEL.usesEtcd]: 'demo' } }),
    apiVersion,
    kind,
  };
  const switched = {
    ...cluster('demo'),
    spec: { controlPlaneRef: { apiGroup: apiVersion.split('/')[0], kind, name: 'demo' } },
  };
  const inCharge = async (metadata) => {
    const kube = { get: async () => successor, list: async () => [controlPlane({}, metadata)] };
    return (await findControlPlanes(kube, KEY, switched)).controlPlane.kind;
  };
  const deletionTimestamp = '2030-01-01T00:00:00Z';
  expect(await inCharge({ deletionTimestamp, finalizers: [FINALIZER] })).toBe('ControlPlane');
  expect(await inCharge({ deletionTimestamp, finalizers: ['other'] })).toBe(kind);
  expect(await inCharge({ finalizers: [FINALIZER] })).toBe(kind);
});

test('an etcd is not adopted into a minor version that its patch is too old for', async () => {
  const simulation = await playScript('given etcd=1 cp=1\ninherit etcdadm\nset etcd version 3.6.5');
  const { state } = simulation;
  state.servers = state.servers.map((server) => (server.role === 'etcd' ? { ...server, version: '3.5.9' } : server));
  for (const line of ['wait 30', 'confirm', 'wait 30']) await perform(simulation, line);
  expect(findCondition(objectOf(state, 'etcd'), 'Settled')).toMatchObject({
    reason: 'AwaitingConfirmation',
    message: expect.stringContaining('needs every member at 3.5.32 or later'),
  });
  expect(machinesOf(state, 'etcd').filter(({ metadata }) => metadata.ownerReferences?.length)).toEqual([]);
});
