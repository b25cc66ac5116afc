import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, beforeAll, expect, onTestFinished, test } from 'vitest';
import { createCa, issueCertificate } from '../../lib/pki/certificates.ts';
import { ClusterQueue } from '../../lib/queue/cluster-queue.ts';
import { connectRedis } from '../../lib/queue/redis.ts';
import { ensurePrograms } from '../../tools/sandbox/programs/programs.ts';
import { startLoop } from '../../services/worker/loop.ts';
import { eventually, memoryLog } from '../support/programs/backing-services.ts';
import { cleanUp, directory, freePort, QUORATE, start } from './processes.ts';

// A master, a replica and a Sentinel. Each wants TLS, a client certificate and a password.

const PASSWORD = 'p@ss/w%rd:#1';
const SENTINEL_PASSWORD = 'look-out';
const dir = directory();
const tls = { redisCa: join(dir, 'ca.crt'), redisCert: join(dir, 'tls.crt'), redisKey: join(dir, 'tls.key') };
const TLS_ENV = { QUORATE_REDIS_CA: tls.redisCa, QUORATE_REDIS_CERT: tls.redisCert, QUORATE_REDIS_KEY: tls.redisKey };
const [masterPort, replicaPort, sentinelPort] = [await freePort(), await freePort(), await freePort()];
const DIRECT = { ...TLS_ENV, QUORATE_REDIS_URL: `rediss://127.0.0.1:${masterPort}/2`, QUORATE_REDIS_PASSWORD: PASSWORD };
const WATCHED = {
  ...DIRECT,
  QUORATE_REDIS_URL: 'rediss://Main',
  QUORATE_REDIS_SENTINELS: `127.0.0.1:${await freePort()},127.0.0.1:${sentinelPort}`,
  QUORATE_REDIS_SENTINEL_PASSWORD: SENTINEL_PASSWORD,
};
let master, sentinel;

async function serve(port, lines, ...args) {
  const file = join(dir, `${port}.conf`);
  const common = ['bind 127.0.0.1', 'port 0', `tls-port ${port}`, 'tls-replication yes', `dir ${dir}`];
  const files = [`tls-ca-cert-file ${tls.redisCa}`, `tls-cert-file ${tls.redisCert}`, `tls-key-file ${tls.redisKey}`];
  writeFileSync(file, [...common, ...files, ...lines, ''].join('\n'));
  return start([(await ensurePrograms()).tools.redisServer, file, ...args]);
}

beforeAll(async () => {
  const ca = await createCa('redis-ca');
  const pair = await issueCertificate(ca, { commonName: 'redis', usages: ['server', 'client'], hosts: ['127.0.0.1'], days: 1 });
  writeFileSync(tls.redisCa, ca.cert);
  writeFileSync(tls.redisCert, pair.cert);
  writeFileSync(tls.redisKey, pair.key);
  const data = ['save ""', `requirepass "${PASSWORD}"`, `masterauth "${PASSWORD}"`, 'repl-diskless-sync-delay 0'];
  master = await serve(masterPort, data);
  await master.said('Ready to accept connections');
  await (await serve(replicaPort, [...data, `replicaof 127.0.0.1 ${masterPort}`])).said('Finished with success');
  const watch = [`monitor Main 127.0.0.1 ${masterPort} 1`, `auth-pass Main "${PASSWORD}"`, 'down-after-milliseconds Main 2000'];
  sentinel = await serve(sentinelPort, [`requirepass ${SENTINEL_PASSWORD}`, ...watch.map((line) => `sentinel ${line}`)], '--sentinel');
  await sentinel.said('+slave');
});
afterAll(cleanUp);

const dashboard = (env) => start([...QUORATE, 'dashboard', '--port=0'], env);

test.each([
  ['directly', DIRECT],
  ['through a Sentinel, when the first is down', WATCHED],
])('a service reaches Redis %s', async (_, env) => {
  const service = dashboard(env);
  expect((await fetch(`${(await service.ready()).url}/queues/api/queues`)).status).toBe(200);
  expect(await service.stop('SIGTERM')).toBe(0);
  expect(service.output()).not.toMatch(/p@ss|look-out/);
});

test.each([
  ['password', { ...DIRECT, QUORATE_REDIS_PASSWORD: 'mistyped' }, 'QUORATE_REDIS_PASSWORD'],
  ['CA', { ...DIRECT, QUORATE_REDIS_CA: undefined }, 'Give its CA in --redis-ca'],
  ['database', { ...DIRECT, QUORATE_REDIS_URL: `rediss://127.0.0.1:${masterPort}/99` }, 'no database with the number'],
  ['Sentinel password', { ...WATCHED, QUORATE_REDIS_SENTINEL_PASSWORD: 'mistyped' }, 'QUORATE_REDIS_SENTINEL_PASSWORD'],
  ['master name', { ...WATCHED, QUORATE_REDIS_URL: 'rediss://other' }, 'no master by the name'],
])('a wrong %s stops the start and names itself', async (_, env, message) => {
  const service = dashboard(env);
  await service.said(message);
  expect(await service.ended).toBe(1);
  expect(service.output()).not.toMatch(/mistyped|p@ss|look-out/);
});

test('work goes on after the master is killed', async () => {
  process.env.QUORATE_REDIS_SENTINEL_PASSWORD = SENTINEL_PASSWORD;
  const redisSentinels = [{ host: '127.0.0.1', port: sentinelPort }];
  const settings = { ...tls, redisUrl: `rediss://:${encodeURIComponent(PASSWORD)}@Main`, redisSentinels };
  const { log } = memoryLog();
  const passed = [];
  const pass = async ({ name }) => (passed.push(name), { kind: 'gone' });
  const loop = await startLoop({ ...settings, probeMs: 60_000, concurrency: 1 }, pass, log);
  const redis = await connectRedis(settings, 'fail', log);
  onTestFinished(() => (redis.disconnect(), loop.close()));
  const queue = new ClusterQueue(redis);
  await queue.enqueue('default/before');
  await eventually(() => expect(passed).toContain('before'));

  await master.stop('SIGKILL');
  await sentinel.said('+switch-master');
  await eventually(() => queue.enqueue('default/after'));
  await eventually(() => expect(passed).toContain('after'));
  expect(redis.stream.remotePort).toBe(replicaPort);
});
