import { LOCAL_MACHINE_TEMPLATES } from '../../tools/sandbox/crds/provider.ts';
import { runningVersions } from '../../tools/sandbox/demo/probes.ts';
import { FROM, TO } from '../../tools/sandbox/demo/versions.ts';
import { startWriter } from '../../tools/sandbox/demo/writer.ts';
import { asList, exampleObjects } from '../support/objects/manifests.ts';
import { KubeadmCluster } from '../support/sandbox/kubeadm-cluster.ts';
import { TestCluster } from '../support/sandbox/test-cluster.ts';
import { TestSandbox } from '../support/sandbox/test-sandbox.ts';
import { checkGoal, note } from './report.ts';
import { Timeline } from './timeline.ts';
import { median } from './usage.ts';

/** Changes to three members and three API servers whose machines boot slowly, under Cluster API's own managers. */

const UNHEALTHY_AFTER_SECONDS = 10;
// The longest of these changes waits for four boots in a row.
const limitMs = (bootSeconds) => 1000 * (5 * bootSeconds + 300);

const KUBEADM = { name: 'kubeadm', title: 'KubeadmControlPlane', isKubeadm: true, endpointMode: 'Direct', maxSurge: 1 };
const SERIAL = { name: 'direct', title: 'Direct, maxSurge 1', endpointMode: 'Direct', maxSurge: 1 };
const PARALLEL = { name: 'parallel', title: 'Direct, maxSurge 3', endpointMode: 'Direct', maxSurge: 3 };
const STABLE = { name: 'stable', title: 'Stable, maxSurge 3', endpointMode: 'Stable', maxSurge: 3 };

export async function benchSurge(options) {
  const versions = { ...FROM, kubernetes: TO.kubernetes };
  const [own, peer] = await compare(options, [PARALLEL, KUBEADM], upgradeTo(versions), versions);
  checkGoal('Times as fast', peer.seconds / own.seconds, { atLeast: 2.5 });
}

export async function benchBothVersions(options) {
  const [own] = await compare(options, [STABLE, SERIAL], upgradeTo(TO), TO);
  checkGoal("Boots' time", own.seconds / own.boot, { atMost: 2 });
}

export async function benchRepair(options) {
  const [own] = await compare(options, [STABLE, SERIAL], killFollower, FROM);
  checkGoal('New machines', own.machines, { atMost: 1 });
  checkGoal("Boots' time", own.seconds / own.boot, { atMost: 1.3 });
}

/** A change returns the time from which it is measured, once the cluster has stopped being settled. */
const upgradeTo = (versions) => async (cluster) => {
  const began = Date.now();
  await cluster.edit('etcd', { version: versions.etcd });
  await cluster.edit('controlPlane', { version: versions.kubernetes });
  return began;
};

async function killFollower(cluster) {
  const { name } = (await cluster.members()).find(({ leader }) => !leader);
  cluster.signal('etcd', name, 'SIGKILL');
  const { since } = await cluster.until(`${name} is unhealthy`, async () => {
    const timer = (await cluster.record()).etcd.timers[name];
    return timer.state === 'sick' && timer;
  });
  await cluster.until(`${name} is being replaced`, () => cluster.history.includes(`deleting ${name}`));
  return since + 1000 * UNHEALTHY_AFTER_SECONDS;
}

/** The shapes take turns. It gives the medians of all runs for each, and the most machines that any run created. */
async function compare(options, shapes, change, versions) {
  const results = new Map(shapes.map((shape) => [shape, []]));
  for (let run = 1; run <= options.runs; run++) {
    console.log(`  Run ${run}`);
    for (const shape of shapes) results.get(shape).push(await runAlone(options, shape, change, versions));
  }
  return [...results.values()].map((runs) => {
    const all = (field) => runs.map((result) => result[field]);
    return { seconds: median(all('seconds')), boot: median(all('boot')), machines: Math.max(...all('machines')) };
  });
}

/** Six machines that start together need the cores to themselves, so each cluster has a sandbox of its own. */
async function runAlone(options, shape, change, versions) {
  const sandbox = new TestSandbox({ clusterApi: options.clusterApi, probeSeconds: 10 });
  await sandbox.up();
  let result;
  try {
    const cluster = await create(sandbox, shape, options.bootSeconds);
    result = await timed(cluster, shape.title, change, versions, options);
    return result;
  } finally {
    await sandbox.down({ keepFiles: !result });
  }
}

/** Its first machines boot at once. A change to the template's content outdates none of them. */
async function create(sandbox, { name, isKubeadm, endpointMode, maxSurge }, bootDelaySeconds) {
  const cluster = await sandbox.empty(name, name, isKubeadm ? KubeadmCluster : TestCluster);
  const objects = exampleObjects(isKubeadm ? 'kubeadm-control-plane' : 'external-etcd', name);
  const specOf = (role) => objects.find(({ kind }) => kind === cluster.kinds[role].kind).spec;
  Object.assign(specOf('etcd'), { endpointMode, remediation: { unhealthyAfterSeconds: UNHEALTHY_AFTER_SECONDS } });
  specOf('controlPlane').rollout = { strategy: { type: 'RollingUpdate', rollingUpdate: { maxSurge } } };
  await cluster.kubectl(['apply', '-f', '-'], asList(...objects));
  await cluster.untilSettled(limitMs(0));
  await cluster.kube.patch(LOCAL_MACHINE_TEMPLATES, cluster.key, {
    spec: { template: { spec: { bootDelaySeconds } } },
  });
  return cluster;
}

async function timed(cluster, title, change, versions, { bootSeconds, timeline: showsTimeline }) {
  using timeline = new Timeline(cluster);
  const stopWriting = startWriter(await cluster.kubeconfig());
  let began, seconds, writes;
  try {
    began = await change(cluster);
    await cluster.untilSettled(limitMs(bootSeconds));
    seconds = (Date.now() - began) / 1000;
  } finally {
    if (showsTimeline) for (const line of await timeline.lines(began)) console.log(`  ${line}`);
    writes = await stopWriting();
  }
  if (writes.lost.length > 0) throw new Error(`${title}: ${writes.lost.length} acknowledged writes were lost.`);
  await requireVersions(cluster, versions);
  const [boot, machines] = [median(timeline.boots), timeline.newMachines.length];
  note`  ${title}: ${seconds} s, or ${seconds / boot} boots of ${boot} s. New machines: ${machines}. Writes: ${writes.acknowledged}, and ${writes.failures.length} failed.`;
  return { seconds, boot, machines };
}

async function requireVersions(cluster, versions) {
  for (const [program, running] of Object.entries(await runningVersions(cluster))) {
    const upToDate = Object.values(running).filter((version) => version.startsWith(versions[program]));
    if (upToDate.length !== 3 || Object.keys(running).length !== 3)
      throw new Error(`${cluster.key.name} runs ${JSON.stringify(running)}, not three of ${versions[program]}.`);
  }
}
