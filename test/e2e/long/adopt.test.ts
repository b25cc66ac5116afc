import { join } from 'node:path';
import { expect } from 'vitest';
import { tlsData } from '../../../functions/features/secrets/effects/content.ts';
import { ANNOTATION, LABEL } from '../../../lib/api/names.ts';
import { createCa, issueCertificate } from '../../../lib/pki/certificates.ts';
import {
  destroy,
  expectRunning,
  expectNoWrites,
  expectConsistent,
  losingNothing,
  underWrites,
  useSandbox,
} from '../../support/sandbox/e2e.ts';
import { buildLikeEksAnywhere, KUBEADM_HOOK } from '../../support/objects/eks-anywhere.ts';
import { startHandBuiltEtcd } from '../../support/sandbox/hand-built-etcd.ts';
import { externalEtcd } from '../../support/objects/machine-inputs.ts';
import { clusterObjects, etcdCluster } from '../../support/objects/manifests.ts';
import { expectMemberMetrics } from '../../support/sandbox/member-metrics.ts';
import { converted, MigratingCluster, ownersOf } from '../../support/sandbox/migrating-cluster.ts';
import { nameOf } from '../../support/sandbox/test-cluster.ts';
import { FROM, TO } from '../../support/objects/versions.ts';

const { sandbox, test } = useSandbox();

const ETCD_SECRETS = ['managed-etcd', 'etcd', 'apiserver-etcd-client'];
const CLUSTER_SECRETS = ['ca', 'sa', 'proxy', 'kubeconfig'];

const secretsOf = (cluster, purposes) => Promise.all(purposes.map((purpose) => cluster.secret(purpose)));
const contentsOf = async (cluster) =>
  (await secretsOf(cluster, [...ETCD_SECRETS, ...CLUSTER_SECRETS])).map(({ data }) => data);
const deletions = (cluster) => cluster.history.filter((line) => !line.startsWith('created'));

async function onHandBuiltEtcd(cluster) {
  const ca = await createCa('by hand');
  const client = await issueCertificate(ca, { commonName: 'api', usages: ['client'], days: 30 });
  cluster.ca = ca;
  cluster.handBuilt = await startHandBuiltEtcd(join(sandbox.dir, 'hand-built'), FROM.etcd, ca);
  await cluster.storeSecret('own-ca', tlsData(ca));
  await cluster.storeSecret('etcd', { 'tls.crt': ca.cert });
  await cluster.storeSecret('apiserver-etcd-client', tlsData(client));
  const controlPlane = { kubeadmConfigSpec: externalEtcd(cluster.handBuilt.endpoints) };
  await cluster.apply(...clusterObjects(cluster.key.name, { controlPlane }));
  await cluster.settled();
}

test.concurrent(
  'a hand-built etcd is observed, taken over, upgraded, left running and taken back',
  async ({ onTestFinished }) => {
    const cluster = await sandbox.empty('hand', 'hand', MigratingCluster);
    onTestFinished(() => cluster.handBuilt?.stop());
    await onHandBuiltEtcd(cluster);
    const { endpoints } = cluster.handBuilt;
    const { clusterId } = await cluster.atMember(endpoints[0], (member) => member.status());

    const report = await underWrites(cluster, async () => {
      await sandbox.severalReconciles();
      const written = cluster.writes().management.length;
      const adopt = { endpoints: endpoints.slice(0, 1), authoritySecretRef: { name: 'hand-own-ca' } };
      await cluster.apply(etcdCluster('hand', { replicas: 3, adopt }));
      const { message } = await cluster.waitsFor('etcd', 'AwaitingConfirmation');
      expect(message).toContain(`set spec.adopt.clusterID to ${clusterId}`);
      expect(message).toContain('replace the members that have no Machine');
      const { status } = await cluster.get('etcd');
      expect([status.clusterID, status.members.map(({ endpoint }) => endpoint).sort()]).toEqual([clusterId, endpoints]);
      await expectMemberMetrics(sandbox, cluster);

      await cluster.edit('etcd', { adopt: { clusterID: 'abc123' } });
      await cluster.waitsFor('etcd', 'AwaitingConfirmation', /, not abc123/);
      await sandbox.severalReconciles();
      const writes = cluster.writes().management.slice(written);
      expect(
        writes.filter((write) => !/\/((etcdclusters|controlplanes)\/hand\/status|events)(\?|$)/.test(write)),
      ).toEqual([]);
      expect(await cluster.until('etcd lists its members', () => cluster.members())).toHaveLength(3);

      await cluster.edit('etcd', { version: TO.etcd, adopt: { clusterID: clusterId } });
      // Nobody has told the API server of the new members, so the old ones stay.
      await cluster.waitsFor('etcd', 'WaitingForControlPlane');
      await cluster.until('six members vote', async () => (await cluster.voters()).length === 6);
      expect(cluster.handBuilt.running()).toHaveLength(3);
      await cluster.edit('controlPlane', { etcdClusterRef: { name: 'hand' } });
      await cluster.until('the hand-built members have exited', () => cluster.handBuilt.running().length === 0);
      await cluster.settled();
    });
    expectRunning(report, { etcd: TO.etcd, kubernetes: FROM.kubernetes });
    await expectConsistent(cluster);
    expect((await cluster.get('etcd')).status.clusterID).toBe(clusterId);
    expect([cluster.created.etcd.length, cluster.created.controlPlane.length]).toEqual([3, 2]);
    await expectNoWrites(sandbox, cluster);

    const [pids, history, secrets] = [cluster.pids(), [...cluster.history], await contentsOf(cluster)];
    const remove = (kind, ...flags) => cluster.kubectl(['delete', kind, 'hand', ...flags]);
    await underWrites(cluster, async () => {
      const [etcd, controlPlane] = await cluster.owners();
      await cluster.edit('controlPlane', { etcdClusterRef: null });
      await cluster.settled();
      await expect(remove('etcdcluster')).rejects.toThrow('holds the data of the ControlPlane hand');
      await cluster.leave('etcd');
      await cluster.settled();

      await expect(remove('controlplane')).rejects.toThrow('runs the live Cluster hand');
      await cluster.edit('controlPlane', { deletionPolicy: 'Orphan' });
      await expect(remove('controlplane', '--cascade=foreground')).rejects.toThrow(
        'Delete it with --cascade=background',
      );
      await cluster.leave('controlPlane');
      await sandbox.severalReconciles();
      await cluster.expectFree();

      const again = ({ apiVersion, kind }, spec) => ({ apiVersion, kind, metadata: { name: 'hand' }, spec });
      const adopt = { endpoints: etcd.status.endpoints, authoritySecretRef: { name: 'hand-managed-etcd' } };
      await cluster.apply(again(etcd, { ...etcd.spec, adopt }), again(controlPlane, controlPlane.spec));
      await cluster.confirm();
      await cluster.settled();
    });
    await expectConsistent(cluster);
    expect([cluster.pids(), cluster.history]).toEqual([pids, history]);
    expect(await contentsOf(cluster)).toEqual(secrets);

    await cluster.annotate('controlPlane', { [ANNOTATION.confirmDeletion]: '' });
    await remove('controlplane');
    expect(cluster.processes('kube-apiserver')).toEqual([]);
    await destroy(cluster);
  },
);

test.concurrent("EKS Anywhere's objects are adopted with no machine replaced, and repaired afterwards", async () => {
  const cluster = await sandbox.empty('eksa', 'eksa', MigratingCluster);
  cluster.etcdName = 'eksa-etcd';
  const { Cluster, EtcdCluster, ControlPlane } = await converted(await buildLikeEksAnywhere(cluster));
  const [pids, secrets, names] = [cluster.pids(), await contentsOf(cluster), (await cluster.allMachines()).map(nameOf)];

  await underWrites(cluster, async () => {
    await cluster.apply(EtcdCluster);
    await cluster.waitsFor('etcd', 'AwaitingConfirmation', /as they are\. First orphan/);
    await cluster.kubectl(['delete', 'configmap', 'etcdadm', '--cascade=orphan']);
    // With stacked etcd, it would replace the API server and leave the data behind.
    await cluster.apply({
      ...ControlPlane,
      spec: { ...ControlPlane.spec, etcdClusterRef: undefined, kubeadmConfigSpec: {} },
    });
    await cluster.apply(Cluster);
    await cluster.waitsFor('controlPlane', 'ForeignMachines', /another etcd/);
    await cluster.kubectl(['delete', 'controlplane', 'eksa']);

    await cluster.confirm();
    await cluster.settled();
    await cluster.apply(ControlPlane);
    await cluster.settled();
  });
  await expectConsistent(cluster);
  await expectNoWrites(sandbox, cluster);
  const machines = await cluster.allMachines();
  expect([cluster.pids(), machines.map(nameOf), deletions(cluster)]).toEqual([pids, names, []]);
  expect(machines.map(ownersOf)).toEqual([...Array(3).fill(['EtcdCluster']), ['ControlPlane']]);
  for (const { metadata } of machines) {
    expect(metadata.labels).not.toHaveProperty([LABEL.etcdadmCluster]);
    expect(metadata.annotations).not.toHaveProperty([KUBEADM_HOOK]);
  }
  expect(await contentsOf(cluster)).toEqual(secrets);
  expect((await secretsOf(cluster, ETCD_SECRETS)).flatMap(ownersOf)).toEqual(Array(3).fill('EtcdCluster'));
  expect((await secretsOf(cluster, CLUSTER_SECRETS)).flatMap(ownersOf)).toEqual(Array(4).fill('Cluster'));

  const [victim, ...survivors] = await cluster.names('etcd');
  await cluster.edit('etcd', { remediation: { unhealthyAfterSeconds: 5 } });
  await losingNothing(cluster, async () => {
    cluster.signal('etcd', victim, 'SIGKILL');
    await cluster.replaced(victim, 'eksa-r5tvc');
  });
  await expectConsistent(cluster);
  expect(await cluster.names('etcd')).toEqual(expect.arrayContaining(survivors));

  await destroy(cluster);
  expect(cluster.pids()).toEqual([]);
});
