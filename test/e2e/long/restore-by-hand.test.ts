import { randomBytes } from 'node:crypto';
import { mkdtempSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, onTestFinished } from 'vitest';
import { ANNOTATION } from '../../../lib/api/names.ts';
import { openStore } from '../../../lib/backup/store.ts';
import { credentialsFrom } from '../../../lib/etcd/credentials.ts';
import { layout, sandboxEnv } from '../../../tools/sandbox/sandbox.ts';
import { useSandbox } from '../../support/sandbox/e2e.ts';
import { backUp, keyValueClient } from '../../support/programs/etcd-member.ts';
import { asList, clusterObjects } from '../../support/objects/manifests.ts';
import { startObjectStorage } from '../../support/programs/object-storage.ts';
import { fetchByHand, restoreByHand, runBlock } from '../../support/sandbox/runbook.ts';

const { sandbox, test } = useSandbox();

// The sandbox's systemctl works only with the environment of the machine's own scripts.
const bootstrap = { preEtcdCommands: ['env -0 > /var/log/environment'] };
function logIn(cluster, name) {
  const dir = layout(sandbox.dir).machine(name, cluster.key.namespace);
  const entries = readFileSync(join(dir, 'var/log/environment'), 'utf8').split('\0').slice(0, -1);
  return { dir, env: Object.fromEntries(entries.map((entry) => entry.split(/=(.*)/s, 2))) };
}

test('Quorate takes up an etcd that was restored by hand, and replaces the machine that was left out', async ({
  apply,
}) => {
  const storage = await startObjectStorage();
  onTestFinished(() => storage.stop());
  // Without a control plane, since the sandbox has no kubelet that would stop and start its API servers.
  const cluster = await apply('by-hand');
  const objects = clusterObjects('by-hand', {
    etcd: { replicas: 3, bootstrap, remediation: { unhealthyAfterSeconds: 10 } },
  });
  await cluster.kubectl(['apply', '-f', '-'], asList(...objects.filter(({ kind }) => kind !== 'ControlPlane')));
  await cluster.until('etcd is settled', async () => (await cluster.condition('etcd'))?.status === 'True');
  const [first, second, lost] = await cluster.names('etcd');
  const { status } = await cluster.get('etcd');
  const credentials = await credentialsFrom(await cluster.etcdCa())();
  const atKeys = (endpoint, use) => {
    const keys = keyValueClient(endpoint, credentials);
    return use(keys).finally(() => keys.close());
  };
  const encryptionKey = randomBytes(32);
  await atKeys(status.endpoints[0], (keys) => keys.put('before').value('kept').exec());
  const store = openStore({ ...storage.access, encryptionKey });
  await cluster.atMember(status.endpoints[0], (etcd) => backUp(etcd, store, 'one'));
  await atKeys(status.endpoints[0], (keys) => keys.put('after').value('lost').exec());

  const workers = sandbox.pids('worker');
  let clusterId;
  try {
    for (const pid of workers) process.kill(pid, 'SIGSTOP');
    cluster.signal('etcd', lost, 'SIGKILL');
    const snapshot = await fetchByHand(storage, 'one', mkdtempSync(join(sandbox.dir, 'fetched-')), encryptionKey);
    clusterId = await restoreByHand([logIn(cluster, first), logIn(cluster, second)], snapshot);
  } finally {
    for (const pid of workers) process.kill(pid, 'SIGCONT');
  }
  expect(clusterId).not.toBe(status.clusterID);
  await cluster.waitsFor('etcd', 'NoQuorum');
  await sandbox.severalReconciles();
  expect(cluster.history.filter((line) => !line.startsWith('created'))).toEqual([]);

  const { KUBECONFIG, PATH } = sandboxEnv(sandbox.dir);
  const variables = { NAMESPACE: cluster.key.namespace, CLUSTER: cluster.key.name, NEW_ID: clusterId };
  const tell = () => runBlock('tellQuorate', sandbox.dir, { KUBECONFIG, PATH, HOME: sandbox.dir, ...variables });
  await cluster.until('the record is replaced without a conflict', tell);
  await cluster.replaced(lost);

  const etcd = await cluster.get('etcd');
  expect([etcd.status.clusterID, etcd.metadata.annotations[ANNOTATION.etcdClusterId]]).toEqual([clusterId, clusterId]);
  expect(await cluster.voters()).toEqual(
    [first, second, cluster.created.etcd[3]].toSorted((a, b) => a.localeCompare(b)),
  );
  for (const endpoint of etcd.status.endpoints) {
    expect(await atKeys(endpoint, (keys) => keys.getAll().strings())).toEqual({ before: 'kept' });
  }
});
