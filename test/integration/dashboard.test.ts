import { createInterface } from 'node:readline';
import { request } from 'undici';
import { afterAll, beforeAll, expect, onTestFinished, test, vi } from 'vitest';
import { FailedSteps } from '../../lib/queue/failed-steps.ts';
import { connectRedis } from '../../lib/queue/redis.ts';
import { startDashboard } from '../../services/dashboard/dashboard.ts';
import { startLoop } from '../../services/worker/loop.ts';
import { eventually, memoryLog, REDIS_PASSWORD, startRedis } from '../support/programs/backing-services.ts';
import { objectsOf, runningCluster } from '../support/objects/running-cluster.ts';
import { startListingServer } from '../support/programs/listing-server.ts';

const FAILURE = { cluster: 'default/demo', step: 'add-learner', error: 'etcdserver: unhealthy cluster' };
const { log } = memoryLog();
const reconcile = vi.fn(async () => ({ kind: 'gone' }));
let api, server, redis, loop, dashboard;

beforeAll(async () => {
  for (const name of ['KUBECONFIG', 'KUBERNETES_SERVICE_HOST']) vi.stubEnv(name, undefined);
  api = await startListingServer();
  server = await startRedis();
  redis = await connectRedis(server.url, 'wait', log);
  loop = await startLoop({ redisUrl: server.url, probeMs: 60_000, concurrency: 1 }, reconcile, log);
  dashboard = await startDashboard(
    { host: '127.0.0.1', port: 0, redisUrl: server.url, kubeconfig: api.kubeconfig, anonymousRole: 'admin' },
    log,
  );
});
afterAll(async () => {
  await Promise.all([dashboard.close(), loop.close()]);
  redis.disconnect();
  api.close();
  await server.remove();
});

async function call(path, options = {}) {
  const { statusCode, headers, body } = await request(new URL(path, dashboard.url), options);
  return { status: statusCode, headers, text: await body.text() };
}

async function failedJobs() {
  const { queues } = JSON.parse((await call('/queues/api/queues?activeQueue=failed-steps&status=failed')).text);
  expect(queues.map((queue) => queue.name)).toEqual(['clusters', 'failed-steps', 'tasks', 'probes', 'changes']);
  return queues[1].jobs;
}

async function failStep() {
  reconcile.mockClear();
  await new FailedSteps(redis).record(FAILURE);
  await eventually(async () => expect(await failedJobs()).toHaveLength(1));
  return (await failedJobs())[0];
}

async function live(path, { url } = dashboard) {
  const { body } = await request(new URL(path, url));
  const messages = [];
  createInterface(body)
    .on('line', (line) => line && messages.push(JSON.parse(line.slice('data: '.length))))
    .on('error', () => {});
  const close = () => void body.destroy();
  onTestFinished(close);
  const hears = (message) => eventually(() => expect(messages).toContainEqual(expect.objectContaining(message)));
  return { hears, close };
}

test('the page may run no inline script or style, and all that it links to is served', async () => {
  const page = await call('/');
  expect(page.headers['content-security-policy']).toMatch(/^default-src 'none';/);
  expect(page.headers['content-security-policy']).not.toMatch(/unsafe|\*|data:/);
  const assets = [...page.text.matchAll(/(?:href|src)="([^#"][^"]*)"/g)].map(([, path]) => path);
  expect(assets).toContain('page/main.js');
  for (const asset of [...assets, 'page/preact.js']) {
    expect(asset).toMatch(/^(page|queues)\//);
    expect((await call(asset)).status, asset).toBe(200);
  }
});

test('every cluster is sent first, then only what changes, and what went while the watch was down is taken away', async () => {
  const [one, two] = [runningCluster('one'), runningCluster('two')];
  api.put(...objectsOf(one), ...objectsOf(two));
  const whole = { state: 'Settled', etcd: expect.anything(), controlPlane: expect.anything() };
  await (await live('/live/default/two')).hears({ view: expect.objectContaining(whole) });
  const { hears } = await live('/live');
  const row = (key, state) => expect.objectContaining({ key, state });
  await hears({ rows: expect.arrayContaining([row('default/one', 'Settled'), row('default/two', 'Settled')]) });
  two.members[2].healthy = false;
  api.put(two.etcd);
  await hears({ rows: [row('default/two', 'Degraded')] });
  api.refuse('no longer allowed');
  await hears({ pulse: expect.objectContaining({ stale: expect.objectContaining({ error: 'no longer allowed' }) }) });
  api.remove(...objectsOf(one));
  api.refuse();
  await hears({ gone: ['default/one'] });
});

test("a cluster's Events are watched only while its page is open", async () => {
  api.put(...objectsOf(runningCluster()));
  const watchesOfEvents = () => [...api.watches].filter(({ response }) => response.req.url.includes('/events?'));
  const { close } = await live('/live/default/demo');
  await eventually(() => expect(watchesOfEvents()).toHaveLength(2));
  close();
  await eventually(() => expect(watchesOfEvents()).toHaveLength(0));
});

test('without a management cluster, the page is told what to pass', async () => {
  const alone = await startDashboard({ host: '127.0.0.1', port: 0, redisUrl: server.url }, log);
  onTestFinished(() => alone.close());
  const stale = expect.objectContaining({ error: expect.stringContaining('--kubeconfig') });
  await (await live('/live', alone)).hears({ pulse: expect.objectContaining({ loaded: false, stale }) });
});

test('Bull Board needs nothing from outside, and may load nothing from there', async () => {
  const page = await call('/queues/');
  expect(page.text).toContain('<title>Quorate</title>');
  expect(page.text).not.toMatch(/(href|src)="(https?:)?\/\//);
  expect(page.headers['content-security-policy']).toMatch(/^default-src 'self';[^*]*frame-ancestors 'none'$/);
  const assets = [...page.text.matchAll(/(?:href|src)="(static[^"]+)"/g)].map(([, path]) => path);
  expect(assets.length).toBeGreaterThan(3);
  for (const asset of assets) expect((await call(`/queues/${asset}`)).status, asset).toBe(200);
});

test.each([
  ['one job', (job) => `/queues/api/queues/failed-steps/${job.id}/retry`],
  ['all', () => '/queues/api/queues/failed-steps/retry/failed'],
])('a failed step shows its step, cluster and error, and retrying %s queues the cluster', async (_, path) => {
  const job = await failStep();
  expect(job).toMatchObject({
    name: 'add-learner default/demo',
    data: FAILURE,
    failedReason: 'add-learner failed for default/demo: etcdserver: unhealthy cluster',
  });
  expect(reconcile).not.toHaveBeenCalled();
  expect((await call(path(job), { method: 'PUT', headers: { origin: dashboard.url } })).status).toBeLessThan(300);
  await eventually(() =>
    expect(reconcile).toHaveBeenCalledWith(
      { namespace: 'default', name: 'demo' },
      expect.anything(),
      expect.anything(),
      { routine: false },
    ),
  );
  await eventually(async () => expect(await new FailedSteps(redis).queue.getJobs()).toEqual([]));
});

test.each([
  { origin: 'http://127.0.0.1:1' },
  { origin: 'null' },
  { 'sec-fetch-site': 'cross-site' },
  { 'sec-fetch-site': 'same-site' },
  { host: 'elsewhere.test', origin: 'http://elsewhere.test', 'sec-fetch-site': 'same-origin' },
])('a retry with %j is refused', async (headers) => {
  const job = await failStep();
  expect((await call(`/queues/api/queues/failed-steps/${job.id}/retry`, { method: 'PUT', headers })).status).toBe(403);
  expect(await failedJobs()).toHaveLength(1);
});

test('with a password, everything but the probe needs it, and another site is still refused', async () => {
  const password = 'a long: enough pässword';
  const locked = await startDashboard(
    { host: '127.0.0.1', port: 0, redisUrl: server.url, password, adminPassword: password.toUpperCase() },
    log,
  );
  onTestFinished(() => locked.close());
  const status = async (path, login, options = {}) => {
    const authorization = login && `Basic ${Buffer.from(login).toString('base64')}`;
    return (await call(locked.url + path, { ...options, headers: { authorization, ...options.headers } })).status;
  };
  const retry = '/queues/api/queues/failed-steps/retry/failed';
  for (const login of [undefined, 'quorate:', 'quorate:mistyped', `other:${password}`]) {
    for (const path of ['/', '/live', '/live/default/demo', '/page/main.js', '/queues/api/queues', '/healthz/x'])
      expect(await status(path, login)).toBe(401);
    expect(await status(retry, login, { method: 'PUT' })).toBe(401);
  }
  expect(await status('/healthz')).toBe(200);
  expect(await status('/queues/api/queues', `quorate:${password}`)).toBe(200);
  const crossSite = { method: 'PUT', headers: { 'sec-fetch-site': 'cross-site' } };
  expect(await status(retry, `admin:${password.toUpperCase()}`, crossSite)).toBe(403);
});

test('a port that is taken is named', async () => {
  const port = Number(new URL(dashboard.url).port);
  await expect(startDashboard({ host: '127.0.0.1', port, redisUrl: server.url }, log)).rejects.toThrow(
    `Can't listen on 127.0.0.1:${port}`,
  );
});

test('it says when Redis is away, and never shows the password', async () => {
  expect(await call('/queues/api/redis/stats')).toMatchObject({
    status: 200,
    text: expect.not.stringContaining(REDIS_PASSWORD),
  });
  await server.stop();
  await eventually(async () => expect((await call('/queues/api/queues')).status).toBe(503));
  await server.start();
  await eventually(async () => expect(await failedJobs()).toEqual([]));
});
