import { describe, expect, test } from 'vitest';
import { nameFromTemplate } from '../../lib/api/machine-names.ts';
import { ANNOTATION, recordName } from '../../lib/api/names.ts';
import { findCondition } from '../../lib/kube/objects.ts';
import { CONFIG_MAPS } from '../../lib/kube/resources.ts';
import { amend, find, remove } from '../../tools/model/objects.ts';
import { changeServer } from '../../tools/model/state.ts';
import { machinesOf, objectOf, serverFor } from '../../tools/simulator/cluster/queries.ts';
import { changeSpec } from '../../tools/simulator/commands/edits.ts';
import { given } from '../../tools/simulator/commands/history.ts';
import { perform } from '../../tools/simulator/commands/perform.ts';
import { converge } from '../../tools/simulator/engine/clock.ts';
import { linesOf } from '../../tools/simulator/engine/simulation.ts';

const machinesIn = ({ state }) => machinesOf(state, 'cp');
const namesIn = (simulation) => machinesIn(simulation).map(({ metadata }) => metadata.name);

/** Each change is a command, or a patch for the ControlPlane's spec. */
async function after(simulation, ...changes) {
  for (const change of changes) {
    if (typeof change === 'string') await perform(simulation, change);
    else changeSpec(simulation.state, 'cp', change);
  }
  await converge(simulation);
  expect(simulation.violation).toBeUndefined();
}

describe('taints and readiness gates', () => {
  const taint = (key, value?) => ({ key, ...(value && { value }), effect: 'NoSchedule', propagation: 'Always' });
  const template = (spec) => ({ machineTemplate: { spec } });
  const gate = { conditionType: 'example.com/Degraded', polarity: 'Negative' };

  test("follow the template without a new machine, and someone else's stay", async () => {
    const simulation = await given('cp=1');
    const names = namesIn(simulation);
    const spec = () => machinesIn(simulation)[0].spec;
    amend(simulation.state, machinesIn(simulation)[0], { spec: { taints: [taint('theirs')] } });

    await after(simulation, template({ taints: [taint('a'), taint('b')], readinessGates: [gate] }));
    expect(spec().taints).toEqual([taint('a'), taint('b'), taint('theirs')]);
    expect(spec().readinessGates).toContainEqual(gate);

    await after(simulation, template({ taints: [taint('a', 'changed')], readinessGates: null }));
    expect(spec().taints).toEqual([taint('a', 'changed'), taint('theirs')]);
    expect(spec().readinessGates ?? []).not.toContainEqual(gate);
    expect(namesIn(simulation)).toEqual(names);
  });

  test('are on a new Machine from the start', async () => {
    const simulation = await given('cp=1');
    changeSpec(simulation.state, 'cp', { ...template({ taints: [taint('a')] }), replicas: 3 });
    await perform(simulation, 'until create-control-plane-machine');
    expect(machinesIn(simulation)[1].spec.taints).toEqual([taint('a')]);
  });

  test('wait for a paused Machine without holding anything up', async () => {
    const simulation = await given('cp=1');
    amend(simulation.state, machinesIn(simulation)[0], { metadata: { annotations: { [ANNOTATION.paused]: '' } } });
    changeSpec(simulation.state, 'cp', template({ taints: [taint('a')] }));
    await perform(simulation, 'wait 60');
    expect(machinesIn(simulation)[0].spec.taints).toBeUndefined();
    expect(findCondition(objectOf(simulation.state, 'cp'), 'Settled').reason).not.toBe('MachinePaused');
  });
});

describe("Quorate's own readiness gates", () => {
  const gatesOf = ({ spec }) => spec.readinessGates?.map(({ conditionType }) => conditionType);
  const PODS = ['APIServerPodHealthy', 'ControllerManagerPodHealthy', 'SchedulerPodHealthy'];

  test.each([
    ['etcd=1 cp=1', PODS],
    ['cp=1', [...PODS, 'EtcdPodHealthy', 'EtcdMemberHealthy']],
  ])('are added to a running Machine that has none, and are all met: %s', async (description, gates) => {
    const simulation = await given(description);
    const names = namesIn(simulation);
    const machine = () => machinesOf(simulation.state, 'cp')[0];
    amend(simulation.state, machine(), { spec: { readinessGates: null } });
    await after(simulation);
    expect(gatesOf(machine())).toEqual(gates);
    expect(gates.filter((type) => findCondition(machine(), type)?.status !== 'True')).toEqual([]);
    expect(machinesOf(simulation.state, 'etcd').flatMap((each) => gatesOf(each) ?? [])).toEqual([]);
    expect(namesIn(simulation)).toEqual(names);
  });

  test("leave out the member's health if Quorate may lack etcd's CA", async () => {
    const simulation = await given('cp=1');
    await after(simulation, { stackedEtcd: { certificateAuthority: 'Workload' } });
    expect(gatesOf(machinesIn(simulation)[0])).toEqual([...PODS, 'EtcdPodHealthy']);
  });

  test('are taken off a Machine that kubectl has orphaned', async () => {
    const simulation = await given('etcd=1 cp=1');
    amend(simulation.state, machinesIn(simulation)[0], { metadata: { ownerReferences: null } });
    remove(simulation.state, objectOf(simulation.state, 'cp'));
    await perform(simulation, 'until orphan-machine');
    expect(gatesOf(machinesIn(simulation)[0])).toBeUndefined();
  });

  test('are taken off a Machine that is left running', async () => {
    const simulation = await given('cp=1');
    const machineTemplate = { spec: { readinessGates: [{ conditionType: 'Theirs' }] } };
    await after(simulation, { deletionPolicy: 'Orphan', machineTemplate });
    remove(simulation.state, objectOf(simulation.state, 'cp'));
    await perform(simulation, 'until orphan-machine');
    expect(gatesOf(machinesIn(simulation)[0])).toEqual(['Theirs']);
  });
});

test('a Machine says when its certificates expire, once that has been read, and follows a renewal by hand', async () => {
  const simulation = await given('cp=1');
  const { state } = simulation;
  const noted = () => machinesIn(simulation)[0].metadata.annotations[ANNOTATION.certificatesExpiry];
  await after(simulation, 'workers-down 200000', 'wait 60');
  expect(noted()).toBeUndefined();
  for (const date of ['2090-01-01T00:00:00Z', '2091-01-01T00:00:00Z']) {
    changeServer(state, serverFor(state, 'cp-1'), { expiresAt: Date.parse(date) });
    await after(simulation);
    expect(noted()).toBe(date);
  }
});

describe('a name template', () => {
  const template = '{{ .random }}-{{ .cluster.name }}';
  const nameFor = ({ state }, number) =>
    nameFromTemplate(template, objectOf(state, 'cluster').metadata, 'demo', number);
  const named = async (description) => {
    const simulation = await given(description);
    await after(simulation, { machineNaming: { template } });
    return simulation;
  };

  test('replaces no machine, and names the next ones', async () => {
    const simulation = await named('cp=3');
    expect(linesOf(simulation).filter(({ step }) => step === 'create-control-plane-machine')).toEqual([]);
    await after(simulation, 'set cp template b');
    expect(namesIn(simulation)).toEqual([4, 5, 6].map((number) => nameFor(simulation, number)));
    const numbers = machinesIn(simulation).map(({ metadata }) => metadata.annotations[ANNOTATION.machineNumber]);
    expect(numbers).toEqual(['4', '5', '6']);
  });

  test('gives no name twice after the record is lost', async () => {
    const simulation = await named('cp=1');
    await after(simulation, 'set cp template b');
    remove(simulation.state, find(simulation.state, CONFIG_MAPS, recordName('demo')));
    await after(simulation, 'set cp template a');
    expect(namesIn(simulation)).toEqual([nameFor(simulation, 3)]);
  });

  test('skips a name that is in use, although its number is not known', async () => {
    const simulation = await named('cp=1');
    await after(simulation, 'set cp template b');
    const { state } = simulation;
    amend(state, machinesIn(simulation)[0], { metadata: { annotations: { [ANNOTATION.machineNumber]: '1' } } });
    remove(state, find(state, CONFIG_MAPS, recordName('demo')));
    await after(simulation, 'set cp template a');
    expect(namesIn(simulation)).toEqual([nameFor(simulation, 3)]);
  });
});

test('rollout.before says when a machine is replaced, and nothing warns until then', async () => {
  const simulation = await given('cp=1');
  const names = namesIn(simulation);
  const passDays = (days) => after(simulation, `workers-down ${days * 86_400}`, 'wait 60');
  await after(simulation, { rollout: { before: { certificatesExpiryDays: 21 } } });
  await passDays(343);
  expect(namesIn(simulation)).toEqual(names);
  expect(findCondition(objectOf(simulation.state, 'cp'), 'CertificatesValid').reason).toBe('Valid');
  await passDays(2);
  expect(namesIn(simulation)).toEqual([expect.stringMatching(/-cp-2$/)]);
});
