import { expect } from 'vitest';
import { summarize } from '../../tools/sandbox/demo/upgrade.ts';
import { expectConsistent, underWrites } from '../support/sandbox/e2e.ts';
import { useRealSandbox } from '../support/sandbox/real.ts';
import { askForRotation, expectDropped, membersAdmit, reachesPhase } from '../support/sandbox/rotation.ts';

const { test } = useRealSandbox();

test("the CA of three members is rotated while a client writes, and the old one's certificates are refused", async ({
  create,
}) => {
  const cluster = await create('rotate', { etcd: { replicas: 3 } });
  const old = await cluster.etcdCa();
  expect(await membersAdmit(cluster, old)).toEqual([true, true, true]);

  const report = await underWrites(cluster, async () => {
    await askForRotation(cluster, 'etcd', 1);
    for (const phase of ['TrustBoth', 'SignWithNew', 'DropOld', 'Complete']) await reachesPhase(cluster, 'etcd', phase);
    await cluster.settled();
  });
  console.log(summarize(report));

  await expectDropped(cluster, old, 3);
  await expectConsistent(cluster);
  expect([cluster.created.etcd.length, cluster.created.controlPlane.length]).toEqual([3 + 3 * 3, 1 + 3]);
});
