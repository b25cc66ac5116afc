import { expect } from 'vitest';
import { TO } from '../support/objects/versions.ts';
import { expectConsistent, expectRunning, underWrites, useSandbox } from '../support/sandbox/e2e.ts';
import { clusterApiDir } from '../support/sandbox/interop.ts';

const { test } = useSandbox({ clusterApi: clusterApiDir() });

test('with external etcd, the bootstrap provider lets API servers join together, and no write fails', async ({
  create,
}) => {
  const rollout = { strategy: { type: 'RollingUpdate', rollingUpdate: { maxSurge: 2 } } };
  const cluster = await create('parallel', { etcd: {}, controlPlane: { replicas: 2, rollout } });
  const upgrade = () => cluster.edit('controlPlane', { version: TO.kubernetes }).then(() => cluster.settled());
  expectRunning(await underWrites(cluster, upgrade), { kubernetes: TO.kubernetes });

  const machines = await cluster.machines('controlPlane');
  const joined = machines.map(({ status }) => status.conditions.find(({ type }) => type === 'InfrastructureReady'));
  const lastCreated = Math.max(...machines.map(({ metadata }) => Date.parse(metadata.creationTimestamp)));
  expect(lastCreated).toBeLessThan(Math.min(...joined.map(({ lastTransitionTime }) => Date.parse(lastTransitionTime))));
  expect([cluster.created.controlPlane.length, cluster.peak.controlPlane]).toEqual([4, 4]);
  await expectConsistent(cluster);
});
