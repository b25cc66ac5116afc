import { expect, test } from 'vitest';
import { create, patch } from '../../tools/model/api-server.ts';
import { transitionsOf } from '../../tools/model/transitions.ts';
import { all, amend, find } from '../../tools/model/objects.ts';
import { MACHINES } from '../../lib/api/cluster-api.ts';
import { ANNOTATION } from '../../lib/api/names.ts';
import { findCondition } from '../../lib/kube/objects.ts';
import { CRDS, SECRETS } from '../../lib/kube/resources.ts';
import { copyOf, shuffled } from '../../tools/simulator/cluster/copies.ts';
import { converge } from '../../tools/simulator/engine/clock.ts';
import { perform } from '../../tools/simulator/commands/perform.ts';
import { given } from '../../tools/simulator/commands/history.ts';
import { fork, transcriptOf } from '../../tools/simulator/engine/simulation.ts';
import { hasKubeadm, KINDS, machinesOf, objectOf, ROLES, serverFor } from '../../tools/simulator/cluster/queries.ts';
import { runWorker } from '../../tools/simulator/engine/worker.ts';
import { KEY } from '../../tools/simulator/cluster/manifests.ts';

const UPGRADES = [
  ['etcd=3 cp=3', ['set etcd version 3.6.5', 'set cp version v1.34.3']],
  ['etcd=3 cp=2 kubeadm', ['set etcd version 3.6.5']],
  ['etcd=1 cp=1 embedded', ['set etcd version 3.6.5', 'set cp version v1.34.3']],
  ['etcd=1 cp=1 stable', ['set etcd version 3.6.5', 'set cp version v1.34.3']],
  ['cp=3', ['set cp version v1.34.3']],
];

/** Restores the objects one by one, with the Cluster unpaused. After each, Cluster API and Quorate do all that they can. */
async function restore(simulation, seed, wanted = () => true) {
  const { state } = simulation;
  const { [CRDS.kind]: definitions, ...rest } = state.management;
  state.management = { [CRDS.kind]: definitions };
  for (const object of shuffled(Object.values(rest).flat().filter(wanted), seed)) {
    // A backup tool leaves alone what exists.
    if (find(state, object, object.metadata.name)) continue;
    const made = create(state, object, copyOf(object));
    if (made.kind === 'Cluster')
      amend(state, made, { status: { initialization: { infrastructureProvisioned: true } } });
    for (const { name, run } of transitionsOf(state)) if (/shows its|is initialised/.test(name)) run();
    while ((await runWorker(simulation))?.kind === 'stepped');
  }
}

const owners = (state) => ROLES.flatMap((role) => objectOf(state, role) ?? []);
const keys = (state) =>
  ['ca', 'sa', 'proxy', 'etcd', 'managed-etcd'].map((purpose) => find(state, SECRETS, `demo-${purpose}`)?.data);

test.each(UPGRADES)('%s, restored in any order at each reconcile of an upgrade, carries on', async (cluster, edits) => {
  const undisturbed = await given(cluster);
  for (const line of edits) await perform(undisturbed, line);
  const stages = [];
  await converge(undisturbed, () => void stages.push(fork(undisturbed)));
  expect(stages.length).toBeGreaterThan(30);

  for (const [seed, simulation] of stages.entries()) {
    const { state } = simulation;
    await restore(simulation, seed);
    const ending = await converge(simulation);
    const transcript = `reconcile ${seed}\n${transcriptOf(simulation)}`;
    expect(ending, transcript).toBe('converged');
    expect(keys(state), transcript).toEqual(keys(undisturbed.state));
    expect(state.etcds, transcript).toHaveLength(1);
    expect(state.provider.made, transcript).toBe(undisturbed.state.provider.made);
    // A KubeadmControlPlane's own controller adopts its objects again.
    if (hasKubeadm(state)) continue;
    const kept = [...ROLES.flatMap((role) => machinesOf(state, role)), ...all(state, SECRETS)];
    expect(
      kept.filter(({ metadata }) => !metadata.ownerReferences?.length),
      transcript,
    ).toEqual([]);
  }
});

test.each([
  ['Machine', (state) => serverFor(state, 'etcd-2').machine],
  ['ConfigMap', () => 'demo-quorate-record'],
])('a %s that never arrives is named, and a person can go on without it', async (kind, nameIn) => {
  const simulation = await given('etcd=3 cp=1');
  const { state } = simulation;
  const name = nameIn(state);
  if (kind === 'Machine') state.servers = state.servers.filter(({ machine }) => machine !== name);
  await restore(simulation, 1, (object) => object.kind !== kind || object.metadata.name !== name);
  await perform(simulation, 'wait 600');
  for (const owner of owners(state)) {
    const message = expect.stringContaining(`waits for: ${kind} ${name}. `);
    expect(findCondition(owner, 'Settled')).toMatchObject({ reason: 'Arriving', message });
  }

  for (const role of ROLES)
    patch(state, KINDS[role], KEY.name, { metadata: { annotations: { [ANNOTATION.arriving]: null } } });
  expect(await converge(simulation), transcriptOf(simulation)).toBe('converged');
  expect(state.etcds).toHaveLength(1);
});

test('a Cluster that is deleted before all its objects are restored is removed, with its machines', async () => {
  const simulation = await given('etcd=3 cp=1');
  await restore(simulation, 1, ({ kind, metadata }) => kind !== 'ConfigMap' && metadata.name !== 'worker');
  await perform(simulation, 'delete-cluster');
  await perform(simulation, 'wait 100');
  expect([simulation.state.servers, objectOf(simulation.state, 'cluster')], transcriptOf(simulation)).toEqual([
    [],
    undefined,
  ]);
});

test('a Secret that arrives just too late to be waited for gets its owner too', async () => {
  const simulation = await given('etcd=1 cp=1');
  const secret = () => find(simulation.state, SECRETS, 'demo-etcd');
  const { ownerReferences } = secret().metadata;
  amend(simulation.state, secret(), { metadata: { ownerReferences: null } });
  expect(await converge(simulation), transcriptOf(simulation)).toBe('converged');
  expect(secret().metadata.ownerReferences).toEqual(ownerReferences);
});

test('etcd Machines name a placeholder Node only while a move is asked for, and not once they are deleted', async () => {
  const simulation = await given('etcd=3 cp=1');
  const { state } = simulation;
  const ask = async (value) => {
    patch(state, KINDS.etcd, KEY.name, { metadata: { annotations: { [ANNOTATION.prepareMove]: value } } });
    expect(await converge(simulation), transcriptOf(simulation)).toBe('converged');
    return machinesOf(state, 'etcd').flatMap(({ status }) => status.nodeRef?.name ?? []);
  };
  expect(new Set(await ask('')).size).toBe(3);

  // With a Node's name, Cluster API would wait for the API in order to drain it.
  const { machine } = serverFor(state, 'etcd-2');
  await perform(simulation, 'balancer down');
  await perform(simulation, 'stop etcd-2');
  await perform(simulation, 'delete etcd-2');
  await perform(simulation, 'wait 60');
  expect(find(state, MACHINES, machine)).toBeUndefined();
  await perform(simulation, 'balancer up');
  expect(await ask(null)).toEqual([]);
});
