import { createExample, expectSmoothUpgrade } from '../support/sandbox/main-job.ts';
import { useRealSandbox } from '../support/sandbox/real.ts';
import { TO } from '../support/objects/versions.ts';

const { test } = useRealSandbox();

test('three stacked machines are upgraded while a client writes and a Pod answers', async ({ apply }) => {
  const cluster = await apply('demo');
  await createExample(cluster, 'stacked-etcd');
  await expectSmoothUpgrade(cluster, () => cluster.edit('controlPlane', { version: TO.kubernetes }));
});
