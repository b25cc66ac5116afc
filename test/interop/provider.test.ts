import { readFileSync, readlinkSync } from 'node:fs';
import { expect } from 'vitest';
import { findCondition } from '../../lib/kube/objects.ts';
import { LABEL } from '../../lib/api/names.ts';
import { NODES } from '../../lib/kube/resources.ts';
import { TO } from '../../tools/sandbox/demo/versions.ts';
import { MANAGERS } from '../../tools/sandbox/managers/release.ts';
import { layout, sandboxProcesses } from '../../tools/sandbox/sandbox.ts';
import { destroy, expectRunning, expectNoWrites, expectConsistent } from '../support/sandbox/e2e.ts';
import { losingNothing, underWrites, useSandbox } from '../support/sandbox/e2e.ts';
import { clusterApiDir } from '../support/sandbox/interop.ts';
import { asList } from '../support/objects/manifests.ts';
import { nameOf } from '../support/sandbox/test-cluster.ts';

const { sandbox, test } = useSandbox({ clusterApi: clusterApiDir() });
const ROLES = MANAGERS.map(({ role }) => role);
const QUICK = { unhealthyAfterSeconds: 10, retryPeriodSeconds: 0 };

/** The examples' objects are all called `demo`, so each gets a namespace of its own. */
async function createExample(example) {
  const cluster = await sandbox.empty('demo', example);
  await cluster.kubectl(['apply', '-f', `deploy/examples/${example}.yaml`]);
  await cluster.settled();
  await expectReported(cluster, 3);
  return cluster;
}

function untilClusterSays(cluster, wanted) {
  const statuses = async () => {
    const object = await cluster.get('cluster');
    return Object.fromEntries(Object.keys(wanted).map((type) => [type, findCondition(object, type)?.status]));
  };
  return expect.poll(statuses, { timeout: 60_000, interval: 250 }).toEqual(wanted);
}

async function expectReported(cluster, replicas) {
  await cluster.until(
    'its Machines are ready',
    async () => (await cluster.condition('controlPlane', 'MachinesReady'))?.status === 'True',
  );
  await untilClusterSays(cluster, {
    Available: 'True',
    ControlPlaneInitialized: 'True',
    ControlPlaneAvailable: 'True',
    ControlPlaneMachinesReady: 'True',
    ControlPlaneMachinesUpToDate: 'True',
    WorkerMachinesUpToDate: 'True',
    RollingOut: 'False',
    ScalingUp: 'False',
    ScalingDown: 'False',
    Remediating: 'False',
  });
  await expect
    .poll(async () => (await cluster.get('cluster')).status.controlPlane, { timeout: 60_000, interval: 250 })
    .toMatchObject({ replicas, availableReplicas: replicas, readyReplicas: replicas, upToDateReplicas: replicas });
  const health = async () =>
    (await cluster.machines('controlPlane')).map((machine) => findCondition(machine, 'APIServerPodHealthy')?.status);
  await expect.poll(health, { timeout: 60_000, interval: 250 }).toEqual(Array(replicas).fill('True'));
  const tree = await sandbox.clusterctl('describe', 'cluster', 'demo', '-n', cluster.key.namespace, '--grouping=false');
  expect(tree).toMatch(new RegExp(`ControlPlane \\S+/demo, \\S+ +${replicas}/${replicas} .* True +Available`));
  for (const name of await cluster.names('controlPlane')) expect(tree).toMatch(new RegExp(`/${name}, .* True +Ready`));
}

async function upgrade(cluster, change) {
  const report = await underWrites(cluster, async () => {
    await change();
    await untilClusterSays(cluster, { ControlPlaneMachinesUpToDate: 'False', RollingOut: 'True' });
    await cluster.settled();
  });
  expect([cluster.created.controlPlane.length, cluster.peak.controlPlane]).toEqual([6, 4]);
  await expectConsistent(cluster);
  await expectReported(cluster, 3);
  return report;
}

/** The check selects every Machine of the cluster, and one Node then fails it. */
async function failHealthCheck(cluster) {
  const check = {
    apiVersion: 'cluster.x-k8s.io/v1beta2',
    kind: 'MachineHealthCheck',
    metadata: { name: 'all' },
    spec: {
      clusterName: 'demo',
      selector: { matchLabels: { [LABEL.clusterName]: 'demo' } },
      checks: { unhealthyNodeConditions: [{ type: 'DiskFault', status: 'True', timeoutSeconds: 0 }] },
    },
  };
  await cluster.kubectl(['apply', '-f', '-'], asList(check));
  const [victim] = await cluster.machines('controlPlane');
  await cluster.workload(async (api) => {
    const { metadata, status } = await api.get(NODES, victim.status.nodeRef);
    const fault = { type: 'DiskFault', status: 'True', lastTransitionTime: metadata.creationTimestamp };
    await api.patch(NODES, metadata, { status: { conditions: [...status.conditions, fault] } }, 'status');
  });
  await cluster.replaced(nameOf(victim));
  expect(await cluster.steps()).toContainEqual(expect.stringMatching(`${nameOf(victim)}.*marked for remediation`));
}

async function scaleToOne(cluster) {
  await underWrites(cluster, async () => {
    await cluster.kubectl(['scale', 'controlplane/demo', '--replicas=1']);
    await cluster.settled();
  });
  await expectConsistent(cluster);
}

async function expectCleanDeletion(cluster) {
  await destroy(cluster);
  const left = () => cluster.kubectl(['get', 'cluster-api,secrets,configmaps', '-o', 'name']);
  await expect.poll(left, { timeout: 60_000, interval: 1000 }).toBe('');
  expect(sandboxProcesses(sandbox.dir).filter(({ machine }) => machine !== null)).toEqual([]);
  for (const name of [...ROLES, 'watcher', 'webhook', 'worker-1', 'worker-2']) {
    expect(readFileSync(layout(sandbox.dir).log(name), 'utf8').match(/.*is forbidden: User.*/g), name).toBeNull();
  }
}

test('the managers are out of the host network, and serve their webhooks again after being killed', async ({
  apply,
}) => {
  const cluster = await apply('webhooks');
  const roles = [...ROLES, 'relay'];
  const before = roles.flatMap((role) => sandbox.pids(role));
  expect(before).toHaveLength(roles.length);
  for (const pid of before) {
    expect(readlinkSync(`/proc/${pid}/ns/net`)).not.toBe(readlinkSync('/proc/self/ns/net'));
    process.kill(pid, 'SIGKILL');
  }
  await cluster.until('all run again', () =>
    roles.every((role) => sandbox.pids(role).some((pid) => !before.includes(pid))),
  );
  const paused = {
    apiVersion: 'cluster.x-k8s.io/v1beta2',
    kind: 'Cluster',
    metadata: { name: 'c' },
    spec: { paused: true },
  };
  // No CRD says this: it is the webhook's rule.
  const refusal = () => cluster.kubectl(['create', '-f', '-'], asList(paused)).catch(({ stderr }) => stderr);
  await expect
    .poll(refusal, { timeout: 60_000, interval: 500 })
    .toMatch('one of spec.controlPlaneRef, spec.infrastructureRef or spec.topology must be set');
});

test('the life of the example with external etcd', async () => {
  const cluster = await createExample('external-etcd');
  const converted = await cluster.kubectl(['get', 'clusters.v1beta1.cluster.x-k8s.io/demo', '-o', 'json']);
  expect(JSON.parse(converted).status.controlPlaneReady).toBe(true);

  expectRunning(await upgrade(cluster, () => cluster.upgrade(TO)), TO);
  expect(cluster.created.etcd).toHaveLength(6);
  await expectNoWrites(sandbox, cluster);
  await scaleToOne(cluster);

  await losingNothing(cluster, async () => {
    await failHealthCheck(cluster);
    expect(cluster.created.etcd).toHaveLength(6);
    await cluster.edit('etcd', { remediation: QUICK });
    const leader = await cluster.leader();
    cluster.signal('etcd', leader, 'SIGKILL');
    await cluster.replaced(leader);
  });
  await expectConsistent(cluster);
  await expectReported(cluster, 1);
  await expectCleanDeletion(cluster);
});

test('the life of the example with stacked etcd', async () => {
  const cluster = await createExample('stacked-etcd');
  const { kubernetes } = TO;
  expectRunning(await upgrade(cluster, () => cluster.edit('controlPlane', { version: kubernetes })), { kubernetes });
  await expectNoWrites(sandbox, cluster);

  await losingNothing(cluster, () => failHealthCheck(cluster));
  await expectConsistent(cluster);
  await scaleToOne(cluster);
  await expectReported(cluster, 1);
  await expectCleanDeletion(cluster);
});
