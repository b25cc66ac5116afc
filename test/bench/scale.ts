import { globSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { QueueEvents } from 'bullmq';
import { Redis } from 'ioredis';
import { CONTROL_PLANES } from '../../lib/api/control-plane.ts';
import { CLUSTER_QUEUE, ClusterQueue } from '../../lib/queue/cluster-queue.ts';
import { PREFIX } from '../../lib/queue/settings.ts';
import { layout, sandboxEnv } from '../../tools/sandbox/sandbox.ts';
import { ClusterSet, relabel } from './cluster-set.ts';
import { median, peakMegabytes, percentile } from './usage.ts';
import { checkGoal, note, text } from './report.ts';

/**
 * Compares many clusters with a tenth as many, and then measures them at rest. Cluster API is the sandbox's stand-in.
 */

// Long enough for the last timers of the upgrade to fire.
const CALM_MS = 15_000;
const SHORTEST_REST_MS = 60_000;
const EDITS = 200;
// An edit causes four reconciles, and at this pace they leave the cores about half free.
const EDIT_INTERVAL_MS = 750;

export async function benchScale({ clusters }) {
  const small = await (async () => {
    await using clusterSet = await ClusterSet.up({});
    const cost = await clusterSet.createAndUpgrade(Math.ceil(clusters / 10), 'Quorate');
    notePeaks(clusterSet);
    return cost;
  })();
  await using clusterSet = await ClusterSet.up({});
  const large = await clusterSet.createAndUpgrade(clusters, 'Quorate');
  checkGoal('Time, over that of a tenth', large.seconds / small.seconds, { atMost: 12 });
  checkGoal("The operator's CPU, over that of a tenth", large.operator / small.operator, { atMost: 12 });
  await sleep(CALM_MS);
  await atRest(clusterSet);
  await eventToStep(clusterSet);
  for (const role of ['watcher', 'worker'])
    checkGoal(`Peak MB of a ${role}`, peakOf(clusterSet, role), { atMost: 400 });
  notePeaks(clusterSet);
}

const peakOf = (clusterSet, role) => Math.max(...clusterSet.sandbox.pids(role).map(peakMegabytes));

function notePeaks(clusterSet) {
  const peaks = ['watcher', 'worker', 'redis', 'kube-apiserver'].map(
    (role) => text`${role} ${peakOf(clusterSet, role)}`,
  );
  note`  Peak MB: ${peaks.join(', ')}`;
}

/** For long enough to probe every cluster. */
async function atRest(clusterSet) {
  const [since, reconciles] = [Date.now(), await clusterSet.reconciles()];
  const { seconds, operator, management } = await clusterSet.costOf(async () => {
    await sleep(SHORTEST_REST_MS);
    while ((await clusterSet.reconciles()) - reconciles < clusterSet.names.length) await sleep(10_000);
  });
  const probes = (await clusterSet.reconciles()) - reconciles;
  const writes = writesSince(clusterSet, since).filter(({ userAgent }) => userAgent.startsWith('quorate'));
  const [leases, others] = [true, false].map((isLease) =>
    writes.filter(({ objectRef }) => (objectRef.resource === 'leases') === isLease),
  );
  note`At rest: ${probes / seconds} probes a second, so each cluster every ${(seconds * clusterSet.names.length) / probes} s`;
  note`A probe takes ${(1000 * operator) / probes} ms of the operator's CPU, and ${(1000 * management) / probes} ms of the management cluster's`;
  checkGoal("A probe's ms of the operator's CPU", (1000 * operator) / probes, { atMost: 6 });
  checkGoal(`Writes, besides ${leases.length} renewals of the watcher's Lease`, others.length, { atMost: 0 });
}

/**
 * From the API server's answer to an edit: until a worker takes the cluster's job, and until its step's first write.
 */
async function eventToStep(clusterSet) {
  await using jobs = await watchJobs(clusterSet);
  const since = Date.now();
  const names = clusterSet.names.slice(0, EDITS);
  for (const name of names) {
    await clusterSet.kube.patch(CONTROL_PLANES, { namespace: name, name }, { spec: relabel('timed') });
    await sleep(EDIT_INTERVAL_MS);
  }
  await sleep(CALM_MS);
  const writes = Map.groupBy(writesSince(clusterSet, since), ({ objectRef }) => objectRef?.namespace);
  const delays = names.map((name) => {
    const edit = writes.get(name).find(({ userAgent }) => userAgent.startsWith('bench'));
    const step = writes
      .get(name)
      .find(({ objectRef, userAgent }) => objectRef.resource === 'machines' && userAgent.startsWith('quorate'));
    const [sent, answered] = [edit.requestReceivedTimestamp, edit.stageTimestamp].map(Date.parse);
    const job = jobs.started.find(({ key, at }) => key === `${name}/${name}` && at >= sent);
    return { job: job.at - answered, write: Date.parse(step.requestReceivedTimestamp) - answered };
  });
  const [job, write] = ['job', 'write'].map((end) => delays.map((delay) => delay[end]));
  note`Over ${names.length} edits, the medians are ${median(job)} ms to the job's start and ${median(write)} ms to the step's first write`;
  checkGoal("p99 in ms to the job's start", percentile(job, 0.99), { atMost: 50 });
  checkGoal("p99 in ms to the step's first write", percentile(write, 0.99), { atMost: 50 });
}

async function watchJobs(clusterSet) {
  const redis = new Redis(sandboxEnv(clusterSet.sandbox.dir).QUORATE_REDIS_URL, { maxRetriesPerRequest: null });
  const { queue } = new ClusterQueue(redis);
  const events = new QueueEvents(CLUSTER_QUEUE, { connection: redis, prefix: PREFIX });
  const started = [];
  // An entry's ID starts with the time at which Redis added it.
  const onActive = async (jobId, id) => {
    const job = await queue.getJob(jobId);
    if (job?.name === 'reconcile') started.push({ key: job.data.key, at: parseInt(id) });
  };
  events.on('active', ({ jobId }, id) => void onActive(jobId, id));
  await events.waitUntilReady();
  return { started, [Symbol.asyncDispose]: () => events.close().then(() => redis.disconnect()) };
}

function writesSince(clusterSet, since) {
  const { logs, auditLog } = layout(clusterSet.sandbox.dir);
  // The API server sets the log aside at 100 MB.
  const earlier = globSync(join(logs, 'audit-*.log')).sort().slice(-1);
  const log = Buffer.concat([...earlier, auditLog].map((file) => readFileSync(file)));
  const entries = [];
  // From the end, since the whole may be too long for a string.
  for (let end = log.lastIndexOf('\n'); end > 0;) {
    const start = log.lastIndexOf('\n', end - 1);
    const entry = JSON.parse(log.toString('utf8', start + 1, end));
    if (Date.parse(entry.stageTimestamp) < since) break;
    entries.push(entry);
    end = start;
  }
  return entries.reverse();
}
