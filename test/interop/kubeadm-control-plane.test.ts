import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect } from 'vitest';
import { specEndpoints } from '../../lib/api/control-plane.ts';
import { ETCD_CLIENT_FILES } from '../../lib/api/kubeadm-config.ts';
import { PLACEHOLDER_ENDPOINT } from '../../lib/api/kubeadm-control-plane.ts';
import { ANNOTATION, HOLD } from '../../lib/api/names.ts';
import { secretText } from '../../lib/kube/objects.ts';
import { SECRETS } from '../../lib/kube/resources.ts';
import { FROM, TO } from '../../tools/sandbox/demo/versions.ts';
import { layout } from '../../tools/sandbox/sandbox.ts';
import {
  destroy,
  expectRunning,
  expectNoWrites,
  expectConsistent,
  underWrites,
  useSandbox,
} from '../support/sandbox/e2e.ts';
import { clusterApiDir } from '../support/sandbox/interop.ts';
import { KubeadmCluster } from '../support/sandbox/kubeadm-cluster.ts';
import { asList, exampleObjects } from '../support/objects/manifests.ts';

const { sandbox, test } = useSandbox({ clusterApi: clusterApiDir() });

const PLACEHOLDER = { endpoints: ['https://placeholder:2379'], ...ETCD_CLIENT_FILES };

/** The example, as its user would edit and apply it. */
function apply(cluster, { etcd, kubernetes }, { members = 3, servers = 3, controlPlane = {} } = {}) {
  const objects = exampleObjects('kubeadm-control-plane', cluster.key.name);
  const specOf = (kind) => objects.find((object) => object.kind === kind).spec;
  Object.assign(specOf('EtcdCluster'), { version: etcd, replicas: members });
  Object.assign(specOf('KubeadmControlPlane'), { version: kubernetes, replicas: servers }, controlPlane);
  return cluster.kubectl(['apply', '-f', '-'], asList(...objects));
}

test('the example is created, upgraded under writes with each machine replaced once, and deleted', async () => {
  const cluster = await sandbox.empty('demo', 'demo', KubeadmCluster);
  await apply(cluster, FROM);
  const created = await cluster.get('controlPlane');
  expect([specEndpoints(created.spec), created.metadata.annotations[ANNOTATION.paused]]).toEqual([
    [PLACEHOLDER_ENDPOINT],
    HOLD,
  ]);
  await cluster.settled();
  await expectConsistent(cluster);
  const old = structuredClone(cluster.created);
  expect([old.etcd.length, old.controlPlane.length]).toEqual([3, 3]);

  const report = await underWrites(cluster, () => apply(cluster, TO).then(() => cluster.settled()));
  console.log(`${report.seconds.toFixed(0)} s, ${report.acknowledged} writes, ${report.failures.length} failed`);
  expectRunning(report, TO);
  await expectConsistent(cluster);
  expect([cluster.created.etcd.length, cluster.created.controlPlane.length]).toEqual([6, 6]);
  const at = (event) => (name) => cluster.history.indexOf(`${event} ${name}`);
  expect(Math.max(...old.controlPlane.map(at('gone')))).toBeLessThan(Math.min(...old.etcd.map(at('deleting'))));
  await expectNoWrites(sandbox, cluster);

  await destroy(cluster);
  expect([...cluster.processes('etcd'), ...cluster.processes('kube-apiserver')]).toEqual([]);
  await cluster.until(
    'nothing is left',
    async () => (await cluster.kubectl(['get', 'cluster-api,secrets', '-o', 'name'])) === '',
  );
});

test('it does nothing during a hold, boots with a renewed certificate afterwards, and can be deleted during a hold', async () => {
  const cluster = await sandbox.empty('held', 'held', KubeadmCluster);
  const kubeadmConfigSpec = { clusterConfiguration: { etcd: { external: PLACEHOLDER } } };
  const small = { members: 1, servers: 1, controlPlane: { kubeadmConfigSpec } };
  await apply(cluster, FROM, small);
  await cluster.settled();
  const [first] = await cluster.names('controlPlane');

  const name = { ...cluster.key, name: 'held-apiserver-etcd-client' };
  const certificate = async () => secretText(await cluster.kube.get(SECRETS, name), 'tls.crt');
  const before = await certificate();
  await cluster.kube.patch(SECRETS, name, { stringData: { 'tls.crt': 'spent' } });
  await cluster.until('it is issued again', async () => ![before, 'spent'].includes(await certificate()));

  const unobtainable = { ...FROM, etcd: '3.4.99' };
  await apply(cluster, unobtainable, { ...small, servers: 2 });
  await cluster.until(
    'its controller is paused',
    async () => (await cluster.condition('controlPlane', 'Paused'))?.status === 'True',
  );
  await sandbox.severalReconciles();
  expect(cluster.created.controlPlane).toEqual([first]);
  expect(await cluster.condition('controlPlane', 'ExternalEtcdEndpointsAvailable')).toMatchObject({
    status: 'False',
    reason: 'ExternalEtcdUndergoingUpgrade',
  });

  await apply(cluster, FROM, { ...small, servers: 2 });
  await cluster.settled();
  await expectConsistent(cluster);
  const root = layout(cluster.dir).machine(cluster.created.controlPlane[1], 'held');
  const booted = readFileSync(join(root, 'etc/kubernetes/pki/apiserver-etcd-client.crt'), 'utf8');
  expect(booted.trim()).toBe((await certificate()).trim());

  await apply(cluster, unobtainable, { ...small, servers: 2 });
  expect(await cluster.annotations('controlPlane')).toHaveProperty([ANNOTATION.paused], HOLD);
  await destroy(cluster);
  expect(await cluster.get('controlPlane')).toBeUndefined();
});

test('Quorate repairs a machine whose remediation it puts off, and another while it is held', async () => {
  const cluster = await sandbox.empty('repair', 'repair', KubeadmCluster);
  const size = { members: 1, servers: 2 };
  await apply(cluster, FROM, size);
  await cluster.settled();
  await cluster.kubectl(['apply', '-f', '-'], asList(healthCheck('repair')));
  const [first, second] = await cluster.names('controlPlane');
  const failHealthCheck = (name) => cluster.editMachine(name, { labels: { failing: '' } });
  const isGone = (name) => cluster.until(`${name} is gone`, () => cluster.history.includes(`gone ${name}`));

  await failHealthCheck(first);
  await isGone(first);
  await cluster.settled();
  // The docs say that v1.14 does not remediate with external etcd. This fails once a release does.
  const events = await cluster.kubectl(['get', 'events', '--field-selector=reason=DeleteMachine']);
  expect(events).toContain(`Delete ${first}`);

  await apply(cluster, { ...FROM, etcd: '3.4.99' }, size);
  await cluster.until(
    'its controller is paused',
    async () => (await cluster.condition('controlPlane', 'Paused'))?.status === 'True',
  );
  process.kill(cluster.processes('kube-apiserver').find(({ machine }) => machine === second).pid, 'SIGKILL');
  await failHealthCheck(second);
  await isGone(second);
  const [last] = await cluster.names('controlPlane');
  await failHealthCheck(last);
  await sandbox.severalReconciles();
  expect(cluster.history).not.toContain(`deleting ${last}`);
  expect(await cluster.annotations('controlPlane')).toHaveProperty([ANNOTATION.paused], HOLD);
  await destroy(cluster);
});

/** It fails any running Machine that has the label. */
const healthCheck = (name) => ({
  apiVersion: 'cluster.x-k8s.io/v1beta2',
  kind: 'MachineHealthCheck',
  metadata: { name },
  spec: {
    clusterName: name,
    selector: { matchLabels: { failing: '' } },
    checks: { unhealthyNodeConditions: [{ type: 'Ready', status: 'True', timeoutSeconds: 0 }] },
  },
});

test("one that has not opted in is written while Quorate's webhook is frozen", async () => {
  const cluster = await sandbox.empty('other', 'other', KubeadmCluster);
  const [{ metadata, ...controlPlane }] = exampleObjects('kubeadm-control-plane', 'other').slice(-1);
  const write = (metadata) => cluster.kubectl(['apply', '-f', '-'], asList({ ...controlPlane, metadata }));
  const [webhook] = sandbox.pids('webhook');
  process.kill(webhook, 'SIGSTOP');
  try {
    expect(await write({ name: 'plain' })).toContain('created');
    await expect(write(metadata)).rejects.toThrow('kubeadm.quorate.cluster.x-k8s.io');
  } finally {
    process.kill(webhook, 'SIGCONT');
  }
  await expect(write({ ...metadata, name: 'plain' })).rejects.toThrow('has stacked etcd');
});
