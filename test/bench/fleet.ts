import { createReadStream, globSync } from 'node:fs';
import { availableParallelism } from 'node:os';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import { layout } from '../../tools/sandbox/sandbox.ts';
import { ClusterSet, requestsIn } from './cluster-set.ts';
import { checkGoal, note, text } from './report.ts';
import { TimeShares } from './time-shares.ts';
import { sum } from './usage.ts';

/** Creates and upgrades simulated clusters under Quorate, and then under the KubeadmControlPlane controller. */

const SIZES = [10, 50];
const READS = ['get', 'list', 'watch'];

export async function benchFleet({ peerClusters, peer: withPeer, ...options }) {
  for (const count of peerClusters ? [peerClusters] : SIZES) {
    const quorate = await measure(count, { ...options, peer: false });
    if (!withPeer) continue;
    const peer = await measure(count, { ...options, peer: true });
    checkGoal('Times as fast', peer.seconds / quorate.seconds, { atLeast: 2 });
    note`  With no time at all for Quorate, and the same waits: ${peer.seconds / quorate.seconds / quorate.waitingShare}`;
    note`  With no CPU for Quorate, and every core busy: ${peer.seconds / quorate.othersCpuSeconds}`;
    checkGoal("Requests, over the peer's", requestsIn(quorate) / requestsIn(peer), { atMost: 1 });
    checkGoal("The operator's CPU, over the peer's", quorate.operator / peer.operator, { atMost: 1 });
    note`  Workers and watcher alone: ${quorate.controller / peer.controller}`;
  }
}

async function measure(count, { peer, clusterApi, requests: inDetail }) {
  await using clusterSet = await ClusterSet.up({ peer, clusterApi, auditReads: true });
  using time = new TimeShares(clusterSet);
  const since = Date.now();
  const cost = await clusterSet.createAndUpgrade(count, peer ? 'KubeadmControlPlane' : 'Quorate');
  const [until, shares] = [Date.now(), time.shares];
  const workload = Object.entries(await clusterSet.workloadRequests());
  const metrics = peer ? '' : await clusterSet.workerMetrics();

  const print = (title, counts, groupOf) => note`  ${title}: ${listed(totals(counts, groupOf), count).join(', ')}`;
  const printAll = (counts) => inDetail && listed(counts, count).forEach((line) => note`    ${line}`);
  const management = await managementRequests(clusterSet, since, until);
  for (const [api, counts] of Object.entries({ management, workload })) {
    print(`Requests to the ${api} cluster, by client`, counts, ([client, verb]) =>
      [client, READS.includes(verb) ? 'reads' : 'writes'].join(' '),
    );
    printAll(counts);
  }
  if (!peer) {
    print('Reconciles for each cluster', samples(metrics, 'quorate_passes_total'), ([outcome]) => outcome);
    printAll(totals(samples(metrics, 'quorate_steps_total'), ([step]) => step));
    note`  The operator's CPU: workers ${cost.workers} s, watcher ${cost.controller - cost.workers} s, webhook and Redis ${cost.operator - cost.controller} s`;
  }
  const { operator, management: api, clusterApi: managers, machines } = cost;
  const percentOfCores = (seconds) => (100 * seconds) / cost.seconds / availableParallelism();
  note`  Share of the cores: the operator ${percentOfCores(operator)}%, the management cluster ${percentOfCores(api)}%, Cluster API ${percentOfCores(managers)}%, the machines ${percentOfCores(machines)}%`;
  note`  Share of a cluster's time: ${listed(Object.entries(shares), 0.01, '%').join(', ')}`;
  const othersCpuSeconds = (api + managers + machines) / availableParallelism();
  return { ...cost, waitingShare: 1 - shares['the operator'], othersCpuSeconds };
}

/** Gives pairs of "client verb resource" and a count, from the audit log. */
async function managementRequests(clusterSet, since, until) {
  const counts = new Map();
  // The API server sets the log aside at 100 MB.
  for (const file of globSync(join(layout(clusterSet.sandbox.dir).logs, 'audit*.log'))) {
    for await (const line of createInterface({ input: createReadStream(file) })) {
      // The last line may be half written.
      if (!line.endsWith('}')) continue;
      const { stage, stageTimestamp, userAgent = '', verb, objectRef, responseStatus } = JSON.parse(line);
      const at = Date.parse(stageTimestamp);
      if (stage !== 'ResponseComplete' || !objectRef || at < since || at > until) continue;
      const resource = [objectRef.resource, objectRef.subresource].filter(Boolean).join('/');
      const conflict = responseStatus?.code === 409 ? ' (conflict)' : '';
      const kind = `${userAgent.split(/[/ ]/)[0]} ${verb} ${resource}${conflict}`;
      counts.set(kind, (counts.get(kind) ?? 0) + 1);
    }
  }
  return [...counts];
}

/** Gives pairs of the first label's value and the count. */
function samples(metrics, name) {
  const lines = metrics.matchAll(new RegExp(`^${name}\\{\\w+="([^"]+)".* (\\S+)$`, 'gm'));
  return [...lines].map(([, label, count]) => [label, Number(count)]);
}

/** `groupOf` is given the words of each name. */
function totals(counts, groupOf) {
  const groups = Map.groupBy(counts, ([name]) => groupOf(name.split(' ')));
  return [...groups].map(([group, members]) => [group, sum(members.map(([, count]) => count))]);
}

function listed(counts, divisor, unit = '') {
  return counts.toSorted(([, a], [, b]) => b - a).map(([name, count]) => text`${name} ${count / divisor}${unit}`);
}
