import { once } from 'node:events';
import { createServer, get } from 'node:https';
import { connect } from 'node:net';
import { connect as secure } from 'node:tls';
import { afterEach, beforeEach, expect, onTestFinished, test, vi } from 'vitest';
import { createCa, issueCertificate } from '../../lib/pki/certificates.ts';
import { Balancer } from '../../tools/sandbox/provider/balancer.ts';
import { claimNetwork } from '../../tools/sandbox/network.ts';

const network = await claimNetwork();
const tls = await issueCertificate(await createCa('ca'), { commonName: 'a', usages: ['server'], days: 1 });
const eventually = (check) => vi.waitFor(check, { timeout: 30_000 });
let balancer, servers;

async function backend(name) {
  const state = { host: network.nextAddress(), port: 6443, ready: true, held: Promise.withResolvers() };
  state.server = createServer(tls, (request, response) => {
    if (request.url === '/readyz') response.writeHead(state.ready ? 200 : 500).end();
    else if (request.url === '/slow') state.held.resolve(() => response.end(name));
    else response.end(name);
  });
  servers.push(state.server);
  await once(state.server.listen(state.port, state.host), 'listening');
  balancer.add({ host: state.host, port: state.port });
  return state;
}

async function ask(path = '/') {
  const [response] = await once(
    get({ ...balancer.endpoint, path, agent: false, rejectUnauthorized: false }),
    'response',
  );
  return (await response.toArray()).join('');
}

const answers = async () =>
  [...new Set([await ask(), await ask(), await ask(), await ask()])].sort((a, b) => a.localeCompare(b)).join('');

beforeEach(async () => {
  servers = [];
  balancer = await Balancer.listen({ host: network.nextAddress(), port: 6443 });
});

afterEach(() => {
  balancer.close();
  for (const server of servers) server.close().closeAllConnections();
});

test('resets connections while it has no backend', async () => {
  await expect(ask()).rejects.toMatchObject({ code: expect.stringMatching(/ECONNRESET|EPIPE/) });
});

test('follows /readyz both ways', async () => {
  const [a] = [await backend('a'), await backend('b')];
  expect(await answers()).toBe('ab');
  a.ready = false;
  await eventually(async () => expect(await answers()).toBe('b'));
  a.ready = true;
  await eventually(async () => expect(await answers()).toBe('ab'));
});

test('keeps a backend whose one failed check of etcd is answered to two probes', async () => {
  const a = await backend('a');
  const third = Promise.withResolvers();
  a.ready = false;
  // The third probe gets no answer until the request has had one.
  const [handle] = a.server.listeners('request');
  let probes = 0;
  a.server.removeAllListeners('request').on('request', (request, response) => {
    if (request.url === '/readyz' && ++probes >= 3) third.resolve();
    else handle(request, response);
  });
  await third.promise;
  expect(await ask()).toBe('a');
});

test('keeps the last backend while a stall of its reads fails every probe, and not for ever', async () => {
  vi.useFakeTimers({ toFake: ['performance'] });
  onTestFinished(() => void vi.useRealTimers());
  const a = await backend('a');
  await once(a.server, 'request');
  a.ready = false;
  for (let probes = 0; probes < 4; probes++) await once(a.server, 'request');
  expect(await ask()).toBe('a');
  vi.advanceTimersByTime(10_000);
  await expect(ask()).rejects.toMatchObject({ code: expect.stringMatching(/ECONNRESET|EPIPE/) });
});

test('passes over a backend that has died since its last probe', async () => {
  const [a] = [await backend('a'), await backend('b')];
  a.server.close();
  expect(await answers()).toBe('b');
});

test('a retired backend finishes its requests, and gets new ones only while it is the last', async () => {
  const a = await backend('a');
  balancer.retire(a.host);
  const slow = ask('/slow');
  const finish = await a.held.promise;
  await backend('b');
  expect(await answers()).toBe('b');
  await balancer.drain(a.host);
  finish();
  expect(await slow).toBe('a');
});

test('a drain waits for a client that is slow to shake hands', async () => {
  const [a, b] = [await backend('a'), await backend('b')];
  const socket = connect(balancer.endpoint);
  const slow = await Promise.race([a, b].map((each) => once(each.server, 'connection').then(() => each)));
  let drained = false;
  const draining = balancer.drain(slow.host).then(() => (drained = true));
  await balancer.drain((slow === a ? b : a).host);
  await ask();
  expect(drained).toBe(false);

  const client = secure({ socket, rejectUnauthorized: false });
  client.write('GET / HTTP/1.0\r\n\r\n');
  expect((await client.toArray()).join('')).toContain('200 OK');
  await draining;
});

test('frees the clients of a retired backend that has stopped being ready', async () => {
  const a = await backend('a');
  const slow = ask('/slow');
  await a.held.promise;
  balancer.retire(a.host);
  a.ready = false;
  await expect(slow).rejects.toMatchObject({ code: 'ECONNRESET' });
});
