import { expect } from 'vitest';
import { asList, exampleObjects } from '../support/objects/manifests.ts';
import { backUp, fill, filled, restore, SANDBOX_STORAGE } from '../support/sandbox/backups.ts';
import { destroy, expectConsistent, expectNoWrites, useSandbox } from '../support/sandbox/e2e.ts';
import { KubeadmCluster } from '../support/sandbox/kubeadm-cluster.ts';
import { MaintainedCluster } from '../support/sandbox/maintained-cluster.ts';
import { MANAGEMENT_FAULTS } from './faults.ts';
import { drawRounds, keyOf, oneOf } from './seeds.ts';

/** Restores under Cluster API's own KubeadmControlPlane, with one fault in the management cluster after one of these steps. */
const STEPS = ['BeginRestore', 'HoldForFirstMachine', 'DestroyMachines', 'CreateControlPlaneMachine', 'EndRestore'];
const EXAMPLES = { 'kubeadm-control-plane': KubeadmCluster, 'etcd-maintenance': MaintainedCluster };

const clusterApi = process.env.QUORATE_CLUSTER_API_DIR;
const { sandbox, test } = useSandbox({ clusterApi });

for (const { seed, step, fault } of await drawRounds({ step: oneOf(STEPS), fault: keyOf(MANAGEMENT_FAULTS) })) {
  const [example, Cluster] = Object.entries(EXAMPLES)[seed % 2];
  const options = { timeout: 20 * 60_000, skip: clusterApi === undefined };

  test(`seed ${seed}: restore of ${example}; ${fault} after ${step}`, options, async () => {
    const name = `restore-${seed}`;
    const cluster = await sandbox.empty(name, name, Cluster);
    const objects = exampleObjects(example, name);
    for (const { kind, spec } of objects) {
      if (kind === 'KubeadmControlPlane') spec.replicas = 1;
      if (kind === 'EtcdCluster') Object.assign(spec, { replicas: 1, backup: { storage: SANDBOX_STORAGE } });
    }
    await cluster.kubectl(['apply', '-f', '-'], asList(...objects));
    await cluster.settled();
    const [old, kept] = [await cluster.names('controlPlane'), await fill(cluster, 'kept', 5)];
    expect((await backUp(cluster, 'early')).status.phase).toBe('Verified');
    await fill(cluster, 'undone', 5);

    const inflict = async () => {
      await cluster.until(`it is time for "${fault}"`, () => cluster.count(step));
      await MANAGEMENT_FAULTS[fault](sandbox, cluster);
    };
    const [{ status }] = await Promise.all([restore(cluster, 'back', { backup: 'early' }), inflict()]);
    expect(status.phase).toBe('Completed');
    await cluster.until('its controller runs again', async () => {
      return (await cluster.condition('controlPlane', 'Paused'))?.status === 'False';
    });
    await cluster.replaced(...old);

    expect(await filled(cluster)).toEqual(kept);
    expect(cluster.peak.controlPlane).toBe(Cluster === MaintainedCluster ? 2 : 1);
    await expectConsistent(cluster);
    await expectNoWrites(sandbox, cluster);
    await destroy(cluster);
  });
}
