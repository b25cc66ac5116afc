import { request } from 'undici';
import { afterAll, beforeAll, expect, onTestFinished, test, vi } from 'vitest';
import { FailedSteps } from '../../lib/queue/failed-steps.ts';
import { connectRedis } from '../../lib/queue/redis.ts';
import { startDashboard } from '../../services/dashboard/dashboard.ts';
import { startLoop } from '../../services/worker/loop.ts';
import { eventually, memoryLog, REDIS_PASSWORD, startRedis } from '../support/backing-services.ts';

const FAILURE = { cluster: 'default/demo', step: 'add-learner', error: 'etcdserver: unhealthy cluster' };
const { log } = memoryLog();
const pass = vi.fn(async () => ({ kind: 'gone' }));
let server, redis, loop, dashboard;

beforeAll(async () => {
  server = await startRedis();
  redis = await connectRedis(server.url, 'wait', log);
  loop = await startLoop({ redisUrl: server.url, probeMs: 60_000, concurrency: 1 }, pass, log);
  dashboard = await startDashboard({ host: '127.0.0.1', port: 0, redisUrl: server.url }, log);
});
afterAll(async () => {
  await Promise.all([dashboard.close(), loop.close()]);
  redis.disconnect();
  await server.remove();
});

async function call(path, options = {}) {
  const { statusCode, headers, body } = await request(new URL(path, dashboard.url), options);
  return { status: statusCode, headers, text: await body.text() };
}

async function failedJobs() {
  const { queues } = JSON.parse((await call('/api/queues?activeQueue=failed-steps&status=failed')).text);
  expect(queues.map((queue) => queue.name)).toEqual(['clusters', 'failed-steps']);
  return queues[1].jobs;
}

async function failStep() {
  pass.mockClear();
  await new FailedSteps(redis).record(FAILURE, 1);
  await eventually(async () => expect(await failedJobs()).toHaveLength(1));
  return (await failedJobs())[0];
}

test('the page needs nothing from outside, and may load nothing from there', async () => {
  const page = await call('/');
  expect(page.text).toContain('<title>Quorate</title>');
  expect(page.text).not.toMatch(/(href|src)="(https?:)?\/\//);
  expect(page.headers['content-security-policy']).toMatch(/^default-src 'self';[^*]*frame-ancestors 'none'$/);
  const assets = [...page.text.matchAll(/(?:href|src)="(static[^"]+)"/g)].map(([, path]) => path);
  expect(assets.length).toBeGreaterThan(3);
  for (const asset of assets) expect((await call(asset)).status, asset).toBe(200);
});

test.each([
  ['one job', (job) => `/api/queues/failed-steps/${job.id}/retry`],
  ['all', () => '/api/queues/failed-steps/retry/failed'],
])('a failed step shows its step, cluster and error, and retrying %s queues the cluster', async (_, path) => {
  const job = await failStep();
  expect(job).toMatchObject({
    name: 'add-learner default/demo',
    data: FAILURE,
    failedReason: 'add-learner failed for default/demo: etcdserver: unhealthy cluster',
  });
  expect(pass).not.toHaveBeenCalled();
  expect((await call(path(job), { method: 'PUT', headers: { origin: dashboard.url } })).status).toBeLessThan(300);
  await eventually(() => expect(pass).toHaveBeenCalledWith({ namespace: 'default', name: 'demo' }, expect.anything()));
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
  expect((await call(`/api/queues/failed-steps/${job.id}/retry`, { method: 'PUT', headers })).status).toBe(403);
  expect(await failedJobs()).toHaveLength(1);
});

test('with a password, everything but the probe needs it, and another site is still refused', async () => {
  const password = 'a long: enough pässword';
  const locked = await startDashboard({ host: '127.0.0.1', port: 0, redisUrl: server.url, password }, log);
  onTestFinished(() => locked.close());
  const status = async (path, login, options = {}) => {
    const authorization = login && `Basic ${Buffer.from(login).toString('base64')}`;
    return (await call(locked.url + path, { ...options, headers: { authorization, ...options.headers } })).status;
  };
  const retry = '/api/queues/failed-steps/retry/failed';
  for (const login of [undefined, 'quorate:', 'quorate:mistyped', `other:${password}`]) {
    for (const path of ['/', '/api/queues', '/healthz/x']) expect(await status(path, login)).toBe(401);
    expect(await status(retry, login, { method: 'PUT' })).toBe(401);
  }
  expect(await status('/healthz')).toBe(200);
  expect(await status('/api/queues', `quorate:${password}`)).toBe(200);
  const crossSite = { method: 'PUT', headers: { 'sec-fetch-site': 'cross-site' } };
  expect(await status(retry, `quorate:${password}`, crossSite)).toBe(403);
});

test('a port that is taken is named', async () => {
  const port = Number(new URL(dashboard.url).port);
  await expect(startDashboard({ host: '127.0.0.1', port, redisUrl: server.url }, log)).rejects.toThrow(
    `Can't listen on 127.0.0.1:${port}`,
  );
});

test('it says when Redis is away, and never shows the password', async () => {
  expect(await call('/api/redis/stats')).toMatchObject({
    status: 200,
    text: expect.not.stringContaining(REDIS_PASSWORD),
  });
  await server.stop();
  await eventually(async () => expect((await call('/api/queues')).status).toBe(503));
  await server.start();
  await eventually(async () => expect(await failedJobs()).toEqual([]));
});
