import { execFile } from 'node:child_process';
import { existsSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { afterAll, beforeAll, describe, expect, test, vi } from 'vitest';
import { parseAllDocuments } from 'yaml';
import { CLUSTERS, KUBEADM_CONFIGS, MACHINES } from '../../../lib/api/cluster-api.ts';
import { CONTROL_PLANES } from '../../../lib/api/control-plane.ts';
import { LABEL } from '../../../lib/api/names.ts';
import { KubeClient } from '../../../lib/kube/client.ts';
import { loadKubeConfig, parseKubeConfig, renderKubeConfig } from '../../../lib/kube/config.ts';
import { findCondition, ownerReference, secretText } from '../../../lib/kube/objects.ts';
import { NODES, PODS, resource, SECRETS } from '../../../lib/kube/resources.ts';
import { createCa, issueCertificate } from '../../../lib/pki/certificates.ts';
import { generateKey, publicKeyPem } from '../../../lib/pki/keys.ts';
import { inspectProcess } from '../../../tools/sandbox/processes/proc.ts';
import { ensurePrograms } from '../../../tools/sandbox/programs/programs.ts';
import { LOCAL_CLUSTERS, LOCAL_MACHINES } from '../../../tools/sandbox/crds/provider.ts';
import { layout, sandboxDown, sandboxProcesses, sandboxUp } from '../../../tools/sandbox/sandbox.ts';

// One cluster's life, in order. The test plays the control-plane provider, so Quorate is left out.

const dir = mkdtempSync(join(tmpdir(), 'quorate-sandbox-'));
const named = (name) => ({ namespace: 'default', name });
const eventually = (check) => vi.waitFor(check, { timeout: 90_000, interval: 50 });
const PRE_DRAIN = 'pre-drain.delete.hook.machine.cluster.x-k8s.io/test';
const PRE_TERMINATE = 'pre-terminate.delete.hook.machine.cluster.x-k8s.io/test';
const SUCCEED =
  '#cloud-config\nruncmd: ["mkdir -p run/cluster-api", "echo ok > run/cluster-api/bootstrap-success.complete"]\n';
let kube, workload, controlPlane;

const get = (kind, name) => kube.get(kind, named(name));
const annotate = (name, annotations) => kube.patch(MACHINES, named(name), { metadata: { annotations } });
const secret = (name, stringData) => kube.create(SECRETS, { metadata: named(name), stringData });
const pair = (name, { cert, key }) => secret(name, { 'tls.crt': cert, 'tls.key': key });
const processesOf = (machine) => sandboxProcesses(dir).filter((one) => one.machine === machine);
const until = (kind, name, shape) => eventually(async () => expect(await get(kind, name)).toMatchObject(shape));
const untilGone = (kind, name) => eventually(async () => expect(await get(kind, name)).toBeUndefined());
const untilCondition = (kind, name, type, shape) =>
  eventually(async () => expect(findCondition(await get(kind, name), type)).toMatchObject(shape));

async function createMachine(name, { bootstrap, metadata, version = 'v1.34.3', local = {}, clusterName = 'demo' }) {
  await kube.create(LOCAL_MACHINES, { metadata: named(name), spec: local });
  const infrastructureRef = { apiGroup: 'infrastructure.cluster.x-k8s.io', kind: 'LocalMachine', name };
  await kube.create(MACHINES, {
    metadata: { ...named(name), ...metadata },
    spec: { clusterName, version, bootstrap, infrastructureRef },
  });
}

async function createServer(name, options = {}) {
  await kube.create(KUBEADM_CONFIGS, { metadata: named(name), spec: {} });
  await createMachine(name, {
    bootstrap: { configRef: { apiGroup: 'bootstrap.cluster.x-k8s.io', kind: 'KubeadmConfig', name } },
    metadata: { labels: { [LABEL.controlPlane]: '' }, ownerReferences: [ownerReference(controlPlane, 'controller')] },
    ...options,
  });
}

async function createCertificates({ host, port }) {
  const [ca, key] = await Promise.all([createCa('kubernetes'), generateKey('ECDSA-P256')]);
  const admin = { commonName: 'admin', organization: 'system:masters', usages: ['client'], days: 1 };
  const client = await issueCertificate(ca, admin);
  const server = `https://${host}:${port}`;
  const value = renderKubeConfig({ clusterName: 'demo', server, caCert: ca.cert, userName: 'admin', client });
  await pair('demo-ca', ca);
  await pair('demo-proxy', await createCa('front-proxy-ca'));
  await pair('demo-sa', { cert: publicKeyPem(key), key });
  await secret('demo-kubeconfig', { value });
  return new KubeClient(parseKubeConfig(value), { agent: 'test' });
}

beforeAll(async () => {
  const env = await sandboxUp({ dir, programs: await ensurePrograms(), withOperator: false, tiedToParent: true });
  kube = new KubeClient(loadKubeConfig(env.KUBECONFIG), { agent: 'test' });
});

afterAll(async () => {
  if (!existsSync(dir)) return;
  await sandboxDown(dir);
  rmSync(dir, { recursive: true });
});

describe('the stand-in for Cluster API, with the local provider', () => {
  test("provisions the example's Cluster, and takes control of what it refers to", async () => {
    const example = readFileSync(new URL('../../../deploy/examples/external-etcd.yaml', import.meta.url), 'utf8');
    for (const object of parseAllDocuments(example).map((document) => document.toJS())) {
      await kube.create(resource(object.apiVersion, object.kind), { ...object, metadata: named('demo') });
    }
    await kube.patch(LOCAL_CLUSTERS, named('demo'), { spec: { failureDomains: [{ name: 'a' }] } });
    await until(CLUSTERS, 'demo', {
      spec: { controlPlaneEndpoint: { host: expect.stringMatching(/^127\./), port: 6443 } },
      status: {
        initialization: { infrastructureProvisioned: true, controlPlaneInitialized: false },
        failureDomains: [{ name: 'a', controlPlane: true }],
      },
    });
    const metadata = { labels: { [LABEL.clusterName]: 'demo' }, ownerReferences: [{ kind: 'Cluster' }] };
    await until(LOCAL_CLUSTERS, 'demo', { metadata });
    await until(CONTROL_PLANES, 'demo', { metadata });
    controlPlane = await get(CONTROL_PLANES, 'demo');
    workload = await createCertificates((await get(CLUSTERS, 'demo')).spec.controlPlaneEndpoint);
    await expect(workload.list(NODES)).rejects.toThrow('got no answer');
  });

  test("waits for the control plane's etcd CA, except for a machine that makes its own", async () => {
    await createServer('lacking');
    await untilCondition(MACHINES, 'lacking', 'BootstrapConfigReady', {
      message: expect.stringContaining('demo-etcd'),
    });
    await kube.delete(MACHINES, named('lacking'));
    await createServer('rke2', { local: { distribution: 'rke2-like', bootDelaySeconds: 3600 } });
    await untilCondition(MACHINES, 'rke2', 'InfrastructureReady', { status: 'False', reason: 'Booting' });
    expect(secretText(await get(SECRETS, 'rke2'), 'value')).not.toContain('etcd/ca.');
    expect(await get(SECRETS, 'demo-etcd')).toBeUndefined();
    expect((await get(MACHINES, 'rke2')).status.addresses).toBeUndefined();
    await kube.delete(MACHINES, named('rke2'));
    await untilGone(MACHINES, 'rke2');
    await untilGone(SECRETS, 'rke2');
    await pair('demo-etcd', await createCa('etcd-ca'));
  });

  test('names the cause of a failed boot, and shows no address', async () => {
    await createServer('unknown', { version: 'v1.99.0' });
    const failed = { status: 'False', reason: 'BootFailed', message: expect.stringContaining('v1.99.0') };
    await untilCondition(MACHINES, 'unknown', 'InfrastructureReady', failed);
    const { spec, status } = await get(MACHINES, 'unknown');
    expect([spec.providerID, status.addresses]).toEqual([undefined, undefined]);
    await kube.delete(MACHINES, named('unknown'));
    await untilGone(MACHINES, 'unknown');
  });

  test('follows a boot that ends while a hook holds up the deletion, and fills in a deadline', async () => {
    const waits = SUCCEED.replace('[', '["until [ -e go ]; do sleep 0.1; done", ');
    await secret('late-data', { value: waits });
    const metadata = { annotations: { [PRE_TERMINATE]: '' }, labels: { [LABEL.etcdCluster]: 'demo' } };
    await createMachine('late', { bootstrap: { dataSecretName: 'late-data' }, metadata });
    await until(MACHINES, 'late', { spec: { deletion: { nodeDeletionTimeoutSeconds: 10 } } });
    await eventually(() => expect(processesOf('late')).not.toEqual([]));
    await kube.delete(MACHINES, named('late'));
    await untilCondition(MACHINES, 'late', 'Deleting', { reason: 'WaitingForPreTerminateHook' });
    writeFileSync(join(layout(dir).machine('late'), 'go'), '');
    await until(MACHINES, 'late', { status: { phase: 'Deleting', addresses: [{ type: 'InternalIP' }] } });
    await annotate('late', { [PRE_TERMINATE]: null });
    await untilGone(MACHINES, 'late');
  });

  test('initialises with one machine, and joins another only once the control plane says so', async () => {
    await createServer('first');
    await until(MACHINES, 'first', { spec: { bootstrap: { dataSecretName: 'first' } } });
    await createServer('second');
    await until(MACHINES, 'first', { status: { phase: 'Running', nodeRef: { name: 'first' } } });
    await untilCondition(MACHINES, 'second', 'BootstrapConfigReady', { message: expect.stringMatching(/initialized/) });

    const status = { initialization: { controlPlaneInitialized: true } };
    await kube.patch(CONTROL_PLANES, named('demo'), { status }, 'status');
    await until(MACHINES, 'second', { status: { phase: 'Running', addresses: [{ type: 'InternalIP' }] } });
    expect(secretText(await get(SECRETS, 'second'), 'value')).toContain('kubeadm join');
    await until(LOCAL_MACHINES, 'second', { metadata: { ownerReferences: [{ kind: 'Machine', controller: true }] } });
    expect(processesOf('second').map(({ role }) => role)).toEqual(expect.arrayContaining(['etcd', 'kube-apiserver']));
  });

  test('restarts a killed management API server, and leaves the machines running', async () => {
    const before = processesOf('first');
    const { pid } = sandboxProcesses(dir).find(({ role, machine }) => role === 'kube-apiserver' && machine === null);
    process.kill(pid, 'SIGKILL');
    expect(await workload.list(NODES)).toHaveLength(2);
    await eventually(() => kube.patch(CLUSTERS, named('demo'), { spec: { paused: true } }));
    await untilCondition(MACHINES, 'first', 'Paused', { status: 'True' });
    expect(processesOf('first')).toEqual(before);
  });

  test('deletes a Machine in order: pause, pre-drain hook, drain, pre-terminate hook, processes', async () => {
    const pod = (name, metadata) =>
      eventually(() =>
        workload.create(PODS, {
          metadata: { ...named(name), ...metadata },
          spec: { nodeName: 'second', containers: [{ name, image: name }] },
        }),
      );
    await workload.create(resource('v1', 'ServiceAccount'), { metadata: named('default') });
    await pod('app');
    await pod('stuck', { finalizers: ['example.com/keep'] });
    const daemonSet = { apiVersion: 'apps/v1', kind: 'DaemonSet', name: 'agent', uid: '1', controller: true };
    await pod('agent', { ownerReferences: [daemonSet] });
    await annotate('second', { [PRE_DRAIN]: '', [PRE_TERMINATE]: '' });
    await kube.delete(MACHINES, named('second'));
    await eventually(async () => {
      const machine = await get(MACHINES, 'second');
      expect(findCondition(machine, 'Paused').observedGeneration).toBe(machine.metadata.generation);
    });
    await untilCondition(MACHINES, 'second', 'Deleting', { status: 'False' });

    await kube.patch(CLUSTERS, named('demo'), { spec: { paused: false } });
    await untilCondition(MACHINES, 'second', 'Deleting', { reason: 'WaitingForPreDrainHook' });
    expect((await workload.get(NODES, { name: 'second' })).spec.unschedulable).toBeUndefined();

    await annotate('second', { [PRE_DRAIN]: null });
    const message = 'Pods not yet gone: default/stuck';
    await untilCondition(MACHINES, 'second', 'Deleting', { reason: 'DrainingNode', message });
    expect((await workload.get(NODES, { name: 'second' })).spec.unschedulable).toBe(true);
    const left = await workload.list(PODS, { namespace: 'default' });
    expect(left.map(({ metadata }) => metadata.name)).toEqual(['agent', 'stuck']);

    await kube.patch(MACHINES, named('second'), { spec: { deletion: { nodeDrainTimeoutSeconds: 1 } } });
    await untilCondition(MACHINES, 'second', 'Deleting', { reason: 'WaitingForPreTerminateHook' });
    expect(processesOf('second')).not.toEqual([]);

    await removeMember('second');
    await annotate('second', { [PRE_TERMINATE]: null });
    await untilGone(MACHINES, 'second');
    expect(processesOf('second')).toEqual([]);
    expect([await get(LOCAL_MACHINES, 'second'), await get(KUBEADM_CONFIGS, 'second')]).toEqual([undefined, undefined]);
    await eventually(async () => expect(await workload.list(NODES)).toMatchObject([{ metadata: { name: 'first' } }]));
  });

  test('does not drain a Machine whose infrastructure has gone', async () => {
    await secret('lost-data', { value: SUCCEED });
    await workload.create(NODES, { metadata: { name: 'lost' }, spec: { providerID: 'local:///default/lost' } });
    const metadata = { annotations: { [PRE_TERMINATE]: '' } };
    await createMachine('lost', { bootstrap: { dataSecretName: 'lost-data' }, metadata });
    await until(MACHINES, 'lost', { status: { nodeRef: { name: 'lost' } } });
    await kube.delete(LOCAL_MACHINES, named('lost'));
    await untilCondition(MACHINES, 'lost', 'InfrastructureReady', { status: 'False' });
    await kube.delete(MACHINES, named('lost'));
    await untilCondition(MACHINES, 'lost', 'Deleting', { reason: 'WaitingForPreTerminateHook' });
    expect((await workload.get(NODES, { name: 'lost' })).spec.unschedulable).toBeUndefined();
    await annotate('lost', { [PRE_TERMINATE]: null });
    await untilGone(MACHINES, 'lost');
  });

  test('counts an etcd Machine as a worker, and then deletes the control plane and the infrastructure', async () => {
    await createMachine('stray', { bootstrap: {}, clusterName: 'absent' });
    await secret('etcd-data', { value: SUCCEED });
    const ownerReferences = [ownerReference(controlPlane, 'controller')];
    const metadata = { labels: { [LABEL.etcdCluster]: 'demo' }, ownerReferences };
    await createMachine('etcd', { bootstrap: { dataSecretName: 'etcd-data' }, metadata });
    await until(MACHINES, 'etcd', { status: { phase: 'Provisioned' } });
    // It came first, so it has been looked at by now.
    expect((await get(MACHINES, 'stray')).metadata.finalizers).toBeUndefined();
    await kube.patch(CONTROL_PLANES, named('demo'), { metadata: { finalizers: ['example.com/keep'] } });

    await kube.delete(CLUSTERS, named('demo'));
    const workers = { reason: 'WaitingForWorkersDeletion', message: 'Machines: etcd' };
    await untilCondition(CLUSTERS, 'demo', 'Deleting', workers);
    expect((await get(CONTROL_PLANES, 'demo')).metadata.deletionTimestamp).toBeUndefined();
    await kube.delete(MACHINES, named('etcd'));
    await untilCondition(CLUSTERS, 'demo', 'Deleting', { reason: 'WaitingForControlPlaneDeletion' });
    await kube.delete(MACHINES, named('first'));
    await untilGone(MACHINES, 'first');
    await kube.patch(CONTROL_PLANES, named('demo'), { metadata: { finalizers: null } });
    await untilGone(CLUSTERS, 'demo');
    expect(await get(LOCAL_CLUSTERS, 'demo')).toBeUndefined();
    expect(sandboxProcesses(dir).filter(({ machine }) => machine !== null)).toEqual([]);
  });

  test('audits writes only, without their bodies, and none as Quorate', () => {
    const lines = readFileSync(layout(dir).auditLog, 'utf8').trim().split('\n');
    const events = lines.slice(0, -1).map((line) => JSON.parse(line));
    expect(new Set(events.map(({ level }) => level))).toEqual(new Set(['Metadata']));
    expect(events.filter(({ verb }) => ['get', 'list', 'watch'].includes(verb))).toEqual([]);
    const agents = new Set(events.map(({ userAgent }) => userAgent.split('/')[0]));
    expect(agents).toContain('sandbox');
    expect([...agents].filter((agent) => agent.startsWith('quorate'))).toEqual([]);
  });
});

test('the sandbox stops by itself when its directory is removed', async () => {
  const running = sandboxProcesses(dir);
  expect(running).not.toEqual([]);
  rmSync(dir, { recursive: true, maxRetries: 5 });
  await eventually(() => expect(running.filter(({ pid }) => inspectProcess(pid)?.alive)).toEqual([]));
});

/** What Quorate's hook is for: without it, the one member that is left would have no quorum. */
async function removeMember(name) {
  const pki = join(layout(dir).machine('first'), 'etc/kubernetes/pki');
  const access = [
    `--endpoints=https://${processesOf('first')[0].address}:2379`,
    `--cacert=${pki}/etcd/ca.crt`,
    `--cert=${pki}/apiserver-etcd-client.crt`,
    `--key=${pki}/apiserver-etcd-client.key`,
  ];
  const etcdctl = async (...args) =>
    (await promisify(execFile)(join(layout(dir).bin, 'etcdctl'), [...access, ...args])).stdout;
  const member = (await etcdctl('member', 'list')).split('\n').find((line) => line.includes(`, ${name},`));
  await eventually(() => etcdctl('member', 'remove', member.split(',')[0]));
}
