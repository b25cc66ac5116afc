import { once } from 'node:events';
import { createServer } from 'node:https';
import { createServer as createTcpServer } from 'node:net';
import { expect, onTestFinished, test, vi } from 'vitest';
import { KubeClient } from '../../lib/kube/client.ts';
import { loadKubeConfig } from '../../lib/kube/config.ts';
import { SECRETS } from '../../lib/kube/resources.ts';
import { credentials } from '../support/programs/backing-services.ts';

const NAME = { namespace: 'default', name: 'a' };

/** A client of a TLS server that counts its connections. With no `respond`, not even the handshake is answered. */
async function clientOf(respond, options = {}) {
  const server = (respond ? createServer(respond) : createTcpServer()).listen(0, '127.0.0.1');
  await once(server, 'listening');
  const files = await credentials(`https://127.0.0.1:${server.address().port}`);
  if (respond) server.setSecureContext(files.serving);
  const sockets = [];
  server.on('connection', (socket) => sockets.push(socket));
  onTestFinished(() => {
    for (const socket of sockets) socket.destroy();
    server.close();
    files.remove();
  });
  return { sockets, kube: new KubeClient(loadKubeConfig(files.kubeconfig), options) };
}

test('it reuses its connections, and names itself', async () => {
  const { kube, sockets } = await clientOf((request, response) => response.end(JSON.stringify(request.headers)), {
    agent: 'quorate-test',
  });
  for (let call = 0; call < 30; call++)
    expect((await kube.get(SECRETS, NAME))['user-agent']).toMatch(/^quorate-test\//);
  // The pool may open a second one before the first is marked as free.
  expect(sockets.length).toBeLessThanOrEqual(2);
});

test('it asks for metadata alone, of which an empty list has null for its items', async () => {
  const { kube } = await clientOf(({ headers }, response) =>
    response.end(headers.accept.includes('as=PartialObjectMetadataList;') ? '{"metadata":{},"items":null}' : ''),
  );
  expect(await kube.list(SECRETS, { metadataOnly: true })).toEqual([]);
});

test.each([
  [404, 1],
  [429, 2],
  [500, 2],
])('a shared connection that is answered with %i twice is opened %i times', async (code, connections) => {
  const { kube, sockets } = await clientOf((_, response) => response.writeHead(code).end());
  kube.config.multiplexed = true;
  for (let call = 0; call < 2; call++) await expect(kube.list(SECRETS)).rejects.toThrow(String(code));
  expect(sockets).toHaveLength(connections);
});

test('a shared connection does not outlive the certificate that it was served', async () => {
  const { kube, sockets } = await clientOf((_, response) => response.end('{}'));
  kube.config.multiplexed = true;
  await kube.get(SECRETS, NAME);
  await kube.get(SECRETS, NAME);
  expect(sockets).toHaveLength(1);
  vi.setSystemTime(Date.now() + 20 * 365 * 86_400_000);
  onTestFinished(() => vi.useRealTimers());
  await kube.get(SECRETS, NAME);
  expect(sockets).toHaveLength(2);
});

test.each([
  ['the handshake', undefined],
  ['the headers', () => {}],
  ['the rest of the body', (_, response) => response.write('{')],
])('it gives up waiting for %s', async (_, respond) => {
  const { kube } = await clientOf(respond, { timeoutMs: 200 });
  await expect(kube.get(SECRETS, NAME)).rejects.toMatchObject({
    message: expect.stringMatching(/^GET .*\/secrets\/a got no answer$/),
    cause: { name: 'TimeoutError' },
  });
});
