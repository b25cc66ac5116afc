import { describe, expect, test } from 'vitest';
import { STEPS } from '../../functions/steps.ts';
import { CLUSTERS, MACHINES } from '../../lib/api/cluster-api.ts';
import { ETCD_CLUSTERS } from '../../lib/api/etcd-cluster.ts';
import { ANNOTATION } from '../../lib/api/names.ts';
import { patch } from '../../tools/model/api-server.ts';
import { modelClients } from '../../tools/model/clients.ts';
import { controlPlaneIn } from '../../tools/model/machine-controller.ts';
import { all, amend, merged } from '../../tools/model/objects.ts';
import { changeServer } from '../../tools/model/state.ts';
import { applyPatch } from '../../tools/plan/apply-patch.ts';
import { readLive } from '../../tools/plan/live.ts';
import { plan } from '../../tools/plan/plan.ts';
import { KEY, manifests, VERSIONS } from '../../tools/simulator/cluster/manifests.ts';
import { perform } from '../../tools/simulator/commands/perform.ts';
import { converge, tick } from '../../tools/simulator/engine/clock.ts';
import { begin, fork, linesOf } from '../../tools/simulator/engine/simulation.ts';
import { plainNames } from '../../tools/simulator/cluster/plain-names.ts';

/** The simulator stands for the live cluster. A plan sees only its management API, and is compared with what then happens. */

const UPGRADE = { etcd: { version: VERSIONS.etcd[1] }, cp: { version: VERSIONS.cp[1] } };
const built = new Map();

async function running(words) {
  if (!built.has(words)) {
    const simulation = begin(manifests(words.split(' ')));
    expect(await converge(simulation)).toBe('converged');
    built.set(words, simulation);
  }
  return fork(built.get(words));
}

const ownerOf = (state, role) => (role === 'etcd' ? all(state, ETCD_CLUSTERS)[0] : controlPlaneIn(state));
const templatesIn = (state) => all(state, { kind: 'ModelMachineTemplate' });

function liveOf(state) {
  const { kube } = modelClients(state, (send, write) => Promise.resolve(write ? expect.fail('it wrote') : send()));
  const get = (kind, name) => (kind.kind === 'Secret' ? expect.fail('it read a Secret') : kube.get(kind, name));
  return readLive({ ...kube, get }, KEY);
}

async function planOf({ state }, specs = {}) {
  const objects = Object.entries(specs).map(([role, spec]) => merged(ownerOf(state, role), { spec }));
  return plan(await liveOf(state), { objects, templates: templatesIn(state) }, state.now);
}

function apply({ state }, specs) {
  for (const [role, spec] of Object.entries(specs)) patch(state, ownerOf(state, role), KEY.name, { spec });
}

async function stepsThatFollow(simulation) {
  simulation.transcript = undefined;
  expect(await converge(simulation)).toBe('converged');
  return stepsSoFar(simulation);
}

/** The steps that leave an Event, by the names of their reasons. */
function stepsSoFar(simulation) {
  const steps = linesOf(simulation).filter(({ step }) => step && !STEPS[step].quiet && step !== 'grant-role');
  return steps.map(({ step, text }) => ({
    reason: step.replace(/(^|-)(.)/g, (...m) => m[2].toUpperCase()),
    message: text,
  }));
}

const MOVES_MACHINES = /^(Create.+Machine|AddLearner|PromoteLearner|DeleteMachine|RemoveMember|MoveLeader)$/;
const outline = (steps, wanted = /./) =>
  steps
    .filter(({ kind, reason, message }) => wanted.test(reason) && !(kind && message.startsWith('Its own')))
    .map(
      ({ reason, message }) =>
        `${reason} ${MOVES_MACHINES.test(reason) ? plainNames(message).match(/demo-\w+-\d+/)?.[0] : ''}`,
    );

describe('the plan is what then happens', () => {
  test.each([
    ['etcd=3 cp=3 zones', UPGRADE, { replaced: [3, 3], spare: 4, tolerance: 1 }],
    ['etcd=1 cp=1 waits-for-nodes', UPGRADE, { replaced: [1, 1], spare: 2, tolerance: 0 }],
    ['etcd=1 cp=1 backups', UPGRADE, { replaced: [1, 1], spare: 2, tolerance: 0 }],
    ['etcd=3 cp=3 zones', { etcd: { replicas: 1 } }, { replaced: [0, 3], spare: 1, tolerance: 0 }],
    ['cp=3', { cp: UPGRADE.cp }, { replaced: [0, 3], spare: 1, tolerance: 1 }],
    ['etcd=1 cp=3 surge', { cp: UPGRADE.cp }, { replaced: [0, 3], spare: 3, tolerance: 0 }],
    ['cp=3 no-surge', { cp: UPGRADE.cp }, { replaced: [0, 3], spare: 0, tolerance: 0 }],
    ['etcd=3 cp=2 kubeadm', UPGRADE, { replaced: [3, 2], spare: 4, tolerance: 1 }],
    ['etcd=3 cp=3 stable surge', { etcd: UPGRADE.etcd }, { replaced: [3, 0], spare: 3, tolerance: 1 }],
    ['etcd=3 cp=3 stable surge', UPGRADE, { replaced: [3, 3], spare: 6, tolerance: 1 }],
    ['etcd=1 cp=2 stable kubeadm', { etcd: UPGRADE.etcd }, { replaced: [1, 0], spare: 1, tolerance: 0 }],
    ['etcd=1 cp=2 stable kubeadm', { etcd: { endpointMode: 'Direct' } }, { replaced: [0, 2], spare: 1, tolerance: 0 }],
    ['etcd=1 cp=1', { etcd: { endpointMode: 'Stable' } }, { replaced: [0, 1], spare: 1, tolerance: 0 }],
    [
      'etcd=1 cp=1 embedded',
      { cp: { ...UPGRADE.cp, etcdClusterTemplate: { spec: UPGRADE.etcd } } },
      { replaced: [1, 1], spare: 2, tolerance: 0 },
    ],
  ])('%s: %j', async (words, specs, figures) => {
    const simulation = await running(words);
    const { steps, ending, machines, faultTolerance } = await planOf(simulation, specs);
    expect(ending).toEqual({ kind: 'settled' });
    expect({
      replaced: [machines.etcd.replaced, machines.controlPlane.replaced],
      spare: machines.spare,
      tolerance: faultTolerance.lowest,
    }).toEqual(figures);
    apply(simulation, specs);
    const real = await stepsThatFollow(simulation);
    expect(outline(steps).sort()).toEqual(outline(real).sort());
    expect(outline(steps, /Create|Delete/)).toEqual(outline(real, /Create|Delete/));
    expect(JSON.stringify(steps)).not.toMatch(/https:\/\/10\./);
  });

  test.each([
    ['etcd=1 cp=1', UPGRADE, 9],
    ['cp=3', { cp: UPGRADE.cp }, 7],
    ['etcd=1 cp=1 stable', { etcd: UPGRADE.etcd }, 4],
    ['etcd=1 cp=1 stable', { etcd: { endpointMode: 'Direct' } }, 3],
    ['etcd=3 cp=2 kubeadm', UPGRADE, 13],
  ])('%s, from the middle of a rollout', async (words, specs, stride) => {
    const simulation = await running(words);
    apply(simulation, specs);
    let tried = 0;
    for (let ticks = 1; ticks < 2 || isUnsettled(simulation); ticks++) {
      await tick(simulation);
      if (ticks % stride !== 0) continue;
      const { steps, ending } = await planOf(simulation);
      expect(ending, `after ${ticks} reconciles`).toEqual({ kind: 'settled' });
      const real = await stepsThatFollow(fork(simulation));
      expect(outline(steps, /Create|Delete/), `after ${ticks} reconciles`).toEqual(outline(real, /Create|Delete/));
      tried++;
    }
    expect(tried).toBeGreaterThan(2);
  });

  test('a rotation, from its start, from its middle, and once it is over', async () => {
    const simulation = await running('cp=1');
    const specs = { cp: { rotation: { etcd: { generation: 1 }, sa: { generation: 1 } } } };
    const KEYS_AND_MACHINES = /Rotate|Create|Delete/;
    const plans = [[0, await planOf(simulation, specs)]];
    expect(plans[0][1].assumptions).toEqual([expect.stringMatching(/You restart the Pods.* end of SignWithNew/)]);
    for (const key of ['etcd', 'sa']) await perform(simulation, `rotate ${key}`);
    simulation.transcript = undefined;
    for (const phase of ['SignWithNew', 'Complete']) {
      const phases = () => controlPlaneIn(simulation.state).status.rotations?.map((each) => each.phase);
      await converge(simulation, () => phases()?.join() === `${phase},${phase}`);
      plans.push([outline(stepsSoFar(simulation), KEYS_AND_MACHINES).length, await planOf(simulation)]);
    }
    const real = outline(stepsSoFar(simulation), KEYS_AND_MACHINES);
    expect(real).toHaveLength(12);
    for (const [done, { steps, ending }] of plans) {
      expect(ending).toEqual({ kind: 'settled' });
      expect(outline(steps, KEYS_AND_MACHINES)).toEqual(real.slice(done));
    }
  });

  test.each(['etcd=3 cp=2', 'cp=3', 'etcd=1 cp=2 kubeadm'])('%s, which does not exist yet', async (words) => {
    const { ...state } = manifests(words.split(' '));
    const objects = [all(state, CLUSTERS)[0], ownerOf(state, 'etcd'), ownerOf(state, 'cp')].filter(Boolean);
    const change = { objects: objects.map((it) => ({ ...it, status: undefined })), templates: templatesIn(state) };
    const made = await plan(await liveOf({ ...state, management: {} }), change, state.now);
    const real = await stepsThatFollow(begin(state));
    expect(made.ending).toEqual({ kind: 'settled' });
    expect(outline(made.steps, MOVES_MACHINES)).toEqual(outline(real, MOVES_MACHINES));
    expect(made.machines.after).toBe(all(state, MACHINES).length - 1);
    expect(made.assumptions).toContainEqual(expect.stringContaining('failure domains are not known'));
  });
});

const isUnsettled = ({ state }) =>
  ['etcd', 'cp'].some((role) =>
    ownerOf(state, role)?.status.conditions.some(({ type, status }) => type === 'Settled' && status === 'False'),
  );

test('a plan says that it counts on a missing acknowledgement', async () => {
  const simulation = await running('etcd=1 cp=1 stable');
  for (const line of ['stop-forwarder cp-2', 'set etcd version 3.6.5', 'wait 60']) await perform(simulation, line);
  const { ending, machines, assumptions } = await planOf(simulation);
  expect(ending).toEqual({ kind: 'settled' });
  expect([machines.etcd.deleted, machines.controlPlane.deleted]).toEqual([1, 0]);
  expect(assumptions.map(plainNames)).toContain("These machines acknowledge etcd's present endpoints: demo-cp-2.");
});

test("a plan for stable endpoints says what it assumes of adopted members' certificates", async () => {
  const simulation = await running('etcd=1 cp=1');
  for (const line of ['inherit etcdadm', 'run 30', 'confirm']) await perform(simulation, line);
  await converge(simulation);
  const { ending, machines, assumptions } = await planOf(simulation, { etcd: { endpointMode: 'Stable' } });
  expect(ending).toEqual({ kind: 'settled' });
  expect([machines.etcd.replaced, machines.controlPlane.replaced]).toEqual([0, 1]);
  expect(assumptions).toEqual(["The adopted members' certificates are valid for 127.0.0.1."]);
});

test('of two API servers, only the one that has missed the renewal of its client certificate is replaced', async () => {
  const simulation = await running('etcd=1 cp=2');
  const lines = [
    'long-certificates',
    'stop-client-timer cp-3',
    'workers-down 48000000',
    'wait 600',
    'workers-down 17000000',
  ];
  for (const line of lines) await perform(simulation, line);
  expect(outline((await planOf(simulation)).steps, /Delete/)).toEqual(['DeleteMachine demo-cp-3']);
});

test.each(['etcd=3 cp=3 zones', 'cp=3', 'etcd=3 cp=2 kubeadm'])('%s, unchanged, has no steps', async (words) => {
  expect(await planOf(await running(words), { cp: {} })).toMatchObject({ steps: [], ending: { kind: 'settled' } });
});

async function withDead(count) {
  const simulation = await running('etcd=3 cp=3 zones');
  const { state } = simulation;
  const stopped = state.servers.filter(({ role }) => role === 'etcd').slice(-count);
  for (const server of stopped) changeServer(state, server, { outage: 'etcd' });
  await tick(simulation);
  return { simulation, dead: stopped.map(({ machine }) => machine) };
}

test('a dead member is repaired, and lowers the fault tolerance', async () => {
  const { simulation, dead } = await withDead(1);
  const made = await planOf(simulation);
  expect(made).toMatchObject({ ending: { kind: 'settled' }, faultTolerance: { now: 0, lowest: 0, after: 1 } });
  expect(outline(made.steps)).toContain(`DeleteMachine ${plainNames(dead[0])}`);
  expect(made.assumptions).toEqual([`What is down stays down: ${dead[0]}.`]);
});

test('without a quorum it ends in that wait', async () => {
  const made = await planOf((await withDead(2)).simulation, UPGRADE);
  expect(made.ending.waits[0]).toMatchObject({ kind: 'EtcdCluster', reason: 'NoQuorum' });
  expect(made.machines.etcd.created).toBe(0);
});

test('a paused rollout ends in that wait, with no scheduled backup on the way', async () => {
  const etcd = { ...UPGRADE.etcd, rollout: { paused: true }, backup: { schedule: '* * * * *' } };
  const made = await planOf(await running('etcd=1 cp=1 backups'), {
    etcd,
    cp: { kubeconfig: { lifetimeSeconds: 60 } },
  });
  expect(made.ending.waits[0]).toMatchObject({ kind: 'EtcdCluster', reason: 'RolloutPaused' });
  expect(outline(made.steps, /Backup|Create|Secret/)).toEqual([]);
});

test.for([
  { azure: { account: 'company', container: 'backups', credentialsSecretRef: { name: 'login' } } },
  { gcs: { bucket: 'backups', credentialsSecretRef: { name: 'login' } } },
  { gcs: { bucket: 'backups', useCloudIdentity: true } },
])('the backup before an upgrade is assumed to succeed with %j', async (storage) => {
  const etcd = { ...UPGRADE.etcd, backup: { storage: { s3: null, ...storage } } };
  const made = await planOf(await running('etcd=1 cp=1 backups'), { etcd });
  expect(outline(made.steps, /Backup|CreateEtcd/).join()).toMatch(/^OrderBackup ,CreateEtcdMachine/);
  expect(made.ending.kind).toBe('settled');
});

test("a problem that the model can't see is named", async () => {
  const simulation = await running('cp=3');
  const conditions = [
    { type: 'Settled', status: 'False', reason: 'SecretInvalid', message: 'Bad.', observedGeneration: 1 },
  ];
  amend(simulation.state, ownerOf(simulation.state, 'cp'), { status: { conditions } });
  expect((await planOf(simulation)).assumptions).toEqual([expect.stringContaining('SecretInvalid: Bad.')]);
});

test.each(['{"version":2}', 'garbage'])('the record %s ends in a wait', async (text) => {
  const simulation = await running('etcd=1 cp=1');
  amend(simulation.state, all(simulation.state, { kind: 'ConfigMap' })[0], { data: { 'record.json': text } });
  const { steps, ending } = await planOf(simulation, UPGRADE);
  expect(steps).toEqual([]);
  expect(ending.waits).toContainEqual(expect.objectContaining({ reason: 'RecordUnreadable' }));
});

test('a template that does not exist ends in a wait', async () => {
  const cp = { machineTemplate: { spec: { infrastructureRef: { name: 'typo' } } } };
  const { ending } = await planOf(await running('cp=3'), { cp });
  expect(ending).toEqual({ kind: 'waiting', waits: [expect.objectContaining({ reason: 'TemplateNotFound' })] });
});

test('on a private network an upgrade goes through the API, and a change to Direct ends in a wait', async () => {
  const simulation = await running('etcd=1 cp=1 stable');
  for (const line of ['route lost', 'run 2']) await perform(simulation, line);
  const upgrade = await planOf(simulation, { etcd: UPGRADE.etcd });
  expect(upgrade).toMatchObject({ ending: { kind: 'settled' }, machines: { controlPlane: { replaced: 0 } } });
  expect(upgrade.assumptions).toEqual([expect.stringContaining('only through the API')]);
  const { ending } = await planOf(simulation, { etcd: { endpointMode: 'Direct' } });
  expect(ending).toEqual({ kind: 'waiting', waits: [expect.objectContaining({ reason: 'NoRoute' })] });
});

test('Secrets that a spec names are assumed, and a later rollout is left out', async () => {
  const files = [{ path: '/a', contentFrom: { secret: { name: 'extra', key: 'a' } } }];
  const specs = { etcd: { bootstrap: { files }, rollout: { after: '2999-01-01T00:00:00Z' } } };
  const made = await planOf(await running('etcd=1 cp=1'), specs);
  expect(made).toMatchObject({ ending: { kind: 'settled' }, machines: { etcd: { replaced: 1 } } });
  expect(made.assumptions).toEqual([expect.stringContaining('extra'), expect.stringContaining('2999')]);
});

test("a KubeadmControlPlane of another name, with its own hook, rolls for kubeadm's settings", async () => {
  const { state } = await running('etcd=3 cp=2 kubeadm');
  const annotations = { 'pre-terminate.delete.hook.machine.cluster.x-k8s.io/kcp-cleanup': '' };
  for (const machine of all(state, MACHINES)) amend(state, machine, { metadata: { annotations } });
  const live = await liveOf(state);
  live.controlPlane = merged(live.controlPlane, { metadata: { name: 'other' } });
  live.cluster = merged(live.cluster, { spec: { controlPlaneRef: { name: 'other' } } });
  const objects = [merged(live.controlPlane, { spec: { kubeadmConfigSpec: { preKubeadmCommands: ['true'] } } })];
  expect(await plan(live, { objects, templates: templatesIn(state) }, state.now)).toMatchObject({
    ending: { kind: 'settled' },
    machines: { etcd: { replaced: 0 }, controlPlane: { replaced: 2 } },
  });
});

test("someone else's etcd is taken to serve, on IPv6 too", async () => {
  const state = manifests(['cp=2']);
  const external = { endpoints: ['https://[fd00::1]:2379', 'https://etcd.test:4001'] };
  const spec = { kubeadmConfigSpec: { clusterConfiguration: { etcd: { external } } } };
  const made = await planOf({ state }, { cp: spec });
  expect(made).toMatchObject({ ending: { kind: 'settled' }, faultTolerance: undefined, machines: { after: 2 } });
});

test.each([
  [
    'status without members',
    (live) => (live.etcdCluster = merged(live.etcdCluster, { status: { members: null } })),
    /no etcd members/,
  ],
  ['a restore', (live) => (live.restores = [{ metadata: { name: 'back' } }]), /restore back is under way/],
  [
    'a move',
    (live) =>
      (live.etcdCluster = merged(live.etcdCluster, { metadata: { annotations: { [ANNOTATION.arriving]: '' } } })),
    /being moved/,
  ],
  ['a take-over', (live, objects) => objects.push({ ...live.controlPlane }) && delete live.controlPlane, /take-over/],
  [
    'a free Machine',
    (live) => (live.machines = [merged(live.machines[0], { metadata: { ownerReferences: null } })]),
    /take-over/,
  ],
  ['a topology', (live, objects) => objects.push(merged(live.cluster, { spec: { topology: { a: 1 } } })), /topology/],
])('%s is not predicted', async (_, alter, why) => {
  const { state } = await running('etcd=1 cp=1');
  const [live, objects] = [await liveOf(state), []];
  alter(live, objects);
  const made = await plan(live, { objects, templates: [] }, state.now);
  expect(made).toMatchObject({ steps: [], ending: { kind: 'unknown', why: expect.stringMatching(why) } });
});

test('applying removes what the last manifest had, and nothing that others wrote', () => {
  const last = {
    metadata: { annotations: { mine: 'a' } },
    spec: { replicas: 3, rollout: { after: 'x' }, list: [1, 2] },
  };
  const annotations = {
    mine: 'a',
    theirs: 'b',
    'kubectl.kubernetes.io/last-applied-configuration': JSON.stringify(last),
  };
  const stored = { metadata: { annotations }, spec: { ...last.spec, rollout: { after: 'x', paused: true }, other: 1 } };
  const result = merged(stored, applyPatch({ metadata: {}, spec: { rollout: {}, list: [2] } }, stored));
  expect(result.spec).toEqual({ rollout: { paused: true }, list: [2], other: 1 });
  expect(Object.keys(result.metadata.annotations)).toEqual(['theirs', expect.stringContaining('last-applied')]);
});

test('a plan shows the steps of a change that has to wait, and says for what', async () => {
  const simulation = await running('etcd=1 cp=1');
  const { steps } = await planOf(simulation, UPGRADE);
  for (const line of ['window cp 600 60', 'policy fleet 0']) await perform(simulation, line);
  const waiting = await planOf(simulation, UPGRADE);
  expect(waiting).toMatchObject({ steps, ending: { kind: 'settled' } });
  expect(waiting.timing).toEqual([
    expect.stringMatching(/^Healthy etcd machines .* opens at 2025-01-01T10:0/),
    expect.stringMatching(/^Healthy control-plane machines .* opens at 2025-01-01T10:0/),
    expect.stringMatching(/^RolloutPolicy fleet .* has no free place/),
  ]);
  expect((await planOf(simulation)).timing).toBeUndefined();
});
