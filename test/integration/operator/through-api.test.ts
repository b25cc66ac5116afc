import { once } from 'node:events';
import { createServer } from 'node:https';
import { connect } from 'node:net';
import { buffer } from 'node:stream/consumers';
import { setImmediate } from 'node:timers/promises';
import { createHash, randomBytes } from 'node:crypto';
import { afterAll, beforeAll, expect, onTestFinished, test } from 'vitest';
import { WebSocketServer } from 'ws';
import { probeMembers } from '../../../functions/observe/probe-members.ts';
import { byRoutePorts, byStablePorts } from '../../../functions/observe/through-api.ts';
import { parseKubeConfig, renderKubeConfig } from '../../../lib/kube/config.ts';
import { Tunnel } from '../../../lib/kube/tunnel.ts';
import { issueBootCertificate } from '../../../lib/pki/boot-certificate.ts';
import { explain } from '../../../lib/process/errors.ts';
import { liveClients } from '../../../services/worker/clients.ts';
import { serveChannels } from '../../../tools/sandbox/machine/kubelet/port-forward.ts';
import { ensurePrograms } from '../../../tools/sandbox/programs/programs.ts';
import { etcdCa, etcdClient } from '../../support/objects/machine-inputs.ts';
import { newestOfEachMinor, randomHost, serverPair, startEtcdMember } from '../../support/programs/etcd-member.ts';

/** Real members, reached by port-forwards. The test stands in for the API server, the kubelets and their forwarders. */

const programs = await ensurePrograms();
const PATIENT = { timeout: 60_000, interval: 200 };
const hosts = [randomHost(), randomHost(), randomHost()];
const urls = hosts.map((host) => `https://${host}:2379`);
const routes = Object.fromEntries(urls.map((url, index) => [url, 2400 + index]));
const rulesFrom = (first, targets) => Object.fromEntries(targets.map((host, index) => [first + index, host]));
/** For each Pod, the hosts to which its machine's ports lead. */
const RULES = {
  current: rulesFrom(2400, hosts),
  stale: { ...rulesFrom(2400, [hosts[1], hosts[0]]), ...rulesFrom(2391, hosts.toReversed()) },
};

let [members, kubeconfig] = [[], ''];
const tunnels = new WebSocketServer({ noServer: true });
const api = createServer(await serverPair({ hosts: ['127.0.0.1'] })).on('upgrade', (request, socket, head) => {
  const [, pod, port] = /pods\/(.*)\/portforward\?ports=(\d+)/.exec(request.url);
  if (!RULES[pod]) return void socket.end('HTTP/1.1 500 Internal Server Error\r\nContent-Length: 0\r\n\r\n');
  const host = RULES[pod][port];
  tunnels.handleUpgrade(request, socket, head, (tunnel) =>
    // Nothing listens on that port of the first member's address, so it refuses as a port without a rule does.
    serveChannels(tunnel, Number(port), host ? connect(2379, host) : connect(Number(port), hosts[0])),
  );
});

beforeAll(async () => {
  const initial = `--initial-cluster=${hosts.map((host) => `${host}=http://${host}:2380`).join()}`;
  const etcd = programs.etcd[newestOfEachMinor(programs).at(-1)];
  members = await Promise.all(hosts.map((host) => startEtcdMember(etcd, [initial, `--name=${host}`], host)));
  await Promise.all(members.map(serveOwnCertificate));
  await new Promise((resolve) => api.listen(0, '127.0.0.1', resolve));
  const server = `https://127.0.0.1:${api.address().port}`;
  kubeconfig = renderKubeConfig({ clusterName: 'a', server, caCert: etcdCa.cert, userName: 'a', client: etcdClient });
});
afterAll(async () => {
  api.close();
  await Promise.all(members.map((member) => member.stop()));
});

async function serveOwnCertificate({ host, serve }) {
  serve(await serverPair({ hosts: [host, 'localhost', '127.0.0.1'] }));
}

function dialler(machines = []) {
  const clients = liveClients(undefined);
  onTestFinished(() => clients.close());
  return ({ url, via }) =>
    clients.forwardedEtcd({ kubeconfig, servers: [] }, { ...via, member: { url, machines } }, etcdCa);
}

function look(attempts, dial = dialler()) {
  const identify = (probes) => probes.find(({ report }) => report)?.report.clusterId;
  return probeMembers({ now: Date.now(), routes: urls.map((url) => ({ url })), attempts, dial, identify });
}
const inOrder = ({ members: found }) => urls.map((url) => found.find(({ endpoint }) => endpoint === url));
const viasOf = (membership) => inOrder(membership).map((member) => member?.healthy && member.route.via);

test('a machine that is gone, or whose ports lead to other members or nowhere, is passed over', async () => {
  const expected = [2400, 2401, 2402].map((port) => ({ pod: 'current', port }));
  for (const first of ['gone', 'stale'])
    await expect.poll(() => look(byRoutePorts([first, 'current'], routes, [])).then(viasOf), PATIENT).toEqual(expected);
});

test('wrong and missing routes are no evidence, and the stable ports still lead to the voters', async () => {
  const { failures, members: found } = await look(byRoutePorts(['stale'], routes, []));
  expect(found).toEqual([]);
  expect(failures).toEqual(Object.fromEntries(urls.map((url) => [url, 'unreached'])));
  const expected = [2393, 2392, 2391].map((port) => ({ pod: 'stale', port }));
  await expect.poll(() => look(byStablePorts(['stale'])).then(viasOf), PATIENT).toEqual(expected);
});

test('a boot certificate counts only if it names the Machine at the address', async () => {
  members[0].serve(await issueBootCertificate(etcdCa, { machine: 'etcd-1', serves: true, bootTimeoutSeconds: 60 }));
  onTestFinished(() => serveOwnCertificate(members[0]));
  const ask = (machines) => dialler(machines)({ url: urls[0], via: { pod: 'current', port: 2400 } }).status();
  expect((await ask(['etcd-1'])).certificate.bootOf).toBe('etcd-1');
  expect(await ask(['etcd-2']).catch(explain)).toContain('it belongs to another member');
});

test('a snapshot of many windows arrives whole', async () => {
  for (let index = 0; index < 8; index++) await members[0].keys.put(`large/${index}`).value(randomBytes(2 ** 20));
  const etcd = dialler()({ url: urls[0], via: { pod: 'current', port: 2400 } });
  const snapshot = await buffer(etcd.snapshot(new AbortController().signal));
  expect(snapshot.length).toBeGreaterThan(4 * 2 ** 20);
  expect(createHash('sha256').update(snapshot.subarray(0, -32)).digest()).toEqual(snapshot.subarray(-32));
});

test('a port-forward that ends, at any point of a call, is opened again for the next', async () => {
  const etcd = dialler()({ url: urls[0], via: { pod: 'current', port: 2400 } });
  for (let turns = 0; turns < 20; turns++) {
    const call = etcd.status().catch(() => {});
    for (let turn = 0; turn < turns; turn++) await setImmediate();
    for (const end of tunnels.clients) end.terminate();
    await call;
    expect((await etcd.status()).version).toMatch(/^3\./);
  }
});

test('a tunnel whose other end falls silent is closed, and says why', async () => {
  const target = { namespace: 'kube-system', pod: 'current', port: 2400 };
  const tunnel = new Tunnel(parseKubeConfig(kubeconfig), target, 100);
  onTestFinished(() => void tunnel.destroy());
  const before = new Set(tunnels.clients);
  const failure = once(tunnel.resume(), 'error');
  await expect.poll(() => tunnels.clients.difference(before).size, PATIENT).toBe(1);
  const [end] = tunnels.clients.difference(before);
  onTestFinished(() => end.terminate());
  end.once('ping', () => end.pause());
  expect(explain((await failure)[0])).toBe('port-forward: the tunnel has gone silent');
});

test('the peers vouch for a member without a route, until it is dead', async () => {
  const partial = byRoutePorts(['current'], { ...routes, [urls[2]]: 2463 }, []);
  const third = () => look(partial).then((membership) => inOrder(membership)[2]);
  await expect.poll(third, PATIENT).toMatchObject({ healthy: false, unknown: true, seenByPeers: true });
  members[2].child.kill('SIGKILL');
  await expect.poll(third, PATIENT).toSatisfy((member) => member?.healthy === false && !member.unknown);

  // Without a peer's word, it is unknown again.
  const dial = dialler();
  const withoutMetrics = (route) => Object.assign(dial(route), { connectedPeers: () => Promise.reject(new Error()) });
  const unasked = () => look(partial, withoutMetrics).then((membership) => inOrder(membership)[2]);
  await expect.poll(unasked, PATIENT).toSatisfy((member) => member?.unknown && !member.seenByPeers);
});
