import { expect } from 'vitest';
import { ANNOTATION } from '../../lib/api/names.ts';
import { asList, exampleObjects } from '../support/objects/manifests.ts';
import { destroy, expectConsistent, expectNoWrites, losingNothing, useSandbox } from '../support/sandbox/e2e.ts';
import { KubeadmCluster } from '../support/sandbox/kubeadm-cluster.ts';
import { createStock, everything, fragment, MIB } from '../support/sandbox/maintained-cluster.ts';
import { endpointOf } from '../support/sandbox/test-cluster.ts';
import { MANAGEMENT_FAULTS } from './faults.ts';
import { drawRounds, keyOf, oneOf, upTo } from './seeds.ts';

/** What Quorate does for Cluster API's own KubeadmControlPlane, with one fault in the management cluster. */
const STEPS = ['StartMaintenance', 'HoldForDefragmentation', 'StartDefragmentation', 'EndDefragmentationHold'];
// The dead Machine is deleted, and then it is gone.
const STAGES = 2;

const clusterApi = process.env.QUORATE_CLUSTER_API_DIR;
const { sandbox, test } = useSandbox({ clusterApi });
const options = { timeout: 20 * 60_000, skip: clusterApi === undefined };
const faults = keyOf(MANAGEMENT_FAULTS);
const rounds = await drawRounds({ step: oneOf(STEPS), stage: upTo(STAGES), fault: faults, onRemoval: faults }, 5);

for (const { seed, step, stage, fault, onRemoval } of rounds) {
  test(`seed ${seed}: defragmentation; ${fault} after ${step}; ${onRemoval} on removal`, options, async () => {
    const { cluster, maintenance } = await createStock(sandbox, `care-${seed}`, 3);
    await fragment(cluster, 'churned');
    const [before, history] = [await everything(cluster), [...cluster.history]];
    const endpoints = (await cluster.machines('controlPlane')).map(endpointOf);
    const isSmall = (endpoint) =>
      cluster.atMember(endpoint, async (member) => (await member.status()).sizeBytes < 10 * MIB);

    await losingNothing(cluster, async () => {
      await cluster.apply({ ...maintenance, spec: { ...maintenance.spec, defragmentation: { minFreeMiB: 10 } } });
      await cluster.until(`it is time for "${fault}"`, () => cluster.count(step));
      await MANAGEMENT_FAULTS[fault](sandbox, cluster);
      for (const endpoint of endpoints) await cluster.until(`${endpoint} is defragmented`, () => isSmall(endpoint));
      await cluster.until('the hold is lifted', async () => {
        return !(ANNOTATION.paused in (await cluster.annotations('controlPlane')));
      });
    });

    await cluster.until('its deletion is accepted', () =>
      cluster.kubectl(['delete', 'etcdmaintenance', cluster.key.name, '--wait=false']),
    );
    await MANAGEMENT_FAULTS[onRemoval](sandbox, cluster);
    await cluster.until('the EtcdMaintenance is gone', async () => !(await cluster.get('maintenance')));
    await sandbox.severalReconciles();
    await cluster.settled();
    expect(await everything(cluster)).toEqual(before);
    expect(cluster.history).toEqual(history);
    await destroy(cluster);
  });

  test(`seed ${seed}: repair; ${fault} at stage ${stage}`, options, async () => {
    const name = `repair-${seed}`;
    const cluster = await sandbox.empty(name, name, KubeadmCluster);
    const objects = exampleObjects('kubeadm-control-plane', name);
    for (const { kind, spec } of objects) if (spec.replicas) spec.replicas = kind === 'EtcdCluster' ? 1 : 2;
    await cluster.kubectl(['apply', '-f', '-'], asList(...objects));
    await cluster.settled();
    const [dead, alive] = await cluster.names('controlPlane');

    const origin = cluster.history.length;
    await losingNothing(cluster, async () => {
      cluster.signal('kube-apiserver', dead, 'SIGKILL');
      // A KubeadmControlPlane has no field that shortens the wait for a machine to count as dead.
      await cluster.editMachine(dead, { annotations: { [ANNOTATION.remediateMachine]: '' } });
      await cluster.until(`it is time for "${fault}"`, () => cluster.history.length - origin >= stage);
      await MANAGEMENT_FAULTS[fault](sandbox, cluster);
      await cluster.until('a replacement is created', () => cluster.created.controlPlane.length > 2);
      await cluster.replaced(dead);
    });

    expect(cluster.created.controlPlane).toHaveLength(3);
    expect(cluster.history).not.toContain(`deleting ${alive}`);
    await expectConsistent(cluster);
    await expectNoWrites(sandbox, cluster);
    await destroy(cluster);
  });
}
