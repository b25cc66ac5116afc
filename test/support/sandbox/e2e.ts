import { afterAll, beforeAll, expect, test as base } from 'vitest';
import { CLUSTERS } from '../../../lib/api/cluster-api.ts';
import { ANNOTATION, LABEL } from '../../../lib/api/names.ts';
import { STABLE_ENDPOINTS } from '../../../lib/etcd/member-list.ts';
import { measure, unexpectedFailures } from '../../../tools/sandbox/demo/upgrade.ts';
import { TestSandbox } from './test-sandbox.ts';
import { endpointOf, nameOf } from './test-cluster.ts';

/**
 * Starts one sandbox for the test file. After a test passes, its clusters are deleted, and that deletion must finish.
 */
export function useSandbox(options) {
  const sandbox = new TestSandbox(options);
  let failed = false;
  beforeAll(() => sandbox.up());
  afterAll(() => sandbox.down({ keepFiles: failed }));
  const test = base.extend({
    noteFailure: [
      async ({ task }, use) => {
        await use(undefined);
        failed ||= task.result?.state === 'fail';
      },
      { auto: true },
    ],
    apply: async ({ task }, use) => {
      const clusters = [];
      await use(async (name, shape) => {
        clusters.push(await (shape ? sandbox.apply(name, shape) : sandbox.empty(name)));
        return clusters.at(-1);
      });
      if (task.result?.state !== 'fail') await Promise.all(clusters.map(destroy));
    },
    create: ({ apply }, use) =>
      use(async (name, shape) => {
        const cluster = await apply(name, shape);
        await cluster.settled();
        return cluster;
      }),
  });
  return { sandbox, test };
}

export async function destroy(cluster) {
  await cluster.kube.delete(CLUSTERS, cluster.key);
  await cluster.until(
    'it is gone',
    async () => !(await cluster.get('cluster')) && (await cluster.owners()).length === 0,
  );
}

/** No write may be lost, and none may fail except at a change of leader. */
export async function underWrites(cluster, change) {
  const report = await measure(cluster, change);
  expect(report.acknowledged).toBeGreaterThan(0);
  expect(report.lost).toEqual([]);
  expect(unexpectedFailures(report)).toEqual([]);
  return report;
}

/** Like `underWrites`, but writes may fail. No acknowledged write may be lost. */
export async function losingNothing(cluster, change) {
  const report = await measure(cluster, change);
  expect(report.acknowledged).toBeGreaterThan(0);
  expect(report.lost).toEqual([]);
  return report;
}

/** Machines, members, status, kubeadm-config and the running API servers all agree, and no handshake is left over. */
export async function expectConsistent(cluster) {
  const [etcd, controlPlane] = [await cluster.get('etcd'), await cluster.get('controlPlane')];
  const servers = await cluster.names('controlPlane');
  const { ClusterConfiguration } = await cluster.kubeadmConfig();
  expect(servers).toHaveLength(controlPlane.spec.replicas);
  expect(ClusterConfiguration.kubernetesVersion).toBe(controlPlane.spec.version);
  expect(controlPlane.metadata.annotations?.[ANNOTATION.paused]).toBeUndefined();

  const machines = await cluster.machines(etcd ? 'etcd' : 'controlPlane');
  const endpoints = machines.map(endpointOf).sort();
  const members = await cluster.members();
  expect(members.map(({ clientUrls, learner }) => !learner && clientUrls[0]).sort()).toEqual(endpoints);
  if (!etcd) return;
  expect(machines).toHaveLength(etcd.spec.replicas);
  expect(etcd.status.endpoints).toEqual(endpoints);
  const given = etcd.spec.endpointMode === 'Stable' ? STABLE_ENDPOINTS : endpoints;
  expect(ClusterConfiguration.etcd.external.endpoints).toEqual(given);
  for (const server of servers) expect(cluster.etcdServersOf(server)).toEqual(given);
  expect(machines.filter(({ metadata }) => LABEL.retiring in metadata.labels).map(nameOf)).toEqual([]);
  expect(etcd.metadata.annotations).not.toHaveProperty([ANNOTATION.upgrading]);
  expect(etcd.metadata.annotations).not.toHaveProperty([ANNOTATION.upgradeComplete]);
}

export function expectRunning({ running }, { etcd, kubernetes }) {
  if (etcd) expect([...new Set(Object.values(running.etcd))]).toEqual([etcd]);
  expect([...new Set(Object.values(running.kubernetes))]).toEqual([kubernetes]);
}

/** Quorate writes nothing for this cluster, to either API server, over several reconciles. */
export async function expectNoWrites(sandbox, cluster) {
  const before = cluster.writes();
  expect(before.management).not.toEqual([]);
  await sandbox.severalReconciles();
  expect(cluster.writes()).toEqual(before);
}

export const now = () => new Date().toISOString();
export const HOOK = 'pre-terminate.delete.hook.machine.cluster.x-k8s.io/test';
