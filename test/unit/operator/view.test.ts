import { PassThrough } from 'node:stream';
import * as fc from 'fast-check';
import { expect, test } from 'vitest';
import { emitEvent } from '../../../functions/effects/events.ts';
import { readViews } from '../../../functions/view/read.ts';
import { ADVICE } from '../../../functions/view/remedies.ts';
import { timelineOf } from '../../../functions/view/timeline.ts';
import { viewsOf } from '../../../functions/view/view.ts';
import { ANNOTATION, LABEL } from '../../../lib/api/names.ts';
import { STABLE_ENDPOINTS } from '../../../lib/etcd/member-list.ts';
import { clusterLines } from '../../../services/cli/output/status-text.ts';
import { render } from '../../../services/cli/output/terminal.ts';
import { modelClients } from '../../../tools/model/clients.ts';
import { given } from '../../../tools/simulator/commands/history.ts';
import { perform } from '../../../tools/simulator/commands/perform.ts';
import { tick } from '../../../tools/simulator/engine/clock.ts';
import { external } from '../../support/objects/api-objects.ts';
import {
  condition,
  endpoint,
  objectsOf,
  runningCluster,
  setCondition,
  SINCE,
  stableUpgrade,
} from '../../support/objects/running-cluster.ts';

function viewAfter(change, shape?) {
  const cluster = runningCluster('demo', shape);
  change(cluster);
  return viewsOf(objectsOf(cluster))[0];
}

const waiting = (owner, reason) => setCondition(owner, 'Settled', false, reason, 'Why.');

test.each([
  ['nothing', 'Settled', '', () => {}],
  ['a step', 'Working', 'Why.', ({ etcd }) => waiting(etcd, 'AddLearner')],
  ['a reason of a newer release', 'Working', 'Why.', ({ etcd }) => waiting(etcd, 'constructor')],
  ['a spec that no worker has seen', 'Working', /latest spec/, ({ etcd }) => (etcd.metadata.generation = 2)],
  [
    'no status yet',
    'Working',
    /No worker/,
    (cluster) => delete cluster.etcd.status && delete cluster.controlPlane.status,
  ],
  [
    'a learner that does not answer',
    'Settled',
    '',
    ({ members }) => members.push({ ...members[1], role: 'Learner', healthy: false }),
  ],
  ['a closed window', 'Waiting', 'Why.', ({ controlPlane }) => waiting(controlPlane, 'WaitingForWindow')],
  ['a full RolloutPolicy', 'Waiting', 'Why.', ({ etcd }) => waiting(etcd, 'WaitingForTurn')],
  ['a paused rollout', 'Paused', 'Why.', ({ controlPlane }) => waiting(controlPlane, 'RolloutPaused')],
  ['failing backups', 'Warning', 'Full.', ({ etcd }) => setCondition(etcd, 'BackupsHealthy', false, 'Failed', 'Full.')],
  [
    'an incomplete backup',
    'Warning',
    'Gone.',
    ({ etcd }) => setCondition(etcd, 'BackupsComplete', false, 'ObjectsMissing', 'Gone.'),
  ],
  ['unencrypted backups', 'Settled', '', ({ etcd }) => setCondition(etcd, 'BackupsComplete', false, 'NotEncrypted')],
  ['an unhealthy voter', 'Degraded', /demo-etcd-3/, ({ members }) => (members[2].healthy = false)],
  [
    'a pause and an unhealthy API server',
    'Degraded',
    /1 of 2/,
    ({ controlPlane }) => (waiting(controlPlane, 'Paused'), controlPlane.status.readyReplicas--),
  ],
  [
    'a booting API server',
    'Working',
    'Why.',
    ({ controlPlane }) => (waiting(controlPlane, 'MachineBooting'), controlPlane.status.readyReplicas--),
  ],
  ['a failing step', 'Blocked', 'Why.', ({ etcd }) => waiting(etcd, 'StepFailed')],
  ['no quorum', 'Down', /no quorum/, ({ etcd }) => (setCondition(etcd, 'Available', false), waiting(etcd, 'NoQuorum'))],
  ['no API', 'Down', /API/, ({ controlPlane }) => setCondition(controlPlane, 'Available', false)],
  [
    'no API during a deletion',
    'Working',
    'Why.',
    ({ controlPlane }) => {
      controlPlane.metadata.deletionTimestamp = SINCE;
      setCondition(controlPlane, 'Available', false);
      waiting(controlPlane, 'Deleting');
    },
  ],
])('a cluster with %s is %s', (_, state, summary, change) => {
  const view = viewAfter(change);
  expect([view.state, view.summary]).toEqual([
    state,
    summary instanceof RegExp ? expect.stringMatching(summary) : summary,
  ]);
});

test('a warning leaves the work in view, and a failure is never shown with work', () => {
  const alsoWith = (reason) =>
    viewAfter(({ etcd, controlPlane }) => {
      setCondition(etcd, 'BackupsHealthy', false);
      waiting(etcd, reason);
      waiting(controlPlane, 'WaitingForEtcd');
    }).also;
  expect(alsoWith('MachineBooting')).toEqual({ state: 'Working', summary: 'Why.' });
  expect(alsoWith('StepFailed')).toBeUndefined();
});

test('a wait that only refers to the other object is listed last, and each says when it began', () => {
  const { waits } = viewAfter(({ etcd, controlPlane }) => {
    waiting(etcd, 'WaitingForControlPlane');
    waiting(controlPlane, 'MachineBooting');
  });
  expect(waits).toMatchObject([
    { kind: 'ControlPlane', reason: 'MachineBooting', since: SINCE },
    { kind: 'EtcdCluster' },
  ]);
});

test('it tolerates as many failures as leave a majority of the voters', () => {
  const member = fc.record({ role: fc.constantFrom('Follower', 'Learner'), healthy: fc.boolean() });
  const property = fc.property(fc.array(member, { maxLength: 9 }), (others) => {
    const { quorum, members } = viewAfter(
      ({ members }) => members.push(...others.map((other) => ({ ...members[0], ...other }))),
      { members: 1 },
    );
    const voters = members.filter(({ role }) => role !== 'Learner');
    const hasQuorumAfter = (failures) =>
      2 * (voters.filter(({ healthy }) => healthy).length - failures) > voters.length;
    expect([hasQuorumAfter(quorum.tolerates), hasQuorumAfter(quorum.tolerates + 1)]).toEqual([true, false]);
  });
  return fc.assert(property, { seed: 8 });
});

test('a stacked API server uses its own member', () => {
  expect(viewAfter(() => {}, { stacked: true }).apiServers.map(({ uses }) => uses)).toEqual([['a1'], ['a2']]);
});

test("the endpoints of a KubeadmControlPlane's machine are known only while it is up to date", () => {
  const { apiServers } = viewAfter(({ controlPlane, servers }) => {
    Object.assign(controlPlane, { kind: 'KubeadmControlPlane', spec: external([endpoint(2), endpoint(3)]) });
    controlPlane.metadata = { ...controlPlane.metadata, labels: { [LABEL.usesEtcd]: 'demo' } };
    for (const server of servers) delete server.metadata.annotations;
    setCondition(servers[0], 'UpToDate', false);
  });
  expect(apiServers.map(({ uses }) => uses)).toEqual([undefined, ['a2', 'a3']]);
});

const [OLD_MEMBERS, NEW_MEMBERS] = [
  ['a1', 'a2', 'a3'],
  ['a4', 'a5', 'a6'],
];
const usage = ({ uses, forwarder }) => [uses, forwarder?.acknowledged];

test('a forwarder leads to the published members, and to the retiring ones until it has acknowledged', () => {
  const cluster = stableUpgrade();
  cluster.members.push({ ...cluster.members[5], id: 'a7', machine: 'demo-etcd-7', endpoint: endpoint(7) });
  // This one is from before the change of mode.
  cluster.servers[2].metadata.annotations = { [ANNOTATION.etcdEndpoints]: [1, 2, 3].map(endpoint).join() };
  expect(viewsOf(objectsOf(cluster))[0].apiServers.slice(0, 3).map(usage)).toEqual([
    [NEW_MEMBERS, true],
    [[...OLD_MEMBERS, ...NEW_MEMBERS], false],
    [OLD_MEMBERS, undefined],
  ]);
});

test("a KubeadmControlPlane's outdated machine is known to have a forwarder only if status names it", () => {
  const cluster = stableUpgrade();
  const { controlPlane, servers } = cluster;
  Object.assign(controlPlane, { kind: 'KubeadmControlPlane', spec: external([...STABLE_ENDPOINTS]) });
  controlPlane.metadata = { ...controlPlane.metadata, labels: { [LABEL.usesEtcd]: 'demo' } };
  for (const server of servers) delete server.metadata.annotations;
  setCondition(servers[2], 'UpToDate', true);
  expect(viewsOf(objectsOf(cluster))[0].apiServers.slice(0, 3).map(usage)).toEqual([
    [undefined, undefined],
    [[...OLD_MEMBERS, ...NEW_MEMBERS], false],
    [NEW_MEMBERS, true],
  ]);
});

test('status tells of stable endpoints and a private network only where there are such', () => {
  const printed = (cluster) => render(clusterLines(viewsOf(objectsOf(cluster))[0], 0), new PassThrough());
  const text = printed(stableUpgrade());
  expect(text).toMatch(/Endpoints: +stable.*\n +Access to etcd: +through the cluster's API/);
  expect(text).toMatch(/demo-cp-1 .* demo-etcd-4, demo-etcd-5, demo-etcd-6, through its forwarder +outdated *$/m);
  expect(text).toMatch(/demo-cp-2 .* demo-etcd-1, .* outdated, has not acknowledged/);
  expect(printed(runningCluster())).not.toMatch(/forwarder|Access|acknowledged/);
});

test.each([
  ['Settled', {}],
  ['Working', { upToDateReplicas: 1 }],
  ['Down', { conditions: [condition('Available', false)] }],
])('a KubeadmControlPlane is %s with %j', (state, status) => {
  const view = viewAfter(({ controlPlane }) => {
    Object.assign(controlPlane, { kind: 'KubeadmControlPlane', spec: { replicas: 2, ...external([endpoint(1)]) } });
    controlPlane.metadata = { ...controlPlane.metadata, labels: { [LABEL.usesEtcd]: 'demo' } };
    setCondition(controlPlane, 'ExternalEtcdEndpointsAvailable', true);
    Object.assign(controlPlane.status, status);
  });
  expect(view.state).toBe(state);
});

test('the next certificate is the earliest of both objects', () => {
  const { nextCertificate } = viewAfter(({ etcd, controlPlane }) => {
    etcd.status.nextCertificate = { name: 'later', expiresAt: '2031-01-01T00:00:00Z' };
    controlPlane.status.nextCertificate = { name: 'sooner', expiresAt: '2030-01-01T00:00:00Z' };
  });
  expect(nextCertificate.name).toBe('sooner');
});

test('clusters with problems come first, and Machines without an owner are not shown as a cluster', () => {
  const clusters = ['c10', 'c9', 'sick'].map((name) => runningCluster(name));
  clusters[2].members[0].healthy = false;
  const views = viewsOf([...clusters.flatMap(objectsOf), ...runningCluster('foreign').servers]);
  expect(views.map(({ name }) => name)).toEqual(['sick', 'c9', 'c10']);
});

test('a cluster whose first member still serves its boot certificate is not shown as down', async () => {
  const simulation = await given('new etcd=1 cp=1');
  for (const line of ['until etcd-1 asks', 'delay-cluster-api 60', 'wait 20']) await perform(simulation, line);
  const [{ state, waits }] = await readViews(modelClients(simulation.state).kube, { name: 'demo' });
  expect(waits.map(({ message }) => message).join()).toContain('has not installed the certificate');
  expect(state).toBe('Working');
});

test.each(['etcd=3 cp=2', 'etcd=3 cp=2 stable', 'cp=3'])(
  'an upgrade of %s shows as Working throughout',
  async (shape) => {
    const simulation = await given(shape);
    const look = async () => (await readViews(modelClients(simulation.state).kube, { name: 'demo' }))[0];
    expect(await look()).toMatchObject({ state: 'Settled', quorum: { voters: 3, tolerates: 1 } });
    if (shape.includes('etcd')) await perform(simulation, 'set etcd version 3.6.5');
    await perform(simulation, 'set cp version v1.34.3');
    const [states, reasons] = [new Set(), new Set()];
    let view = await look();
    for (let ticks = 0; view.state !== 'Settled' && ticks < 5000; ticks++, view = await look()) {
      for (const { reason } of view.waits) reasons.add(reason);
      states.add(view.state === 'Working' ? view.state : `${view.state}: ${view.summary}`);
      await tick(simulation);
    }
    expect([...states]).toEqual(['Working']);
    // A reason that has no advice is the name of a step. Only a change of members can be put off by etcd.
    expect([...reasons].filter((reason) => !(reason in ADVICE) && !/Learner|Member/.test(reason))).toEqual([]);
    expect(reasons).toContain('Reconciling');
    expect(view.state).toBe('Settled');
    const ids = view.members.map(({ id }) => id);
    expect(new Set(view.apiServers.flatMap(({ uses }) => uses))).toEqual(new Set(ids));
    expect(new Set(view.apiServers.map(({ version }) => version))).toEqual(new Set(['v1.34.3']));
  },
);

test('the machine of a one-member etcd that has died is not shown as starting', async () => {
  const simulation = await given('etcd=1 cp=1');
  for (const command of ['stop etcd-1', 'wait 30']) await perform(simulation, command);
  const [view] = await readViews(modelClients(simulation.state).kube);
  expect(view).toMatchObject({ state: 'Down', members: [], machinesWithoutMember: [{ phase: 'Unready' }] });
  expect(view.certificates.map(({ name }) => name)).toEqual(
    expect.arrayContaining([`Machine ${view.apiServers[0].name}, as etcd's client`, 'Secret demo-ca']),
  );
});

test('the timeline orders Events within a second, and separates the time in steps from the time between them', async () => {
  const events = [];
  const kube = { create: async (_, event) => events.push(event) };
  const { etcd, controlPlane } = runningCluster('with.dots');
  const start = Date.parse(SINCE);
  await emitEvent(kube, etcd, { type: 'Normal', reason: 'Second', message: '', durationMs: 200.4 }, start + 900);
  await emitEvent(kube, controlPlane, { type: 'Warning', reason: 'First', message: '' }, start + 100);
  expect(timelineOf(events)).toMatchObject([
    { reason: 'Second', kind: 'EtcdCluster', failed: false, durationMs: 200, waitedMs: 600 },
    { reason: 'First', kind: 'ControlPlane', failed: true, durationMs: undefined, waitedMs: undefined },
  ]);
});
