import { destroy } from '../support/sandbox/e2e.ts';
import { clusterApiDir } from '../support/sandbox/interop.ts';
import { KubeadmCluster } from '../support/sandbox/kubeadm-cluster.ts';
import { createExample, expectSmoothUpgrade } from '../support/sandbox/main-job.ts';
import { useRealSandbox } from '../support/sandbox/real.ts';
import { TO } from '../support/objects/versions.ts';

const { sandbox, test } = useRealSandbox({ clusterApi: clusterApiDir() });

test('a KubeadmControlPlane and its EtcdCluster are upgraded while a client writes and a Pod answers', async () => {
  const cluster = await sandbox.empty('demo', 'demo', KubeadmCluster);
  await createExample(cluster, 'kubeadm-control-plane');
  await expectSmoothUpgrade(cluster, () => cluster.upgrade(TO));
  await destroy(cluster);
});
