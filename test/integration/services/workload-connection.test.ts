import { once } from 'node:events';
import { createSecureServer } from 'node:http2';
import { createServer } from 'node:net';
import { expect, onTestFinished, test } from 'vitest';
import { renderKubeConfig } from '../../../lib/kube/config.ts';
import { SECRETS } from '../../../lib/kube/resources.ts';
import { createCa, issueCertificate } from '../../../lib/pki/certificates.ts';
import { WorkloadConnections } from '../../../services/worker/workload-connections.ts';
import { listen } from '../../support/programs/forward-proxy.ts';

const NAME = { namespace: 'default', name: 'a' };
const ca = await createCa('test-ca');
const pair = await issueCertificate(ca, { commonName: 'a', days: 1, usages: ['server'], hosts: ['127.0.0.1'] });

function apiAt(port) {
  const server = `https://127.0.0.1:${port}`;
  const workload = new WorkloadConnections(
    renderKubeConfig({ clusterName: 'a', server, caCert: ca.cert, userName: 'a', client: pair }),
  );
  onTestFinished(() => workload.close());
  return workload.api;
}

/** Quorate tells by this code that an API server is down, and not merely out of its reach. */
const codeAt = (port) =>
  apiAt(port)
    .get(SECRETS, NAME)
    .catch(({ cause }) => cause.code);

test('a refused connection keeps its code', async () => {
  const server = createServer();
  const port = await listen(server);
  await once(server.close(), 'close');
  expect(await codeAt(port)).toBe('ECONNREFUSED');
});

test.for(['end', 'resetAndDestroy'])('so does one that a load balancer ends with %s', async (how) => {
  const balancer = createServer((socket) => socket.once('data', () => socket[how]()));
  expect(await codeAt(await listen(balancer))).toBe('ECONNRESET');
});

test('large answers arrive whole on one connection, and the next request replaces one that the server has closed', async () => {
  const data = 'x'.repeat(2 ** 21);
  const sessions = [];
  const server = createSecureServer(pair, (_, response) => response.end(JSON.stringify({ data })));
  const api = apiAt(await listen(server.on('session', (session) => sessions.push(session))));
  const read = async () => (await api.get(SECRETS, NAME)).data === data;
  expect([await read(), await read(), sessions.length]).toEqual([true, true, 1]);
  await new Promise((resolve) => sessions[0].close(resolve));
  expect([await read(), sessions.length]).toEqual([true, 2]);
});
