import { expect, test } from 'vitest';
import { UP_TO_DATE } from '../../lib/api/cluster-api.ts';
import { ETCD_RESTORES } from '../../lib/api/etcd-restore.ts';
import { ANNOTATION } from '../../lib/api/names.ts';
import { findCondition, isDeleting } from '../../lib/kube/objects.ts';
import { all, amend } from '../../tools/model/objects.ts';
import { machinesOf, maintenanceIn, objectOf } from '../../tools/simulator/cluster/queries.ts';
import { playScript } from '../../tools/simulator/commands/history.ts';
import { perform } from '../../tools/simulator/commands/perform.ts';

/** Restores under a KubeadmControlPlane, in states that the scenarios' language can't describe. */

async function run(simulation, ...lines) {
  for (const line of lines) await perform(simulation, line);
  expect(simulation.violation).toBeUndefined();
}

const settled = ({ state }) => findCondition(maintenanceIn(state), 'Settled');

test('the machines stay while the only one of the present spec has failed to boot, and go once it is corrected', async () => {
  const simulation = await playScript(
    'given cp=1 kubeadm backups\nbackup\nconverge\nset cp template no-image\nwait 10',
  );
  const { state } = simulation;
  const [old, failed] = machinesOf(state, 'cp');
  // The model's controller writes neither of these.
  amend(state, old, { status: { conditions: [{ type: UP_TO_DATE, status: 'False' }] } });
  const controlPlane = objectOf(state, 'cp');
  amend(state, controlPlane, { status: { observedGeneration: controlPlane.metadata.generation } });

  await run(simulation, 'restore backup', 'wait 20');
  expect(settled(simulation).message).toContain(`${failed.metadata.name} failed to boot`);
  expect(machinesOf(state, 'cp').some(isDeleting)).toBe(false);
  await run(simulation, 'set cp template b', 'until end-restore');
});

test('a Machine is not left waiting for ever to delete its Node while the surviving member stays', async () => {
  const simulation = await playScript('given cp=3 kubeadm backups\nstop cp:1\nstop cp:2\nwait 10');
  const { state } = simulation;
  for (const machine of machinesOf(state, 'cp'))
    amend(state, machine, { spec: { deletion: { nodeDeletionTimeoutSeconds: 0 } } });
  await run(simulation, 'restore member', 'until destroy-machines');
  const timeouts = machinesOf(state, 'cp').map(({ spec }) => spec.deletion.nodeDeletionTimeoutSeconds);
  expect(timeouts).toEqual([0, 10, 10]);
});

test('an EtcdMaintenance whose etcd has run does not start from its initial backup when the Machines are missing', async () => {
  const simulation = await playScript('given cp=1 kubeadm backups encrypted\nbackup\nconverge\nrecover');
  const { state } = simulation;
  amend(state, maintenanceIn(state), { metadata: { annotations: { [ANNOTATION.etcdClusterId]: 'abc' } } });
  await run(simulation, 'wait 60');
  expect(settled(simulation).message).toContain('spec.initialBackup is not used again');
  expect(machinesOf(state, 'cp')).toEqual([]);
});

test.each(['cp=1', 'etcd=1 cp=1'])(
  'with %s, the machines stay while Quorate could not render the Ignition that Cluster API accepts',
  async (shape) => {
    const simulation = await playScript(`given ${shape} kubeadm backups\nbackup\nconverge`);
    const { state } = simulation;
    await run(simulation, 'restore backup', 'until hold-for-first-machine');
    const ignition = { containerLinuxConfig: { additionalConfig: 'docker: { flags: [--debug] }' } };
    amend(state, objectOf(state, 'cp'), { spec: { kubeadmConfigSpec: { format: 'ignition', ignition } } });
    await run(simulation, 'wait 100');
    expect(machinesOf(state, 'cp').map(isDeleting)).toEqual([false]);
    expect(all(state, ETCD_RESTORES)[0].status.message).toContain('additionalConfig: docker: Not supported');
  },
);

test('the first machine restores the backup although nothing says any more that the API has served', async () => {
  const simulation = await playScript(
    'given cp=1 backups\nbackup\nconverge\nrestore backup\nuntil destroy-machines\nworkers-down 60',
  );
  const { state } = simulation;
  const initialization = { controlPlaneInitialized: null };
  for (const role of ['cp', 'cluster']) amend(state, objectOf(state, role), { status: { initialization } });
  await run(simulation, 'lose-record', 'wait 100');
  expect(state.etcds.map(({ restoredFrom }) => restoredFrom)).toEqual([undefined, 1]);
});

test.each([
  ['cp=3 kubeadm', 'fragment; until start-defragmentation; stop cp:0; stop cp:1; restore backup', 'defragmented'],
  ['cp=1', 'lose-secret sa; restore backup', 'demo-sa does not exist'],
])('with %s and "%s", the EtcdRestore says what keeps it from beginning', async (shape, lines, cause) => {
  const script = `given ${shape} backups; backup; converge; ${lines}; wait 20`;
  const { state } = await playScript(script.replaceAll('; ', '\n'));
  expect(all(state, ETCD_RESTORES)[0].status).toMatchObject({
    phase: 'Preparing',
    message: expect.stringContaining(cause),
  });
});
