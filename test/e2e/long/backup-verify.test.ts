import { spawn } from 'node:child_process';
import { randomBytes } from 'node:crypto';
import { once } from 'node:events';
import { createReadStream, mkdirSync, mkdtempSync, readdirSync, rmSync, statSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:net';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import { afterAll, afterEach, beforeAll, expect, test } from 'vitest';
import { Bucket } from '../../../lib/backup/bucket.ts';
import { logOf } from '../../../lib/backup/changes/point.ts';
import { openStore } from '../../../lib/backup/store.ts';
import { livingProcesses, worksIn } from '../../../tools/sandbox/processes/proc.ts';
import { uploadFormat1 } from '../../support/objects/format-1-backups.ts';
import { eventually, startKubernetes } from '../../support/programs/backing-services.ts';
import { startObjectStorage } from '../../support/programs/object-storage.ts';

const home = mkdtempSync(join(tmpdir(), 'quorate-test-'));
const temporary = join(home, 'tmp');
const key = randomBytes(32).toString('hex');
const { signal } = new AbortController();
let calls = 0;
// It stands for the real cluster's webhooks and aggregated APIs.
const outside = createServer((socket) => void (calls++, socket.destroy()));
let storage, source;

const SECRET = { apiVersion: 'v1', kind: 'Secret' };
const named = (name, namespace?) => ({ metadata: { name, namespace } });
const secret = (name, stringData) => ({ ...SECRET, ...named(name), stringData });

async function backUp(path, facts = {}) {
  const file = join(home, 'snapshot.db');
  await source.etcdctl(['snapshot', 'save', file]);
  const versions = { etcdVersion: '3.4.16', kubernetesVersion: 'v1.34.3' };
  const origin = { cluster: 'default/demo', clusterId: '1', memberId: '2', revision: 1, ...versions };
  const items = [{ kind: 'Cluster', ...named('demo') }, secret('demo-ca', { 'tls.key': 'the private key' })];
  const store = openStore({ ...storage.access, encryptionKey: Buffer.from(key) });
  const metadata = { ...origin, takenAt: new Date().toISOString(), ...facts };
  await store.save(path, createReadStream(file), metadata, signal, {
    upperBound: async () => ({ maxRevision: 1, maxTime: metadata.takenAt }),
    resources: { apiVersion: 'v1', kind: 'List', items },
  });
}

function storageFile(isEncrypted = true) {
  const s3 = { endpoint: storage.endpoint, bucket: storage.bucket, credentialsSecretRef: { name: 's3' } };
  const documents = [
    isEncrypted ? { s3, encryptionSecretRef: { name: 'key' } } : { s3, encryption: 'None' },
    secret('s3', { accessKeyID: storage.accessKeyId, secretAccessKey: storage.secretAccessKey }),
    secret('key', { key }),
  ];
  writeFileSync(join(home, 'storage.yaml'), documents.map((each) => JSON.stringify(each)).join('\n---\n'));
  return join(home, 'storage.yaml');
}

function start(...args) {
  const env = { ...process.env, TMPDIR: temporary, KUBECONFIG: source.kubeconfig, QUORATE_ETCD_DIRS: '' };
  const child = spawn(process.execPath, ['services/cli/main.ts', 'backup', 'verify', ...args], { env });
  const ended = Promise.all([text(child.stdout), text(child.stderr), once(child, 'exit')]);
  return { child, ended: ended.then(([stdout, stderr, [code]]) => ({ code, stdout, stderr })) };
}
const verify = (path, ...args) => start('demo', '--storage', storageFile(), '--path', path, ...args).ended;

function callingOut(port) {
  const url = `https://127.0.0.1:${port}`;
  const review = { admissionReviewVersions: ['v1'], sideEffects: 'None', clientConfig: { url } };
  const rules = [{ apiGroups: ['*'], apiVersions: ['*'], operations: ['*'], resources: ['*'] }];
  const version = (name, storage) => ({ name, served: true, storage, schema: { openAPIV3Schema: { type: 'object' } } });
  const metrics = { name: 'metrics', namespace: 'default', port };
  return [
    {
      apiVersion: 'apiextensions.k8s.io/v1',
      kind: 'CustomResourceDefinition',
      ...named('widgets.example.com'),
      spec: {
        group: 'example.com',
        scope: 'Namespaced',
        names: { kind: 'Widget', plural: 'widgets' },
        versions: [version('v1', false), version('v2', true)],
        conversion: { strategy: 'Webhook', webhook: { conversionReviewVersions: ['v1'], clientConfig: { url } } },
      },
    },
    {
      apiVersion: 'v1',
      kind: 'Service',
      ...named('metrics'),
      spec: { type: 'ExternalName', externalName: 'localhost' },
    },
    {
      apiVersion: 'apiregistration.k8s.io/v1',
      kind: 'APIService',
      ...named('v1.metrics.example.com'),
      spec: {
        group: 'metrics.example.com',
        version: 'v1',
        groupPriorityMinimum: 1,
        versionPriority: 1,
        service: metrics,
      },
    },
    {
      apiVersion: 'admissionregistration.k8s.io/v1',
      kind: 'ValidatingWebhookConfiguration',
      ...named('all'),
      webhooks: [{ name: 'all.example.com', ...review, rules }],
    },
  ];
}

beforeAll(async () => {
  mkdirSync(temporary);
  [storage, source] = await Promise.all([startObjectStorage(), startKubernetes()]);
  await once(outside.listen(0, '127.0.0.1'), 'listening');
  const s3 = { endpoint: storage.endpoint, bucket: storage.bucket, credentialsSecretRef: { name: 's3' } };
  const stored = { path: 'default/demo/good/1', storage: { s3, encryptionSecretRef: { name: 's3' } } };
  const items = [
    { apiVersion: 'v1', kind: 'Namespace', ...named('shop') },
    ...['a', 'b', 'c'].map((name) => ({ apiVersion: 'v1', kind: 'ConfigMap', ...named(name, 'shop') })),
    { apiVersion: 'v1', kind: 'Node', ...named('worker-1'), status: { nodeInfo: { kubeletVersion: 'v1.34.3' } } },
    secret('s3', { accessKeyID: storage.accessKeyId, secretAccessKey: storage.secretAccessKey, key }),
    {
      apiVersion: 'quorate.cluster.x-k8s.io/v1alpha1',
      kind: 'EtcdBackup',
      ...named('good'),
      spec: { clusterName: 'demo', stored },
    },
    ...callingOut(outside.address().port),
  ];
  await source.kubectl('create --validate=false -f -', { apiVersion: 'v1', kind: 'List', items });
  // The real API server does call them.
  await eventually(() => expect(calls).toBeGreaterThan(0));
  await source.apiServer.stop();
  const widget = { apiVersion: 'example.com/v1', kind: 'Widget', ...named('old', 'shop') };
  await source.etcdctl(['put', '/registry/example.com/widgets/shop/old', JSON.stringify(widget)]);
  await source.etcdctl(['put', '/registry/secrets/shop/sealed', 'k8s:enc:aescbc:v1:key1:abcdefgh']);
  await backUp('default/demo/good/1');
  await backUp('default/demo/newer/1', { etcdVersion: '3.9.0' });
  await backUp('default/demo/cut/1');
  await source.etcdctl(
    ['put', '/registry/configmaps/shop/b'],
    'k8s\0\x0a\x0f\x0a\x02v1\x12\x09ConfigMap\x12\x7fcut short',
  );
  await backUp('default/demo/undecodable/1');
  await source.etcdctl(['del', '/registry/secrets/shop/sealed']);
});

afterEach(() => {
  expect(readdirSync(temporary)).toEqual([]);
  expect(livingProcesses().filter(({ pid }) => worksIn(pid, temporary))).toEqual([]);
});

afterAll(async () => {
  outside.close();
  await Promise.all([storage?.stop(), source?.remove()]);
  rmSync(home, { recursive: true });
});

test('it reports what a backup in a bucket holds, and calls none of its webhooks or aggregated APIs', async () => {
  calls = 0;
  const { code, stdout, stderr } = await verify('default/demo/good/1', '-o', 'json');
  expect(code, stderr).toBe(0);
  expect(JSON.parse(stdout)).toMatchObject({
    restorable: true,
    keys: ['demo-ca'],
    copy: {
      readBy: { etcd: '3.4.16', kubernetes: 'v1.34.3' },
      resources: { nodes: 1, secrets: 2, services: 2, 'widgets.example.com': 1 },
      namespaces: { shop: 5 },
      nodes: [{ name: 'worker-1', controlPlane: false, kubeletVersion: 'v1.34.3' }],
      unreadable: [
        { resource: 'secrets', namespace: 'shop', name: 'sealed', reason: 'Encrypted', detail: 'aescbc (key1)' },
      ],
    },
  });
  expect(stdout).not.toContain('the private key');
  expect(calls).toBe(0);
});

test('an object that the API server cannot decode is named, and the others of its kind are not', async () => {
  const { code, stdout } = await verify('default/demo/undecodable/1');
  expect(stdout).toContain("These configmaps are damaged: the API server can't decode them. shop/b\n");
  expect(code).toBe(2);
});

test('with a time, it applies the changes up to then', async () => {
  const store = openStore({ ...storage.access, encryptionKey: Buffer.from(key) });
  const start = Date.parse((await store.describe('default/demo/good/1', signal)).takenAt);
  const log = logOf(store, 'default/demo/good/1', '1');
  const revisions = ['a', 'b'].map((name) => [{ key: Buffer.from(`/registry/configmaps/shop/${name}`) }]);
  const points = [2, 3].map((revision) => ({ time: start + 100 * revision, revision }));
  const head = await log.begin({ time: start - 1, revision: 1 }, undefined, signal);
  await log.append(head, { points, revisions, leases: {} }, start + 300, signal);
  const { stdout, stderr } = await verify(
    'default/demo/good/1',
    '--to',
    new Date(start + 250).toISOString(),
    '-o',
    'json',
  );
  expect(JSON.parse(stdout || '{}'), stderr).toMatchObject({
    point: { revision: 2 },
    copy: { namespaces: { shop: 4 } },
  });
});

test('a snapshot that was cut short is damaged', async () => {
  await new Bucket(storage.access).write('default/demo/cut/1/snapshot.db.gz.enc', randomBytes(4096), signal);
  const { code, stdout } = await verify('default/demo/cut/1', '-o', 'json');
  expect([code, JSON.parse(stdout)]).toMatchObject([2, { restorable: false, damage: expect.any(String) }]);
});

test('it says which program it needs', async () => {
  const { code, stderr } = await verify('default/demo/newer/1');
  expect([code, stderr]).toEqual([1, expect.stringMatching(/needs etcd 3\.9 or 3\.10, .* --etcd DIR/)]);
});

test('a backup of format 1 has no keys, and needs no API server if it holds no cluster', async () => {
  const path = await uploadFormat1(storage, 'plain', 'default/test/old/1');
  const { code, stdout, stderr } = await start('test', '--storage', storageFile(false), '--path', path).ended;
  expect(code, stderr).toBe(0);
  expect(stdout).toMatch(/Keys: +none[^]*0 Kubernetes objects, and 1 other key\n/);
});

test('its files are private, and an interrupt leaves no file and no process', async () => {
  const { child, ended } = start('demo', '--storage', storageFile(), '--path', 'default/demo/good/1');
  const copy = () => join(temporary, readdirSync(temporary)[0]);
  await eventually(() => expect(readdirSync(copy())).toContain('egress.json'));
  expect(statSync(copy()).mode & 0o777).toBe(0o700);
  child.kill('SIGINT');
  expect(await ended).toMatchObject({ code: 1, stderr: expect.stringContaining('Interrupted') });
});

test('it finds the storage of an EtcdBackup in the management cluster', async () => {
  await source.apiServer.start();
  const { code, stdout, stderr } = await start('demo', '--name', 'good').ended;
  expect(code, stderr).toBe(0);
  expect(stdout).toMatch(/^Keys: +demo-ca\n[^]*^worker-1 +worker +v1\.34\.3 +no\n[^]*can be restored\.\n$/m);
});
