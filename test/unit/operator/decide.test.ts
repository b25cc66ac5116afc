import { describe, expect, test } from 'vitest';
import { chooseNext, decide } from '../../../functions/decide.ts';
import { removeMember } from '../../../functions/features/membership/quorum.ts';
import { firstOf, pollAfter, wait } from '../../../functions/model/decision.ts';
import { hasMoved, memberAt } from '../../../functions/model/members.ts';
import { observe } from '../../../functions/observe/observe.ts';
import { ANNOTATION, HOLD } from '../../../lib/api/names.ts';
import { modelClients } from '../../../tools/model/clients.ts';
import { KEY } from '../../../tools/simulator/cluster/manifests.ts';
import { given } from '../../../tools/simulator/commands/history.ts';

const summary = (decision) => decision?.step ?? decision?.wait ?? 'nothing';

describe('removing the first member', () => {
  /** `h` is a healthy voter, `d` a dead one and `l` a learner. The capital leads. */
  test.each([
    ['hHh', 'remove-member'],
    ['Hhh', 'move-leader'],
    ['dHh', 'remove-member'],
    ['hHd', 'QuorumAtRisk'],
    ['Hhd', 'QuorumAtRisk'],
    ['hH', 'remove-member'],
    ['H', 'QuorumAtRisk'],
    ['Hl', 'QuorumAtRisk'],
    ['lH', 'remove-member'],
    ['Dhh', 'LeaderUnreachable'],
    ['hHhd', 'remove-member'],
    ['hHhdd', 'QuorumAtRisk'],
    ['dHhhd', 'remove-member'],
  ])('of %s: %s', (letters, expected) => {
    const members = letters.split('').map((letter, id) => ({
      id,
      leader: /[A-Z]/.test(letter),
      learner: letter === 'l',
      healthy: !/d/i.test(letter),
    }));
    const [machine, ...successors] = members.map((member) => ({ name: `m${member.id}`, member }));
    expect(summary(removeMember({ members }, members[0], machine, successors))).toBe(expected);
  });
});

test.each([
  ['its peer URL', '10.0.0.1', '10.0.0.1', ['10.0.0.1'], 'there'],
  ['any of its addresses', '10.0.0.1', '10.0.0.1', ['192.0.2.1', '10.0.0.1'], 'there'],
  ['another spelling', '[fd00::1]', '[fd00::1]', ['FD00:0:0:0:0:0:0:1'], 'there'],
  ['its client URL alone', '10.0.0.1', '10.0.0.2', ['10.0.0.2'], 'moved'],
  ['a longer address', '10.0.0.1', '10.0.0.1', ['10.0.0.10'], 'none'],
  ['no address', '10.0.0.1', '10.0.0.1', [], 'none'],
])('a machine and a member, by %s', (_, peer, client, addresses, expected) => {
  const members = [{ peerUrls: [`https://${peer}:2380`], endpoint: `https://${client}:2379` }];
  const member = memberAt({ members }, addresses);
  expect(member ? (hasMoved(member, addresses) ? 'moved' : 'there') : 'none').toBe(expected);
});

describe('a settled cluster, with one thing changed', () => {
  const annotate = (object, name, value = '') =>
    (object.metadata.annotations = { ...object.metadata.annotations, [name]: value });
  const pend = (world, age) =>
    (world.record.etcd.pending = { step: { step: 'remove-member', member: 'gone' }, at: world.now - age });

  test.each([
    ['nothing', () => {}, 'nothing'],
    ['no Cluster', (world) => delete world.cluster, 'ClusterNotFound'],
    ['a damaged record', (world) => (world.recordProblem = 'damaged'), 'RecordUnreadable'],
    ["someone else's Machine", (world) => (world.machines.etcd[0].ours = false), 'ForeignMachines'],
    ["etcd's CA is lost", (world) => delete world.secrets['managed-etcd'], 'SecretNotFound'],
    ['the kubeconfig is lost', (world) => delete world.secrets.kubeconfig, 'issue-secret'],
    ['a certificate is half spent', (world) => (world.secrets.kubeconfig.renewAt = world.now), 'issue-secret'],
    ['a stale upgrading', (world) => annotate(world.etcdCluster, ANNOTATION.upgrading), 'clear-upgrading'],
    [
      'a stale upgrade-complete',
      (world) => annotate(world.etcdCluster, ANNOTATION.upgradeComplete),
      'clear-upgrade-complete',
    ],
    ['a stale hold', (world) => annotate(world.controlPlane, ANNOTATION.paused, HOLD), 'lift-hold'],
    ["a person's pause", (world) => annotate(world.controlPlane, ANNOTATION.paused), 'Paused'],
    ["the hold's value on the EtcdCluster", (world) => annotate(world.etcdCluster, ANNOTATION.paused, HOLD), 'Paused'],
    ['a stale retiring label', (world) => (world.machines.etcd[0].retiring = true), 'mark-retiring'],
    ['a claim that may be in flight', (world) => pend(world, 7999), 'StepInFlight'],
    ['a claim that cannot be', (world) => pend(world, 8000), 'release-claim'],
    ['an alarm', (world) => (world.etcd.alarms = ['NOSPACE']), 'EtcdAlarm'],
    ['a new etcd version', (world) => (world.etcdCluster.spec.version = '3.6.5'), 'announce-upgrading'],
    ['a new Kubernetes version', (world) => (world.controlPlane.spec.version = 'v1.34.3'), 'sync-kubeadm-config'],
  ])('%s', async (_, change, expected) => {
    const { state } = await given('etcd=3 cp=1');
    const world = { ...structuredClone((await observe(modelClients(state), KEY)).world), now: state.now };
    change(world);
    expect(summary(chooseNext(decide(world, state.now)))).toBe(expected);
  });
});

test('a step beats any wait, and the first wait takes the shortest delay', () => {
  const waits = [undefined, wait('Soaking', '', 900), wait('EtcdAlarm', ''), wait('NoQuorum', '', 200)];
  expect(firstOf(waits)).toMatchObject({ wait: 'Soaking', afterMs: 200 });
  expect(firstOf([...waits, { step: 'adopt' }])).toEqual({ step: 'adopt' });
});

test.each([
  [0, 200],
  [20_000, 1000],
  [3_600_000, 5000],
])('a wait that has lasted %i ms polls every %i ms', (age, expected) => {
  expect(pollAfter(0, age)).toBe(expected);
});
