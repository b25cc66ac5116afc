import { describe, expect } from 'vitest';
import { tlsData } from '../../../functions/features/secrets/effects/content.ts';
import { CLUSTERS, MACHINES } from '../../../lib/api/cluster-api.ts';
import { LABEL } from '../../../lib/api/names.ts';
import { credentialsFrom } from '../../../lib/etcd/credentials.ts';
import { ownerReference } from '../../../lib/kube/objects.ts';
import { resource, SECRETS } from '../../../lib/kube/resources.ts';
import { createCa } from '../../../lib/pki/certificates.ts';
import { SandboxCluster } from '../../../tools/sandbox/demo/cluster.ts';
import { useSandbox } from '../../support/sandbox/e2e.ts';
import { keyValueClient } from '../../support/programs/etcd-member.ts';
import { asList, clusterObjects } from '../../support/objects/manifests.ts';
import { endpointOf } from '../../support/sandbox/test-cluster.ts';

/** What people do to a healthy cluster, which must neither harm it nor pass for an outage. */

const { sandbox, test } = useSandbox();
const QUICK = { unhealthyAfterSeconds: 5, retryPeriodSeconds: 0 };
const NAMESPACES = resource('v1', 'Namespace');

const secretOf = (cluster, purpose) =>
  cluster.kube.get(SECRETS, { ...cluster.key, name: `${cluster.key.name}-${purpose}` });

async function expectNoAlarm(cluster) {
  await sandbox.severalReconciles();
  await sandbox.severalReconciles();
  expect(await cluster.condition('etcd', 'Available')).toMatchObject({ status: 'True' });
  expect((await cluster.get('etcd')).status.recovery).toBeUndefined();
}

describe.concurrent('a healthy cluster', () => {
  test('keeps its CA beside a Cluster that derives the same name, and its credentials under a wrong CA', async ({
    create,
  }) => {
    const cluster = await create('demo', { etcd: { remediation: QUICK } });
    const contents = () =>
      Promise.all(['etcd', 'apiserver-etcd-client'].map(async (purpose) => (await secretOf(cluster, purpose)).data));
    const [caSecret, derived, history] = [
      await secretOf(cluster, 'managed-etcd'),
      await contents(),
      [...cluster.history],
    ];

    await cluster.kubectl(['apply', '-f', '-'], asList(...clusterObjects('demo-managed', { etcd: {} })));
    const newcomer = new SandboxCluster(sandbox.dir, { ...cluster.key, name: 'demo-managed' });
    const clash = /SecretNameTaken: .*demo-managed-etcd.*Cluster demo\./;
    await cluster.until('the newcomer waits', async () => clash.test((await newcomer.waits())[0]));
    await cluster.kube.delete(CLUSTERS, newcomer.key);
    await cluster.until('the newcomer is gone', async () => (await newcomer.owners()).length === 0);
    expect(await secretOf(cluster, 'managed-etcd')).toEqual(caSecret);

    await cluster.kube.patch(SECRETS, caSecret.metadata, { stringData: tlsData(await createCa('etcd-ca')) });
    await cluster.waitsFor('etcd', 'SecretInvalid', /demo-managed-etcd does not hold the CA of etcd's members/);
    await expectNoAlarm(cluster);
    expect(await contents()).toEqual(derived);
    await cluster.kube.patch(SECRETS, caSecret.metadata, { data: caSecret.data });
    await cluster.settled();
    expect(cluster.history).toEqual(history);
  });

  test('with authentication on asks for a user, and goes on once it has one', async ({ create, onTestFinished }) => {
    const cluster = await create('guarded', { etcd: { remediation: QUICK } });
    const [member] = await cluster.machines('etcd');
    const { caCert } = await credentialsFrom(await cluster.etcdCa())();
    const { data } = await secretOf(cluster, 'apiserver-etcd-client');
    const keys = keyValueClient(endpointOf(member), {
      caCert,
      client: { cert: atob(data['tls.crt']), key: atob(data['tls.key']) },
    });
    onTestFinished(() => keys.close());
    const addRoot = async (name) => {
      await keys.auth.userAdd({ name, options: { no_password: true } });
      await keys.auth.userGrantRole({ user: name, role: 'root' });
    };
    await keys.auth.roleAdd({ name: 'root' });
    for (const name of ['root', 'kube-apiserver-etcd-client']) await addRoot(name);
    await keys.auth.authEnable();

    await cluster.waitsFor('etcd', 'EtcdAccessDenied', /etcdctl user add quorate/);
    await expectNoAlarm(cluster);
    await addRoot('quorate');
    await cluster.settled();
    expect(cluster.created.etcd).toHaveLength(1);
  });

  test.for([
    ['foreground', 'cluster foreground --cascade=foreground'],
    ['namespace', 'namespace namespace'],
  ])('keeps etcd, the API servers and the Secrets while it has workers, in a %s deletion', async ([name, words]) => {
    const cluster = await sandbox.apply(name, { etcd: {} });
    await cluster.settled();
    const [[server], [etcd]] = [await cluster.names('controlPlane'), await cluster.names('etcd')];
    const infrastructureRef = { ...(await cluster.machines('etcd'))[0].spec.infrastructureRef, name: 'worker' };
    const worker = await cluster.kube.create(MACHINES, {
      metadata: {
        ...cluster.key,
        name: 'worker',
        labels: { [LABEL.clusterName]: name },
        finalizers: ['example.com/slow'],
        ownerReferences: [ownerReference(await cluster.get('cluster'))],
      },
      spec: { clusterName: name, bootstrap: { dataSecretName: 'worker' }, infrastructureRef },
    });

    await cluster.kubectl(['delete', ...words.split(' '), '--wait=false']);
    await cluster.waitsFor('controlPlane', 'WaitingForWorkers');
    await sandbox.severalReconciles();
    await sandbox.severalReconciles();
    expect(cluster.history.filter((line) => line.startsWith('deleting'))).toEqual([]);
    expect((await cluster.kube.get(MACHINES, worker.metadata)).metadata.deletionTimestamp).toBeDefined();
    expect([cluster.processes('etcd'), cluster.processes('kube-apiserver')].map(({ length }) => length)).toEqual([
      1, 1,
    ]);
    for (const purpose of ['ca', 'kubeconfig', 'managed-etcd']) expect(await secretOf(cluster, purpose)).toBeDefined();

    await cluster.kube.patch(MACHINES, worker.metadata, { metadata: { finalizers: null } });
    await cluster.until('all is gone', async () => !(await cluster.get('cluster')) && !(await secretOf(cluster, 'ca')));
    expect(cluster.history.indexOf(`gone ${server}`)).toBeLessThan(cluster.history.indexOf(`deleting ${etcd}`));
    if (name === 'namespace')
      await cluster.until('the namespace is gone', async () => !(await cluster.kube.get(NAMESPACES, { name })));
  });
});
