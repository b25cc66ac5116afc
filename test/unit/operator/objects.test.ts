import { describe, expect, test } from 'vitest';
import { parse } from 'yaml';
import { coreDnsImage, kubeProxyImage } from '../../../functions/kubeadm/addon-images.ts';
import { effectiveKubeadmSpec } from '../../../functions/kubeadm/config.ts';
import { bindingsFor } from '../../../functions/kubeadm/role-bindings.ts';
import { metadataPatch, wantedMetadata } from '../../../functions/model/machine-metadata.ts';
import { machineName, machineNumber } from '../../../lib/api/machine-names.ts';
import { ANNOTATION } from '../../../lib/api/names.ts';
import { emptyRecord, readRecord, RECORD_KEY } from '../../../lib/api/record.ts';
import { reconcileClusterStatus } from '../../../lib/kubeadm/cluster-status.ts';

const spec = (version, clusterConfiguration) => ({ version, kubeadmConfigSpec: { clusterConfiguration } });

describe('add-on images', () => {
  test.for([
    ['r.example/kube-proxy:v1.33.4', spec('1.34.3'), 'r.example/kube-proxy:v1.34.3'],
    ['r.example:5000/a/kube-proxy', spec('v1.34.3+vendor.1'), 'r.example:5000/a/kube-proxy:v1.34.3_vendor.1'],
    ['r.example/kube-proxy:v1.33.4@sha256:0a', spec('v1.34.3'), 'r.example/kube-proxy:v1.34.3'],
    ['r.example/kube-proxy:v1.34.3@sha256:0a', spec('v1.34.3'), 'r.example/kube-proxy:v1.34.3@sha256:0a'],
    ['kube-proxy:v1.34.3', spec('v1.34.3', { imageRepository: 'm.example/k/' }), 'm.example/k/kube-proxy:v1.34.3'],
  ])('kube-proxy %s', ([current, given, wanted]) => {
    expect(kubeProxyImage(current, given)).toBe(wanted);
  });

  test.for([
    [{}, 'r.example/coredns/coredns:v1.12.0'],
    [{ dns: { imageTag: 'v1.13.1' } }, 'r.example/coredns/coredns:v1.13.1'],
    [{ imageRepository: 'm.example' }, 'm.example/coredns:v1.12.0'],
    [{ imageRepository: 'm.example', dns: { imageRepository: 'd.example' } }, 'd.example/coredns:v1.12.0'],
    [{ imageRepository: 'registry.k8s.io' }, 'registry.k8s.io/coredns/coredns:v1.12.0'],
  ])('CoreDNS with %j', ([configuration, wanted]) => {
    expect(coreDnsImage('r.example/coredns/coredns:v1.12.0', spec('v1.34.3', configuration))).toBe(wanted);
  });
});

test.for([
  ['v1.30.9', undefined, undefined, 2],
  ['v1.31.0-rc.0', undefined, true, 2],
  ['v1.35.2', undefined, true, 2],
  ['v1.35.2', false, false, 2],
  ['v1.36.0', undefined, undefined, 2],
  ['v1.38.0-alpha.1', undefined, undefined, 0],
])('%s with the local-mode gate %s gets %s, and %i bindings', ([version, given, wanted, bindings]) => {
  const featureGates = given === undefined ? undefined : { ControlPlaneKubeletLocalMode: given };
  const { clusterConfiguration } = effectiveKubeadmSpec(spec(version, { featureGates }));
  expect(clusterConfiguration.featureGates?.ControlPlaneKubeletLocalMode).toBe(wanted);
  expect(bindingsFor(version)).toHaveLength(bindings);
});

describe('ClusterStatus', () => {
  const entry = (advertiseAddress) => ({ advertiseAddress, bindPort: 6443 });
  const status = (apiEndpoints) => JSON.stringify({ kind: 'ClusterStatus', other: 1, apiEndpoints });
  const servers = [{ name: 'cp-1', address: '192.0.2.1', port: 6443 }];
  const after = (text, keepOthers) => parse(reconcileClusterStatus(text, servers, keepOthers));

  test('lists exactly the live machines, and keeps other keys', () => {
    expect(after(status({ 'cp-10': entry('192.0.2.10') }), false)).toEqual(
      JSON.parse(status({ 'cp-1': entry('192.0.2.1') })),
    );
  });
  test('keeps an unknown entry while a machine joins', () => {
    expect(Object.keys(after(status({ new: entry('192.0.2.2') }), true).apiEndpoints)).toEqual(['new', 'cp-1']);
  });
  test.for([status({ 'cp-1': entry('192.0.2.1') }), '{', ''])('leaves %j alone', (text) => {
    expect(reconcileClusterStatus(text, servers, false)).toBeUndefined();
  });
});

describe('a Machine follows its template', () => {
  const owner = (metadata, deletion) => ({
    kind: 'ControlPlane',
    metadata: { name: 'c' },
    spec: { etcdClusterRef: { name: 'e' }, machineTemplate: { metadata, spec: { deletion } } },
  });
  const before = owner({ labels: { a: '1', b: '2' } }, { nodeDrainTimeoutSeconds: 5 });
  const machine = {
    ...wantedMetadata(before),
    labels: { ...wantedMetadata(before).labels, theirs: 'x' },
    deleting: false,
  };

  test('and needs nothing while that is unchanged', () => {
    expect(metadataPatch(before, machine)).toBeUndefined();
  });
  test('losing only the keys that came from it', () => {
    expect(metadataPatch(owner({ labels: { a: '9' } }), machine)).toEqual({
      metadata: { labels: { a: '9', b: null }, annotations: { [ANNOTATION.templateKeys]: '{"labels":["a"]}' } },
      spec: { deletion: null },
    });
  });
  test('but only for deadlines once it is being deleted', () => {
    const later = owner({ labels: { a: '9' } }, { nodeDrainTimeoutSeconds: 1 });
    expect(metadataPatch(later, { ...machine, deleting: true })).toEqual({
      spec: { deletion: { nodeDrainTimeoutSeconds: 1 } },
    });
  });
});

describe('the record', () => {
  const read = (text) => readRecord({ metadata: { name: 'demo-quorate-record' }, data: { [RECORD_KEY]: text } });

  test('of version 1 opens whole, with fields that this release does not know', () => {
    const timers = { 'demo-etcd-1': { state: 'sick', since: 5 } };
    const pending = { step: { step: 'remove-member', member: 'ffffffffffffffff' }, at: 7, firstAt: 6 };
    const stored = {
      version: 1,
      nextMachine: 4,
      later: true,
      etcd: {
        timers,
        pending,
        founder: 'demo-etcd-1',
        clusterId: 'ab',
        endpoints: ['https://192.0.2.1:2379'],
        later: 1,
      },
      controlPlane: { timers: {}, initialized: true, lastRepair: { at: 1, nextMachine: 3, retries: 2 } },
    };
    expect(read(JSON.stringify(stored))).toEqual({ record: stored });
  });
  test.for([
    ['', /is damaged/],
    ['{"version":1}', /is damaged/],
    [JSON.stringify({ ...emptyRecord(), version: 2 }), /has format 2/],
  ])('%j is refused', ([text, problem]) => {
    expect(read(text).problem).toMatch(problem);
  });
});

test.for(['prod', 'eu.prod.example', `${'a'.repeat(40)}.b`, `${'a'.repeat(39)}--b`, 'a'.repeat(63)])(
  'a machine of the Cluster %s gets a host name that no other Cluster gives',
  (name) => {
    const nameIn = (cluster) => machineName(cluster, 'etcd', 9_999_999);
    const own = nameIn({ name, uid: 'one' });
    expect(own).toMatch(/^[a-z0-9][a-z0-9-]{0,61}[a-z0-9]$/);
    expect(machineNumber(own)).toBe(9_999_999);
    expect(nameIn({ name, uid: 'one' })).toBe(own);
    expect(nameIn({ name, uid: 'two' })).not.toBe(own);
  },
);

test('the names that the first release gave keep their numbers', () => {
  expect(['prod-etcd-1', 'prod-cp-12', 'prod-md-0-x7k2p'].map(machineNumber)).toEqual([1, 12, 0]);
});
