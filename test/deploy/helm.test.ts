import { X509Certificate } from 'node:crypto';
import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { createServer, request } from 'node:https';
import { join } from 'node:path';
import { json } from 'node:stream/consumers';
import { setTimeout as sleep } from 'node:timers/promises';
import { Redis } from 'ioredis';
import { afterAll, beforeAll, expect, onTestFinished, test } from 'vitest';
import { parseAllDocuments } from 'yaml';
import { MACHINES } from '../../lib/api/cluster-api.ts';
import { quorateCrds } from '../../lib/api/crds.ts';
import { ETCD_CLUSTERS } from '../../lib/api/etcd-cluster.ts';
import { recordName } from '../../lib/api/names.ts';
import { RECORD_KEY } from '../../lib/api/record.ts';
import { KubeClient } from '../../lib/kube/client.ts';
import { loadKubeConfig } from '../../lib/kube/config.ts';
import { findCondition, secretText } from '../../lib/kube/objects.ts';
import { CONFIG_MAPS, CRDS, EVENTS, resource, SECRETS } from '../../lib/kube/resources.ts';
import { LEASES } from '../../lib/kube/lease.ts';
import { createCa, issueCertificate } from '../../lib/pki/certificates.ts';
import { DEPLOY, runTool } from '../../scripts/deploy/tools.ts';
import { ensurePrograms } from '../../tools/sandbox/programs/programs.ts';
import { sandboxDown, sandboxUp } from '../../tools/sandbox/sandbox.ts';
import { CertificateRenewer } from '../../services/watcher/webhook-certificate.ts';
import { machine } from '../support/objects/api-objects.ts';
import { eventually, memoryLog } from '../support/programs/backing-services.ts';
import { DEPLOYMENTS, startPod } from './pods.ts';
import { cleanUp, directory, freePort, ROOT } from './processes.ts';
import { promtool } from './promtool.ts';

// One release's life, on the sandbox's API server. Each test goes on from the one before.

const namespace = 'platform';
const DEMO = { namespace: 'default', name: 'demo' };
const TLS = { namespace, name: 'quorate-webhook-tls' };
const VALIDATING = resource('admissionregistration.k8s.io/v1', 'ValidatingWebhookConfiguration');
const SERVICES = resource('v1', 'Service');
const FAST = ['--set=watcher.leaseSeconds=4', '--set=watcher.resyncSeconds=1', '--set=logLevel=debug'];
const dir = directory();
const pods = [];
let cluster, kube, kubeconfig, host, redisPort, watchers, webhook, worker;

const helm = (...args) => runTool('helm', [...args, `--namespace=${namespace}`, `--kubeconfig=${kubeconfig}`]);
const create = (object) => kube.create(resource(object.apiVersion, object.kind), object);
const dryRun = (path, body) => kube.call('POST', path, { body, query: { dryRun: 'All' } });
const caBundle = async () => (await kube.get(VALIDATING, { name: 'quorate' })).webhooks[0].clientConfig.caBundle;
const password = async () => secretText(await kube.get(SECRETS, { namespace, name: 'quorate-redis' }), 'password');
const holder = async () => (await kube.get(LEASES, { namespace, name: 'quorate-watcher' }))?.spec.holderIdentity;
const example = (kind) =>
  parseAllDocuments(readFileSync(join(DEPLOY, 'examples/external-etcd.yaml'), 'utf8'))
    .map((document) => ({ ...document.toJS(), metadata: DEMO }))
    .find((object) => object.kind === kind);
const admit = (replicas) => {
  const object = example('ControlPlane');
  const body = { ...object, spec: { ...object.spec, replicas, version: '1.33.4' } };
  return dryRun('/apis/quorate.cluster.x-k8s.io/v1alpha1/namespaces/default/controlplanes', body);
};

async function run(component, overrides = {}) {
  const loopback = { QUORATE_METRICS_HOST: host, QUORATE_METRICS_PORT: '0', QUORATE_HOST: host };
  const pod = await startPod(cluster, component, { ...loopback, QUORATE_REDIS_URL: `redis://${host}:${redisPort}`, ...overrides });
  pods.push(pod);
  return pod;
}

beforeAll(async () => {
  const programs = await ensurePrograms();
  kubeconfig = (await sandboxUp({ dir, programs, withOperator: false, tiedToParent: true })).KUBECONFIG;
  kube = new KubeClient(loadKubeConfig(kubeconfig), { agent: 'test' });
  host = new URL(kube.config.getCurrentCluster().server).hostname;
  redisPort = await freePort();
  cluster = { kube, namespace, programs };
  for (const { metadata } of quorateCrds()) {
    await kube.delete(CRDS, metadata);
    await eventually(async () => expect(await kube.get(CRDS, metadata)).toBeUndefined());
  }
  const labels = { 'pod-security.kubernetes.io/enforce': 'restricted' };
  await create({ apiVersion: 'v1', kind: 'Namespace', metadata: { name: namespace, labels } });
});

afterAll(async () => {
  await sandboxDown(dir);
  await cleanUp();
});

test('it installs, with Pods that restricted Pod Security admits', async () => {
  await helm('install', 'quorate', join(DEPLOY, 'chart'), ...FAST);
  const deployments = await kube.list(DEPLOYMENTS, { namespace });
  expect(deployments.map(({ metadata, spec }) => `${metadata.name} ${spec.replicas}`).join(', ')).toBe(
    'quorate-dashboard 1, quorate-redis 1, quorate-watcher 2, quorate-webhook 2, quorate-worker 2',
  );
  const tryPod = (spec) => dryRun(`/api/v1/namespaces/${namespace}/pods`, { metadata: { name: 'pod' }, spec });
  for (const { spec } of deployments) {
    await tryPod(spec.template.spec);
    await expect(tryPod({ ...spec.template.spec, securityContext: {} })).rejects.toThrow('violates PodSecurity');
  }
});

test.each([
  ['platform:quorate-webhook', 'get', 'secrets', false],
  ['platform:quorate-webhook', 'list', 'secrets', false],
  ['platform:quorate-webhook', 'watch', 'secrets', false],
  ['platform:quorate-webhook', 'update', 'mutatingwebhookconfigurations.admissionregistration.k8s.io', false],
  ['platform:quorate-dashboard', 'get', 'secrets', false],
  ['platform:quorate-dashboard', 'list', 'secrets', false],
  ['platform:quorate-dashboard', 'watch', 'secrets', false],
  ['platform:quorate-dashboard', 'patch', 'etcdclusters.quorate.cluster.x-k8s.io', false],
  ['platform:quorate-dashboard', 'watch', 'events', true],
  ['platform:quorate-watcher', 'patch', 'etcdclusters.quorate.cluster.x-k8s.io', false],
  ['platform:quorate-watcher', 'delete', 'machines.cluster.x-k8s.io', false],
  ['platform:quorate-worker', 'list', 'secrets', false],
  ['platform:quorate-worker', 'delete', 'clusters.cluster.x-k8s.io', false],
  ['platform:quorate-worker', 'get', 'secrets', true],
  ['capi-kubeadm-bootstrap-system:capi-kubeadm-bootstrap-manager', 'get', 'controlplanes.quorate.cluster.x-k8s.io', true],
])('%s may %s %s: %s', async (account, verb, name, allowed) => {
  const [plural, ...group] = name.split('.');
  for (const where of ['default', namespace]) {
    const resourceAttributes = { namespace: where, verb, resource: plural, group: group.join('.'), name: 'quorate' };
    const body = { spec: { user: `system:serviceaccount:${account}`, resourceAttributes } };
    const review = await kube.call('POST', '/apis/authorization.k8s.io/v1/subjectaccessreviews', { body });
    expect(review.status.allowed).toBe(allowed);
  }
});

test('without Redis the watchers are alive but not ready, and still give the webhook a certificate', async () => {
  const port = await freePort();
  watchers = [await run('watcher', { QUORATE_METRICS_PORT: `${port}` }), await run('watcher')];
  await eventually(async () => expect(await caBundle()).toBeTruthy());
  await watchers[0].said('Redis is unreachable');
  const probe = async (name) => (await fetch(`http://${host}:${port}${watchers[0].container[name].httpGet.path}`)).status;
  expect([await probe('startupProbe'), await probe('livenessProbe'), await probe('readinessProbe')]).toEqual([200, 200, 503]);
  await run('redis', { REDIS_BIND: host, REDIS_PORT: `${redisPort}` });
  await Promise.all(watchers.map((watcher) => watcher.ready()));
  expect(await probe('readinessProbe')).toBe(200);
});

test('an upgrade keeps the certificate, its registration and the password', async () => {
  const state = async () => [await caBundle(), await password(), (await kube.get(SECRETS, TLS)).data];
  const before = await state();
  await helm('upgrade', 'quorate', join(DEPLOY, 'chart'), ...FAST, '--set=worker.autoscaling.enabled=true');
  expect(await state()).toEqual(before);
  expect(await kube.list(resource('autoscaling/v2', 'HorizontalPodAutoscaler'), { namespace })).toHaveLength(1);
});

test("the API server reaches the webhook by its Service's name", async () => {
  // No cluster IP leads anywhere here.
  const spec = { type: 'ExternalName', externalName: host, clusterIP: null, clusterIPs: null, ipFamilies: null, ipFamilyPolicy: null };
  await kube.patch(SERVICES, { namespace, name: 'quorate-webhook' }, { spec });
  webhook = await run('webhook');
  await webhook.ready();
  expect((await admit(3)).spec.version).toBe('v1.33.4');
});

/** On a new connection, trusting what an API server would. Returns the serial number of the certificate. */
async function handshake() {
  const ca = Buffer.from(await caBundle(), 'base64');
  const servername = `quorate-webhook.${namespace}.svc`;
  const [response] = await once(request({ host, port: 9443, path: '/healthz', ca, servername, agent: false }).end(), 'response');
  const { serialNumber } = response.socket.getPeerCertificate();
  response.resume();
  return serialNumber;
}

test('the certificate rotates under a stream of requests, and none fails', async () => {
  const served = new Set([await handshake()]);
  const failures = [];
  let streaming = true;
  const stream = async (send) => {
    while (streaming) await send().then(() => sleep(20), (error) => failures.push(error.message));
  };
  const streams = [stream(() => admit(3)), stream(async () => served.add(await handshake())), stream(webhook.syncVolumes)];
  // A renewer whose clock is 200 days ahead begins the rotation, and the two watchers finish it.
  await new CertificateRenewer(kube, TLS, memoryLog().log).reconcile(Date.now() + 200 * 86_400_000);
  const next = new X509Certificate(secretText(await kube.get(SECRETS, TLS), 'next.crt')).serialNumber;
  await eventually(() => expect(served).toContain(next)).finally(() => (streaming = false));
  await Promise.all(streams);
  await admit(3);
  expect(failures).toEqual([]);
  expect(served.size).toBe(2);
  expect(await kube.get(SECRETS, TLS)).not.toHaveProperty(['data', 'next.key']);
});

test('one watcher leads, and the other takes over when it is killed', async () => {
  const leads = async (watcher) => (await watcher.metrics()).includes('\nquorate_watcher_leader 1\n');
  const first = await holder();
  const [leader, standby] = watchers[0].name === first ? watchers : watchers.toReversed();
  expect([await leads(leader), await leads(standby)]).toEqual([true, false]);
  expect(standby.output()).not.toContain('queueing every cluster');
  await leader.stop('SIGKILL');

  for (const kind of ['Cluster', 'LocalCluster', 'LocalMachineTemplate']) await create(example(kind));
  await create({ ...example('EtcdCluster'), spec: { ...example('EtcdCluster').spec, replicas: 1 } });
  await standby.said('"cluster":"default/demo","msg":"queued"');
  expect(await holder()).toBe(standby.name);
  watchers = [standby];
});

/** A second admission webhook, which keeps the creation of a Machine waiting until it is released. */
async function gateOnMachines() {
  const ca = await createCa('gate-ca');
  const pair = await issueCertificate(ca, { commonName: 'gate', usages: ['server'], hosts: [host], days: 1 });
  const [reached, released] = [Promise.withResolvers(), Promise.withResolvers()];
  let registered = false;
  const answer = async (incoming, response) => {
    const { request: asked, ...review } = await json(incoming);
    if (asked.dryRun) registered = true;
    else await (reached.resolve(), released.promise);
    response.setHeader('content-type', 'application/json');
    response.end(JSON.stringify({ ...review, response: { uid: asked.uid, allowed: true } }));
  };
  const server = createServer(pair, (incoming, response) => void answer(incoming, response)).listen(0, host);
  await once(server, 'listening');
  const rules = [{ apiGroups: ['cluster.x-k8s.io'], apiVersions: ['*'], operations: ['CREATE'], resources: ['machines'] }];
  const clientConfig = { url: `https://${host}:${server.address().port}`, caBundle: btoa(ca.cert) };
  const gate = { name: 'gate.test.example', admissionReviewVersions: ['v1'], sideEffects: 'None', rules, clientConfig };
  await kube.create(VALIDATING, { metadata: { name: 'gate' }, webhooks: [gate] });
  onTestFinished(() => kube.delete(VALIDATING, { name: 'gate' }).then(() => server.close().closeAllConnections()));
  await eventually(async () => {
    await dryRun('/apis/cluster.x-k8s.io/v1beta2/namespaces/default/machines', machine('probe'));
    expect(registered).toBe(true);
  });
  return { reached: reached.promise, release: released.resolve };
}

test('SIGTERM in the middle of a step lets it finish, and starts no other', async () => {
  const gate = await gateOnMachines();
  const worker = await run('worker');
  await gate.reached;
  const ended = worker.stop('SIGTERM');
  await worker.said('"msg":"stopping"');
  gate.release();
  expect(await ended).toBe(0);
  const after = worker.lines().slice(worker.lines().findIndex(({ msg }) => msg === 'stopping'));
  expect(after.flatMap(({ step }) => step ?? [])).toEqual(['create-etcd-machine']);
  expect(after.at(-1).msg).toBe('stopped');
  expect(await kube.list(MACHINES)).toHaveLength(1);
  const record = await kube.get(CONFIG_MAPS, { ...DEMO, name: recordName(DEMO.name) });
  expect(JSON.parse(record.data[RECORD_KEY]).etcd).not.toHaveProperty('pending');
});

test('another worker settles the cluster, and the metrics tell of it', async () => {
  worker = await run('worker');
  await eventually(async () => expect(findCondition(await kube.get(ETCD_CLUSTERS, DEMO), 'Settled').status).toBe('True'));
  const owner = 'namespace="default",cluster="demo",kind="EtcdCluster",name="demo"';
  await eventually(async () => expect(await watchers[0].metrics()).toContain(`quorate_settled{${owner},reason="Settled"} 1`));
  const text = (await Promise.all([watchers[0], worker, webhook].map((pod) => pod.metrics()))).join('');
  expect(text).toContain(`quorate_etcd_quorum_margin{${owner}} 0\n`);
  expect(text).toContain(`quorate_etcd_members{${owner},role="voter",healthy="true"} 1\n`);
  expect(text).toMatch(/quorate_certificate_expiry_timestamp_seconds\{.*secret="demo-managed-etcd"\} \d{10}\n/);
  expect(text).toMatch(/quorate_steps_total\{step="publish-endpoints",result="done"\} 1\n/);
  expect(text).toMatch(/quorate_queue_jobs\{queue="clusters",state="waiting"\} \d/);
  expect(text).toMatch(/quorate_admission_reviews_total\{webhook="validate",result="allowed"\} [1-9]/);
  const own = (await watchers[0].metrics()).split('\n').filter((line) => line.includes('quorate_'));
  promtool(['check', 'metrics'], `${own.join('\n')}\n`);

  const names = (source) => new Set(source.match(/\bquorate_[a-z_]+/g).map((name) => name.replace(/_(bucket|sum|count)$/, '')));
  const read = (path) => names(readFileSync(join(ROOT, path), 'utf8'));
  expect(read('docs/reference/monitoring.md')).toEqual(names(text));
  for (const file of ['alerts.yaml', 'dashboard.json'])
    expect([...read(`deploy/chart/monitoring/${file}`).difference(names(text))]).toEqual([]);
});

test("no Secret's content is in Redis, a log, an Event or a metric", async () => {
  const redis = new Redis({ host, port: redisPort, password: await password() });
  onTestFinished(() => redis.disconnect());
  await redis.config('SET', 'rdbcompression', 'no');
  const dumps = await Promise.all((await redis.keys('*')).map((key) => redis.dump(key)));
  const events = await kube.list(EVENTS);
  const metrics = await Promise.all([watchers[0], worker, webhook].map((pod) => pod.metrics()));
  const exposed = [...dumps, JSON.stringify(events), ...metrics, ...pods.map((pod) => pod.output())].join('\n');
  expect(dumps.join()).toContain('default/demo');
  expect(events.length).toBeGreaterThan(0);
  const values = (await kube.list(SECRETS)).filter(({ type }) => !type.startsWith('helm')).flatMap(({ data }) => Object.values(data));
  const fragments = values.flatMap((value) => [value.slice(-48), ...(atob(value).match(/[\w+/]{40,}/g) ?? [])]);
  expect(fragments.length).toBeGreaterThan(20);
  expect(fragments.filter((fragment) => exposed.includes(fragment))).toEqual([]);
  expect(exposed).not.toContain('is forbidden');
});

test('a watcher that is stopped gives up the Lease', async () => {
  expect(await watchers[0].stop('SIGTERM')).toBe(0);
  expect(await holder()).toBeUndefined();
});

test('uninstalling leaves the CRDs and the clusters, and installing again takes them back', async () => {
  await helm('uninstall', 'quorate');
  expect(await kube.list(DEPLOYMENTS, { namespace })).toEqual([]);
  expect(await kube.get(VALIDATING, { name: 'quorate' })).toBeUndefined();
  for (const { metadata } of quorateCrds())
    expect((await kube.get(CRDS, metadata)).metadata).not.toHaveProperty('deletionTimestamp');
  expect(await kube.get(ETCD_CLUSTERS, DEMO)).toBeDefined();
  await worker.stop('SIGKILL');
  await helm('install', 'quorate', join(DEPLOY, 'chart'));
});
