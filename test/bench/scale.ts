import { globSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { QueueEvents } from 'bullmq';
import { Redis } from 'ioredis';
import { CONTROL_PLANES } from '../../lib/api/control-plane.ts';
import { CLUSTER_QUEUE, ClusterQueue } from '../../lib/queue/cluster-queue.ts';
import { PREFIX } from '../../lib/queue/settings.ts';
import { layout, sandboxEnv } from '../../tools/sandbox/sandbox.ts';
import { Fleet, relabel } from './fleet.ts';
import { median, peakMegabytes, percentile } from './meter.ts';
import { judge, note, text } from './report.ts';

/** A fleet beside one a tenth of its size, and then at rest. Cluster API is the sandbox's stand-in. */

// Long enough for the last timers of the upgrade to fire.
const CALM_MS = 15_000;
const SHORTEST_REST_MS = 60_000;
const EDITS = 200;
// An edit makes four passes, and at this pace they leave the cores about half free.
const EDIT_INTERVAL_MS = 750;

export async function benchScale({ clusters }) {
  const small = await (async () => {
    await using fleet = await Fleet.up({});
    const cost = await fleet.createAndUpgrade(Math.ceil(clusters / 10), 'Quorate');
    notePeaks(fleet);
    return cost;
  })();
  await using fleet = await Fleet.up({});
  const large = await fleet.createAndUpgrade(clusters, 'Quorate');
  judge('Time, over that of a tenth', large.seconds / small.seconds, { atMost: 12 });
  judge("The operator's CPU, over that of a tenth", large.operator / small.operator, { atMost: 12 });
  await sleep(CALM_MS);
  await atRest(fleet);
  await eventToStep(fleet);
  for (const role of ['watcher', 'worker']) judge(`Peak MB of a ${role}`, peakOf(fleet, role), { atMost: 400 });
  notePeaks(fleet);
}

const peakOf = (fleet, role) => Math.max(...fleet.rig.pids(role).map(peakMegabytes));

function notePeaks(fleet) {
  const peaks = ['watcher', 'worker', 'redis', 'kube-apiserver'].map((role) => text`${role} ${peakOf(fleet, role)}`);
  note`  Peak MB: ${peaks.join(', ')}`;
}

/** For long enough to probe every cluster. */
async function atRest(fleet) {
  const [since, passes] = [Date.now(), await fleet.passes()];
  const { seconds, operator, management } = await fleet.costOf(async () => {
    await sleep(SHORTEST_REST_MS);
    while ((await fleet.passes()) - passes < fleet.names.length) await sleep(10_000);
  });
  const probes = (await fleet.passes()) - passes;
  const writes = writesSince(fleet, since).filter(({ userAgent }) => userAgent.startsWith('quorate'));
  const [leases, others] = [true, false].map((isLease) =>
    writes.filter(({ objectRef }) => (objectRef.resource === 'leases') === isLease),
  );
  note`At rest: ${probes / seconds} probes a second, so each cluster every ${(seconds * fleet.names.length) / probes} s`;
  note`A probe takes ${(1000 * operator) / probes} ms of the operator's CPU, and ${(1000 * management) / probes} ms of the management cluster's`;
  judge("The operator's cores", operator / seconds, { atMost: 0.25 });
  judge(`Writes, besides ${leases.length} renewals of the watcher's Lease`, others.length, { atMost: 0 });
}

/** From the API server's answer to an edit: until a worker takes the cluster's job, and until its step's first write. */
async function eventToStep(fleet) {
  await using jobs = await watchJobs(fleet);
  const since = Date.now();
  const names = fleet.names.slice(0, EDITS);
  for (const name of names) {
    await fleet.kube.patch(CONTROL_PLANES, { namespace: name, name }, { spec: relabel('timed') });
    await sleep(EDIT_INTERVAL_MS);
  }
  await sleep(CALM_MS);
  const writes = Map.groupBy(writesSince(fleet, since), ({ objectRef }) => objectRef?.namespace);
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
  judge("p99 in ms to the job's start", percentile(job, 0.99), { atMost: 50 });
  judge("p99 in ms to the step's first write", percentile(write, 0.99), { atMost: 50 });
}

async function watchJobs(fleet) {
  const redis = new Redis(sandboxEnv(fleet.rig.dir).QUORATE_REDIS_URL, { maxRetriesPerRequest: null });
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

function writesSince(fleet, since) {
  const { logs, auditLog } = layout(fleet.rig.dir);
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
