import { describe, expect, test } from 'vitest';
import { mutate, validate } from '../../../functions/admission/admit.ts';
import { KUBEADM_CONTROL_PLANES } from '../../../lib/api/kubeadm-control-plane.ts';
import { LABEL } from '../../../lib/api/names.ts';
import { minimumExternalEtcd } from '../../../lib/kubeadm/etcd-versions.ts';
import { blind, NOW, request, seeing } from '../../support/objects/admission.ts';
import { cluster, controlPlane, etcdCluster, external, managed } from '../../support/objects/api-objects.ts';

const { apiVersion, kind } = KUBEADM_CONTROL_PLANES;
const etcd = (version) => etcdCluster({ version });
const own = (version, spec = {}) => controlPlane({ version, ...managed(), ...spec });
const kubeadm = (version, spec = external(['https://a:2379'])) => ({
  ...controlPlane({ version, ...spec }, { labels: { [LABEL.usesEtcd]: 'demo' } }),
  apiVersion,
  kind,
});

async function warnings(written, stored, lookup = seeing()) {
  const response = await (written.kind === kind ? mutate : validate)(request(written, stored), lookup, NOW);
  expect(response.allowed).toBe(true);
  return (response.warnings ?? []).filter((warning) => warning.includes('kubeadm'));
}
const olderThan = (minimum) => [expect.stringContaining(`older than ${minimum},`)];

test.each([
  ['v1.30.14', '3.4.13'],
  ...['v1.31.0', 'v1.31.13', 'v1.32.9', '1.33.5'].map((version) => [version, '3.5.11']),
  ...['v1.34.0-rc.1', 'v1.34.1'].map((version) => [version, '3.5.21']),
  ...['v1.31.14', 'v1.32.10', 'v1.33.6', 'v1.34.2-eks-1', 'v1.35.0', 'v1.40.0'].map((version) => [version, '3.5.24']),
])('kubeadm %s needs external etcd %s', (version, minimum) => {
  expect(minimumExternalEtcd(version)).toBe(minimum);
});

describe.each([
  ['a ControlPlane', own],
  ['a KubeadmControlPlane', kubeadm],
])('an etcd that is too old for %s', (_, plane) => {
  test('is reported when the control plane is created or upgraded', async () => {
    const lookup = seeing(etcd('3.5.23'));
    expect(await warnings(plane('v1.33.4'), undefined, lookup)).toEqual([]);
    expect(await warnings(plane('v1.34.3'), undefined, lookup)).toEqual([
      'kubeadm v1.34.3 refuses to initialize a cluster on external etcd older than 3.5.24, and the EtcdCluster demo has 3.5.23. Use etcd 3.5.24 or later.',
    ]);
    expect(await warnings(plane('v1.33.6'), plane('v1.33.4'), lookup)).toEqual(olderThan('3.5.24'));
  });

  test('is reported when the EtcdCluster is created or changed', async () => {
    const lookup = seeing(plane('v1.34.3'));
    expect(await warnings(etcd('3.5.23'), undefined, lookup)).toEqual(olderThan('3.5.24'));
    expect(await warnings(etcd('3.5.23'), etcd('3.5.24'), lookup)).toEqual(olderThan('3.5.24'));
    expect(await warnings(etcd('3.5.24'), etcd('3.5.23'), lookup)).toEqual([]);
  });

  test('is not reported again by a write that changes neither version', async () => {
    const stored = plane('v1.34.3');
    expect(
      await warnings({ ...stored, spec: { ...stored.spec, replicas: 3 } }, stored, seeing(etcd('3.4.15'))),
    ).toEqual([]);
    expect(await warnings(etcdCluster({ replicas: 3 }), etcdCluster(), seeing(stored))).toEqual([]);
  });

  test.each(['ExternalEtcdVersion', 'externaletcdversion', 'all'])(
    'is not reported while %s is ignored',
    async (name) => {
      const initConfiguration = { nodeRegistration: { ignorePreflightErrors: [name] } };
      const ignoring = plane('v1.34.3', { kubeadmConfigSpec: { ...external().kubeadmConfigSpec, initConfiguration } });
      expect(await warnings(ignoring, undefined, seeing(etcd('3.4.15')))).toEqual([]);
      expect(await warnings(etcd('3.4.15'), undefined, seeing(ignoring))).toEqual([]);
      expect(await warnings(plane('v1.34.3'), ignoring, seeing(etcd('3.4.15')))).toEqual(olderThan('3.5.24'));
    },
  );
});

test('an EtcdCluster that no control plane uses is checked against what every kubeadm since 1.31 needs', async () => {
  const other = controlPlane({ version: 'v1.34.3', etcdClusterRef: { name: 'other' } });
  for (const lookup of [seeing(other), blind()]) {
    expect(await warnings(etcd('3.5.10'), undefined, lookup)).toEqual(olderThan('3.5.11'));
    expect(await warnings(etcd('3.5.11'), undefined, lookup)).toEqual([]);
  }
});

test("with etcdClusterTemplate, the template's version counts and not the EtcdCluster's", async () => {
  const embedding = (version) => own('v1.34.3', { etcdClusterTemplate: { spec: { version } } });
  expect(await warnings(embedding('3.5.21'), undefined)).toEqual(olderThan('3.5.24'));
  expect(await warnings(embedding('3.5.24'), embedding('3.5.21'), seeing(etcd('3.5.21')))).toEqual([]);
});

test.each([
  ['v1.33.4', '3.5.10-0', '3.5.11'],
  ['v1.33.4', 'v3.4.15_fips', '3.4.29'],
  ['v1.34.3', '3.5.11-0', undefined],
  ['v1.30.2', '3.5.10-0', undefined],
])("stacked etcd under %s with the tag %s needs %s for kubeadm's probes", async (version, imageTag, minimum) => {
  const kubeadmConfigSpec = { clusterConfiguration: { etcd: { local: { imageTag } } } };
  expect(await warnings(controlPlane({ version, kubeadmConfigSpec }), undefined)).toEqual(
    minimum ? [expect.stringContaining(`to ${minimum} or later`)] : [],
  );
});

describe('with a ClusterClass', () => {
  const path = '/spec/template/spec/etcdClusterTemplate/spec/version';
  const template = (version) => ({
    kind: 'ControlPlaneTemplate',
    metadata: { name: 'template' },
    spec: { template: { spec: { etcdClusterTemplate: { spec: { version } } } } },
  });
  const classWith = (patches) => ({
    kind: 'ClusterClass',
    metadata: { name: 'class' },
    spec: { controlPlane: { templateRef: { kind: 'ControlPlaneTemplate', name: 'template' } }, patches },
  });
  const patching = (change) => [{ definitions: [{ jsonPatches: [{ path, ...change }] }] }];
  const at = (version, rest = {}) => ({
    ...cluster('demo'),
    spec: { topology: { version, classRef: { name: 'class' }, ...rest } },
  });

  test('the template is checked against what every kubeadm since 1.31 needs', async () => {
    expect(await warnings(template('3.4.15'), undefined)).toEqual(olderThan('3.5.11'));
    expect(await warnings(template('3.5.11'), template('3.4.15'))).toEqual([]);
  });

  test.each([
    ['no patch', undefined, olderThan('3.5.24')],
    ['a patch of something else', patching({ path: '/spec/template/spec/rollout', value: {} }), olderThan('3.5.24')],
    ['a patch to another old version', patching({ value: '3.5.23' }), olderThan('3.5.24')],
    ['a patch to a version that is new enough', patching({ value: '3.6.5' }), []],
    ['a patch from a variable', patching({ valueFrom: { variable: 'etcd' } }), []],
    ['an external patch', [{ external: {} }], []],
  ])('the Cluster is checked against a class with %s', async (_, patches, expected) => {
    const lookup = seeing(template('3.5.21'), classWith(patches));
    expect(await warnings(at('v1.34.3'), at('v1.33.4'), lookup)).toEqual(expected);
    expect(await warnings(at('v1.33.4'), undefined, lookup)).toEqual([]);
    expect(await warnings(at('v1.34.3', { workers: {} }), at('v1.34.3'), lookup)).toEqual([]);
  });
});
