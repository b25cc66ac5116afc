import { expect } from 'vitest';
import { TO } from '../../tools/sandbox/demo/versions.ts';
import {
  destroy,
  expectRunning,
  expectNoWrites,
  expectConsistent,
  underWrites,
  useSandbox,
} from '../support/sandbox/e2e.ts';
import { clusterApiDir } from '../support/sandbox/interop.ts';
import { asList, exampleObjects } from '../support/objects/manifests.ts';

const { sandbox, test } = useSandbox({ clusterApi: clusterApiDir() });

test("a topology's version change rolls etcd first, and each machine once", async () => {
  const cluster = await sandbox.empty('demo');
  await cluster.kubectl(['apply', '-f', '-'], asList(...exampleObjects('cluster-class', 'demo')));
  await cluster.until('both objects exist', async () => (await cluster.owners()).length === 2);
  await cluster.settled();
  await expectConsistent(cluster);

  const report = await underWrites(cluster, async () => {
    await cluster.edit('cluster', { topology: { version: TO.kubernetes } });
    await cluster.until('the change has come down', async () => (await cluster.get('etcd')).spec.version === TO.etcd);
    await cluster.settled();
  });
  expectRunning(report, TO);
  await expectConsistent(cluster);
  const { etcd, controlPlane } = cluster.created;
  expect([etcd.length, controlPlane.length]).toEqual([6, 6]);
  const at = (name) => cluster.history.indexOf(`created ${name}`);
  expect(at(etcd[5])).toBeLessThan(at(controlPlane[3]));

  const reconciled = async () => (await cluster.condition('cluster', 'TopologyReconciled'))?.status === 'True';
  await cluster.until('the topology is reconciled', reconciled);
  const generations = async () => (await cluster.owners()).map(({ metadata }) => metadata.generation);
  const before = await generations();
  await expectNoWrites(sandbox, cluster);
  expect(await generations()).toEqual(before);

  await destroy(cluster);
  const left = async () => (await cluster.kubectl(['get', 'cluster-api,secrets', '-o', 'name'])).trim().split('\n');
  await cluster.until('only the class is left', async () => (await left()).length === 4);
  expect(await left()).toEqual(Array(4).fill(expect.stringMatching(/\/managed-etcd$/)));
});
