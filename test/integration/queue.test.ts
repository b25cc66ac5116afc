import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { afterAll, afterEach, beforeAll, beforeEach, expect, onTestFinished, test, vi } from 'vitest';
import { Registry } from '../../lib/process/metrics.ts';
import { ClusterQueue } from '../../lib/queue/cluster-queue.ts';
import { FAILED_STEPS_KEPT, FailedSteps } from '../../lib/queue/failed-steps.ts';
import { ProbeQueue } from '../../lib/queue/probe-queue.ts';
import { connectRedis } from '../../lib/queue/redis.ts';
import { startLoop } from '../../services/worker/loop.ts';
import { eventually, memoryLog, REDIS_PASSWORD, startRedis } from '../support/programs/backing-services.ts';

const KEY = 'default/demo';
const PROBE_MS = 600_000;
const GONE = { kind: 'gone' };
const failed = (error = 'no route', step = 'add-learner') => ({ kind: 'failed', step, error });

let server, redis, clusters, probes, failedSteps, logged, loops;

beforeAll(async () => {
  server = await startRedis();
  redis = await connectRedis(server.url, 'wait', memoryLog().log);
  clusters = new ClusterQueue(redis);
  probes = new ProbeQueue(redis);
  failedSteps = new FailedSteps(redis).queue;
});
afterAll(async () => {
  redis.disconnect();
  await server.remove();
});
beforeEach(async () => {
  await redis.flushall();
  logged = memoryLog();
  loops = [];
});
afterEach(async () => {
  vi.restoreAllMocks();
  await Promise.all(loops.map((loop) => loop.close()));
});

async function startWorker(reconcile, probeMs = PROBE_MS) {
  loops.push(await startLoop({ redisUrl: server.url, probeMs, concurrency: 8 }, reconcile, logged.log));
  return loops.at(-1);
}
const scripted = (...outcomes) => vi.fn(async () => outcomes.shift() ?? GONE);
const idle = () => eventually(async () => expect(await clusters.queue.getJobCountByTypes('active', 'wait')).toBe(0));
const called = (reconcile, times) => eventually(() => expect(reconcile).toHaveBeenCalledTimes(times));

test('a key waits once, and its job carries nothing else', async () => {
  for (let event = 0; event < 5; event++) await clusters.enqueue(KEY);
  expect((await clusters.queue.getJobs()).map((job) => job.data)).toEqual([{ key: KEY }]);
});

test('two workers never overlap on a key, and miss no last event', async () => {
  const [running, sent, seen] = [new Set(), {}, {}];
  let overlaps = 0;
  const reconcile = async ({ name }) => {
    if (running.has(name)) overlaps++;
    running.add(name);
    seen[name] = sent[name];
    await sleep(3);
    running.delete(name);
    return { kind: 'waiting' };
  };
  await Promise.all([startWorker(reconcile), startWorker(reconcile)]);
  for (let event = 0; event < 600; event++) {
    sent[`c${event % 4}`] = event;
    await clusters.enqueue(`default/c${event % 4}`);
  }
  await eventually(() => expect(seen).toEqual(sent));
  expect(overlaps).toBe(0);
});

test.each([
  [[GONE], [], []],
  [[{ kind: 'stepped', step: 'a' }, { kind: 'stepped', step: 'b' }, GONE], [], []],
  [[{ kind: 'waiting' }], [], [KEY]],
  [[{ kind: 'waiting', afterMs: 99_000.5 }], [99_001], [KEY]],
  [[{ kind: 'waiting', afterMs: PROBE_MS * 2 }], [PROBE_MS * 2], [KEY]],
  [[{ kind: 'waiting', afterMs: -5 }, { kind: 'waiting' }], [], [KEY]],
  [[{ kind: 'waiting', afterMs: -5 }, GONE], [], []],
])('reconciles that come to %j leave the timers %j and the probes %j', async (outcomes, delays, probed) => {
  const reconcile = scripted(...outcomes);
  await startWorker(reconcile);
  await clusters.enqueue(KEY);
  await called(reconcile, outcomes.length);
  await idle();
  expect((await clusters.queue.getDelayed()).map((job) => job.opts.delay)).toEqual(delays);
  expect(await probes.keys()).toEqual(probed);
  expect(reconcile).toHaveBeenCalledTimes(outcomes.length);
  expect(reconcile.mock.calls[0][0]).toEqual({ namespace: 'default', name: 'demo' });
  expect(reconcile.mock.calls[0][1].bindings()).toMatchObject({ cluster: KEY });
});

test('a cluster with more steps goes first, but only eight times in a row', async () => {
  const order = [];
  const reconcile = async ({ name }) => {
    order.push(name);
    return name === 'busy' && order.length < 12 ? { kind: 'stepped', step: 'a' } : GONE;
  };
  for (const name of ['busy', 'other']) await clusters.enqueue(`default/${name}`);
  const registry = new Registry();
  loops.push(
    await startLoop({ redisUrl: server.url, probeMs: PROBE_MS, concurrency: 1 }, reconcile, logged.log, registry),
  );
  await eventually(() => expect(order).toEqual([...Array(9).fill('busy'), 'other', 'busy', 'busy']));
  await idle();
  expect(await registry.metrics()).toContain('quorate_queue_wait_seconds_count 3\n');
});

test('failures back off to the probe interval, across workers, until a success', async () => {
  const timers = vi.spyOn(ClusterQueue.prototype, 'enqueueAfter');
  const reconcile = scripted(failed(), failed(), failed(), { kind: 'stepped', step: 'a' }, failed());
  await Promise.all([startWorker(reconcile, 600), startWorker(reconcile, 600)]);
  await clusters.enqueue(KEY);
  await called(reconcile, 6);
  expect(timers.mock.calls.map(([, delay]) => delay)).toEqual([250, 500, 600, 250]);
});

test('a step that keeps failing leaves one failed job, with its latest error, and a count that expires', async () => {
  let error = 'no route';
  const reconcile = vi.fn(async () => failed(error));
  await startWorker(reconcile, 20);
  await clusters.enqueue(KEY);
  const reasons = async () => (await failedSteps.getJobs()).map((job) => job?.failedReason);
  await eventually(() => expect(reconcile.mock.calls.length).toBeGreaterThan(5));
  await eventually(async () => expect(await reasons()).toEqual([`add-learner failed for ${KEY}: no route`]));
  error = 'refused';
  await eventually(async () => expect(await reasons()).toEqual([`add-learner failed for ${KEY}: refused`]));
  expect(await redis.pttl(`quorate:failures:${KEY}`)).toBeGreaterThan(0);
});

const listed = (steps) =>
  eventually(async () => {
    expect(await failedSteps.getJobCountByTypes('wait', 'active')).toBe(0);
    expect((await failedSteps.getFailed()).map((job) => job?.name).sort()).toEqual(steps);
  });
const found = (isDue, failedTasks = []) => ({ kind: 'waiting', findings: { failedTasks, isStillDue: () => isDue } });

test.each([
  ['goes once its step has succeeded', { kind: 'stepped', step: 'add-learner' }, []],
  ['goes once its step is no longer wanted', found(false), []],
  ['goes with its cluster', GONE, []],
  ['stays while its step is due', found(true), [`add-learner ${KEY}`]],
  ['stays while nothing is known', failed('timeout', 'observe'), [`add-learner ${KEY}`, `observe ${KEY}`]],
])('a failure %s', async (_, outcome, left) => {
  const reconcile = vi.fn(async () => (outcome.kind === 'failed' ? outcome : { kind: 'waiting' }));
  await startWorker(reconcile.mockResolvedValueOnce(outcome));
  const others = ['a', 'b', 'c', 'd', 'e'].map((namespace) => `${namespace}-other/demo`);
  const theirs = others.map((cluster) => `add-learner ${cluster}`);
  for (const cluster of [KEY, ...others])
    await new FailedSteps(redis).record({ cluster, step: 'add-learner', error: 'no route' });
  await listed([`add-learner ${KEY}`, ...theirs].sort());
  await clusters.enqueue(KEY);
  await eventually(() => expect(reconcile).toHaveBeenCalled());
  await idle();
  await listed([...left, ...theirs].sort());
});

test('a failed task is listed again after a flush, and Retry prepares it before the cluster is reconciled', async () => {
  const task = { step: 'backup', subject: 'nightly', error: 'refused', final: true };
  let failedTasks = [task];
  const retry = vi.fn(async () => void (failedTasks = []));
  const reconcile = vi.fn(async () => found(false, failedTasks));
  loops.push(
    await startLoop({ redisUrl: server.url, probeMs: PROBE_MS, concurrency: 1, retry }, reconcile, logged.log),
  );
  for (const times of [1, 2]) {
    await redis.flushall();
    await clusters.enqueue(KEY);
    await called(reconcile, times);
    await listed([`backup nightly ${KEY}`]);
    await idle();
  }
  await failedSteps.retryJobs();
  await called(reconcile, 3);
  expect(retry.mock.calls[0].slice(0, 2)).toEqual([
    { namespace: 'default', name: 'demo' },
    { cluster: KEY, ...task },
  ]);
  await listed([]);
});

test('a Retry that fails is logged, and the failure is listed anew', async () => {
  const task = { step: 'backup', subject: 'nightly', error: 'refused' };
  const retry = () => Promise.reject(new Error('the API timed out'));
  const [reconcile, log] = [vi.fn(async () => found(false, [task])), { ...logged.log, child: () => log }];
  Object.assign(log, { debug() {}, info() {}, warn: vi.fn() });
  loops.push(await startLoop({ redisUrl: server.url, probeMs: PROBE_MS, concurrency: 1, retry }, reconcile, log));
  await clusters.enqueue(KEY);
  await listed([`backup nightly ${KEY}`]);
  const [first] = await failedSteps.getFailed();
  await failedSteps.retryJobs();
  await eventually(async () => {
    await clusters.enqueue(KEY);
    expect((await failedSteps.getFailed())[0]?.timestamp).toBeGreaterThan(first.timestamp);
  });
  expect(log.warn).toHaveBeenCalledWith({ cluster: KEY, error: 'the API timed out' }, 'could not prepare a retry');
});

test('the failed steps are bounded', async () => {
  await startWorker(scripted());
  const steps = new FailedSteps(redis);
  for (let n = 0; n < FAILED_STEPS_KEPT + 20; n++) await steps.record({ cluster: `a/${n}`, step: 's', error: 'e' });
  await eventually(async () => expect(await failedSteps.getJobCountByTypes('wait', 'active')).toBe(0));
  expect(await failedSteps.getFailedCount()).toBe(FAILED_STEPS_KEPT);
});

test('a reconcile that throws is a failed step, and a job with no key is dropped', async () => {
  const reconcile = scripted({ kind: 'waiting' }).mockRejectedValueOnce(new Error(`lost ${server.url}`));
  await startWorker(reconcile);
  await clusters.queue.add('reconcile', {});
  await clusters.enqueue(KEY);
  await called(reconcile, 2);
  const { data } = await eventually(async () => (await failedSteps.getFailed())[0] ?? Promise.reject());
  expect(data).toEqual({ cluster: KEY, step: 'reconcile', error: expect.stringContaining('[redacted]') });
  expect(logged.lines).toContainEqual(expect.objectContaining({ msg: 'job dropped' }));
});

test.each([
  ['a flush', () => redis.flushall()],
  ['a restart', () => server.stop().then(server.start)],
])('%s of Redis in mid-reconcile only delays the next one', async (_, fault) => {
  const release = Promise.withResolvers();
  const reconcile = scripted().mockReturnValueOnce(release.promise);
  await startWorker(reconcile);
  await clusters.enqueue(KEY);
  await called(reconcile, 1);
  await fault();
  release.resolve({ kind: 'stepped', step: 'a' });
  await called(reconcile, 2);
  await clusters.enqueue('default/other');
  await eventually(() => expect(reconcile.mock.calls.map(([key]) => key.name)).toContain('other'));
  expect(JSON.stringify(logged.lines)).not.toContain(REDIS_PASSWORD);
});

test("a killed worker's key goes to another", async () => {
  const env = { QUORATE_REDIS_URL: server.url };
  const victim = spawn(process.execPath, [join(import.meta.dirname, '../support/programs/stuck-worker.ts')], { env });
  onTestFinished(() => void victim.kill('SIGKILL'));
  await clusters.enqueue(KEY);
  await once(victim.stdout, 'data');
  victim.kill('SIGKILL');
  const reconcile = scripted();
  await startWorker(reconcile);
  await called(reconcile, 1);
});

test('closing lets a reconcile finish and hands its key on', async () => {
  const release = Promise.withResolvers();
  const reconcile = scripted().mockReturnValueOnce(release.promise);
  const loop = await startWorker(reconcile);
  await clusters.enqueue(KEY);
  await called(reconcile, 1);
  const closed = loop.close();
  await sleep(100);
  release.resolve({ kind: 'stepped', step: 'a' });
  await closed;
  expect(await clusters.queue.getJobCounts('active', 'waiting')).toMatchObject({ active: 0, waiting: 1 });
});

test('closing does not wait for Redis to come back', async () => {
  const loop = await startWorker(scripted());
  await server.stop();
  await eventually(() => expect(logged.lines.map((line) => line.msg)).toContain('Redis is unreachable'));
  await loop.close();
  loops = [];
  await server.start();
});

test('a wrong password is an error, not a wait', async () => {
  const connecting = connectRedis(server.url.replace(REDIS_PASSWORD, 'mistyped'), 'wait', logged.log);
  await expect(connecting).rejects.toThrow('Redis refused the user or password in QUORATE_REDIS_URL');
  expect(JSON.stringify(logged.lines)).not.toContain('mistyped');
});
