import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import jsonPatch from 'fast-json-patch';
import { describe, expect, test } from 'vitest';
import { parse, stringify } from 'yaml';
import { mutate, validate } from '../../../functions/admission/admit.ts';
import { Unconvertible } from '../../../tools/convert/object-editor.ts';
import { toSeconds } from '../../../tools/convert/durations.ts';
import { ANNOTATION, API_VERSION, GROUP, LABEL } from '../../../lib/api/names.ts';
import { addedCommand } from '../../../lib/kubeadm/added-commands.ts';
import { forwarderFiles } from '../../../lib/kubeadm/etcd-forwarder.ts';
import { NOW, request, seeing } from '../../support/objects/admission.ts';
import { convertText, run, SCHEMAS } from '../../support/objects/conversion.ts';
import { oldCluster, oldControlPlane, oldEtcd } from '../../support/objects/kubeadm-manifests.ts';

const DATA = process.env.QUORATE_TEST_DATA;
const ENDPOINTS = ['https://10.0.0.1:2379', 'https://10.0.0.2:2379'];

const yamlOf = (objects) => objects.map((object) => stringify(object)).join('---\n');

/** Converts a whole cluster, after a change to its objects. */
function changed(change, options?) {
  const [cluster, kubeadm, etcd] = [oldCluster(), oldControlPlane(), oldEtcd()];
  const config = kubeadm.spec.kubeadmConfigSpec;
  change({ cluster, kubeadm, etcd, config, external: config.clusterConfiguration.etcd.external });
  return run([cluster, kubeadm, etcd], options);
}

async function expectAdmitted(object) {
  // Parsing strips unknown fields, so there were none.
  if (SCHEMAS[object.kind]) expect(SCHEMAS[object.kind].parse(object.spec)).toEqual(object.spec);
  const { allowed, status, patch } = await mutate(request(object), seeing(), NOW);
  expect({ allowed, status }).toEqual({ allowed: true });
  if (!SCHEMAS[object.kind]) return;
  const mutated = jsonPatch.applyPatch(structuredClone(object), patch ? JSON.parse(atob(patch)) : []).newDocument;
  expect(await validate(request(mutated), seeing(), NOW)).toMatchObject({ allowed: true });
}

test.each([
  [['true'], ['true']],
  [[], undefined],
])("a ControlPlane gets the commands %j without Quorate's own", (own, kept) => {
  const added = addedCommand('example', 'true');
  const { ControlPlane } = changed(({ kubeadm, config }) => {
    kubeadm.metadata.annotations = { [ANNOTATION.addedCommands]: added };
    config.preKubeadmCommands = [...own, added];
  });
  expect(ControlPlane.spec.kubeadmConfigSpec.preKubeadmCommands).toEqual(kept);
  expect(ControlPlane.metadata.annotations).toBeUndefined();
});

test("a ControlPlane gets its own files without the forwarder's", () => {
  const own = [{ path: '/etc/motd', content: 'hello' }];
  const { ControlPlane } = changed(({ config }) => (config.files = [...own, ...forwarderFiles('demo-etcd-forwarder')]));
  expect(ControlPlane.spec.kubeadmConfigSpec.files).toEqual(own);
});

describe('a cluster in v1beta1', () => {
  const { Cluster, ControlPlane, EtcdCluster, notes } = changed(() => {});
  const template = (name) => ({ apiGroup: 'infra.example', kind: 'BoxTemplate', name });

  test('becomes a ControlPlane with the same settings', async () => {
    expect(ControlPlane).toEqual({
      apiVersion: API_VERSION,
      kind: 'ControlPlane',
      metadata: oldControlPlane().metadata,
      spec: {
        replicas: 2,
        version: 'v1.33.4',
        etcdClusterRef: { name: 'store' },
        machineTemplate: {
          metadata: { labels: { tier: 'gold' } },
          spec: {
            infrastructureRef: template('large'),
            deletion: {
              nodeDrainTimeoutSeconds: 5400,
              nodeVolumeDetachTimeoutSeconds: 0,
              nodeDeletionTimeoutSeconds: 90,
            },
          },
        },
        rollout: { after: '2030-01-01T00:00:00Z', strategy: { type: 'RollingUpdate', rollingUpdate: { maxSurge: 0 } } },
        remediation: { maxRetry: 4, retryPeriodSeconds: 120, minHealthyPeriodSeconds: 7200 },
        kubeadmConfigSpec: {
          format: 'cloud-config',
          clusterConfiguration: {
            apiServer: {
              extraArgs: [
                { name: 'audit-log-path', value: '-' },
                { name: 'v', value: '2' },
              ],
            },
            controllerManager: { extraArgs: [{ name: 'profiling', value: 'false' }] },
            scheduler: { extraArgs: [{ name: 'bind-address', value: '::' }] },
            etcd: { external: { caFile: '/pki/ca.crt' } },
          },
          initConfiguration: {
            nodeRegistration: { taints: [], kubeletExtraArgs: [{ name: 'node-labels', value: '' }] },
            timeouts: { controlPlaneComponentHealthCheckSeconds: 1200 },
          },
          joinConfiguration: {
            nodeRegistration: { kubeletExtraArgs: [{ name: 'max-pods', value: '50' }] },
            timeouts: { controlPlaneComponentHealthCheckSeconds: 1200, tlsBootstrapSeconds: 300 },
          },
          files: [{ path: '/etc/motd', content: 'hello\n', permissions: '0644' }],
        },
      },
    });
    await expectAdmitted(ControlPlane);
  });

  test('gets an EtcdCluster, with a warning that it starts empty', async () => {
    expect(EtcdCluster.spec).toEqual({
      clusterName: 'shop',
      replicas: 3,
      version: '3.5.21',
      machineTemplate: { spec: { infrastructureRef: template('small') } },
      extraArgs: [{ name: 'cipher-suites', value: 'ONE,TWO' }],
      bootstrap: {
        preEtcdCommands: ['before'],
        postEtcdCommands: ['after'],
        users: [{ name: 'ops' }],
        ntp: { enabled: true },
      },
    });
    expect(notes).toEqual([expect.stringMatching(/^EtcdadmCluster prod\/store has no status.endpoints.*spec.adopt/)]);
    await expectAdmitted(EtcdCluster);
  });

  test('has its Cluster pointed at the ControlPlane', () => {
    expect(Cluster.spec).toEqual({
      controlPlaneRef: { apiVersion: API_VERSION, kind: 'ControlPlane', name: 'shop-cp' },
    });
  });

  test('converts to the same ControlPlane as in v1beta2', () => {
    const result = changed(({ cluster, kubeadm }) => {
      cluster.spec.controlPlaneRef = { apiGroup: 'controlplane.cluster.x-k8s.io', kind: kubeadm.kind, name: 'shop-cp' };
      kubeadm.apiVersion = 'controlplane.cluster.x-k8s.io/v1beta2';
      kubeadm.spec = { ...ControlPlane.spec, etcdClusterRef: undefined };
    });
    expect(result.ControlPlane).toEqual(ControlPlane);
    expect(result.Cluster.spec).toEqual({
      controlPlaneRef: { apiGroup: GROUP, kind: 'ControlPlane', name: 'shop-cp' },
    });
  });

  test('converting it again changes nothing', () => {
    const again = run([Cluster, ControlPlane, EtcdCluster]);
    expect(again.objects).toEqual([Cluster, ControlPlane, EtcdCluster]);
    expect(again).toMatchObject({ outcome: 'empty', notes: [expect.stringMatching(/^There is no .* to convert/)] });
  });

  test('its KubeadmControlPlane can be kept, and gains only the label', async () => {
    const kept = changed(() => {}, { keepKubeadm: true });
    const expected = oldControlPlane();
    expected.metadata.labels[LABEL.usesEtcd] = 'store';
    expect(kept.KubeadmControlPlane).toEqual(expected);
    expect(kept.Cluster.spec).toEqual({ controlPlaneRef: oldCluster().spec.controlPlaneRef });
    expect(kept.EtcdCluster).toEqual(EtcdCluster);
    await expectAdmitted(kept.KubeadmControlPlane);
  });
});

test('Ignition is kept, and gates, taints, names, renewal and tokens move to their v1beta2 places', async () => {
  const ignition = { containerLinuxConfig: { additionalConfig: 'systemd: {}\n' } };
  const readinessGates = [{ conditionType: 'NetworkReady' }];
  const taints = [{ key: 'a', effect: 'NoSchedule', propagation: 'Always' }];
  const template = '{{ .cluster.name }}-{{ .random }}';
  const token = 'abcdef.0123456789abcdef';
  const { ControlPlane, outcome } = changed(({ kubeadm, config }) => {
    Object.assign(kubeadm.spec, { rolloutBefore: { certificatesExpiryDays: 9 }, machineNamingStrategy: { template } });
    Object.assign(kubeadm.spec.machineTemplate, { readinessGates, taints });
    Object.assign(config, { format: 'ignition', ignition });
    config.initConfiguration.bootstrapTokens = [{ token, ttl: '1h' }];
  });
  expect(outcome).toBe('complete');
  expect(ControlPlane.spec).toMatchObject({
    machineNaming: { template },
    machineTemplate: { spec: { readinessGates, taints } },
    rollout: { before: { certificatesExpiryDays: 9 } },
    kubeadmConfigSpec: {
      format: 'ignition',
      ignition,
      initConfiguration: { bootstrapTokens: [{ token, ttlSeconds: 3600 }] },
    },
  });
  await expectAdmitted(ControlPlane);
});

/** A value that sets every field of a schema. Each text is a duration, which any other field can hold too. */
function everyField({ type, properties, additionalProperties, items, enum: choices }) {
  if (properties) return Object.fromEntries(Object.entries(properties).map(([key, each]) => [key, everyField(each)]));
  if (type === 'object') return { a: everyField(additionalProperties) };
  return type === 'array' ? [everyField(items)] : (choices?.[0] ?? { string: '1s', boolean: true }[type] ?? 1);
}

test.skipIf(!DATA).each(['v1beta1', 'v1beta2'])("the fields of Cluster API's %s have a place", (version) => {
  const file = join(DATA, 'cluster-api-crds/controlplane.cluster.x-k8s.io_kubeadmcontrolplanes.yaml');
  const { schema } = parse(readFileSync(file, 'utf8')).spec.versions.find(({ name }) => name === version);
  const spec = everyField(schema.openAPIV3Schema.properties.spec);
  const { notes } = run({ ...oldControlPlane(), apiVersion: `controlplane.cluster.x-k8s.io/${version}`, spec });
  expect(notes.filter((note) => note.includes('no such field'))).toEqual([]);
  expect(notes).toContainEqual(expect.stringMatching(/bootstrapTokens\[0\].expires is not .* Use `ttlSeconds`/));
});

describe('a running cluster', () => {
  const adopt = { endpoints: ENDPOINTS, authoritySecretRef: { name: 'shop-managed-etcd' } };
  const live = (object, finalizer) => {
    Object.assign(object.metadata, {
      uid: '1',
      resourceVersion: '2',
      generation: 3,
      creationTimestamp: '2029-01-01T00:00:00Z',
      managedFields: [{ manager: 'x' }],
      finalizers: [finalizer],
      ownerReferences: [{ apiVersion: 'cluster.x-k8s.io/v1beta1', kind: 'Cluster', name: 'shop', uid: '0' }],
      annotations: { 'kubectl.kubernetes.io/last-applied-configuration': '{}' },
    });
    return Object.assign(object, { status: { endpoints: ENDPOINTS.join() } });
  };

  test('is adopted from its status, and linked by its owner', async () => {
    const kubeadm = live(oldControlPlane(), 'kubeadm.controlplane.cluster.x-k8s.io');
    Object.assign(kubeadm.spec.kubeadmConfigSpec.clusterConfiguration, { networking: {}, imageRepository: '' });
    kubeadm.spec.kubeadmConfigSpec.initConfiguration.localAPIEndpoint = { bindPort: 0 };
    const { ControlPlane, EtcdCluster, notes } = run([kubeadm, live(oldEtcd(), 'etcdcluster.cluster.x-k8s.io')]);
    expect(EtcdCluster.spec.adopt).toEqual(adopt);
    expect(ControlPlane.spec.etcdClusterRef).toEqual({ name: 'store' });
    expect([ControlPlane.metadata, EtcdCluster.metadata]).toEqual([oldControlPlane().metadata, oldEtcd().metadata]);
    expect([ControlPlane.status, EtcdCluster.status]).toEqual([undefined, undefined]);
    expect(notes).toEqual([expect.stringMatching(/only observes/)]);
    await expectAdmitted(ControlPlane);
    await expectAdmitted(EtcdCluster);
  });

  test("with no status, takes the KubeadmControlPlane's endpoints only when asked", () => {
    const listed = ({ external }) => (external.endpoints = ENDPOINTS);
    expect(changed(listed, { adopt: true }).EtcdCluster.spec.adopt).toEqual(adopt);
    expect(changed(listed).EtcdCluster.spec.adopt).toBeUndefined();
    expect([changed(listed, { adopt: true }).outcome, changed(listed).outcome]).toEqual(['complete', 'lossy']);
    expect(() => changed(() => {}, { adopt: true })).toThrow(/prod\/store: --adopt finds no endpoints/);
  });

  test('a pause stays, and repairs that were off stay off', () => {
    const { EtcdCluster, said } = changed(({ etcd }) => {
      etcd.metadata.annotations = { [ANNOTATION.paused]: '', 'etcdcluster.cluster.x-k8s.io/healthcheck-retries': '0' };
    });
    expect(EtcdCluster.metadata.annotations).toEqual({ [ANNOTATION.paused]: '' });
    expect(EtcdCluster.spec.remediation).toEqual({ enabled: false });
    expect(said).toMatch(/paused"\] is kept/);
  });
});

describe('which etcd a control plane gets', () => {
  test('it gets none if it is stacked, whatever the Cluster says', () => {
    const stacked = ({ config }) => (config.clusterConfiguration.etcd = { local: { extraArgs: { a: 'b' } } });
    const { ControlPlane, said } = changed(stacked);
    expect(ControlPlane.spec.etcdClusterRef).toBeUndefined();
    expect(ControlPlane.spec.kubeadmConfigSpec.clusterConfiguration.etcd.local.extraArgs).toEqual([
      { name: 'a', value: 'b' },
    ]);
    expect(said).toMatch(/spec.managedExternalEtcdRef is not carried over/);
    expect(changed(stacked, { keepKubeadm: true }).said).toMatch(/shop-cp gets no EtcdCluster/);
  });

  test('it keeps an etcd that someone else runs', () => {
    const kubeadm = oldControlPlane();
    kubeadm.spec.kubeadmConfigSpec.clusterConfiguration.etcd.external.endpoints = ENDPOINTS;
    const { spec } = run(kubeadm).ControlPlane;
    expect(spec.etcdClusterRef).toBeUndefined();
    expect(spec.kubeadmConfigSpec.clusterConfiguration.etcd.external.endpoints).toEqual(ENDPOINTS);
  });

  test('it gets the one in its own namespace', () => {
    const one = JSON.stringify([oldCluster(), oldControlPlane(), oldEtcd()]);
    const other = one.replaceAll('"prod"', '"test"').replaceAll('"store"', '"other"');
    const planes = run(`${one}\n---\n${other}`).objects.filter(({ kind }) => kind === 'ControlPlane');
    expect(planes.map(({ spec }) => spec.etcdClusterRef.name)).toEqual(['store', 'other']);
  });

  test('without a Cluster it gets the only one, with a note that this is a guess', () => {
    const { ControlPlane, said } = run([oldControlPlane(), oldEtcd()]);
    expect(ControlPlane.spec.etcdClusterRef).toEqual({ name: 'store' });
    expect(said).toMatch(/spec.clusterName shop-cp, a guess/);
  });
});

test.each([
  ['files[0].colour is not carried over, so its value is lost', ({ config }) => (config.files[0].colour = 'red')],
  ['spec.etcdadmConfigSpec.proxy is not', ({ etcd }) => (etcd.spec.etcdadmConfigSpec.proxy = { httpProxy: 'x' })],
  ['spec.infrastructureTemplate.namespace is not', ({ etcd }) => (etcd.spec.infrastructureTemplate.namespace = 'x')],
  [
    'spec.machineTemplate.nodeDrainTimeout is not',
    ({ kubeadm }) => (kubeadm.spec.machineTemplate.nodeDrainTimeout = '1d'),
  ],
  ['spec.rolloutAfter is not', ({ kubeadm }) => (kubeadm.spec.rollout = { after: '2031-01-01T00:00:00Z' })],
  ['external.endpoints is not', ({ external }) => (external.endpoints = ENDPOINTS)],
  ['metadata.finalizers[0] is not', ({ etcd }) => (etcd.metadata.finalizers = ['example.com/keep'])],
  ['upgrading"] is not', ({ etcd }) => (etcd.metadata.annotations = { [ANNOTATION.upgrading]: 'true' })],
  ['will be refused: spec.replicas: 2 must be odd', ({ etcd }) => (etcd.spec.replicas = 2)],
  [
    'will be refused: spec.kubeadmConfigSpec.files[0].content',
    ({ config }) => (config.files[0].content = 'x'.repeat(2e4)),
  ],
  [
    'will be refused: spec.machineNaming.template',
    ({ kubeadm }) => (kubeadm.spec.machineNamingStrategy = { template: '{{ trunc 9 .cluster.name }}-{{ .random }}' }),
  ],
  ['scheduler.extraArgs is a placeholder', ({ config }) => (config.clusterConfiguration.scheduler.extraArgs = '${A}')],
])('the conversion is not complete, and says: %s', (message, change) => {
  const outcome = message.startsWith('will be refused') ? 'refused' : 'lossy';
  expect(changed(change)).toMatchObject({ outcome, said: expect.stringContaining(message) });
});

test('a Cluster that a class has given a KubeadmControlPlane is refused', () => {
  const result = changed(({ cluster }) => (cluster.spec.topology = { class: 'x' }));
  expect(result).toMatchObject({ outcome: 'refused', said: expect.stringContaining("can't be converted") });
});

test('--keep-kubeadm has nothing to convert in an exported KubeadmControlPlane alone', () => {
  const kubeadm = { ...oldControlPlane(), status: { ready: true } };
  Object.assign(kubeadm.metadata, { uid: '1', resourceVersion: '2' });
  expect(run([kubeadm], { keepKubeadm: true }).outcome).toBe('empty');
});

test('a name cannot control the terminal', () => {
  expect(changed(({ etcd }) => (etcd.metadata.name = '\u001B[2J')).said).toContain('prod/\\u{1b}[2J has no status');
});

test('an error is found while the replicas are a placeholder', () => {
  const result = changed(({ kubeadm, config }) => {
    kubeadm.spec.replicas = '${COUNT}';
    config.files.push(config.files[0]);
  });
  expect(result.notes.filter((note) => note.includes('refused'))).toEqual([expect.stringMatching(/appears twice/)]);
});

test.each([
  [{ networking: { podSubnet: '10.1.0.0/16,fd00::/48', dnsDomain: 'cluster.local' }, clusterName: 'shop' }, undefined],
  [{ kubernetesVersion: 'v1.30.0', kind: 'ClusterConfiguration' }, undefined],
  [{ networking: { dnsDomain: 'shop.local' } }, /dnsDomain .* is lost.*"shop.local".*serviceDomain, which is not set/],
  [
    { networking: { podSubnet: '10.2.0.0/16' } },
    /podSubnet .* is lost.*"10.2.0.0\/16".*which is "10.1.0.0\/16,fd00::\/48"/,
  ],
  [{ clusterName: 'other' }, /clusterName .* is lost.*"other".*metadata.name, which is "shop"/],
])('%j is lost only if the Cluster says something else', (fields, message) => {
  const { outcome, said } = changed(({ cluster, config }) => {
    cluster.spec.clusterNetwork = { pods: { cidrBlocks: ['10.1.0.0/16', 'fd00::/48'] } };
    Object.assign(config.clusterConfiguration, fields);
  });
  expect(outcome).toBe(message ? 'lossy' : 'complete');
  if (message) expect(said).toMatch(message);
});

test.each([
  { proxy: { httpProxy: 'http://me:hunter2@proxy.example' } },
  { proxy: { httpsProxy: 'me:hunter2@proxy.example:3128' } },
  { preEtcdadmCommand: ['curl -u admin:hunter2 x'] },
  { files: [{ path: '/a', content: 'a', contnet: 'hunter2' }] },
  { cloudInitConfig: { version: '3.5.21', etcdReleaseURL: 'https://files.example/etcd?sig=hunter2' } },
  { registryMirror: { password: 'hunter2' } },
  { flags: [{ name: 'client-secret', value: 'hunter2' }] },
  { secrets: { a: ['hunter2'] } },
  { etcdadmInstallCommands: ['login hunter2'] },
])('the note on %j leaves the secret out', (fields) => {
  const { said } = changed(({ etcd }) => Object.assign(etcd.spec.etcdadmConfigSpec, fields));
  expect(said).toMatch(/is lost/);
  expect(said).not.toContain('hunter2');
});

test.each([
  [/shop-cp: .*Bottlerocket/, ({ config }) => (config.format = 'bottlerocket')],
  [/shop-cp: .*no such format/, ({ config }) => (config.format = 'script')],
  [/store: .*Bottlerocket/, ({ etcd }) => (etcd.spec.etcdadmConfigSpec.format = 'bottlerocket')],
  [/Only v1beta1 and v1beta2/, ({ kubeadm }) => (kubeadm.apiVersion = 'controlplane.cluster.x-k8s.io/v1alpha3')],
  [/--etcd-version/, ({ etcd }) => delete etcd.spec.etcdadmConfigSpec.cloudInitConfig],
])('refuses: %s', (message, change) => {
  expect(() => changed(change)).toThrow(message);
});

test("--etcd-version fills in a version, and doesn't replace one", () => {
  const version = (change) => changed(change, { etcdVersion: '3.6.5' }).EtcdCluster.spec.version;
  expect(version(({ etcd }) => delete etcd.spec.etcdadmConfigSpec)).toBe('3.6.5');
  expect(version(() => {})).toBe('3.5.21');
});

test.each([
  ['0', 0],
  ['1.1h', 3960],
  ['1h2m3s', 3723],
  ['1500ms', 2],
  ['1ns', 1],
  ['', Unconvertible],
  ['5', Unconvertible],
  ['-1s', Unconvertible],
  ['1s x', Unconvertible],
])('the duration %j converts to whole seconds, or is reported', (text, seconds) =>
  expect(toSeconds(text)).toEqual(seconds === Unconvertible ? expect.any(Unconvertible) : seconds),
);

describe('comments, formatting and placeholders', () => {
  test('other documents keep every character', () => {
    const others = [
      '# Only a comment\n',
      "kind:   Secret # odd\ndata: {a: '${A}', b: {{ .b }} }\n",
      '{{- if .x }}\nkind: X\n{{- end }}\n',
    ];
    expect(convertText(others.join('---\n')).documents).toEqual(others);
  });

  test('JSON that was cut short is not mistaken for a template', () => {
    const text = JSON.stringify(oldControlPlane()).replace('hello', '{{ ds.meta_data.hostname }}');
    expect(() => convertText(text.slice(0, -5))).toThrow(/line 1: the document is not valid/);
  });

  test('comments follow their fields', () => {
    const text = `# top\n${stringify(oldControlPlane())}# end\n`
      .replace('  replicas: 2', '  # first\n  replicas: 2 # two')
      .replace('    nodeDrainTimeout: 1h30m', '    # slow\n    nodeDrainTimeout: 1h30m # ${X}')
      .replace('  version:', '  # lost\n  unknown: 1\n  version:')
      .replace('      - path', '      # item\n      - path');
    const [output] = convertText(text).documents;
    for (const part of [
      /^# top\n/,
      /# first\n +replicas: 2 # two/,
      /# slow\n +nodeDrainTimeoutSeconds: 5400 # \$\{X\}/,
      /# lost/,
      /# item\n +- path/,
      /# end\n$/,
    ])
      expect(output).toMatch(part);
  });

  test.each([
    ['${NAME}', '${N:=3}', '${KEYS}'],
    ['{{ .name }}', '{{ .n | default "3" }}', '{{ toJson .keys }}'],
  ])('filling in %s before or after gives the same', (name, count, keys) => {
    const template = yamlOf([oldCluster(), oldControlPlane(), oldEtcd()])
      .replace(/name: shop$/m, `name: ${name}`)
      .replaceAll('name: store', `name: "${name}-store"`)
      .replace('replicas: 3', `replicas: ${count}`)
      .replace('v: "2"', `v: '${count}'`)
      .replace('- name: ops', `- { name: ${name}, sshAuthorizedKeys: ${keys} }`)
      .replace('hello', `hello ${name}`)
      .replace('placeholder', name);
    const fill = (text) => text.replaceAll(name, 'web').replaceAll(count, '5').replaceAll(keys, '[a, b]');
    const { documents, notes } = convertText(template, { adopt: true });
    expect(documents.map((text) => parse(fill(text)))).toEqual(run(fill(template), { adopt: true }).objects);
    expect(notes.join()).not.toMatch(/refused/);
  });

  test.each(['  replicas: 2\n{{- if .x }}', '  replicas: 2\n    {{ end }}'])(
    'logic in a template is refused: %j',
    (lines) => {
      expect(() => convertText(stringify(oldControlPlane()).replace('  replicas: 2', lines))).toThrow(
        /line \d+: .*only for values/,
      );
    },
  );
});

describe.skipIf(!DATA)("EKS Anywhere's manifests", () => {
  const text = (name) => readFileSync(join(DATA, 'eks-anywhere', name), 'utf8');

  test.each(['docker-v1beta1.yaml', 'vsphere.yaml'])('%s is admitted, in both ways', async (name) => {
    // A value was missing when one of them was rendered. Their kubeadm can't read what a ControlPlane writes.
    const input = text(name)
      .replaceAll('<no value>', 'etcd')
      .replaceAll(/(?<=version: v?)1\.19\./g, '1.22.');
    const [own, kept] = [run(input), run(input, { keepKubeadm: true })];
    for (const object of [own.ControlPlane, own.EtcdCluster, kept.KubeadmControlPlane]) await expectAdmitted(object);
    expect(own.ControlPlane.spec.etcdClusterRef.name).toBe(own.EtcdCluster.metadata.name);
    expect(own.EtcdCluster.spec.extraArgs).toEqual([
      { name: 'cipher-suites', value: 'TLS_ECDHE_RSA_WITH_AES_128_GCM_SHA256,TLS_ECDHE_ECDSA_WITH_AES_128_GCM_SHA256' },
    ]);
    expect(own.said).toMatch(/etcdReleaseURL is not carried over/);
    expect(own.said).not.toMatch(/KubeadmControlPlane \S+:|refused/);
  });

  test('Bottlerocket is an error', () => {
    for (const keepKubeadm of [false, true])
      expect(() => run(text('vsphere-bottlerocket.yaml'), { keepKubeadm })).toThrow(/Bottlerocket/);
  });
});
