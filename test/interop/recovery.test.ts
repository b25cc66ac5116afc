import { expect, test } from 'vitest';
import { asList, exampleObjects } from '../support/objects/manifests.ts';
import { backUp, fill, filled, SANDBOX_STORAGE } from '../support/sandbox/backups.ts';
import { clusterApiDir } from '../support/sandbox/interop.ts';
import { KubeadmCluster } from '../support/sandbox/kubeadm-cluster.ts';
import { MaintainedCluster } from '../support/sandbox/maintained-cluster.ts';
import { credentialsOf, expectNodes, useDisaster } from '../support/sandbox/recovery.ts';

const disaster = useDisaster({ clusterApi: clusterApiDir() });
const SHAPES = [
  { name: 'external', example: 'kubeadm-control-plane', kind: 'EtcdCluster', Cluster: KubeadmCluster },
  { name: 'stacked', example: 'etcd-maintenance', kind: 'EtcdMaintenance', Cluster: MaintainedCluster },
];

async function create(shape) {
  const { name, example, kind, Cluster } = shape;
  const old = await disaster.first.empty(name, name, Cluster);
  const objects = exampleObjects(example, name);
  for (const { spec } of objects) if (spec.replicas) spec.replicas = 1;
  objects.find((object) => object.kind === kind).spec.backup = { storage: SANDBOX_STORAGE };
  await old.kubectl(['apply', '-f', '-'], asList(...objects));
  await old.settled();
  const [credentials, kept] = [await credentialsOf(old), await fill(old, 'kept', 2)];
  const { status } = await backUp(old, 'last');
  expect([status.phase, status.missing]).toEqual(['Verified', undefined]);
  return { ...shape, old, credentials, kept, file: await disaster.saveStorageFile(old, kind) };
}

async function recover({ name, Cluster, old, credentials, kept, file }) {
  await disaster.quorate('recover', name, '--storage', file, '--yes', '--timeout=3m');
  const cluster = disaster.recovered(old, Cluster);
  expect(await cluster.waits()).toEqual([]);
  await expectNodes(credentials, await cluster.names('controlPlane'));
  expect(await filled(cluster)).toEqual(kept);
}

test('KubeadmControlPlanes with external and with stacked etcd return from the bucket, with their keys', async () => {
  const lost = await Promise.all(SHAPES.map(create));
  await disaster.strike(...lost.map(({ old }) => old));
  await Promise.all(lost.map(recover));
});
