import { describe, expect } from 'vitest';
import { peerUrl } from '../../../lib/etcd/endpoints.ts';
import { PODS, resource } from '../../../lib/kube/resources.ts';
import { expectRunning, expectConsistent, losingNothing, underWrites, useSandbox } from '../../support/sandbox/e2e.ts';
import { endpointOf } from '../../support/sandbox/test-cluster.ts';
import { TO } from '../../support/objects/versions.ts';

const { sandbox, test } = useSandbox();
const NO_SURGE = { strategy: { type: 'RollingUpdate', rollingUpdate: { maxSurge: 0 } } };

/** Returns the function that lets the drain go on. */
async function blockDrain(cluster, nodeName) {
  const budgets = resource('policy/v1', 'PodDisruptionBudget');
  const metadata = { name: 'stubborn', namespace: 'default', labels: { app: 'stubborn' } };
  await cluster.workload(async (api) => {
    await api.create(resource('v1', 'ServiceAccount'), { metadata });
    const spec = { nodeName, serviceAccountName: 'stubborn', containers: [{ name: 'app', image: 'app' }] };
    await api.create(PODS, { metadata, spec });
    await api.patch(PODS, metadata, { status: { phase: 'Running' } }, 'status');
    await api.create(budgets, { metadata, spec: { minAvailable: 1, selector: { matchLabels: metadata.labels } } });
  });
  return () => cluster.workload((api) => api.delete(budgets, metadata));
}

describe.concurrent('stacked etcd', () => {
  test('it scales 1 → 3 → 5 → 3 by direct dial, and spreads over zones', async ({ create }) => {
    const cluster = await create('sizes', {
      controlPlane: { stackedEtcd: { access: 'Direct' } },
      zones: ['a', 'b', 'c'],
    });
    for (const replicas of [3, 5, 3]) {
      await underWrites(cluster, () => cluster.edit('controlPlane', { replicas }).then(() => cluster.settled()));
      await expectConsistent(cluster);
    }
    const zones = (await cluster.machines('controlPlane')).map(({ spec }) => spec.failureDomain);
    expect(zones.sort()).toEqual(['a', 'b', 'c']);
  });

  test('with maxSurge 0 it never has a fourth machine; a deleted one is drained before its member goes', async ({
    create,
  }) => {
    const cluster = await create('tight', { controlPlane: { replicas: 3, rollout: NO_SURGE } });
    const upgrade = () => cluster.edit('controlPlane', { version: TO.kubernetes }).then(() => cluster.settled());
    expectRunning(await underWrites(cluster, upgrade), { kubernetes: TO.kubernetes });

    const leader = await cluster.leader();
    const unblock = await blockDrain(cluster, leader);
    await underWrites(cluster, async () => {
      await cluster.deleteMachine(leader);
      await cluster.waitsFor('controlPlane', 'MachineDeleting');
      await sandbox.severalReconciles();
      expect(await cluster.voters()).toContain(leader);
      await unblock();
      await cluster.replaced(leader);
    });
    expect([cluster.created.controlPlane.length, cluster.peak.controlPlane]).toEqual([7, 3]);
    await expectConsistent(cluster);
  });

  test('a single machine is upgraded, and survives being deleted', async ({ create }) => {
    const cluster = await create('single', {});
    await underWrites(cluster, async () => {
      await cluster.edit('controlPlane', { version: TO.kubernetes });
      await cluster.settled();
      const [only] = await cluster.names('controlPlane');
      await cluster.deleteMachine(only);
      await cluster.replaced(only);
    });
    expect([cluster.created.controlPlane.length, cluster.peak.controlPlane]).toEqual([3, 2]);
    await expectConsistent(cluster);
  });

  test('a dead machine is replaced, and members that have no machine are removed', async ({ create }) => {
    const remediation = { unhealthyAfterSeconds: 8, retryPeriodSeconds: 0 };
    const cluster = await create('heal', { controlPlane: { replicas: 3, remediation } });
    await losingNothing(cluster, async () => {
      const dead = await cluster.leader();
      for (const role of ['etcd', 'kube-apiserver']) cluster.signal(role, dead, 'SIGKILL');
      await cluster.replaced(dead);
      expect(cluster.peak.controlPlane).toBe(3);

      const [first] = await cluster.machines('controlPlane');
      const nowhere = peerUrl(first.status.addresses[0].address.replace(/^(\d+\.\d+)\.\d+/, '$1.201'));
      await cluster.until('etcd takes a learner', () =>
        cluster.atMember(endpointOf(first), (member) => member.addLearner(nowhere).then(() => true)),
      );
      await cluster.until('the learner is removed', async () => (await cluster.count('RemoveMember')) === 2);

      // Without the hook, the Machine is gone before Quorate can do anything for its member.
      const [forced] = await cluster.names('controlPlane');
      await cluster.pause('controlPlane');
      await cluster.waitsFor('controlPlane', 'Paused');
      await cluster.deleteMachine(forced);
      await cluster.editMachine(forced, { finalizers: null });
      await cluster.until('its etcd has stopped', () => !cluster.process('etcd', forced));
      await cluster.pause('controlPlane', false);
      await cluster.replaced(forced);
    });
    await expectConsistent(cluster);
  });

  test("without etcd's CA a rollout begins with a scale-up, whose machine publishes it", async ({ create }) => {
    const controlPlane = { replicas: 3, rollout: NO_SURGE, stackedEtcd: { certificateAuthority: 'Workload' } };
    const cluster = await create('adopted', { controlPlane, machine: { distribution: 'rke2-like' } });
    expect(await cluster.condition('controlPlane', 'EtcdMembersManaged')).toMatchObject({
      status: 'False',
      reason: 'EtcdAuthorityNotFound',
    });
    const start = cluster.history.length;
    await cluster.edit('controlPlane', { version: TO.kubernetes });
    await cluster.until('the CA is fetched', () => cluster.count('FetchEtcdAuthority'));
    expectRunning(await underWrites(cluster, () => cluster.settled()), { kubernetes: TO.kubernetes });

    expect(cluster.history[start]).toMatch(/^created/);
    expect(cluster.created.controlPlane).toHaveLength(6);
    expect(await cluster.condition('controlPlane', 'EtcdMembersManaged')).toMatchObject({ status: 'True' });
    for (const name of await cluster.voters()) expect(name).toMatch(/^adopted-\w{8}-cp-\d+-[0-9a-f]{8}$/);
    await expectConsistent(cluster);
  });
});
