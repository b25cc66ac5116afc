import { expect, test } from 'vitest';
import { renderKubeConfig } from '../../../lib/kube/config.ts';
import { Registry } from '../../../lib/process/metrics.ts';
import { createCa, issueCertificate, validityOf } from '../../../lib/pki/certificates.ts';
import { ClusterIndex } from '../../../services/watcher/cluster-index.ts';
import { measureClusters } from '../../../services/watcher/gauges.ts';
import {
  controlPlanes,
  etcdClusters,
  kubeadmControlPlanes,
  machines,
  secrets,
} from '../../../services/watcher/watched-kinds.ts';
import { controlPlane, etcdCluster, machine } from '../../support/objects/api-objects.ts';

function watching(kind, ...objects) {
  const registry = new Registry();
  const index = new ClusterIndex(() => {});
  const state = { leading: true, index };
  measureClusters(registry, state);
  // Quorate manages the cluster `demo`. This kind has no gauges of its own.
  const labels = { 'quorate.cluster.x-k8s.io/uses-etcd': 'demo' };
  index.caches.get(kubeadmControlPlanes).onChange({ metadata: { namespace: 'default', name: 'demo', labels } });
  const cache = index.caches.get(kind);
  cache.onList(objects);
  const samples = async (name) => (await registry.getSingleMetric(name).get()).values;
  return { state, cache, samples, values: async (name) => (await samples(name)).map(({ value }) => value) };
}

const ROLES = { v: 'Follower', l: 'Learner' };
/** A letter for each member's role, in upper case if it is healthy. */
const members = (letters) =>
  letters.split('').map((letter) => ({ role: ROLES[letter.toLowerCase()], healthy: letter < 'a' }));
const etcd = (status, metadata = {}) => {
  const object = etcdCluster();
  return {
    ...object,
    metadata: { ...object.metadata, generation: 2, ...metadata },
    status: { endpoints: ['a'], ...status },
  };
};
const settled = (observedGeneration) => ({
  conditions: [
    {
      type: 'Settled',
      status: 'True',
      reason: 'Settled',
      lastTransitionTime: '1970-01-01T00:01:00Z',
      observedGeneration,
    },
  ],
});

test.each([
  ['VVV', [1]],
  ['VVVV', [1]],
  ['VVvL', [0]],
  ['Vvv', [-1]],
  ['VVVVVl', [2]],
  ['', []],
])('the quorum margin of %j is %j, external or stacked', async (letters, margin) => {
  expect(
    await watching(etcdClusters, etcd({ members: members(letters) })).values('quorate_etcd_quorum_margin'),
  ).toEqual(margin);
  const status = { initialization: { controlPlaneInitialized: true }, etcdMembers: members(letters) };
  expect(await watching(controlPlanes, { ...controlPlane(), status }).values('quorate_etcd_quorum_margin')).toEqual(
    margin,
  );
});

test('Settled counts only for the present generation', async () => {
  const { cache, samples, values } = watching(etcdClusters, etcd(settled(2)));
  expect([await values('quorate_settled'), await values('quorate_settled_transition_timestamp_seconds')]).toEqual([
    [1],
    [60],
  ]);
  cache.onChange(etcd(settled(1)));
  expect(await samples('quorate_settled')).toMatchObject([{ value: 0, labels: { reason: 'NotObserved' } }]);
});

test('only a cluster that has served, and is not being deleted, can be unavailable', async () => {
  const available = (object) => watching(etcdClusters, object).values('quorate_available');
  expect(await available(etcd({}))).toEqual([0]);
  expect(await available(etcd({ endpoints: [] }))).toEqual([]);
  expect(await available(etcd({}, { deletionTimestamp: '2026-01-01T00:00:00Z' }))).toEqual([]);
});

test('a series ends with its object, and with the term of the leader', async () => {
  const { state, cache, values } = watching(etcdClusters, etcd({}), etcd({}, { name: 'other' }));
  cache.onDelete(etcd({}));
  expect(await values('quorate_settled')).toEqual([0]);
  state.leading = false;
  expect(await values('quorate_settled')).toEqual([]);
});

test("expiry comes from the certificates and the kubeconfig of Quorate's clusters alone", async () => {
  const ca = await createCa('test');
  const client = await issueCertificate(ca, { commonName: 'admin', usages: ['client'], days: 3 });
  const kubeconfig = renderKubeConfig({
    clusterName: 'demo',
    server: 'https://127.0.0.1',
    caCert: ca.cert,
    userName: 'admin',
    client,
  });
  const secret = (cluster, purpose, key, text) => ({
    metadata: {
      namespace: 'default',
      name: `${cluster}-${purpose}`,
      labels: { 'cluster.x-k8s.io/cluster-name': cluster },
    },
    data: { [key]: btoa(text) },
  });
  const { samples } = watching(
    secrets,
    secret('demo', 'ca', 'tls.crt', ca.cert),
    secret('demo', 'kubeconfig', 'value', kubeconfig),
    secret('demo', 'sa', 'tls.crt', 'a public key'),
    secret('foreign', 'ca', 'tls.crt', ca.cert),
    secret('foreign', 'kubeconfig', 'value', '{ broken'),
  );
  expect(await samples('quorate_certificate_expiry_timestamp_seconds')).toMatchObject([
    { labels: { secret: 'demo-ca' }, value: validityOf(ca.cert).notAfter / 1000 },
    { labels: { secret: 'demo-kubeconfig' }, value: validityOf(client.cert).notAfter / 1000 },
  ]);
});

test("a Machine's expiry is reported only where a KubeadmControlPlane has noted it", async () => {
  const { cache, values } = watching(machines, machine('demo', { 'cluster.x-k8s.io/control-plane': '' }));
  expect(await values('quorate_machine_certificate_expiry_timestamp_seconds')).toEqual([]);
  cache.onChange(machine('demo', {}, { certificatesExpiryDate: '1970-01-01T00:02:00Z' }));
  expect(await values('quorate_machine_certificate_expiry_timestamp_seconds')).toEqual([120]);
  const ours = machine('demo', {}, { certificatesExpiryDate: '1970-01-01T00:02:00Z' });
  const ownerReferences = [{ apiVersion: 'quorate.cluster.x-k8s.io/v1alpha1', kind: 'ControlPlane', name: 'demo' }];
  cache.onChange({ ...ours, metadata: { ...ours.metadata, ownerReferences } });
  expect(await values('quorate_machine_certificate_expiry_timestamp_seconds')).toEqual([]);
});

const MAINTENANCE_STATUS = {
  lastBackup: { name: 'demo-1', takenAt: '1970-01-01T00:01:00Z' },
  nextCertificate: { name: 'Machine demo-1', expiresAt: '1970-01-01T00:03:00Z' },
  quotaBytes: 1000,
  conditions: [
    { type: 'BackupsHealthy', status: 'False', reason: 'BackupFailed' },
    { type: 'SpaceAvailable', status: 'False', reason: 'NearQuota' },
    { type: 'CertificatesValid', status: 'True', reason: 'Valid' },
    { type: 'CAKeyProtected', status: 'False', reason: 'RotationNeeded' },
  ],
};
const SIZED = [{ id: 'a1', sizeBytes: 900 }, { id: 'silent' }];

test.each([
  ['quorate_last_backup_timestamp_seconds', 60, {}],
  ['quorate_next_certificate_expiry_timestamp_seconds', 180, {}],
  ['quorate_etcd_quota_bytes', 1000, {}],
  ['quorate_etcd_database_bytes', 900, { member: 'a1' }],
  ['quorate_backups_healthy', 0, { reason: 'BackupFailed' }],
  ['quorate_space_available', 0, { reason: 'NearQuota' }],
  ['quorate_certificates_valid', 1, { reason: 'Valid' }],
  ['quorate_ca_key_protected', 0, { reason: 'RotationNeeded' }],
])(
  '%s follows status, external or stacked, and is absent without it or during deletion',
  async (name, value, labels) => {
    const external = { ...MAINTENANCE_STATUS, members: SIZED };
    const stacked = controlPlane({}, {}, { ...MAINTENANCE_STATUS, etcdMembers: SIZED });
    expect(await watching(etcdClusters, etcd(external)).samples(name)).toMatchObject([{ value, labels }]);
    expect(await watching(controlPlanes, stacked).samples(name)).toMatchObject([{ value, labels }]);
    expect(await watching(etcdClusters, etcd({})).values(name)).toEqual([]);
    const deleting = etcd(external, { deletionTimestamp: '2026-01-01T00:00:00Z' });
    expect(await watching(etcdClusters, deleting).values(name)).toEqual([]);
  },
);

test.each([
  [undefined, []],
  [{}, [0]],
  [{ choices: [{ member: 'a1' }, { backup: 'demo-1' }] }, [2]],
])('the recovery %j counts as %j choices', async (recovery, count) => {
  expect(await watching(etcdClusters, etcd({ recovery })).values('quorate_recovery_choices')).toEqual(count);
});
