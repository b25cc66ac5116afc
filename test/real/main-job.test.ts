import { createExample, expectSmoothUpgrade } from '../support/main-job.ts';
import { useRealSandbox } from '../support/real.ts';
import { TO } from '../support/versions.ts';

const { test } = useRealSandbox();

test('three members and three API servers are upgraded while a client writes and a Pod answers', async ({ apply }) => {
  const cluster = await apply('demo');
  await createExample(cluster, 'external-etcd');
  await expectSmoothUpgrade(cluster, () => cluster.upgrade(TO));
});
