import { createSecureServer } from 'node:http2';
import { createServer } from 'node:net';
import { inspect } from 'node:util';
import { afterAll, describe, expect, onTestFinished, test, vi } from 'vitest';
import { WebSocketServer } from 'ws';
import { renderKubeConfig } from '../../../lib/kube/config.ts';
import { SECRETS } from '../../../lib/kube/resources.ts';
import { Tunnel } from '../../../lib/kube/tunnel.ts';
import { createCa, issueCertificate } from '../../../lib/pki/certificates.ts';
import { explain } from '../../../lib/process/errors.ts';
import { liveClients } from '../../../services/worker/clients.ts';
import { listen, startForwardProxy } from '../../support/programs/forward-proxy.ts';

const NAME = { namespace: 'default', name: 'a' };
const POD = { namespace: 'kube-system', pod: 'etcd-a', port: 2379 };
const [LOGIN, IN_URL] = ['me:p@ss/word', 'me:p%40ss%2Fword'];
const ca = await createCa('test-ca');
const issue = (host) =>
  issueCertificate(ca, { commonName: 'test', days: 1, usages: ['server', 'client'], hosts: [host] });
const [serving, loopback] = await Promise.all([issue('api.test'), issue('127.0.0.1')]);

// A deadline passes only when a test says so.
vi.useFakeTimers({ toFake: ['setTimeout', 'clearTimeout'] });
afterAll(() => vi.useRealTimers());

/** An API server that only the proxy can find. It wants a client certificate, and a port-forward echoes. */
async function proxyToApi(scheme) {
  const options = { ...serving, ca: ca.cert, requestCert: true, allowHTTP1: true };
  const server = createSecureServer(options, (request, response) => response.end(JSON.stringify(request.headers)));
  new WebSocketServer({ server }).on('connection', (stream) => {
    stream.send(Buffer.of(0, 0, 0));
    stream.on('message', (message) => stream.send(message));
  });
  return startForwardProxy(scheme, { port: await listen(server), login: LOGIN, tls: loopback });
}

/** Lets the deadline pass once both a request and a port-forward have connected. */
async function startSilentProxy() {
  let connections = 0;
  const server = createServer((socket) =>
    socket.once('data', () => ++connections === 2 && vi.advanceTimersByTime(2500)),
  );
  return `127.0.0.1:${await listen(server)}`;
}

function workloadWith(proxyUrl, env = {}, host = 'api.test') {
  for (const name of ['HTTPS_PROXY', 'https_proxy', 'NO_PROXY', 'no_proxy']) vi.stubEnv(name, env[name]);
  onTestFinished(() => vi.unstubAllEnvs());
  const clients = liveClients(undefined);
  onTestFinished(() => clients.close());
  const parts = { clusterName: 'a', server: `https://${host}:6443`, caCert: ca.cert, userName: 'a', client: loopback };
  return clients.workload({ kubeconfig: renderKubeConfig({ ...parts, proxyUrl }), servers: [] });
}

/** What comes back through a port-forward, or why it failed. */
async function echo({ config }) {
  const tunnel = new Tunnel(config, POD);
  onTestFinished(() => void tunnel.destroy());
  tunnel.write('hello');
  return new Promise((resolve) => tunnel.on('data', (data) => resolve(String(data))).on('error', resolve));
}

describe.each(['http', 'https', 'socks5'])('a proxy that speaks %s', (scheme) => {
  test.each(['proxy-url', 'HTTPS_PROXY'])('carries requests and port-forwards when %s names it', async (setting) => {
    const { address, asked } = await proxyToApi(scheme);
    const url = `${scheme}://${IN_URL}@${address}`;
    const overruled = { HTTPS_PROXY: `${scheme}://${address}`, NO_PROXY: '*' };
    const api = setting === 'proxy-url' ? workloadWith(url, overruled) : workloadWith(undefined, { HTTPS_PROXY: url });
    for (const headers of await Promise.all([api.get(SECRETS, NAME), api.get(SECRETS, NAME)])) {
      expect(headers[':authority']).toBe('api.test:6443');
      expect(headers).not.toHaveProperty('proxy-authorization');
    }
    expect(await echo(api)).toBe('hello');
    expect(asked).toEqual(['api.test:6443', 'api.test:6443']);
  });

  test("does not spare the API server's certificate its check", async () => {
    const { address } = await proxyToApi(scheme);
    const api = workloadWith(`${scheme}://${IN_URL}@${address}`, {}, '127.0.0.1');
    for (const error of [await api.get(SECRETS, NAME).catch((failure) => failure), await echo(api)])
      expect(explain(error)).toContain("IP: 127.0.0.1 is not in the cert's list");
  });

  test.each([
    ['refuses the password', async () => (await proxyToApi(scheme)).address, /407|Authentication failed/],
    ['never answers', startSilentProxy, /did not answer|time/i],
    ['hangs up', async () => `127.0.0.1:${await listen(createServer((socket) => socket.destroy()))}`, /./],
  ])('is named, without its password, when it %s', async (_, start, reason) => {
    const address = await start();
    const api = workloadWith(`${scheme}://me:hunter2@${address}`);
    for (const error of await Promise.all([api.get(SECRETS, NAME).catch((failure) => failure), echo(api)])) {
      expect(explain(error)).toContain(`the proxy ${scheme}://${address} gave no connection`);
      expect(explain(error)).toMatch(reason);
      expect(inspect(error, { depth: null })).not.toContain('hunter2');
    }
  });
});

test('a setting that is no proxy is refused by its name', () => {
  expect(() => workloadWith('ftp://127.0.0.1')).toThrow('its proxy-url must be');
  expect(() => workloadWith(undefined, { HTTPS_PROXY: 'ftp://127.0.0.1' })).toThrow('HTTPS_PROXY must be');
});
