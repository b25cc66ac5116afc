import { readFileSync } from 'node:fs';
import { expect } from 'vitest';
import { parseAllDocuments } from 'yaml';
import { CLUSTER_ROLE_BINDINGS, KUBEADM_BINDINGS } from '../../../functions/kubeadm/role-bindings.ts';
import { ADDONS } from '../../../functions/observe/addons.ts';
import { merged } from '../../../tools/model/objects.ts';
import { ANNOTATION } from '../../../lib/api/names.ts';
import { expectRunning, expectNoWrites, expectConsistent, underWrites, useSandbox } from '../../support/sandbox/e2e.ts';
import { asList } from '../../support/objects/manifests.ts';
import { FROM, TO } from '../../support/objects/versions.ts';

const { sandbox, test } = useSandbox();

const imageOf = (cluster, name) =>
  cluster.workload(async (api) => {
    const addon = await api.get(ADDONS[name], { namespace: 'kube-system', name });
    return addon.spec.template.spec.containers[0].image;
  });

const withEtcd = (imageTag) => ({ kubeadmConfigSpec: { clusterConfiguration: { etcd: { local: { imageTag } } } } });

function example() {
  const objects = parseAllDocuments(readFileSync('deploy/examples/stacked-etcd.yaml', 'utf8')).map((one) => one.toJS());
  const change = { spec: withEtcd(`${FROM.etcd}-0`) };
  return asList(...objects.map((object) => (object.kind === 'ControlPlane' ? merged(object, change) : object)));
}

test('the example rolls under writes, and shrinks to one with the leader going first', async ({ apply }) => {
  const cluster = await apply('demo');
  await cluster.kubectl(['apply', '-f', '-'], example());
  await cluster.settled();

  const upgrade = await underWrites(cluster, async () => {
    await cluster.edit('controlPlane', { version: TO.kubernetes, ...withEtcd(`${TO.etcd}-0`) });
    await cluster.settled();
  });
  expectRunning(upgrade, TO);
  expect(upgrade.leaderChanges).toHaveLength(1);
  expect([cluster.created.controlPlane.length, cluster.peak.controlPlane]).toEqual([6, 4]);
  expect(await imageOf(cluster, 'kube-proxy')).toMatch(/\/kube-proxy:v1\.34\.3$/);
  for (const { metadata, roleRef, subjects } of KUBEADM_BINDINGS) {
    expect(await cluster.workload((api) => api.get(CLUSTER_ROLE_BINDINGS, metadata))).toMatchObject({
      roleRef,
      subjects,
    });
  }
  await expectConsistent(cluster);
  await expectNoWrites(sandbox, cluster);

  const leader = await cluster.leader();
  await cluster.editMachine(leader, { annotations: { [ANNOTATION.deleteMachine]: '' } });
  const start = cluster.history.length;
  const shrink = await underWrites(cluster, async () => {
    await cluster.kubectl(['scale', 'controlplane/demo', '--replicas=1']);
    await cluster.settled();
  });
  expect(cluster.history[start]).toBe(`deleting ${leader}`);
  expect(shrink.leaderChanges).toHaveLength(1);
  await expectConsistent(cluster);
});

test('kubeadm-config and the add-ons are put right, and unknown keys are kept', async ({ create }) => {
  const cluster = await create('drift', { etcd: {} });
  const [server] = await cluster.machines('controlPlane');
  const { ClusterConfiguration: right } = await cluster.kubeadmConfig();
  expect(right.featureGates).toEqual({ ControlPlaneKubeletLocalMode: true });
  const external = {
    ...right.etcd.external,
    endpoints: [...right.etcd.external.endpoints, 'https://127.0.0.9:2379'],
  };
  await cluster.editKubeadmConfig({
    ClusterConfiguration: { ...right, kubernetesVersion: 'v1.30.0', etcd: { external }, futureKey: 'kept' },
    ClusterStatus: { kind: 'ClusterStatus', apiEndpoints: { departed: { advertiseAddress: '127.0.0.9' } } },
    Other: { untouched: true },
  });
  await cluster.until('the drift is repaired', () => cluster.count('SyncKubeadmConfig'));
  expect(await cluster.kubeadmConfig()).toEqual({
    ClusterConfiguration: { ...right, futureKey: 'kept' },
    ClusterStatus: {
      kind: 'ClusterStatus',
      apiEndpoints: {
        [server.status.nodeRef.name]: { advertiseAddress: server.status.addresses[0].address, bindPort: 6443 },
      },
    },
    Other: { untouched: true },
  });

  const before = await imageOf(cluster, 'coredns');
  await cluster.annotate('controlPlane', { [ANNOTATION.skipCoreDns]: '' });
  await cluster.edit('controlPlane', {
    kubeadmConfigSpec: { clusterConfiguration: { dns: { imageTag: 'v1.14.2' } } },
  });
  await cluster.settled();
  expect(await imageOf(cluster, 'coredns')).toBe(before);
  await cluster.annotate('controlPlane', { [ANNOTATION.skipCoreDns]: null });
  await cluster.until('CoreDNS follows', async () => (await imageOf(cluster, 'coredns')) !== before);
  expect(await imageOf(cluster, 'coredns')).toBe(before.replace(/:[^:]+$/, ':v1.14.2'));

  await cluster.settled();
  expect(cluster.created.controlPlane).toHaveLength(1);
  await expectNoWrites(sandbox, cluster);
});
