import { beforeAll, describe, expect, test } from 'vitest';
import { chooseNext, decide } from '../../../functions/decide.ts';
import { collectResources } from '../../../functions/features/backup/effects/resources.ts';
import { sendMemberList, updateMemberList } from '../../../functions/features/forwarders/rules.ts';
import { announceUpgrading } from '../../../functions/features/handshake/rules.ts';
import { hasLostAllEndpoints } from '../../../functions/model/api-server-pool.ts';
import { etcdPool } from '../../../functions/model/etcd-pool.ts';
import { oldListMessages } from '../../../functions/model/forwarders.ts';
import { isListCurrent, nextListNumber, wantedList } from '../../../functions/model/member-list.ts';
import { endpointsForApiServers, usersOfStableEndpoints } from '../../../functions/model/stable-endpoints.ts';
import { describeForwarderSecret } from '../../../functions/observe/forwarders.ts';
import { observe } from '../../../functions/observe/observe.ts';
import { LABEL } from '../../../lib/api/names.ts';
import { acknowledgementMessage, memberListMessage, STABLE_ENDPOINTS } from '../../../lib/etcd/member-list.ts';
import { modelClients } from '../../../tools/model/clients.ts';
import { KEY } from '../../../tools/simulator/cluster/manifests.ts';
import { given, playScript } from '../../../tools/simulator/commands/history.ts';

/** The rules for the forwarders' list, on a settled cluster with one thing changed. */

let settled, now;
beforeAll(async () => {
  const { state } = await given('etcd=3 cp=1 stable');
  settled = await observe(modelClients(state), KEY);
  now = state.now;
});

const sent = (list) => ({ message: memberListMessage(list), list });
const acknowledged = (node, list) => ({ message: acknowledgementMessage(node, list), list });
const renumbered = (list, by) => ({ ...list, number: list.number + by });

/** etcd has just been asked, and holds the list and its acknowledgement. */
function changed(change) {
  const world = structuredClone(settled.world);
  const { list } = world.forwarders;
  const [server] = world.machines.controlPlane;
  world.forwarders.messages = [sent(list), acknowledged(server.nodeName, list)];
  change({ world, forwarders: world.forwarders, list, server, node: server.nodeName });
  return world;
}

describe('what may still use an unpublished member', () => {
  const SERVER = [expect.stringMatching(/-cp-\d+$/)];
  const SECRET = ['the list in the Secret demo-etcd-forwarder'];
  const acknowledge = ({ forwarders, node }, list) => (forwarders.messages[1] = acknowledged(node, list));
  test.each([
    ['all is acknowledged', () => {}, []],
    ['only the record says so', ({ forwarders }) => delete forwarders.messages, SERVER],
    ['etcd lacks the list', ({ forwarders }) => forwarders.messages.shift(), SERVER],
    ['an earlier list is acknowledged', (it) => acknowledge(it, renumbered(it.list, -1)), SERVER],
    ['another list of that number is acknowledged', (it) => acknowledge(it, { ...it.list, clusterId: 'ab' }), SECRET],
    ['etcd has a later list', ({ forwarders, list }) => forwarders.messages.push(sent(renumbered(list, 1))), SECRET],
    ['the Secret is lost', ({ forwarders }) => delete forwarders.list, SECRET],
    ['the Secret still has the member', ({ world }) => world.record.etcd.endpoints.pop(), SECRET],
    [
      'a machine boots',
      ({ world, server }) =>
        world.machines.controlPlane.push({ name: 'new', etcdEndpoints: server.etcdEndpoints, addresses: [] }),
      ['new'],
    ],
    [
      'a machine is being created',
      ({ world }) =>
        (world.record.controlPlane.pending = { step: { step: 'create-control-plane-machine', machine: 'new' } }),
      ['new'],
    ],
  ])('when %s', (_, change, expected) => {
    expect(usersOfStableEndpoints(changed(change))).toEqual(expected);
  });
});

test.each([
  ['a list', ({ forwarders, list }) => forwarders.messages.push(sent({ ...list, number: 70 })), 71],
  [
    'an acknowledgement',
    ({ forwarders, list }) => forwarders.messages.push(acknowledged('a', { ...list, number: 80 })),
    81,
  ],
  ['the record', ({ world }) => (world.record.etcd.listDelivery.number = 90), 91],
])('the next number is above that in %s', (_, change, expected) => {
  expect(nextListNumber(changed(change))).toBe(expected);
});

test('a message with the highest possible number is ignored', () => {
  const world = changed(({ forwarders, list }) => forwarders.messages.push(sent({ ...list, number: 1e15 - 1 })));
  expect(nextListNumber(world)).toBe(world.forwarders.list.number + 1);
  expect(isListCurrent(world)).toBe(true);
});

test('a route keeps its port, a new one takes the lowest free port, and one that is left over causes no new list', () => {
  const [a, b, c] = settled.world.record.etcd.endpoints;
  const kept = { [a]: 2400, [b]: 2402, [c]: 2407 };
  const world = changed(({ list }) => (list.routes = { ...kept, 'https://10.0.0.9:2379': 2401 }));
  expect(isListCurrent(world)).toBe(true);
  world.machines.etcd.push({ addresses: ['203.0.113.1', '10.0.0.77', 'fd00::1', 'not a name'] });
  expect(isListCurrent(world)).toBe(false);
  expect(wantedList(world).routes).toEqual({ ...kept, 'https://10.0.0.77:2379': 2401 });
});

test('old lists, superseded acknowledgements and those of Nodes that are gone are removed', () => {
  let old;
  const world = changed(({ forwarders, list, node }) => {
    const earlier = renumbered(list, -1);
    const malformed = { message: { kind: 'members', name: '1', body: 'AA' } };
    old = [sent(earlier), acknowledged(node, earlier), acknowledged('gone', list), malformed];
    forwarders.messages.push(...old);
  });
  expect(oldListMessages(world)).toEqual(old.map(({ message }) => message));
  world.forwarders.messages.shift();
  expect(oldListMessages(world)).toEqual([]);
});

test.each([
  [1, false],
  [0, true],
])('the last acknowledgement of a machine is kept, and with %i of its voters left it is lost: %s', (left, expected) => {
  const world = changed(({ forwarders, list, node }) => {
    const voters = ['https://10.9.9.9:2379', ...list.voters.slice(0, left)];
    forwarders.messages[1] = acknowledged(node, { ...renumbered(list, -1), voters });
  });
  expect(oldListMessages(world)).toEqual([]);
  expect(hasLostAllEndpoints(world, world.machines.controlPlane[0])).toBe(expected);
});

function loseSecret({ world, forwarders }) {
  delete forwarders.list;
  world.record.etcd.listDelivery = { acknowledgedBy: [] };
}

const withoutLoopback = ({ world }) => (world.etcd.members[0].certificate.hosts = ['10.0.0.101']);

test.each([
  ['nothing', () => {}, undefined],
  ["an earlier release's script", ({ forwarders }) => (forwarders.isSecretCurrent = false), 'write-member-list'],
  ['a lost Secret', loseSecret, 'write-member-list'],
  [
    "a lost Secret, while etcd's messages are unreadable",
    ({ world }) => (world.forwarders = {}),
    'WaitingForAcknowledgement',
  ],
  ["someone else's Secret", ({ world }) => (world.forwarders = { secretProblem: 'taken' }), 'SecretNameTaken'],
  ['an immutable Secret', ({ forwarders }) => (forwarders.secretProblem = 'immutable'), 'SecretInvalid'],
  ['a certificate without 127.0.0.1', withoutLoopback, 'StableEndpointsUnsupported'],
])('the next decision after %s', (_, change, expected) => {
  const decision = chooseNext(decide(changed(change), now));
  expect(decision?.step ?? decision?.wait).toBe(expected);
});

test.each([
  ['a certificate without 127.0.0.1', withoutLoopback],
  ['a member with an IPv6 address', ({ world }) => (world.record.etcd.endpoints[0] = 'https://[fd00::1]:2379')],
  ['a member with a name', ({ world }) => (world.record.etcd.endpoints[0] = 'https://etcd.example:2379')],
  ["someone else's Secret", ({ world }) => (world.forwarders = { secretProblem: 'taken' })],
])('with %s, a control plane keeps the kind of endpoints that it has', (_, change) => {
  const world = changed(change);
  expect(endpointsForApiServers(world)).toEqual(STABLE_ENDPOINTS);
  world.controlPlane.spec.kubeadmConfigSpec.clusterConfiguration.etcd.external.endpoints = ['https://10.0.0.1:2379'];
  expect(endpointsForApiServers(world)).toEqual(world.record.etcd.endpoints);
});

test.each([
  ['nothing', () => {}, { isSecretCurrent: true }],
  ['another script', ({ data }) => (data['forwarder.sh'] = btoa('true')), { isSecretCurrent: false }],
  ['no owner', ({ metadata }) => delete metadata.ownerReferences, { isSecretCurrent: false }],
  ['a damaged list', ({ data }) => (data.members = btoa('number')), { list: undefined, isSecretCurrent: false }],
  ["another Cluster's label", ({ metadata }) => (metadata.labels[LABEL.clusterName] = 'b'), { secretProblem: 'taken' }],
  ['no mark of Quorate', ({ metadata }) => delete metadata.labels[LABEL.managedBy], { secretProblem: 'taken' }],
])('a Secret with %s', (_, change, expected) => {
  const secret = structuredClone(settled.forwarderSecret);
  change(secret);
  expect(describeForwarderSecret(secret, settled.world)).toMatchObject(expected);
});

test.each([
  ['3.5.21', 'v1.34.3', 'announce-upgrading'],
  ['3.5.24', 'v1.34.3', undefined],
  ['3.5.10', 'v1.33.4', undefined],
])('an upgrade of etcd from %s, with Kubernetes going from v1.33.4 to %s, leads to %s', (from, kubernetes, step) => {
  const world = changed(({ world: { etcd, etcdCluster, controlPlane } }) => {
    for (const member of etcd.members) member.version = from;
    etcdCluster.spec.version = '3.5.33';
    controlPlane.spec.version = kubernetes;
  });
  expect(announceUpgrading(etcdPool(world, world.etcdCluster, now))?.step).toBe(step);
});

test("a member that stays because the list can't be written is reported with that cause", async () => {
  const { state } = await playScript(
    'given etcd=1 cp=1 stable\nstop-forwarder cp-2\nset etcd version 3.6.5\nwait 60\nexpect unacknowledged cp-2',
  );
  const { world } = await observe(modelClients(state), KEY);
  expect(decide(world, state.now).etcd.wait).toBe('WaitingForAcknowledgement');
  const taken = { ...world, forwarders: { secretProblem: 'taken' } };
  expect(decide(taken, state.now).etcd.wait).toBe('SecretNameTaken');
});

test('a backup of a KubeadmControlPlane leaves the Secret out, and does not miss it', async () => {
  const { state } = await given('etcd=1 cp=1 kubeadm stable');
  const clients = modelClients(state);
  const observation = await observe(clients, KEY);
  expect(JSON.stringify(observation.world.controlPlane.spec)).toContain('demo-etcd-forwarder');
  const { items, missing } = await collectResources(clients.kube, observation);
  expect(items.map(({ metadata }) => metadata.name)).not.toContain('demo-etcd-forwarder');
  expect(missing).toEqual([]);
});

test('a list with a member that is gone is neither written nor sent', () => {
  const rules = [
    [updateMemberList, ({ forwarders }) => delete forwarders.list, 'write-member-list'],
    [sendMemberList, ({ forwarders }) => (forwarders.messages = []), 'send-member-list'],
  ];
  for (const [rule, change, step] of rules) {
    const world = changed(change);
    expect(rule({ world }).step).toBe(step);
    world.etcd.members.pop();
    expect(rule({ world })).toBeUndefined();
  }
});

test('a settled cluster reads its lists only in the minute in which it reads all messages', async () => {
  const { state } = await given('etcd=3 cp=1 stable');
  const messagesAt = async (minute) => {
    state.now += 600_000 - (state.now % 600_000) + minute * 60_000;
    return (await observe(modelClients(state), KEY)).world.forwarders.messages?.map(({ message }) => message.kind);
  };
  expect(await messagesAt(5)).toBeUndefined();
  expect((await messagesAt(0)).toSorted()).toEqual(['acknowledged', 'members']);
});

test('a change to Direct leaves no list in etcd, and the Secret is no longer read', async () => {
  const { state } = await playScript('given etcd=3 cp=1 stable\nset etcd endpoint-mode Direct\nconverge');
  expect(state.etcds.flatMap(({ roles = [] }) => roles)).toEqual([]);
  expect((await observe(modelClients(state), KEY)).world.forwarders).toBeUndefined();
});
