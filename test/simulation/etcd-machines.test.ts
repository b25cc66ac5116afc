import { expect, test } from 'vitest';
import { MACHINES } from '../../lib/api/cluster-api.ts';
import { ETCD_CLUSTERS } from '../../lib/api/etcd-cluster.ts';
import { LABEL } from '../../lib/api/names.ts';
import { findCondition } from '../../lib/kube/objects.ts';
import { describeMachine } from '../../functions/observe/machines.ts';
import { patch } from '../../tools/model/api-server.ts';
import { all } from '../../tools/model/objects.ts';
import { KEY, VERSIONS } from '../../tools/simulator/cluster/manifests.ts';
import { changeSpec } from '../../tools/simulator/commands/edits.ts';
import { given } from '../../tools/simulator/commands/history.ts';
import { perform } from '../../tools/simulator/commands/perform.ts';
import { converge } from '../../tools/simulator/engine/clock.ts';
import { linesOf } from '../../tools/simulator/engine/simulation.ts';

const etcdMachines = ({ state }) => all(state, MACHINES).filter(({ metadata }) => LABEL.etcdCluster in metadata.labels);
const versions = (simulation) => etcdMachines(simulation).map(({ spec }) => spec.version);
const editEtcd = ({ state }, spec) => patch(state, ETCD_CLUSTERS, KEY.name, { spec });
const [OLD, NEW] = VERSIONS.cp;

test.for(['etcd=1 cp=1', 'etcd=1 cp=1 embedded', 'etcd=1 cp=1 kubeadm'])(
  "%s: an etcd Machine gets the control plane's version, and stays when that changes",
  async (cluster) => {
    const simulation = await given(cluster);
    await perform(simulation, `set cp version ${NEW}`);
    expect(await converge(simulation)).toBe('converged');
    expect(versions(simulation)).toEqual([OLD]);

    await perform(simulation, 'set etcd replicas 3');
    expect(await converge(simulation)).toBe('converged');
    expect(versions(simulation)).toEqual([OLD, NEW, NEW]);
  },
);

test('a new etcd Machine does not get a version that no control-plane machine has booted with', async () => {
  const simulation = await given('etcd=1 cp=1');
  changeSpec(simulation.state, 'cp', { version: NEW, rollout: { paused: true } });
  await perform(simulation, 'set etcd replicas 3');
  await perform(simulation, 'wait 120');
  expect(versions(simulation)).toEqual([OLD, OLD, OLD]);
});

test("the template's own version comes before the control plane's", async () => {
  const simulation = await given('etcd=1 cp=1');
  editEtcd(simulation, { machineTemplate: { spec: { version: '1.31.2' } } });
  expect(await converge(simulation)).toBe('converged');
  expect(versions(simulation)).toEqual(['v1.31.2']);
});

test('a machine with no address in spec.memberNetwork is reported and given up, and the old member stays', async () => {
  const simulation = await given('etcd=1 cp=1');
  const [{ metadata }] = etcdMachines(simulation);
  editEtcd(simulation, { memberNetwork: '192.168.0.0/16' });
  await perform(simulation, 'wait 60');
  expect(findCondition(all(simulation.state, ETCD_CLUSTERS)[0], 'Settled').message).toMatch(
    /none of its addresses \(10\.0\.0\.\d+\) is in spec.memberNetwork, 192.168.0.0\/16/,
  );
  await perform(simulation, 'wait 200');
  const steps = linesOf(simulation).map(({ step }) => step);
  expect([steps.includes('delete-machine'), steps.includes('add-learner')]).toEqual([true, false]);
  expect(etcdMachines(simulation)[0].metadata.name).toBe(metadata.name);
});

test.for([
  ['unable to find Node by hostname, it may not be ready yet', false],
  ['the instance is stopped', true],
])('an etcd machine whose provider says "%s" counts as down: %s', async ([message, isDown]) => {
  const [machine] = etcdMachines(await given('etcd=1 cp=1'));
  const conditions = [{ type: 'InfrastructureReady', status: 'False', reason: 'NotReady', message }];
  expect(describeMachine({ ...machine, status: { conditions } }, undefined).infrastructureDown).toBe(isDown);
});
