import { expect, test } from 'vitest';
import { ANNOTATION, HOLD } from '../../../lib/api/names.ts';
import { WATCH_FILTER } from '../../../lib/api/watch-filter.ts';
import { planRecovery } from '../../../tools/recover/manifests.ts';
import { clusterObjects, exampleObjects } from '../../support/objects/manifests.ts';

const storage = { s3: { bucket: 'b', credentialsSecretRef: { name: 's' } }, encryptionSecretRef: { name: 's' } };
const secret = (name) => ({ apiVersion: 'v1', kind: 'Secret', metadata: { name } });

function plan(items, more = {}) {
  const found = { path: 'team/demo/b/1', facts: { cluster: 'team/demo' } };
  const resources = { items: [...items, secret('demo-ca'), secret('of-a-file')] };
  const recovery = planRecovery({
    found,
    resources,
    written: [],
    storage,
    storageSecrets: [],
    replayTo: 'Latest',
    ...more,
  });
  return { ...recovery, of: (kind) => recovery.objects.find((object) => object.kind === kind) };
}

const external = (etcd = {}) => clusterObjects('demo', { etcd });
const embedded = clusterObjects('demo', { etcd: {}, controlPlane: { etcdClusterTemplate: { spec: {} } } });

test.each([
  ['an EtcdCluster', external(), ['EtcdCluster', 'ControlPlane'], 'spec'],
  ['an EtcdCluster from a template', embedded, ['ControlPlane'], 'spec.etcdClusterTemplate.spec'],
  ['stacked etcd', clusterObjects('demo', {}), ['ControlPlane'], 'spec.stackedEtcd'],
  [
    'a held external one',
    exampleObjects('kubeadm-control-plane', 'demo'),
    ['EtcdCluster', 'KubeadmControlPlane'],
    'spec',
  ],
  [
    'a held stacked one',
    exampleObjects('etcd-maintenance', 'demo'),
    ['EtcdMaintenance', 'KubeadmControlPlane'],
    'spec',
  ],
])('%s starts from the backup, and the Cluster is created last', (_, items, owners, settings) => {
  const { objects, backup, of } = plan(items);
  const kinds = objects.map(({ kind }) => kind);
  expect(kinds).toEqual(['Secret', 'LocalCluster', 'LocalMachineTemplate', ...owners, 'Cluster']);
  expect(objects[0].metadata).toEqual({ name: 'of-a-file', namespace: 'team' });
  expect(of(owners[0])).toHaveProperty(`${settings}.initialBackup`, backup.metadata.name);
  const paused = objects.flatMap(({ metadata }) => metadata.annotations?.[ANNOTATION.paused] ?? []);
  expect(paused).toEqual(kinds.includes('KubeadmControlPlane') ? [HOLD] : []);
});

test('it drops an adoption, follows the storage and the watch filter, and never goes below the version of the data', () => {
  const items = external({ adopt: {}, backup: { storage: { ...storage, s3: { bucket: 'burnt' } } } });
  items.find(({ kind }) => kind === 'EtcdCluster').metadata.labels = { [WATCH_FILTER]: 'a' };
  const { of, backup, notes } = plan(items, { version: 'v1.99.0' });
  expect(of('EtcdCluster').spec).not.toHaveProperty('adopt');
  expect(of('EtcdCluster').spec.backup.storage).toEqual(storage);
  expect(backup.metadata.labels[WATCH_FILTER]).toBe('a');
  expect(of('ControlPlane').spec.version).toBe('v1.99.0');
  expect(notes).toHaveLength(2);
  expect(plan(items, { version: 'v1.1.0' }).of('ControlPlane').spec.version).toBe(items.at(-1).spec.version);
});

test.each([
  [
    [{ ...secret('a'), metadata: { name: 'a', namespace: 'other' } }],
    /for namespace other, and the backup is from team/,
  ],
  [clusterObjects('other', {}).slice(0, 1), /Cluster other is not the one that is being recovered/],
  [external({ clusterName: 'other' }), /No object says how the etcd of demo runs/],
])('manifests of something else are refused: %#', (written, message) => {
  expect(() => plan(external(), { written })).toThrow(message);
});

test('copies from kubectl get lose their old state, and a written annotation stays', () => {
  const metadata = { name: 'demo-sa', namespace: 'team' };
  const saved = { ...secret(''), metadata: { ...metadata, resourceVersion: '7', ownerReferences: [{ uid: 'old' }] } };
  const [cluster] = clusterObjects('demo', {});
  cluster.metadata.annotations = { [ANNOTATION.ignoreBackupKeys]: 'b' };
  const { objects, of } = plan(external(), { written: [saved, cluster] });
  expect(objects.find((each) => each.metadata.name === 'demo-sa').metadata).toEqual(metadata);
  expect(of('Cluster').metadata.annotations).toMatchObject(cluster.metadata.annotations);
});

test('a recovery from an unencrypted backup does not turn off the encryption in a written spec', () => {
  const plain = { s3: storage.s3, encryption: 'None' };
  const { of } = plan([], { resources: undefined, written: external({ backup: { storage } }), storage: plain });
  expect(of('EtcdCluster').spec.backup.storage).toEqual(storage);
});

test('a second control plane is refused, because it would start empty', () => {
  const items = clusterObjects('demo', {});
  const written = [{ ...items.at(-1), metadata: { name: 'renamed' } }];
  expect(() => plan(items, { written })).toThrow(/both the ControlPlane demo and the ControlPlane renamed/);
});
