import { existsSync, mkdtempSync, readFileSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { afterAll, beforeAll, describe, expect, test, vi } from 'vitest';
import { parseAllDocuments } from 'yaml';
import { CLUSTERS, KUBEADM_CONFIGS, MACHINES } from '../../lib/api/cluster-api.ts';
import { CONTROL_PLANES } from '../../lib/api/control-plane.ts';
import { LABEL } from '../../lib/api/names.ts';
import { KubeClient } from '../../lib/kube/client.ts';
import { loadKubeConfig, parseKubeConfig, renderKubeConfig } from '../../lib/kube/config.ts';
import { findCondition, ownerReference, secretText } from '../../lib/kube/objects.ts';
import { NODES, resource, SECRETS } from '../../lib/kube/resources.ts';
import { createCa, issueCertificate } from '../../lib/pki/certificates.ts';
import { generateKey, publicKeyPem } from '../../lib/pki/keys.ts';
import { inspectProcess } from '../../tools/sandbox/processes/proc.ts';
import { ensurePrograms } from '../../tools/sandbox/programs/programs.ts';
import { LOCAL_CLUSTERS, LOCAL_MACHINES } from '../../tools/sandbox/crds/provider.ts';
import { layout, sandboxDown, sandboxProcesses, sandboxUp } from '../../tools/sandbox/sandbox.ts';

// One cluster's life, in order. The test plays the control-plane provider, so Quorate is left out.
// What the stand-in has in common with Cluster API is in cluster-api-contract.test.ts.

const dir = mkdtempSync(join(tmpdir(), 'quorate-sandbox-'));
const named = (name) => ({ namespace: 'default', name });
const eventually = (check) => vi.waitFor(check, { timeout: 90_000, interval: 50 });
const PRE_TERMINATE = 'pre-terminate.delete.hook.machine.cluster.x-k8s.io/test';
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

describe('the local provider, with the stand-in for Cluster API', () => {
  test("provisions the example's Cluster with a load balancer", async () => {
    const example = readFileSync(new URL('../../deploy/examples/external-etcd.yaml', import.meta.url), 'utf8');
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
    await until(LOCAL_CLUSTERS, 'demo', { metadata: { ownerReferences: [{ kind: 'Cluster' }] } });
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

  test("boots a first machine from the stand-in's data, and ignores a Machine that has no Cluster", async () => {
    await createMachine('orphan', { bootstrap: {}, clusterName: 'absent' });
    await createServer('first');
    await until(MACHINES, 'first', { status: { phase: 'Running', nodeRef: { name: 'first' } } });
    expect(processesOf('first').map(({ role }) => role)).toEqual(expect.arrayContaining(['etcd', 'kube-apiserver']));
    // The orphan came first, so it has been reconciled by now.
    expect((await get(MACHINES, 'orphan')).metadata.finalizers).toBeUndefined();
  });

  test('restarts a killed management API server, and leaves the machines running', async () => {
    const before = processesOf('first');
    const { pid } = sandboxProcesses(dir).find(({ role, machine }) => role === 'kube-apiserver' && machine === null);
    process.kill(pid, 'SIGKILL');
    expect(await workload.list(NODES)).toHaveLength(1);
    await eventually(() => kube.patch(CLUSTERS, named('demo'), { spec: { paused: true } }));
    await untilCondition(MACHINES, 'first', 'Paused', { status: 'True' });
    expect(processesOf('first')).toEqual(before);
  });

  test("keeps a machine's processes while a hook delays its deletion, and then ends them", async () => {
    await kube.patch(CLUSTERS, named('demo'), { spec: { paused: false } });
    await annotate('first', { [PRE_TERMINATE]: '' });
    await kube.delete(MACHINES, named('first'));
    await untilCondition(MACHINES, 'first', 'Deleting', { reason: 'WaitingForPreTerminateHook' });
    expect(await workload.list(NODES)).toHaveLength(1);
    await annotate('first', { [PRE_TERMINATE]: null });
    await untilGone(MACHINES, 'first');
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
