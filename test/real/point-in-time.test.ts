import { SANDBOX_STORAGE } from '../support/sandbox/backups.ts';
import { clusterApiDir } from '../support/sandbox/interop.ts';
import { expectRestoreToBeforeDeletion } from '../support/sandbox/point-in-time.ts';
import { useRealSandbox } from '../support/sandbox/real.ts';

const { test } = useRealSandbox({ clusterApi: clusterApiDir() });
const backup = { storage: SANDBOX_STORAGE };

test('with an EtcdCluster, a restore to ten seconds before a deletion has what etcd had then', async ({ create }) => {
  await expectRestoreToBeforeDeletion(await create('external', { etcd: { backup } }), 'etcd');
});

test('with stacked etcd, a restore to ten seconds before a deletion has what etcd had then', async ({ create }) => {
  const cluster = await create('stacked', { controlPlane: { stackedEtcd: { backup } } });
  await expectRestoreToBeforeDeletion(cluster, 'controlPlane');
});
