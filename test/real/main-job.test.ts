import { createExample, expectSmoothUpgrade } from '../support/sandbox/main-job.ts';
import { useRealSandbox } from '../support/sandbox/real.ts';
import { TO } from '../support/objects/versions.ts';

const { test } = useRealSandbox();

test('three members and three API servers are upgraded while a client writes and a Pod answers', async ({ apply }) => {
  const cluster = await apply('demo');
  await createExample(cluster, 'external-etcd');
  await expectSmoothUpgrade(cluster, () => cluster.upgrade(TO));
});
