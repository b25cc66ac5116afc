import { spawn } from 'node:child_process';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import { setTimeout as sleep } from 'node:timers/promises';
import { Worker } from 'bullmq';
import { afterAll, afterEach, beforeAll, beforeEach, expect, onTestFinished, test } from 'vitest';
import { Registry } from '../../lib/process/metrics.ts';
import { CLUSTER_QUEUE, ClusterQueue } from '../../lib/queue/cluster-queue.ts';
import { FailedSteps } from '../../lib/queue/failed-steps.ts';
import { LiveWorkers } from '../../lib/queue/live-workers.ts';
import { ProbeQueue } from '../../lib/queue/probe-queue.ts';
import { connectRedis } from '../../lib/queue/redis.ts';
import { workerOptions } from '../../lib/queue/settings.ts';
import { measureQueues } from '../../services/watcher/gauges.ts';
import { startLoop } from '../../services/worker/loop.ts';
import { eventually, memoryLog, startRedis } from '../support/programs/backing-services.ts';

// With 40 clusters, each of two workers owns some in all but one run of 10^11.
const NAMES = Array.from({ length: 40 }, (_, n) => `c${n}`);
const keyOf = (name) => `default/${name}`;
const WAITING = { kind: 'waiting' };
const { log } = memoryLog();
let server, redis, clusters, probes, workers, release, released;

beforeAll(async () => {
  server = await startRedis();
  redis = await connectRedis(server.url, 'wait', log);
  [clusters, probes] = [new ClusterQueue(redis), new ProbeQueue(redis)];
});
afterAll(async () => {
  redis.disconnect();
  await server.remove();
});
beforeEach(async () => {
  await redis.flushall();
  ({ promise: released, resolve: release } = Promise.withResolvers());
  workers = [];
});
afterEach(async () => {
  release();
  await Promise.all(workers.map((worker) => worker.close()));
});

/** A worker that notes the names of the clusters that it probes, runs jobs for, and forgets. */
async function startWorker(options = {}, work = async () => {}) {
  const worker = { probed: [], jobs: [], forgotten: new Set(), registry: new Registry() };
  const reconcile = async ({ name }, _log, _startTask, { routine }) => {
    (routine ? worker.probed : worker.jobs).push(name);
    return (await work(name, routine)) ?? WAITING;
  };
  const forget = (key) => worker.forgotten.add(key.split('/')[1]);
  const loop = await startLoop(
    { redisUrl: server.url, probeMs: 200, concurrency: 8, forget, ...options },
    reconcile,
    log,
    worker.registry,
  );
  let closing;
  workers.push(Object.assign(worker, { close: () => (closing ??= loop.close()) }));
  return worker;
}

const sorted = (names) => [...names].sort((a, b) => a.localeCompare(b));
const unique = (names) => sorted(new Set(names));
const probeAll = () => probes.ensure(NAMES.map(keyOf));
const enqueue = (names) => Promise.all(names.map((name) => clusters.enqueue(keyOf(name))));
const idle = () => eventually(async () => expect(await clusters.queue.getJobCountByTypes('active', 'wait')).toBe(0));
function expectProbed(worker, names) {
  worker.probed.length = 0;
  return eventually(() => expect(unique(worker.probed)).toEqual(unique(names)));
}

/** Two workers that agree on their shares, as the first has given up what the second probes. */
async function startPair(work?) {
  await probeAll();
  const [first, second] = [await startWorker({}, work), await startWorker({}, work)];
  await eventually(() => expect(first.forgotten.size).toBeGreaterThan(0));
  second.share = [...first.forgotten];
  first.share = NAMES.filter((name) => !first.forgotten.has(name));
  return [first, second];
}

async function queueMetric(queue, state) {
  const registry = new Registry();
  measureQueues(registry, redis, { leading: true });
  return Number(new RegExp(`queue="${queue}",state="${state}"} (\\d+)`).exec(await registry.metrics())[1]);
}

test("each cluster's probes and jobs go to one worker, and a probe adds no job", async () => {
  const pair = await startPair();
  for (const worker of pair) await expectProbed(worker, worker.share);
  expect(await redis.mget('quorate:clusters:id', 'quorate:probes:id')).toEqual([null, null]);
  await enqueue(NAMES);
  await idle();
  for (const worker of pair) expect(sorted(worker.jobs)).toEqual(unique(worker.share));
  expect(pair[1].forgotten.size).toBe(0);
});

test("members' metrics move with their cluster, and a read that hangs holds up no probe", async () => {
  let hangs = false;
  const metrics = async () => (hangs ? released : '\netcd_server_id{server_id="1"} 1\n');
  const findings = { failedTasks: [], isStillDue: () => false, members: [{ id: '1', name: 'one', etcd: { metrics } }] };
  const work = async () => ({ ...WAITING, findings });
  const reported = ({ registry }) =>
    sorted([...registry.streamed[0]()].join('').match(/(?<=_metrics_up\{.*cluster=")\w+/g) ?? []);
  await probeAll();
  const first = await startWorker({}, work);
  await eventually(() => expect(reported(first)).toEqual(sorted(NAMES)));
  const second = await startWorker({}, work);
  await eventually(() => expect(reported(second)).not.toEqual([]));
  await eventually(() => expect(sorted([...reported(first), ...reported(second)])).toEqual(sorted(NAMES)));

  hangs = true;
  // Every sixth probe is followed by a read.
  for (let round = 0; round < 8; round++) await expectProbed(second, reported(second));
});

test('no probe or job overlaps another of its cluster, and no last event is missed', async () => {
  const [running, sent, seen] = [new Set(), {}, {}];
  let [overlaps, isChecking] = [0, false];
  const pair = await startPair(async (name, routine) => {
    if (!isChecking) return;
    if (running.has(name)) overlaps++;
    running.add(name);
    if (!routine) seen[name] = sent[name];
    await sleep(routine ? 100 : 5);
    running.delete(name);
  });
  for (const worker of pair) await expectProbed(worker, worker.share);
  isChecking = true;
  for (const worker of pair) await expectProbed(worker, worker.share);
  for (let event = 0; event < 200; event++) {
    sent[NAMES[event % 40]] = event;
    await clusters.enqueue(keyOf(NAMES[event % 40]));
  }
  await eventually(() => expect(seen).toEqual(sent));
  expect(overlaps).toBe(0);
});

test('a job for a cluster whose probe is running waits for it, and then runs', async () => {
  await probes.ensure([keyOf('c0')]);
  const worker = await startWorker({}, () => released);
  await expectProbed(worker, ['c0']);
  await enqueue(['c0', 'c1']);
  await eventually(() => expect(worker.jobs).toEqual(['c1']));
  release();
  await eventually(() => expect(worker.jobs).toEqual(['c1', 'c0']));
});

test('clusters that hang hold up neither the probes of the others nor a job', async () => {
  const healthy = NAMES.slice(30);
  await probeAll();
  const worker = await startWorker({ concurrency: 2 }, async (name) => (healthy.includes(name) ? WAITING : released));
  await eventually(() => expect(unique(worker.probed)).toEqual(unique(NAMES)));
  await expectProbed(worker, healthy);
  await enqueue(healthy);
  await eventually(() => expect(unique(worker.jobs)).toEqual(healthy));
});

test('probes that a worker has no room for count as clusters that wait, and jobs still run', async () => {
  await probeAll();
  const worker = await startWorker({ concurrency: 1 }, async (_, routine) => (routine ? released : WAITING));
  await eventually(async () => expect(await queueMetric('probes', 'active')).toBe(16));
  await eventually(async () => expect(await queueMetric('clusters', 'waiting')).toBe(24));
  await enqueue(['new']);
  await eventually(() => expect(worker.jobs).toEqual(['new']));
});

test('the rate limit holds back probes but not events, and asks for no more workers', async () => {
  await probeAll();
  const pair = [await startWorker({ probesPerSecond: 1 / 600 }), await startWorker({ probesPerSecond: 1 / 600 })];
  await eventually(async () => expect(await queueMetric('probes', 'waiting')).toBe(40));
  expect(await queueMetric('clusters', 'waiting')).toBe(0);
  await enqueue(['c0']);
  await eventually(() => expect(pair.flatMap(({ jobs }) => jobs)).toEqual(['c0']));
  expect(pair.flatMap(({ probed }) => probed)).toEqual([]);
});

test.each(['clusters', 'probes'])('no cluster is probed while the queue %s is paused', async (name) => {
  const { queue } = { clusters, probes }[name];
  await Promise.all([probeAll(), queue.pause()]);
  const worker = await startWorker();
  await eventually(async () => expect(await queueMetric('probes', 'waiting')).toBe(40));
  expect(worker.probed).toEqual([]);
  await queue.resume();
  await expectProbed(worker, NAMES);
});

test('a probe continues after a step, keeps a near deadline, clears a failure, and drops a cluster that is gone', async () => {
  const findings = { failedTasks: [], isStillDue: () => false };
  const outcomes = {
    c0: { kind: 'stepped', step: 'a' },
    c1: { kind: 'waiting', afterMs: 1 },
    c2: { kind: 'waiting', afterMs: 60_000 },
    c3: { kind: 'waiting', findings },
    c4: { kind: 'gone' },
  };
  const failedSteps = new FailedSteps(redis);
  await failedSteps.record({ cluster: keyOf('c3'), step: 'a', error: 'no route' });
  await probes.ensure(Object.keys(outcomes).map(keyOf));
  const worker = await startWorker({}, async (name, routine) => (routine ? outcomes[name] : WAITING));
  await eventually(async () => {
    expect(unique(worker.jobs)).toEqual(['c0', 'c1']);
    expect(await failedSteps.queue.getJobs()).toEqual([]);
    expect(unique(await probes.keys())).toEqual(['c0', 'c1', 'c2', 'c3'].map(keyOf));
    expect(await clusters.queue.getDelayedCount()).toBe(0);
  });
  expect([...worker.forgotten]).toEqual(['c4']);
});

test("a worker that reaches Redis but can't observe its clusters leaves their jobs to another", async () => {
  await probeAll();
  const healthy = await startWorker();
  let outcome = WAITING;
  await startWorker({}, async () => outcome);
  await eventually(() => expect(healthy.forgotten.size).toBeGreaterThan(0));
  const share = unique(healthy.forgotten);
  outcome = { kind: 'failed', step: 'observe', error: 'no route to the API server' };
  await eventually(() => expect(unique(healthy.jobs)).toEqual(share));
});

test('a worker that stops gives up its clusters at once, and finishes the jobs that it was given', async () => {
  const [first, second] = await startPair(async (_, routine) => (routine ? WAITING : released));
  const busy = second.share.slice(0, 4);
  await enqueue(busy);
  await eventually(() => expect(unique(second.jobs)).toEqual(unique(busy)));
  const closed = second.close();
  const others = NAMES.filter((name) => !busy.includes(name));
  await expectProbed(first, others);
  release();
  await closed;
  expect((await new LiveWorkers(redis).list()).size).toBe(1);
  await idle();
  await expectProbed(first, NAMES);
});

test.each(['SIGKILL', 'SIGSTOP'])("after %s, a worker's jobs and probes go to another", async (signal) => {
  await probeAll();
  const worker = await startWorker();
  const program = join(import.meta.dirname, '../support/programs/probing-worker.ts');
  const victim = spawn(process.execPath, [program], { env: { QUORATE_REDIS_URL: server.url } });
  onTestFinished(() => void victim.kill('SIGKILL'));
  const printed = [];
  createInterface(victim.stdout).on('line', (name) => printed.push(name));
  await eventually(() => expect(worker.forgotten.size).toBeGreaterThan(0));
  const share = unique(worker.forgotten);
  await eventually(() => expect(unique(printed)).toEqual(share));
  victim.kill(signal);
  await enqueue(share);
  await eventually(() => expect(unique(worker.jobs)).toEqual(share));
  await expectProbed(worker, NAMES);
  if (signal === 'SIGKILL') return;
  printed.length = 0;
  victim.kill('SIGCONT');
  await eventually(() => expect(unique(printed)).toEqual(share));
});

test.each([
  ['a flush', () => redis.flushall()],
  ['a restart', () => server.stop().then(server.start)],
])('after %s of Redis, even with no watcher, probes go on and every job ends', async (_, fault) => {
  const pair = await startPair(async (_name, routine) => (routine ? WAITING : released));
  const busy = NAMES.slice(0, 12);
  await enqueue(busy);
  await eventually(() => expect(pair.flatMap(({ jobs }) => jobs)).toHaveLength(busy.length));
  await fault();
  release();
  await eventually(async () => expect(await probes.count()).toBe(NAMES.length));
  for (const worker of pair) await expectProbed(worker, worker.share);
  for (const worker of pair) worker.jobs.length = 0;
  await enqueue(NAMES);
  await idle();
  expect(unique(pair.flatMap(({ jobs }) => jobs))).toEqual(unique(NAMES));
});

test('a cluster is not probed while a worker of an earlier release has its job, and its probe job is taken over', async () => {
  // Such a worker takes any job, and then adds a job for the next probe.
  const runJob = async ({ data }) => {
    await released;
    await probes.queue.add('probe', { key: keyOf('new') }, { delay: 1, deduplication: { id: data.key } });
  };
  const old = new Worker(CLUSTER_QUEUE, runJob, workerOptions(redis, 1));
  workers.push(old);
  await enqueue(['c0']);
  await eventually(async () => expect(await clusters.queue.getActiveCount()).toBe(1));
  await probeAll();
  const worker = await startWorker();
  for (let round = 0; round < 2; round++) await expectProbed(worker, NAMES.slice(1));
  release();
  await expectProbed(worker, [...NAMES, 'new']);
  expect(await probes.queue.getJobs()).toEqual([]);
});
