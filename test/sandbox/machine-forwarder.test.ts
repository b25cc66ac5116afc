import { once } from 'node:events';
import { createServer } from 'node:net';
import { PortForward } from '@kubernetes/client-node';
import { afterAll, beforeAll, expect, onTestFinished, test, vi } from 'vitest';
import { acknowledgementMessage, memberListMessage, STABLE_ENDPOINTS } from '../../lib/etcd/member-list.ts';
import { CONFIG_MAPS } from '../../lib/kube/resources.ts';
import { forwarderCommand, forwarderFiles, forwarderSecretData } from '../../lib/kubeadm/etcd-forwarder.ts';
import { Iptables } from '../../tools/sandbox/machine/network/iptables.ts';
import { RULES_FILE } from '../../tools/sandbox/machine/image/network.ts';
import { ensurePrograms } from '../../tools/sandbox/programs/programs.ts';
import { etcdData, externalEtcd, kubeadmData } from '../support/objects/machine-inputs.ts';
import { createMachineGroup, SOON } from '../support/programs/machine-group.ts';
import { forwardingToVoters, membersInRules } from '../support/sandbox/forwarders.ts';

// One cluster's life, in order.

const ROUTE = 2400;
let group, first, second, server, list;

beforeAll(async () => {
  group = await createMachineGroup(await ensurePrograms(), "quorate forwarder's ");
  first = group.boot('etcd-1', etcdData());
  await group.certify(first);
  const etcd = group.etcd(first.clientUrl);
  second = group.boot('etcd-2', etcdData({}, { kind: 'join', endpoints: [first.clientUrl] }, 'etcd-2'));
  await group.certify(second, etcd);
  await etcd.addLearner(`https://${second.address}:2380`);
  const { id } = (await etcd.listMembers()).find((member) => member.learner);
  await vi.waitFor(() => etcd.promote(id), SOON);
  const { clusterId } = await etcd.status();
  list = { number: 1, clusterId, voters: [first.clientUrl], routes: { [second.clientUrl]: ROUTE } };
});
afterAll(() => group?.close());

const forwarded = () => membersInRules(server.read(RULES_FILE));
const acknowledges = (wanted) =>
  expect
    .poll(() => group.etcd(first.clientUrl).listMessages(), SOON)
    .toContainEqual(acknowledgementMessage('cp-1', wanted));
const idOf = async (member) => (await group.etcd(member.clientUrl).status()).id;

/** A client of etcd whose connections go through the API, to a port of the control-plane machine. */
async function throughApi(port) {
  const forward = new PortForward(group.kube().config);
  const relay = createServer((socket) => {
    socket.on('error', () => {});
    forward
      .portForward('kube-system', 'kube-apiserver-cp-1', [port], socket, null, socket)
      .then((tunnel) => once(tunnel, 'close'))
      .catch(() => {})
      .finally(() => socket.destroy());
  });
  await once(relay.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => void relay.close());
  return group.etcd(`https://127.0.0.1:${relay.address().port}`);
}

test("an API server starts on the stable endpoints, and its forwarder acknowledges in its Node's name", async () => {
  const data = forwarderSecretData(list);
  const spec = externalEtcd(STABLE_ENDPOINTS);
  spec.files = forwarderFiles('any').map(({ path, contentFrom }) => ({
    path,
    encoding: 'base64',
    content: btoa(data[contentFrom.secret.key]),
  }));
  spec.preKubeadmCommands = [forwarderCommand(spec)];
  server = group.boot('cp-1', kubeadmData({ spec, endpoint: group.endpoint }));
  await server.booted;
  expect(forwarded()).toEqual([first.clientUrl]);
  expect(server.read('cloud-init.log')).not.toContain('does not serve');
  await acknowledges(list);
});

test('a port-forward follows the rules for a stable port and for a route', async () => {
  expect((await (await throughApi(2392)).status()).id).toBe(await idOf(first));
  expect((await (await throughApi(ROUTE)).status()).id).toBe(await idOf(second));
});

test('a new list moves the open connections, so that the API server outlives its first member', async () => {
  const next = { ...list, number: 2, voters: [second.clientUrl] };
  const [open, old] = [await throughApi(2391), group.etcd(first.clientUrl)];
  const [firstId, secondId] = [(await open.status()).id, await idOf(second)];
  await old.leaveMessage(memberListMessage(next));
  await acknowledges(next);
  expect(forwarded()).toEqual([second.clientUrl]);
  await expect.poll(async () => (await open.status()).id, SOON).toBe(secondId);

  await old.moveLeader(secondId);
  await vi.waitFor(() => group.etcd(second.clientUrl).remove(firstId), SOON);
  await first.stop();
  for (const name of ['a', 'b', 'c'])
    await group.kube().create(CONFIG_MAPS, { metadata: { namespace: 'default', name } });
});

test("the chaos rounds' check finds a stable port that leads to a member that has been removed", async () => {
  const clusterWith = (voter) => ({
    processes: () => [{ machine: 'cp-1' }],
    fileOn: (_, path) => server.read(path),
    members: async () => [{ learner: false, clientUrls: [voter.clientUrl] }],
  });
  await forwardingToVoters(clusterWith(second), async () => {});
  await forwardingToVoters(clusterWith(first), async (broken) => broken.add(second.clientUrl));
  await expect(forwardingToVoters(clusterWith(first), async () => {})).rejects.toMatchObject({
    actual: [{ machine: 'cp-1', member: second.clientUrl }],
  });
});

test('iptables follows a jump, checks for a rule, and restores all lines or none', () => {
  const iptables = new Iptables();
  const rules = (member) => `*nat\n:OWN - [0:0]\n-A OWN -p tcp --dport 2391 -j DNAT --to-destination ${member}:2379\n`;
  const check = () => iptables.run(['-w', '5', '-t', 'nat', '-C', 'OUTPUT', '-j', 'OWN']);
  iptables.restore(`${rules('127.1.1.1')}COMMIT`);
  expect(iptables.destinationOf(2391)).toBeUndefined();
  expect(check).toThrow('Bad rule');

  iptables.restore(`${rules('127.1.1.2')}-I OUTPUT -j OWN\nCOMMIT`);
  expect(check).not.toThrow();
  expect(() => iptables.restore(`${rules('127.1.1.3')}-D OUTPUT -j OTHER\nCOMMIT`)).toThrow('Bad rule');
  expect(iptables.destinationOf(2391)).toEqual({ host: '127.1.1.2', port: 2379 });
  expect(iptables.destinationOf(2392)).toBeUndefined();
});
