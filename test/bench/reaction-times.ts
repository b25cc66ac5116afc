import { setTimeout as sleep } from 'node:timers/promises';
import { QueueEvents } from 'bullmq';
import { MACHINES } from '../../lib/api/cluster-api.ts';
import { CONTROL_PLANES } from '../../lib/api/control-plane.ts';
import { follow } from '../../lib/kube/follow.ts';
import { findCondition } from '../../lib/kube/objects.ts';
import { CLUSTER_QUEUE, ClusterQueue } from '../../lib/queue/cluster-queue.ts';
import { PREFIX } from '../../lib/queue/settings.ts';
import { isWrite, requestsSince } from './audit-log.ts';
import { relabel } from './cluster-set.ts';
import { checkGoal, note, text } from './report.ts';
import { median, percentile } from './usage.ts';

/** How soon Quorate reacts to a change in one cluster of a `RestingFleet`, while it goes on probing the others. */

// An edit causes four reconciles, which at this pace are over before the next edit.
const EDIT_INTERVAL_MS = 750;
const LAST_EDIT_MS = 3000;
const LONGEST_WAIT_MS = 120_000;

const spread = (times) =>
  text`median ${median(times)}, p90 ${percentile(times, 0.9)}, p99 ${percentile(times, 0.99)}, longest ${Math.max(...times)}`;

/** From the API server's answer to an edit: until a worker takes the cluster's job, and until its step's first write. */
export async function timeEdits(fleet, { edits, timeline }) {
  await using jobs = await watchJobs(fleet.redis);
  const since = Date.now();
  const names = fleet.indexes.slice(0, edits).map((index) => `c${index}`);
  for (const name of names) {
    await fleet.clusterSet.kube.patch(CONTROL_PLANES, { namespace: name, name }, { spec: relabel('timed') });
    await sleep(EDIT_INTERVAL_MS);
  }
  await sleep(LAST_EDIT_MS);
  const requests = Map.groupBy(requestsSince(fleet.paths, since), ({ objectRef }) => objectRef?.namespace);
  const delays = names.map((name) => {
    const edit = requests.get(name).find(({ userAgent }) => userAgent.startsWith('bench'));
    const own = requests.get(name).filter(({ userAgent }) => userAgent.startsWith('quorate'));
    const step = own.filter(isWrite).find(({ objectRef }) => objectRef.resource === 'machines');
    const [sent, answered] = [edit.requestReceivedTimestamp, edit.stageTimestamp].map(Date.parse);
    const job = jobs.started.find(({ key, at }) => key === `${name}/${name}` && at >= sent);
    const after = (write) => (write ? Date.parse(write.requestReceivedTimestamp) - answered : Infinity);
    const lines = own
      .filter((request) => Date.parse(request.requestReceivedTimestamp) >= sent && after(request) <= after(step))
      .map(
        (request) =>
          `${after(request)} to ${Date.parse(request.stageTimestamp) - answered}: ${request.verb} ${request.requestURI}`,
      );
    return { job: (job?.at ?? Infinity) - answered, any: after(own.find(isWrite)), step: after(step), lines };
  });
  const [job, any, step] = ['job', 'any', 'step'].map((end) => delays.map((delay) => delay[end]));
  note`Over ${names.length} edits, ms to the job's start: ${spread(job)}`;
  note`  To the first write of any kind: ${spread(any)}`;
  note`  To the step's first write: ${spread(step)}`;
  for (const ms of timeline ? [median(step), Math.max(...step)] : []) {
    note`  The requests after an edit that took ${ms} ms:`;
    for (const line of delays.find((delay) => delay.step === ms).lines) note`    ${line}`;
  }
  checkGoal("p99 in ms to the step's first write", percentile(step, 0.99), { atMost: 50 });
}

async function watchJobs(redis) {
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
  return { started, [Symbol.asyncDispose]: () => events.close() };
}

/** From a member's death until a watch shows that its Machine's `EtcdMemberHealthy` is false. */
export async function timeDeadMembers(fleet, { deaths, deathsWithin }) {
  const [shownAt, listed, stop] = [new Map(), Promise.withResolvers(), new AbortController()];
  const onChange = (machine) => {
    const { name } = machine.metadata;
    if (findCondition(machine, 'EtcdMemberHealthy')?.status === 'False' && !shownAt.has(name))
      shownAt.set(name, Date.now());
  };
  const follower = { onChange, onList: listed.resolve, onDelete() {}, onError: listed.reject };
  void follow(fleet.clusterSet.kube, MACHINES, {}, follower, stop.signal);
  await listed.promise;
  const kill = async (index) => {
    await sleep(Math.random() * deathsWithin * 1000);
    const [how, at] = [Math.random() < 0.5 ? 'refuses' : 'freezes', Date.now()];
    return { how, at, machine: (await fleet.askClouds('killMember', index, how)).find(Boolean) };
  };
  const dead = await Promise.all(fleet.indexes.slice(-deaths).map(kill));
  const deadline = Date.now() + LONGEST_WAIT_MS;
  while (dead.some(({ machine }) => !shownAt.has(machine)) && Date.now() < deadline) await sleep(250);
  stop.abort();
  const secondsOf = ({ machine, at }) => ((shownAt.get(machine) ?? Infinity) - at) / 1000;
  for (const [how, some] of Map.groupBy(dead, (death) => death.how))
    note`Seconds until status shows a member that ${how}, over ${some.length}: ${spread(some.map(secondsOf))}`;
  checkGoal('p99 in seconds until status shows a dead member', percentile(dead.map(secondsOf), 0.99), { atMost: 15 });
  const wronged = shownAt.keys().filter((name) => !dead.some(({ machine }) => machine === name));
  checkGoal('Living members that were shown as unhealthy', wronged.toArray().length, { atMost: 0 });
}
