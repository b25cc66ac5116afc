import { once } from 'node:events';
import { mkdirSync, readFileSync, renameSync, rmSync } from 'node:fs';
import { afterAll, beforeAll, expect, onTestFailed, onTestFinished, test } from 'vitest';
import { ETCD_CLIENT_FILES } from '../../lib/api/kubeadm-config.ts';
import {
  acknowledgementMessage,
  formatMemberList,
  memberListMessage,
  STABLE_ENDPOINTS,
} from '../../lib/etcd/member-list.ts';
import { certificateMessage, roleName } from '../../lib/etcd/messages.ts';
import { API_SERVERS, renewalCommand } from '../../lib/kubeadm/renew-etcd-client.ts';
import { signCertificate } from '../../lib/pki/certificates.ts';
import { publicKeyPem } from '../../lib/pki/keys.ts';
import { ensurePrograms } from '../../tools/sandbox/programs/programs.ts';
import { etcdCa, etcdClient } from '../support/objects/machine-inputs.ts';
import { createForwarderNetwork } from '../support/programs/forwarder-network.ts';

// The real script, iptables, ss and etcd, without systemd or an API server. A watch stands for an API server's connection.

const NOBODY = 'https://192.0.2.200:2379';
const MANIFEST = '/etc/kubernetes/manifests/kube-apiserver.yaml';
let network, a, b, c, foreign;

beforeAll(async () => {
  network = await createForwarderNetwork(Object.values((await ensurePrograms()).etcd).at(-1));
  [[a, b, c], [foreign]] = await Promise.all([network.startEtcd(3), network.startEtcd(1)]);
});
afterAll(() => network?.close());

const eventually = (read) => expect.poll(() => read(), { timeout: 30_000, interval: 250 });
const listOf = (number, members, more = {}) => ({
  number,
  clusterId: a.clusterId,
  voters: members.map(({ url }) => url),
  routes: {},
  ...more,
});
const roles = async () => (await a.call(a.url, 'auth/role/list')).roles ?? [];
const leave = (message) => a.call(a.url, 'auth/role/add', { name: roleName(message) });
const removeRole = (role) => a.call(a.url, 'auth/role/delete', { role });
const acknowledgement = (machine, list) => roleName(acknowledgementMessage(machine.node, list));
const acknowledges = (machine, list) => eventually(roles).toContain(acknowledgement(machine, list));

async function memberAt(machine, url) {
  const { header } = await machine.call(url, 'maintenance/status').catch(() => ({}));
  return [a, b, c, foreign].find(({ id }) => id === header?.member_id)?.url;
}
const leadsTo = (machine) => Promise.all(STABLE_ENDPOINTS.map((url) => memberAt(machine, url)));
const urls = (...members) => members.map(({ url }) => url);

async function watchAll(machine) {
  const watches = STABLE_ENDPOINTS.map((url) => machine.watch(url));
  await eventually(() => watches.every(({ output }) => output.includes('created'))).toBe(true);
  return () => watches.map(({ isRunning }) => isRunning);
}

function serve(machine) {
  const service = machine.serve();
  onTestFailed(() => console.log(service.output));
  onTestFinished(async () => {
    await service.end();
    for (const role of await roles()) await removeRole(role);
  });
  return service;
}

async function running(list, files = {}) {
  const machine = await network.addMachine(list);
  machine.write(files);
  expect(await machine.install()).not.toContain('does not serve');
  machine.joinAsNode();
  const service = serve(machine);
  await acknowledges(machine, list);
  return { ...machine, service };
}

/** The forwarder leaves a missing acknowledgement again, after it has read all other messages. */
async function readsMessages(machine, list) {
  await removeRole(acknowledgement(machine, list));
  await acknowledges(machine, list);
}

test('before kubeadm runs, every port leads to a voter that serves this cluster', async () => {
  const machine = await network.addMachine(listOf(1, [a, foreign, { url: NOBODY }]));
  const external = { caFile: "/srv/it's a.ca", certFile: '/srv/$cert', keyFile: '/srv/key' };
  mkdirSync(`${machine.root}/srv`);
  for (const name in external) renameSync(machine.root + ETCD_CLIENT_FILES[name], machine.root + external[name]);
  await machine.install({ clusterConfiguration: { etcd: { external } } });
  expect(await leadsTo(machine)).toEqual(urls(a, a, a));

  machine.joinAsNode();
  serve(machine);
  await acknowledges(machine, listOf(1, [a, foreign, { url: NOBODY }]));
});

test("its requests add no warning to etcd's log", async () => {
  const machine = await network.addMachine(listOf(1, [a, b, c]));
  const warnings = () => [a, b, c].map(({ etcd }) => etcd.output.split('ignoring common name').length - 1);
  const before = warnings();
  await machine.install();
  // The test's own requests do cause that warning, and the log is written in order.
  await Promise.all([a, b, c].map((member) => member.call(member.url, 'auth/role/list')));
  await eventually(warnings).toEqual(before.map((count) => count + 1));
});

test('it follows a new list, and closes only the connections to a member that has left before it acknowledges', async () => {
  const machine = await running(listOf(1, [a, b, c]));
  expect(await leadsTo(machine)).toEqual(urls(a, b, c));
  const open = await watchAll(machine);

  await leave(memberListMessage(listOf(2, [a, c])));
  await acknowledges(machine, listOf(2, [a, c]));
  expect(open()).toEqual([true, false, true]);
  expect(await leadsTo(machine)).toEqual(urls(a, a, c));

  await leave(memberListMessage(listOf(3, [a, b, c])));
  await acknowledges(machine, listOf(3, [a, b, c]));
  expect(open()).toEqual([true, false, true]);
});

test('no write fails when the ports move under clients that never pause', async () => {
  const machine = await running(listOf(1, [a]));
  const script = `${import.meta.dirname}/../bench/forwarder-client.ts`;
  const writer = machine.start([process.execPath, script, 'writer', machine.root, a.url]);
  await eventually(() => machine.sh('ss -Htn state established dport = :2393')).not.toBe('');
  for (const [index, member] of [b, c, a, b].entries()) {
    await leave(memberListMessage(listOf(2 + index, [member])));
    await acknowledges(machine, listOf(2 + index, [member]));
  }
  writer.child.stdin.end();
  await once(writer.child, 'close');
  console.log(writer.output);
  expect(JSON.parse(writer.output)).toMatchObject({ writes: expect.toSatisfy((count) => count > 100), failed: 0 });
});

test.for(['SIGTERM', 'SIGKILL'])(
  "after a %s in mid-move, the API server's requests are not held for good",
  async (signal) => {
    // This takes the place of the pause during which they are held.
    const sleep = '#!/bin/sh\n[ "$1" = .7 ] && set -- 600\nPATH=${PATH#*:} exec sleep "$@"\n';
    const machine = await running(listOf(1, [a]), { '/bin/sleep': sleep, [MANIFEST]: '    - --secure-port=8443\n' });
    const held = () => machine.sh('iptables -t mangle -S QUORATE-HOLD');
    await watchAll(machine);
    await leave(memberListMessage(listOf(2, [b])));
    await eventually(held).toContain('--dport 8443');
    process.kill(-machine.service.child.pid, signal);
    await machine.service.exited;
    if (signal === 'SIGKILL') {
      rmSync(`${machine.root}/bin/sleep`);
      serve(machine);
      await acknowledges(machine, listOf(2, [b]));
    }
    expect(await held()).not.toContain('DROP');
  },
);

test('the ports spread out when one member becomes three', async () => {
  const machine = await running(listOf(1, [b]));
  await leave(memberListMessage(listOf(2, [a, b, c])));
  await acknowledges(machine, listOf(2, [a, b, c]));
  expect(new Set(await leadsTo(machine))).toEqual(new Set(urls(a, b, c)));
});

test.for([
  {
    fault: 'has no quorum',
    begin: () => c.sh('for end in s d; do iptables -A INPUT -p tcp --${end}port 2380 -j DROP; done'),
    end: () => c.sh('iptables -F INPUT'),
  },
  { fault: 'hangs', begin: () => c.etcd.child.kill('SIGSTOP'), end: () => c.etcd.child.kill('SIGCONT') },
])('a member that $fault is taken out of use', async ({ fault, begin, end }) => {
  const machine = await running(listOf(1, [a, b, c]));
  const open = await watchAll(machine);
  onTestFinished(async () => {
    await end();
    // After a partition, etcd 3.4 serves writes again some seconds before it serves reads.
    for (const { call, url } of [c, a, b]) await eventually(() => call(url, 'kv/range', { key: 'AA==' })).toBeDefined();
  });
  await begin();
  const began = performance.now();
  await eventually(open).toEqual([true, true, false]);
  console.log(`A member that ${fault} was out of use after ${Math.round(performance.now() - began)} ms.`);
  expect(await leadsTo(machine)).toEqual(urls(a, b, a));
});

test('it keeps its members, and does not acknowledge, while no voter of a new list answers', async () => {
  const machine = await running(listOf(1, [a, b, c]));
  const open = await watchAll(machine);
  const unreachable = listOf(2, [{ url: NOBODY }]);
  await leave(memberListMessage(unreachable));
  await eventually(() => machine.service.output).toContain('192.0.2.200:2379 does not serve');
  await leave(memberListMessage(listOf(3, [a, b, c])));
  await acknowledges(machine, listOf(3, [a, b, c]));
  expect(await roles()).not.toContain(acknowledgement(machine, unreachable));
  expect(open()).toEqual([true, true, true]);
});

test('it ignores old, foreign and malformed lists', async () => {
  const list = listOf(5, [a, b, c]);
  const machine = await running(list);
  const text = (number) => formatMemberList(listOf(number, [a]));
  const raw = (name, content) => ({ kind: 'members', name, body: Buffer.from(content).toString('base64') });
  for (const message of [
    memberListMessage(listOf(4, [a])),
    memberListMessage(listOf(5, [a])),
    memberListMessage(listOf(6, [a], { clusterId: foreign.clusterId })),
    memberListMessage(listOf(7, [a], { clusterId: undefined })),
    memberListMessage(listOf(8, [])),
    raw('9', text(10)),
    raw('011', text('011')),
    raw('12', `${text(12)}more\n`),
    raw('13', text(13).trim()),
    raw('14', text(14).replace('voter', 'vo\0ter')),
    raw('9'.repeat(20), text('9'.repeat(20))),
    raw('x', text(15)),
    { kind: 'members', name: '16', body: '* not base64' },
  ]) {
    await leave(message);
  }
  await readsMessages(machine, list);
  expect(machine.service.output).toBe('');
  expect(await leadsTo(machine)).toEqual(urls(a, b, c));

  await leave(memberListMessage(listOf(10, [b])));
  await leave(memberListMessage(listOf(9, [c])));
  await acknowledges(machine, listOf(10, [b]));
});

test('routes lead to any etcd machine, and one that is unusable spoils no other', async () => {
  const port = (number) => `https://127.0.0.1:${number}`;
  const machine = await running(listOf(1, [a], { routes: { [b.url]: 2401 } }), {
    '/bin/getent': `#!/bin/sh\n[ "$2" = c.example ] && echo ${c.address} STREAM\n`,
  });
  expect(await memberAt(machine, port(2401))).toBe(b.url);
  const routes = {
    [foreign.url]: 2400,
    'https://c.example:2379': 2463,
    'https://[fd00::1]:2379': 2402,
    'https://192.0.2.256:2379': 2403,
    'https://192.0.2.1:65536': 2404,
    [b.url]: 6443,
  };
  await leave(memberListMessage(listOf(2, [a], { routes })));
  await acknowledges(machine, listOf(2, [a], { routes }));
  const found = await Promise.all([2400, 2463, 2401, 6443].map((number) => memberAt(machine, port(number))));
  expect(found).toEqual([foreign.url, c.url, undefined, undefined]);
});

test('with a list without a cluster ID, the boot waits for an etcd to answer, and keeps to that one', async () => {
  const list = listOf(1, [a, foreign], { clusterId: undefined });
  const machine = await network.addMachine(list);
  const cutOff = (member) => machine.sh(`iptables -R OUTPUT 1 -d ${member.address} -j REJECT`);
  await machine.sh('iptables -A OUTPUT -j REJECT');
  const installed = machine.install();
  await eventually(() => machine.sh('iptables -t nat -S')).toContain('DNAT');
  await cutOff(foreign);
  await installed;
  expect(await leadsTo(machine)).toEqual(urls(a, a, a));
  await cutOff(a);
  machine.joinAsNode();
  const service = serve(machine);
  await eventually(() => service.output).toContain(`${foreign.address}:2379 does not serve`);
  await machine.sh('iptables -F OUTPUT');
  await acknowledges(machine, list);
  expect(await leadsTo(machine)).toEqual(urls(a, a, a));
});

test('a restart closes no connection, and flushed rules and a reboot lose no list', async () => {
  const machine = await running(listOf(1, [a, b, c]));
  const list = listOf(2, [b, c]);
  await leave(memberListMessage(list));
  await acknowledges(machine, list);
  await removeRole(roleName(memberListMessage(list)));
  const open = await watchAll(machine);
  await machine.service.end();
  const restarted = serve(machine);
  await readsMessages(machine, list);
  expect(open()).toEqual([true, true, true]);

  const rules = () => machine.sh('iptables -t nat -S; iptables -t mangle -S');
  const before = await rules();
  const flush = 'iptables -t mangle -F; iptables -t nat -F; sysctl -qw net.ipv4.conf.all.route_localnet=0';
  await machine.sh(flush);
  await eventually(() => leadsTo(machine)).toEqual(urls(b, b, c));
  // Another program's rule comes first, and hides the forwarder's.
  await machine.sh('iptables -t nat -I OUTPUT -j ACCEPT');
  await eventually(() => leadsTo(machine)).toEqual(urls(b, b, c));
  await machine.sh('iptables -t nat -D OUTPUT -j ACCEPT');
  expect(await rules()).toBe(before);

  await restarted.end();
  await machine.sh(`${flush}; iptables -t nat -X`);
  rmSync(`${machine.root}/run/etcd-forwarder`);
  serve(machine);
  await eventually(() => leadsTo(machine)).toEqual(urls(b, c, b));
});

test.for([
  ["can't close a connection", '[ "$2" = --kill ] && exit 0', "Can't close the connections"],
  ['fails', 'echo no netlink >&2; exit 1', 'no netlink'],
])('it does not acknowledge while ss %s', async ([, fault, logged]) => {
  const machine = await running(listOf(1, [a, b, c]), { '/bin/ss': '#!/bin/sh\nPATH=${PATH#*:} exec ss "$@"\n' });
  const open = await watchAll(machine);
  const working = readFileSync(`${machine.root}/bin/ss`, 'utf8');
  machine.write({ '/bin/ss': working.replace('\n', `\n${fault}\n`) });
  await leave(memberListMessage(listOf(2, [a, b])));
  await eventually(() => machine.service.output.split(logged).length).toBeGreaterThan(2);
  expect(await roles()).not.toContain(acknowledgement(machine, listOf(2, [a, b])));

  machine.write({ '/bin/ss': working });
  await acknowledges(machine, listOf(2, [a, b]));
  expect(open()).toEqual([true, true, false]);
});

test("the machine's loopback services stay closed to its neighbors", async () => {
  const machine = await running(listOf(1, [a]));
  const server =
    "require('http').createServer((_, r) => r.end('local')).listen(8080, '127.0.0.2', () => console.log('up'))";
  const listener = machine.start([process.execPath, '-e', server]);
  await eventually(() => listener.output).toContain('up');
  const neighbor = await network.addHost();
  await neighbor.sh(`sysctl -qw net.ipv4.conf.all.route_localnet=1; ip link set lo down; ip address flush dev lo
    ip route add 127.0.0.2 via ${machine.address}`);
  const ask = () => neighbor.sh('curl -sm2 http://127.0.0.2:8080 || true');
  expect(await ask()).toBe('');

  await machine.service.end();
  await machine.sh('iptables -t mangle -F');
  expect(await ask()).toBe('local');
});

test("the client certificate is renewed through the stable endpoints, and the forwarder uses the API server's files", async () => {
  const list = listOf(1, [a, b, c]);
  const machine = await running(list);
  const flags = [
    `--advertise-address=${machine.address}`,
    `--etcd-servers=${STABLE_ENDPOINTS.join(',')}`,
    ...['ca', 'cert', 'key'].map((name) => `--etcd-${name}file=/srv/${name}`),
  ];
  machine.write({ '/srv/ca': etcdCa.cert, '/srv/cert': etcdClient.cert, '/srv/key': etcdClient.key });
  machine.write({ [MANIFEST]: flags.map((flag) => `    - ${flag}\n`).join('') });
  rmSync(`${machine.root}/etc/kubernetes/pki`, { recursive: true });

  const request = { commonName: 'test', usages: ['client'], days: 2 };
  const renewed = await signCertificate(etcdCa, publicKeyPem(etcdClient.key), request);
  await leave(certificateMessage(API_SERVERS, renewed));
  await machine.run(['sh', '-c', renewalCommand(undefined)], machine.env);
  await machine.run(['bash', `${machine.root}/etc/kubernetes/renew-etcd-client.sh`], machine.env);
  expect(readFileSync(`${machine.root}/srv/cert`, 'utf8')).toBe(renewed);
  expect(await roles()).toContain(roleName({ ...certificateMessage(machine.address, renewed), kind: 'installed' }));
  await readsMessages(machine, list);
});
