import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { parseAllDocuments } from 'yaml';
import { defaultControlPlane, defaultEtcdCluster } from '../../../functions/admission/mutation/defaults.ts';
import { driftOf, needsReplacement } from '../../../functions/model/drift.ts';
import { describeMachine } from '../../../functions/observe/machines.ts';
import { ControlPlaneSpec } from '../../../lib/api/control-plane.ts';
import { EtcdClusterSpec } from '../../../lib/api/etcd-cluster.ts';
import { ETCD_CLIENT_FILES } from '../../../lib/api/kubeadm-config.ts';
import { emptyRecord } from '../../../lib/api/record.ts';
import { controlPlaneRevision, etcdRevision } from '../../../lib/api/revision.ts';
import { machineOf, NOW } from '../../support/objects/admission.ts';
import { controlPlane, etcdCluster, external, machineTemplate } from '../../support/objects/api-objects.ts';

const example = (file, kind) =>
  parseAllDocuments(readFileSync(join(import.meta.dirname, '../../../deploy/examples', file), 'utf8'))
    .map((document) => document.toJS())
    .find((object) => object.kind === kind).spec;

const extraArgs = [
  { name: 'v', value: '2' },
  { name: 'feature-gates', value: '' },
];
const host = {
  files: [
    { path: '/etc/a', owner: 'root:root', permissions: '0640', append: false, content: 'é\n' },
    { path: '/etc/b', encoding: 'base64', contentFrom: { secret: { name: 'b', key: 'value' } } },
  ],
  users: [{ name: 'ops', lockPassword: true, sshAuthorizedKeys: ['ssh-ed25519 AAAA'] }],
  bootCommands: ['true'],
  ntp: { enabled: true, servers: ['time.example'] },
  diskSetup: {
    partitions: [{ device: '/dev/sdb', layout: true }],
    filesystems: [{ device: '/dev/sdb1', filesystem: 'ext4' }],
  },
  mounts: [['/dev/sdb1', '/data']],
};
const component = {
  extraArgs,
  extraEnvs: [{ name: 'A', value: 'b' }],
  extraVolumes: [{ name: 'a', hostPath: '/a', mountPath: '/b', readOnly: true }],
};
const node = {
  nodeRegistration: { name: '{{ ds.meta_data.local_hostname }}', taints: [], kubeletExtraArgs: extraArgs },
  skipPhases: ['addon/kube-proxy'],
  patches: { directory: '/etc/patches' },
  timeouts: { discoverySeconds: 0 },
};
const FULL_PLANE = ControlPlaneSpec.parse({
  replicas: 3,
  version: '1.34.3+vendor.1',
  machineTemplate,
  kubeadmConfigSpec: {
    ...host,
    clusterConfiguration: {
      etcd: { external: { endpoints: ['https://b:2379', 'https://[FD00:0::1]:2379'], caFile: '/etc/ca.crt' } },
      controlPlaneEndpoint: 'api.example:6443',
      apiServer: { ...component, certSANs: ['api.example'] },
      controllerManager: component,
      scheduler: component,
      dns: { imageTag: 'v1.12.1' },
      imageRepository: 'registry.example',
      featureGates: { B: false, A: true },
      certificateValidityPeriodDays: 90,
      caCertificateValidityPeriodDays: 365,
      encryptionAlgorithm: 'ECDSA-P256',
    },
    initConfiguration: { ...node, localAPIEndpoint: { bindPort: 6444 } },
    joinConfiguration: { ...node, controlPlane: { localAPIEndpoint: { bindPort: 6444 } } },
    preKubeadmCommands: ['before'],
    postKubeadmCommands: ['after'],
    verbosity: 0,
  },
});
const FULL_ETCD = EtcdClusterSpec.parse({
  clusterName: 'demo',
  replicas: 5,
  version: 'v3.6.5',
  machineTemplate: { spec: { ...machineTemplate.spec, version: '1.34.3' } },
  extraArgs,
  extraSANs: ['etcd.example', '10.0.0.1'],
  dataDir: '/data/etcd',
  bootstrap: {
    ...host,
    install: { url: 'https://mirror.example/{version}.tar.gz', sha256: 'ab'.repeat(32) },
    preEtcdCommands: ['before'],
    postEtcdCommands: ['after'],
  },
});

// Running Machines carry these hashes. If one changes, a release of Quorate replaces them all: fix the code instead.
describe('a revision never changes', () => {
  test.each([
    ['the external example', example('external-etcd.yaml', 'ControlPlane'), 'v1-402b04a95ffd1d1d'],
    ['the stacked example', example('stacked-etcd.yaml', 'ControlPlane'), 'v1-402b04a95ffd1d1d'],
    ['a full spec', FULL_PLANE, 'v1-f11cc4aab7efdddb'],
  ])('for the ControlPlane of %s', (_, spec, hash) => {
    expect([spec, defaultControlPlane(spec)].map(controlPlaneRevision)).toEqual([hash, hash]);
  });

  test.each([
    ['the external example', example('external-etcd.yaml', 'EtcdCluster'), 'v1-78eedc6080f38ecb'],
    ['a full spec', FULL_ETCD, 'v1-06073dce02fc8672'],
  ])('for the EtcdCluster of %s', (_, spec, hash) => {
    expect([spec, defaultEtcdCluster(spec)].map(etcdRevision)).toEqual([hash, hash]);
  });
});

describe('nothing is replaced', () => {
  const outdated = (machine, owner) => {
    const revision = (owner.kind === 'EtcdCluster' ? etcdRevision : controlPlaneRevision)(owner.spec);
    const context = {
      world: { record: emptyRecord(), secrets: {}, etcd: { mode: 'managed' } },
      scope: 'controlPlane',
      owner,
      now: NOW,
    };
    return needsReplacement(driftOf(context, revision, describeMachine(machine, owner), { addresses: [] }));
  };
  const endpoints = ['https://a:2379'];
  const plane = controlPlane(external(endpoints));

  test('when a release writes its defaults into the spec', () => {
    const clusterConfiguration = {
      encryptionAlgorithm: 'RSA-2048',
      etcd: { external: { endpoints, ...ETCD_CLIENT_FILES } },
    };
    const kubeadmConfigSpec = { format: 'cloud-config', files: [], initConfiguration: {}, clusterConfiguration };
    expect(outdated(machineOf(plane, 1), controlPlane({ kubeadmConfigSpec, remediation: { maxRetry: 3 } }))).toBe(
      false,
    );
    const defaults = { dataDir: '/var/lib/etcd', bootstrap: { format: 'cloud-config' }, minReadySeconds: 0 };
    expect(outdated(machineOf(etcdCluster(), 1), etcdCluster(defaults))).toBe(false);
  });

  test('for a setting that no running machine depends on', () => {
    const { kubeadmConfigSpec } = plane.spec;
    const token = 'abcdef.0123456789abcdef';
    const changed = controlPlane({
      machineNaming: { template: '{{ .random }}' },
      kubeadmConfigSpec: {
        clusterConfiguration: { ...kubeadmConfigSpec.clusterConfiguration, certificatesDir: '/etc/kubernetes/pki' },
        initConfiguration: { bootstrapTokens: [{ token }] },
        joinConfiguration: { discovery: { bootstrapToken: { token } }, caCertPath: '/etc/kubernetes/pki/ca.crt' },
      },
    });
    expect(outdated(machineOf(plane, 1), changed)).toBe(false);
  });

  test('when another webhook edits a Machine', () => {
    const machine = machineOf(plane, 1);
    Object.assign(machine.spec, { version: 'v1.33.4+patched', failureDomain: 'b', minReadySeconds: 5 });
    Object.assign(machine.metadata.labels, { team: 'a' });
    expect(outdated(machine, plane)).toBe(false);
    expect(outdated(machine, controlPlane(external(['https://b:2379'])))).toBe(true);
  });
});
