import { readFileSync } from 'node:fs';
import { ListObjectsV2Command } from '@aws-sdk/client-s3';
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from 'vitest';
import { parse } from 'yaml';
import { LABEL } from '../../../lib/api/names.ts';
import { webhookConfigurations } from '../../../lib/api/webhook-registration.ts';
import { CRDS, resource } from '../../../lib/kube/resources.ts';
import { startWebhook } from '../../../services/webhook/webhook.ts';
import { chartAccounts } from '../../../tools/sandbox/management/accounts.ts';
import { controlPlane, etcdCluster, external, machine } from '../../support/objects/api-objects.ts';
import { condition, runningCluster } from '../../support/objects/running-cluster.ts';
import { eventually, memoryLog, startKubernetes } from '../../support/programs/backing-services.ts';
import { ESCAPES, expectListedExits, failure, file, quorate } from '../../support/programs/cli-fixture.ts';
import { freePort, startObjectStorage } from '../../support/programs/object-storage.ts';

/** `quorate doctor` on a real API server, with the chart's roles, the webhook and real storage. No controller runs. */

const GROUP = 'infrastructure.cluster.x-k8s.io';
const CONTRACT = { 'cluster.x-k8s.io/v1beta2': 'v1beta2' };
const { log } = memoryLog();
let k8s, kube, webhook, storage, beforeClusterApi;

const kindOf = ({ apiVersion, kind }) =>
  resource(apiVersion, kind, kind === 'ClusterClass' ? 'clusterclasses' : undefined);
const create = (object) => eventually(() => kube.create(kindOf(object), object));
const setStatus = (object, status) => kube.patch(kindOf(object), object.metadata, { status }, 'status');
const object = (apiVersion, kind, name, rest = {}) => ({
  apiVersion,
  kind,
  metadata: { name, namespace: 'default' },
  ...rest,
});

async function createForTest(draft) {
  const made = await create(draft);
  onTestFinished(() => kube.delete(kindOf(made), made.metadata));
  return made;
}

function openCrd(group, kind, labels: object = CONTRACT) {
  const { plural } = kindOf({ kind });
  const schema = { openAPIV3Schema: { type: 'object', 'x-kubernetes-preserve-unknown-fields': true } };
  const versions = [{ name: 'v1beta2', served: true, storage: true, schema, subresources: { status: {} } }];
  const spec = { group, scope: 'Namespaced', names: { kind, plural }, versions };
  return { ...object(CRDS.apiVersion, CRDS.kind), metadata: { name: `${plural}.${group}`, labels }, spec };
}

const providerCrds = (prefix, group = GROUP, labels?) =>
  ['Cluster', 'Machine', 'MachineTemplate'].map((suffix) => openCrd(group, prefix + suffix, labels));

/** The five objects of a cluster with external etcd. */
function manifests({
  name = 'demo',
  prefix = 'Nutanix',
  apiGroup = GROUP,
  infrastructure = {},
  etcd = {},
  plane = {},
} = {}) {
  const reference = (suffix) => ({ apiGroup, kind: prefix + suffix, name });
  const machineTemplate = { spec: { infrastructureRef: reference('MachineTemplate') } };
  const controlPlaneRef = { apiGroup: 'quorate.cluster.x-k8s.io', kind: 'ControlPlane', name };
  return [
    object('cluster.x-k8s.io/v1beta2', 'Cluster', name, {
      spec: { controlPlaneRef, infrastructureRef: reference('Cluster') },
    }),
    object(`${apiGroup}/v1beta2`, `${prefix}Cluster`, name, { spec: infrastructure }),
    object(`${apiGroup}/v1beta2`, `${prefix}MachineTemplate`, name, { spec: { template: { spec: {} } } }),
    etcdCluster({ clusterName: name, version: '3.6.5', replicas: 3, machineTemplate, ...etcd }, { name }),
    controlPlane({ etcdClusterRef: { name }, machineTemplate, ...plane }, { name }),
  ];
}
const without = (kind, objects) => objects.filter((each) => !each.kind.endsWith(kind));

const run = (words, kubeconfig = k8s.kubeconfig) => quorate(`doctor ${words} --kubeconfig ${kubeconfig}`);

async function doctor(what, kubeconfig?) {
  const words = typeof what === 'string' ? what : `-f ${file('doctor.yaml', ...what)}`;
  const { code, stdout, stderr } = await run(`${words} -o json`, kubeconfig);
  expect(stderr).toBe('');
  const { items } = JSON.parse(stdout);
  for (const { result, remedy } of items) expect(Boolean(remedy)).toBe(result !== 'passed');
  expect(code).toBe(items.some(({ result }) => result === 'failed') ? 2 : 0);
  const lines = items.map(({ check, result, message, remedy = '' }) =>
    `${check} ${result}: ${message} ${remedy}`.trim(),
  );
  const matching = (pattern) => lines.filter((line) => pattern.test(line));
  return { items, stdout, of: (check) => matching(new RegExp(`^${check} `)), failures: matching(/^\w+ failed/) };
}

const like = (...patterns) => patterns.map((pattern) => expect.stringMatching(pattern));

async function asServiceAccount(name) {
  await createForTest(object('v1', 'ServiceAccount', name));
  const config = parse(readFileSync(k8s.kubeconfig, 'utf8'));
  config.users[0].user = { token: (await k8s.kubectl(`create token ${name}`)).trim() };
  return file(`${name}.kubeconfig`, config);
}

function deploy(labels, container) {
  const template = {
    metadata: { labels },
    spec: { containers: [{ name: 'manager', image: 'manager', ...container }] },
  };
  const metadata = { name: 'controller', namespace: 'default', labels };
  return createForTest({
    apiVersion: 'apps/v1',
    kind: 'Deployment',
    metadata,
    spec: { selector: { matchLabels: labels }, template },
  });
}

beforeAll(async () => {
  k8s = await startKubernetes();
  storage = await startObjectStorage({ tls: true });
  ({ kube } = k8s);
  const { namespace, permissions } = chartAccounts();
  await create(namespace);
  await Promise.all(permissions.map(create));
  beforeClusterApi = JSON.parse((await run('demo -o json')).stdout).items;
  const crds = [
    ...['Cluster', 'ClusterClass', 'Machine'].map((kind) => openCrd('cluster.x-k8s.io', kind)),
    openCrd('bootstrap.cluster.x-k8s.io', 'KubeadmConfig'),
    ...['Nutanix', 'AWS', 'Docker', 'VSphere', 'Novel'].flatMap((prefix) => providerCrds(prefix)),
    ...providerCrds('VSphere', `vmware.${GROUP}`),
    ...providerCrds('Bare', GROUP, {}),
    ...providerCrds('Stale', GROUP, { 'cluster.x-k8s.io/v1beta1': 'v1alpha4' }),
    openCrd(GROUP, 'AWSClusterTemplate'),
  ];
  await Promise.all(crds.map(create));
  webhook = await startWebhook({ ...k8s.webhook, kubeconfig: k8s.webhookKubeconfig, port: 0 }, log);
  await Promise.all(webhookConfigurations(webhook.url, k8s.caCert).map(create));
  await eventually(async () => {
    const made = JSON.parse(
      await k8s.kubectl('create --dry-run=server -o json -f -', controlPlane({ version: '1.33.4' })),
    );
    expect(made.spec.version).toBe('v1.33.4');
  });
  // The API server delays each write for as long as a CRD is new.
  const conditions = [{ type: 'Established', status: 'True', lastTransitionTime: '2025-01-01T00:00:00Z' }];
  await Promise.all(crds.map((crd) => setStatus(crd, { conditions })));
  // A list is refused until the API server has filled its cache for that kind.
  await eventually(() => k8s.kubectl('get clusters,machines,qcp,qetcd,etcdbackups,etcdrestores,deployments,leases'));
});
afterAll(async () => {
  await Promise.all([k8s?.remove(), storage?.stop()]);
  await webhook?.close();
});

describe('the command', () => {
  test('passes a sound file, says what it did not check, and stores nothing', async () => {
    const { items, failures, of } = await doctor(manifests());
    expect(failures).toEqual([]);
    expect(of('manifests')).toEqual(like(...manifests().map(({ kind }) => `passed: .* accept ${kind} demo`)));
    expect(of('rights')).toEqual(
      like(
        /passed: .*quorate-system\/quorate-worker/,
        /passed: .*watcher/,
        /passed: .*webhook/,
        /unchecked: .*capi-manager/,
        /unchecked: .*bootstrap/,
      ),
    );
    expect(of('versions')).toEqual(
      like(/passed: .*kubeadm v1.33.4 refuse etcd 3.6.5/, /unchecked: .*image .* has etcd 3.6.5/),
    );
    expect(of('storage')).toEqual(like(/warning: etcd is not backed up/));
    expect(items.at(-1)).toMatchObject({
      cluster: 'default/demo',
      check: 'routes',
      result: 'unchecked',
      from: 'workers',
    });
    for (const each of manifests()) expect(await kube.get(kindOf(each), each.metadata)).toBeUndefined();
  });

  test('prints each remedy below its finding, a count, and no control character', async () => {
    const objects = manifests({
      etcd: { version: '3.4.15', extraArgs: [{ name: 'a\u001b\u202e', value: ESCAPES.trim() }] },
    });
    const { code, stdout } = await run(`-f ${file('text.yaml', ...objects)}`);
    expect(code).toBe(2);
    expect(stdout).toMatch(
      /^default\/demo$[^]*^ {2}FAILED +versions +kubeadm v1.33.4 refuses .*\n +What to do: Raise/m,
    );
    expect(stdout).toMatch(/^ {2}not checked +routes /m);
    expect(stdout).toMatch(/\n\d+ failed, 1 warning, \d+ not checked, \d+ passed.\n$/);
    expect(stdout).toContain('a\\u001b\\u202e');
  });

  test('fails while no watcher renews its Lease', async () => {
    const spec = { renewTime: '2025-01-01T00:00:00.000000Z', leaseDurationSeconds: 15 };
    await createForTest(object('coordination.k8s.io/v1', 'Lease', 'quorate-watcher', { spec }));
    expect((await doctor(manifests())).failures).toEqual(like(/No Quorate watcher has run since 2025-01-01/));
  });

  test('refuses what it has nothing to check in', async () => {
    const templates = file('templates.yaml', manifests()[2]);
    expect(await quorate('doctor')).toEqual(failure(/either a cluster's name or -f/));
    expect(await run(`demo -f ${templates}`)).toEqual(failure(/either a cluster's name or -f/));
    expect(await run(`-f ${templates}`)).toEqual(failure(/There is no Cluster, .* to check/));
    expect(await run('absent')).toEqual(failure(/runs no cluster "absent"/));
  });

  test('goes on after a refused object, but checks no cluster beside a malformed one', async () => {
    const refused = await doctor(manifests({ etcd: { replicas: 2, version: '3.4.15' } }));
    expect(refused.failures).toEqual(like(/^manifests .*EtcdCluster demo: .*2 must be odd/, /^versions /));
    const malformed = await doctor([...without('EtcdCluster', manifests()), { ...etcdCluster(), spec: undefined }]);
    expect(malformed.failures).toEqual(like(/^manifests .*EtcdCluster demo/));
    expect(malformed.items.at(-1)).toMatchObject({ result: 'unchecked', message: 'No cluster was checked.' });
  });
});

describe('CRDs and rights', () => {
  test('without Cluster API, it says so and checks no cluster', () => {
    expect(beforeClusterApi).toMatchObject([
      { result: 'passed', message: 'The CRDs of Quorate are installed.' },
      { result: 'failed', message: expect.stringMatching(/does not serve Cluster \(.*Machine .*KubeadmConfig/) },
      { result: 'unchecked' },
    ]);
  });

  test.each([
    ['Absent', /failed: The CRD absent\w+\.infra.* is not installed/],
    ['Bare', /failed: The CRD bare\w+\.infra.* has no contract label/],
    ['Stale', /failed: The contract label .* names .*v1alpha4, which it does not serve/],
  ])('a provider whose CRDs are %s', async (prefix, pattern) => {
    const { of } = await doctor(manifests({ prefix }));
    expect(of('crds').slice(2)).toEqual(like(pattern, pattern, pattern));
  });

  test("the rights are the ServiceAccounts', although the caller has all", async () => {
    const { failures } = await doctor(manifests({ prefix: 'VSphere', apiGroup: `vmware.${GROUP}` }));
    expect(failures).toEqual(
      like(
        /quorate-worker may not get vspheremachinetemplates.*; get, create, patch, delete vspheremachines\..* Add vmware\..*infrastructureGroups/,
        /quorate-webhook may not get vspheremachinetemplates/,
      ),
    );
  });

  test('a bootstrap provider in a namespace that the chart was not told of', async () => {
    await createForTest(object('v1', 'ServiceAccount', 'capi-kubeadm-bootstrap-manager'));
    const { failures } = await doctor(manifests());
    expect(failures).toEqual(
      like(/default\/capi-kubeadm-bootstrap-manager may not get controlplanes.*rbac.kubeadmBootstrap/),
    );
  });

  test('what the caller may not read or ask is not checked, and admission is still applied', async () => {
    const rbac = 'rbac.authorization.k8s.io';
    const rules = [
      {
        apiGroups: ['cluster.x-k8s.io', 'quorate.cluster.x-k8s.io', 'controlplane.cluster.x-k8s.io'],
        resources: ['*'],
        verbs: ['get', 'list'],
      },
      { apiGroups: [''], resources: ['configmaps'], verbs: ['get'] },
    ];
    await createForTest(object(`${rbac}/v1`, 'Role', 'viewer', { rules }));
    const binding = {
      roleRef: { apiGroup: rbac, kind: 'Role', name: 'viewer' },
      subjects: [{ kind: 'ServiceAccount', name: 'viewer' }],
    };
    await createForTest(object(`${rbac}/v1`, 'RoleBinding', 'viewer', binding));
    const objects = without('Template', manifests({ etcd: { replicas: 2, backup: backupTo() } }));
    const kubeconfig = await asServiceAccount('viewer');
    const { items, failures, of } = await eventually(() => doctor(objects, kubeconfig));
    expect(failures).toEqual(like(/^manifests .*EtcdCluster demo would be refused: .*must be odd/));
    const hidden = items.filter(({ check }) => ['crds', 'rights', 'storage'].includes(check));
    expect(new Set(hidden.map(({ result }) => result))).toEqual(new Set(['unchecked']));
    expect(of('references')[0]).toMatch(/unchecked: .*NutanixMachineTemplate.*forbidden.*a user who has that right/);
  });
});

test.each([
  [{}, [/passed/]],
  [{ QUORATE_NAMESPACE: 'default' }, [/passed/]],
  [{ QUORATE_NAMESPACE: 'other' }, [/failed: Quorate manages only the namespace other/]],
  [{ QUORATE_WATCH_FILTER: 'blue' }, [/failed: Quorate ignores the EtcdCluster demo/]],
])('whether a watcher with %j manages a cluster whose control plane is blue', async (settings, patterns) => {
  const env = Object.entries(settings).map(([name, value]) => ({ name, value }));
  await deploy({ 'app.kubernetes.io/name': 'quorate', 'app.kubernetes.io/component': 'watcher' }, { env });
  const objects = manifests();
  objects.at(-1).metadata.labels = { 'cluster.x-k8s.io/watch-filter': 'blue' };
  expect((await doctor(objects)).of('scope')).toEqual(like(...patterns));
});

describe('references and versions', () => {
  const fromSecret = { bootstrap: { files: [{ path: '/a', contentFrom: { secret: { name: 'files', key: 'a' } } }] } };

  test.each([
    [without('MachineTemplate', manifests()), /NutanixMachineTemplate "demo" was not found/],
    [without('NutanixCluster', manifests()), /NutanixCluster "demo" was not found/],
    [without('EtcdCluster', manifests()), /no EtcdCluster "demo"/],
    [without('ControlPlane', manifests()), /ControlPlane "demo" does not exist/],
    [manifests().slice(1), /Cluster "demo" does not exist/],
    [manifests({ etcd: fromSecret }), /^secrets .*key "a" of Secret "files"/],
    [
      manifests({ etcd: { version: '3.5.21' }, plane: { version: 'v1.34.3' } }),
      /kubeadm v1.34.3 refuses .* older than 3.5.24/,
    ],
    [manifests({ etcd: { extraArgs: [{ name: 'snapshot-cont', value: '5' }] } }), /Did you mean "snapshot-count"/],
    [
      without(
        'EtcdCluster',
        manifests({ plane: { etcdClusterRef: undefined, etcdClusterTemplate: { spec: { version: '3.4.15' } } } }),
      ),
      /spec.etcdClusterTemplate has 3.4.15/,
    ],
  ])('a file with one mistake: %$', async (objects, pattern) => {
    expect((await doctor(objects)).failures).toEqual(like(pattern));
  });

  test('an object may be in the file or in the cluster', async () => {
    await createForTest(manifests()[2]);
    const secret = object('v1', 'Secret', 'files', { stringData: { a: 'text' } });
    const { failures, of } = await doctor([...without('MachineTemplate', manifests({ etcd: fromSecret })), secret]);
    expect(failures).toEqual([]);
    expect(of('secrets')).toEqual(like(/passed/));
  });

  test("a Cluster in v1beta1 is followed, even where the API server doesn't serve that", async () => {
    const [cluster, ...others] = manifests({ prefix: 'AWS' });
    const old = ({ apiGroup, ...rest }) => ({ apiVersion: `${apiGroup}/v1beta2`, ...rest });
    const spec = Object.fromEntries(Object.entries(cluster.spec).map(([field, reference]) => [field, old(reference)]));
    const { failures } = await doctor([{ ...cluster, apiVersion: 'cluster.x-k8s.io/v1beta1', spec }, ...others]);
    expect(failures).toEqual(like(/does not serve Cluster in cluster.x-k8s.io\/v1beta1/, /AWS: .*No rule admits/));
  });

  test("someone else's etcd has a version that can't be seen", async () => {
    const plane = { etcdClusterRef: undefined, ...external(['https://etcd.invalid:2379']) };
    const { of } = await doctor(without('EtcdCluster', manifests({ plane })));
    expect([...of('versions'), ...of('routes'), ...of('storage')]).toEqual(like(/unchecked: .*older than 3.5.11/));
  });

  test('a ClusterClass is followed, and its patches make the result uncertain', async () => {
    const templates = [
      object(`${GROUP}/v1beta2`, 'AWSClusterTemplate', 'class', { spec: { template: { spec: {} } } }),
      object(`${GROUP}/v1beta2`, 'AWSMachineTemplate', 'class', { spec: { template: { spec: {} } } }),
      object(controlPlane().apiVersion, 'ControlPlaneTemplate', 'class', {
        spec: { template: { spec: { etcdClusterTemplate: { spec: { version: '3.4.15' } } } } },
      }),
    ];
    const [infrastructure, machineInfrastructure, plane] = templates.map(({ apiVersion, kind }) => ({
      templateRef: { apiVersion, kind, name: 'class' },
    }));
    const withClass = (patches?) => [
      ...templates,
      object('cluster.x-k8s.io/v1beta2', 'Cluster', 'demo', {
        spec: { topology: { classRef: { name: 'class' }, version: 'v1.34.3' } },
      }),
      object('cluster.x-k8s.io/v1beta2', 'ClusterClass', 'class', {
        spec: { infrastructure, controlPlane: { ...plane, machineInfrastructure }, patches },
      }),
    ];
    expect((await doctor(withClass())).failures).toEqual(like(/kubeadm v1.34.3 refuses/, /AWS: .*No rule admits/));
    const patched = await doctor(withClass([{ name: 'any' }]));
    expect(patched.failures).toEqual([]);
    expect(patched.of('versions')[0]).toMatch(/warning: Before the patches .*refuses/);
    expect((await doctor(without('ClusterClass', withClass()))).failures).toEqual(
      like(/ClusterClass "class" does not exist/),
    );
  });
});

describe("providers' needs", () => {
  const needs = async (options) => (await doctor(manifests(options))).of('provider');

  const install = (provider, container) =>
    deploy({ 'cluster.x-k8s.io/provider': `infrastructure-${provider}` }, container);

  test('AWS needs rules for external etcd only', async () => {
    const peering = /unchecked: AWS: .*VPC of its own/;
    expect(await needs({ prefix: 'AWS' })).toEqual(
      like(
        /failed: .*No rule admits etcd machines on port 2380, .*API servers on port 2379 and Quorate's workers .*additionalNodeIngressRules/,
        peering,
      ),
    );
    const rule = { protocol: 'tcp', fromPort: 2379, toPort: 2380 };
    const rules = [
      { ...rule, sourceSecurityGroupRoles: ['node'] },
      { ...rule, cidrBlocks: ['192.0.2.0/24'] },
    ];
    expect(await needs({ prefix: 'AWS', infrastructure: { network: { additionalNodeIngressRules: rules } } })).toEqual(
      like(/passed: .*API servers on port 2379\.$/, /unchecked: .*admits Quorate's workers on port 2379/, peering),
    );
    const stacked = without('EtcdCluster', manifests({ prefix: 'AWS', plane: { etcdClusterRef: undefined } }));
    expect((await doctor(stacked)).of('provider')).toEqual(like(/passed: AWS has no further/));
  });

  test.each([
    ['registry.example:5000/capd:v1.13.2', /warning: The Docker provider runs v1.13.2/],
    ['registry.example/capd:v1.14.0', /passed: The Docker provider runs v1.14.0/],
    ['192.0.2.1:5000/capd:main', /unchecked: .*no version in its tag/],
  ])('the Docker provider from %s', async (image, pattern) => {
    await install('docker', { image });
    expect(await needs({ prefix: 'Docker' })).toContainEqual(expect.stringMatching(pattern));
  });

  test.each([
    ['PriorityQueue=true,NodeAntiAffinity=false', {}, /passed: .*is off/],
    ['PriorityQueue=true,NodeAntiAffinity=true', {}, /failed: .*That gate is on/],
    ['AllAlpha=true', {}, /failed: .*That gate is on/],
    ['NodeAntiAffinity=true', { disableClusterModule: true }, /passed: .*does no harm/],
    ['NodeAntiAffinity=$(GATE)', {}, /unchecked: .*is set to \$\(GATE\)/],
  ])('vSphere with %s and %j', async (gates, infrastructure, pattern) => {
    await install('vsphere', { args: ['--leader-elect', `--feature-gates=${gates}`] });
    expect((await needs({ prefix: 'VSphere', infrastructure }))[0]).toMatch(pattern);
  });

  test('an EtcdCluster without a control plane must give its Machines a version', async () => {
    const [cluster, ...others] = without('ControlPlane', manifests({ prefix: 'Docker' }));
    delete cluster.spec.controlPlaneRef;
    expect((await doctor([cluster, ...others])).failures).toEqual(like(/Docker: .*etcd Machines would have none/));
    others.at(-1).spec.machineTemplate.spec.version = 'v1.34.3';
    expect((await doctor([cluster, ...others])).failures).toEqual([]);
  });

  test('what is not known does not pass', async () => {
    expect((await needs({ prefix: 'VSphere' }))[0]).toMatch(/unchecked: .*not exactly one Deployment/);
    expect(await needs({ prefix: 'Novel' })).toEqual(like(/unchecked: .*does not know .*NovelMachineTemplate/));
  });
});

function backupTo(s3 = {}) {
  const { endpoint, bucket } = storage;
  const credentialsSecretRef = { name: 'storage' };
  return {
    storage: { s3: { endpoint, bucket, credentialsSecretRef, ...s3 }, encryptionSecretRef: credentialsSecretRef },
  };
}

describe('the backup storage', () => {
  const secret = (change = {}) => {
    const { accessKeyId: accessKeyID, secretAccessKey, caCert } = storage;
    const stringData = { accessKeyID, secretAccessKey, 'ca.crt': caCert, key: 'k'.repeat(32), ...change };
    return object('v1', 'Secret', 'storage', { stringData });
  };
  const notByWorkers = /unchecked: .*whether Quorate's workers can reach the bucket/;

  test.each([
    [{}, {}, /passed: From this computer, the bucket backups can be read/],
    [{ bucket: 'absent' }, {}, /failed: From this computer, .*NoSuchBucket/],
    [{}, { secretAccessKey: 'wrong-password' }, /failed: From this computer, .*SignatureDoesNotMatch/],
    [{}, { accessKeyID: 'nobody' }, /failed: From this computer, .*InvalidAccessKeyId/],
    [{}, { accessKeyID: undefined }, /failed: .*lacks the key "accessKeyID"/],
    [{}, { key: 'short' }, /failed: .*has 5 bytes, and needs at least 32/],
    [{}, { 'ca.crt': undefined }, /unchecked: This computer can't read .*certificate/],
    [
      { credentialsSecretRef: undefined, useCloudIdentity: true },
      {},
      /unchecked: .*cloud identity of Quorate's workers/,
    ],
    [{ credentialsSecretRef: { name: 'absent' } }, {}, /failed: .*Secret absent does not exist/],
  ])('with %j and a Secret with %j', async (s3, change, pattern) => {
    const { of, stdout } = await doctor([...manifests({ etcd: { backup: backupTo(s3) } }), secret(change)]);
    expect(of('storage')).toEqual(like(pattern, notByWorkers));
    expect(stdout).not.toMatch(new RegExp(`${storage.secretAccessKey}|wrong-password`));
    expect((await storage.client.send(new ListObjectsV2Command({ Bucket: storage.bucket }))).KeyCount).toBe(0);
  });

  test('a storage that this computer does not reach is no failure', async () => {
    const backup = backupTo({ endpoint: `http://127.0.0.1:${await freePort('127.0.0.1')}` });
    const { items } = await doctor([...manifests({ etcd: { backup } }), secret()]);
    expect(items.filter(({ check }) => check === 'storage')).toMatchObject([
      { result: 'unchecked', from: 'thisComputer', message: expect.stringMatching(/ECONNREFUSED/) },
      { result: 'unchecked', from: 'workers' },
    ]);
  });

  test("the workers' own check is reported, for the storage that they checked", async () => {
    await createForTest(secret());
    const objects = manifests({ name: 'stored', etcd: { backup: backupTo() } });
    for (const each of objects) await create(each);
    const [, , , etcd] = objects;
    const report = (...args) => setStatus(etcd, { conditions: [condition('BackupsHealthy', ...args)] });
    await report(true, 'NoBackupYet');
    expect((await doctor('stored')).of('storage')).toEqual(
      like(/passed: From this/, /passed: Quorate's workers wrote/),
    );
    const moved = { ...etcd, spec: { ...etcd.spec, backup: backupTo({ prefix: 'elsewhere' }) } };
    expect((await doctor([moved])).of('storage')).toEqual(like(/passed: From this/, notByWorkers));
    await report(false, 'StorageUnusable', 'It timed out.');
    expect((await doctor('stored')).of('storage')).toEqual(
      like(/passed: From this/, /failed: .*workers report StorageUnusable. It timed out/),
    );
  });
});

test('a running cluster is judged by what its workers report', async () => {
  const name = 'running';
  const objects = manifests({ name, prefix: 'AWS', etcd: { version: '3.5.10' } });
  for (const each of [...objects, machine(name, { [LABEL.etcdCluster]: name })]) await create(each);
  const { etcd, controlPlane: plane, members } = runningCluster(name);
  members[0].machine = `${name}-1`;
  Object.assign(members[1], { healthy: false, unknown: true, version: undefined });
  const conditions = [condition('Settled', false, 'MemberUnreachable', 'Its peers reach it.')];
  await Promise.all([setStatus(etcd, { ...etcd.status, clusterID: 'a', conditions }), setStatus(plane, plane.status)]);

  const { of } = await doctor(name);
  expect(of('routes')).toEqual(
    like(
      /passed: Quorate's workers reach running-1 at https:\/\/10.0.0.1:2379/,
      /failed: .*can't reach running-etcd-2 .*Fix the network/,
      /passed/,
    ),
  );
  expect(of('versions')[0]).toMatch(/warning: kubeadm .* `kubeadm join` does not check/);
  expect(of('provider').join()).not.toMatch(/VPC|workers on port/);
  expect(of('status')).toEqual(like(/failed: The EtcdCluster running reports MemberUnreachable/));
  expect((await doctor(objects)).of('status')).toEqual(like(/warning: /));

  await kube.patch(kindOf(etcd), etcd.metadata, { spec: { replicas: 5 } });
  expect((await doctor(name)).of('routes')).toEqual(like(/unchecked: .*No worker has looked at its latest spec/));
});

test('the manual lists the exit codes that it gave', () => expectListedExits((name) => name.startsWith('doctor')));
