import { setTimeout as sleep } from 'node:timers/promises';
import { CONTROL_PLANES } from '../../lib/api/control-plane.ts';
import { follow } from '../../lib/kube/follow.ts';
import { observationTimes } from '../../lib/queue/observations.ts';
import { isWrite, requestsSince } from './audit-log.ts';
import { ask } from './messages.ts';
import { timeDeadMembers, timeEdits } from './reaction-times.ts';
import { checkGoal, note, text } from './report.ts';
import { RestingFleet } from './resting-fleet.ts';
import { cpuSeconds, median, peakMegabytes, presentMegabytes, secondsOf, sum } from './usage.ts';

/** What it costs to watch a fleet of settled clusters, and how soon Quorate reacts when one of them changes. */

export const REST_PARTS = ['idle', 'edits', 'dead', 'growth'];
const STALL_MS = 120_000;
const OPERATOR = ['worker', 'watcher', 'redis'];
const GROWING = {
  startSeconds: 'The time until every cluster was probed',
  cores: "The operator's CPU at rest",
  worker: "A worker's memory",
  watcher: "The watcher's memory",
  redis: "Redis's memory",
};

export async function benchRest(options) {
  const large = await measure(options);
  if (!options.parts.includes('growth')) return;
  const small = await measure({ ...options, clusters: Math.ceil(options.clusters / 10), parts: ['idle'], profile: '' });
  for (const [key, what] of Object.entries(GROWING))
    checkGoal(`${what}, over that of a tenth`, large[key] / small[key], { atMost: 10 });
}

async function measure(options) {
  const { clusters, parts, profile } = options;
  await using fleet = new RestingFleet();
  note`${clusters} clusters, copied in ${await fleet.create(clusters, { auditReads: options.timeline })} s, for ${cpuOf(fleet, 'clusters')} s of CPU`;
  const run = async (name, part) => {
    if (profile) await fleet.askServices('startProfile', profile, '');
    await longestStalls(fleet);
    const figures = await part(fleet, options);
    note`  The longest stalls in ms, during ${name}: ${await longestStalls(fleet)}`;
    if (profile) await fleet.askServices('writeProfile', profile, `-${name}.cpuprofile`);
    return figures;
  };
  const since = Date.now();
  const changes = await watchStatusChanges(fleet);
  fleet.startOperator(options);
  const startSeconds = await secondsOf(() => run('start', untilAllProbed));
  note`Every cluster was probed ${startSeconds} s after the operator's start, for ${sum(OPERATOR.map((role) => cpuOf(fleet, role)))} s of its CPU`;
  const cores = parts.includes('idle') || parts.includes('growth') ? await run('idle', idle) : undefined;
  // Each copy's status says that it is settled, so a worker that found otherwise would have written.
  const writes = requestsSince(fleet.paths, since)
    .filter(isWrite)
    .filter(({ userAgent, objectRef }) => userAgent.startsWith('quorate') && objectRef.resource !== 'leases');
  checkGoal("Writes since the start, besides the watcher's Lease", writes.length, { atMost: 0 });
  for (const { verb, requestURI } of writes.slice(0, 3)) note`  ${verb} ${requestURI}`;
  for (const [field, example] of changes.stop()) note`  ${field}: ${example}`;
  const memory = await noteMemory(fleet);
  if (parts.includes('edits')) await run('edits', timeEdits);
  if (parts.includes('dead')) await run('dead', timeDeadMembers);
  const peakOf = (role) => Math.max(...pidsOf(fleet, role).map(peakMegabytes));
  for (const role of ['watcher', 'worker']) checkGoal(`Peak MB of a ${role}`, peakOf(role), { atMost: 400 });
  note`Peak MB of Redis: ${peakOf('redis')}, and of the API server: ${peakOf('kube-apiserver')}`;
  if (options.heapSnapshots) await fleet.askServices('writeHeapSnapshot', options.heapSnapshots, '.heapsnapshot');
  return { startSeconds, cores, ...memory };
}

const pidsOf = (fleet, role) => (role === 'clusters' ? fleet.cloudPids : fleet.clusterSet.sandbox.pids(role));
const cpuOf = (fleet, role) => sum(pidsOf(fleet, role).map(cpuSeconds));

/** They show whether a missed deadline was the operator's doing, or that of the simulated clusters. */
async function longestStalls(fleet) {
  const services = fleet.services.map(async ({ name, child }) => text`${name} ${await ask(child, 'longestStallMs')}`);
  const clusters = Math.max(...(await fleet.askClouds('longestStallMs')));
  return [...(await Promise.all(services)), text`the simulated clusters ${clusters}`].join(', ');
}

/** Collects one example for each field or condition of a ControlPlane's status that changes. */
async function watchStatusChanges(fleet) {
  const [latest, examples, listed, watching] = [new Map(), new Map(), Promise.withResolvers(), new AbortController()];
  const onChange = ({ metadata: { name }, status: { conditions, ...fields } }) => {
    const states = conditions.map(({ type, reason, message }) => [type, [reason, message]]);
    const now = new Map([...Object.entries(fields), ...states].map(([key, value]) => [key, JSON.stringify(value)]));
    for (const [key, value] of latest.has(name) ? now : []) {
      const before = latest.get(name).get(key);
      if (value !== before && !examples.has(key)) examples.set(key, `${before} became ${value}`);
    }
    latest.set(name, now);
  };
  const onList = (objects) => listed.resolve(objects.forEach(onChange));
  const follower = { onList, onChange, onDelete() {}, onError: listed.reject };
  void follow(fleet.clusterSet.kube, CONTROL_PLANES, {}, follower, watching.signal);
  await listed.promise;
  return { stop: () => (watching.abort(), examples) };
}

async function untilAllProbed(fleet) {
  let left = fleet.indexes.map((index) => `c${index}/c${index}`);
  for (let progressAt = Date.now(); left.length > 0; await sleep(250)) {
    const times = await observationTimes(fleet.redis, left);
    left = left.filter((_, place) => times[place] === undefined);
    if (left.length < times.length) progressAt = Date.now();
    if (Date.now() - progressAt > STALL_MS) throw new Error(`No worker has observed ${left[0]}`);
  }
}

async function idle(fleet, { seconds: wanted }) {
  await fleet.askClouds('longestSilences');
  const before = await usage(fleet);
  await sleep(wanted * 1000);
  const silences = await fleet.askClouds('longestSilences');
  const after = Object.entries(await usage(fleet));
  const used = Object.fromEntries(after.map(([key, now]) => [key, now - (before[key] ?? 0)]));
  const { seconds, probes } = used;
  const ms = (...roles) => (1000 * sum(roles.map((role) => used[role]))) / probes;
  note`At rest for ${seconds} s: ${probes / seconds} probes a second, so each cluster every ${(seconds * silences.length) / probes} s`;
  note`The longest time between calls to a member: ${Math.max(...silences) / 1000} s, and ${median(silences) / 1000} s in the median cluster`;
  note`A probe's ms of CPU: the workers ${ms('worker')}, the watcher ${ms('watcher')}, Redis ${ms('redis')}, the management cluster ${ms('kube-apiserver', 'etcd')}, the simulated clusters ${ms('clusters')}`;
  note`A probe's requests: ${used.workloadRequests / probes} to the cluster's own API, ${used.etcdCalls / probes} to its etcd`;
  checkGoal("A probe's ms of the operator's CPU", ms(...OPERATOR), { atMost: 6 });
  const reads = Object.entries(used).filter(([key, count]) => /^(GET|LIST) /.test(key) && count > 0);
  checkGoal("A probe's reads of the management cluster", sum(reads.map(([, count]) => count)) / probes, { atMost: 0 });
  if (reads.length > 0) note`  In all: ${reads.map(([key, count]) => text`${count} ${key}`).join(', ')}`;
  return sum(OPERATOR.map((role) => used[role])) / seconds;
}

/** Totals so far: CPU seconds by role, probes and requests. */
async function usage(fleet) {
  const { clusterSet } = fleet;
  const reads = readsIn(await clusterSet.sandbox.kubectl('get', '--raw', '/metrics'));
  const counts = await fleet.askClouds('counts');
  return {
    ...reads,
    probes: await clusterSet.reconciles(),
    ...Object.fromEntries(
      [...OPERATOR, 'kube-apiserver', 'etcd', 'clusters'].map((role) => [role, cpuOf(fleet, role)]),
    ),
    workloadRequests: sum(counts.map(({ workload }) => workload)),
    etcdCalls: sum(counts.map(({ etcd }) => etcd)),
    seconds: performance.now() / 1000,
  };
}

/** The metric doesn't name clients. But Quorate is the only one that runs, and the API server reads other kinds. */
function readsIn(metrics) {
  const reads = {};
  const lines = metrics.matchAll(
    /^apiserver_request_total\{.*group="(.*?)",resource="(\w+)".*verb="(GET|LIST)".* (\S+)$/gm,
  );
  for (const [, group, plural, verb, count] of lines) {
    if (group.endsWith('cluster.x-k8s.io') || /^(secrets|configmaps|customresourcedefinitions)$/.test(plural))
      reads[`${verb} ${plural}`] = (reads[`${verb} ${plural}`] ?? 0) + Number(count);
  }
  return reads;
}

async function noteMemory(fleet) {
  for (const { name, child } of fleet.services) {
    const { rss, heapTotal, heapUsed, external } = await ask(child, 'memory');
    note`MB of ${name} at rest: ${rss / 1e6}, with a heap of ${heapTotal / 1e6} (${heapUsed / 1e6} used) and ${external / 1e6} in buffers`;
  }
  const memory = Object.fromEntries(
    OPERATOR.map((role) => [role, Math.max(...pidsOf(fleet, role).map(presentMegabytes))]),
  );
  note`MB of Redis at rest: ${memory.redis}`;
  return memory;
}
