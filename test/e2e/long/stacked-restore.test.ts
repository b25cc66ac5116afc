import { execFile } from 'node:child_process';
import { promisify } from 'node:util';
import { expect } from 'vitest';
import { NODES } from '../../../lib/kube/resources.ts';
import { sandboxEnv } from '../../../tools/sandbox/sandbox.ts';
import { asList, clusterObjects } from '../../support/objects/manifests.ts';
import { TO } from '../../support/objects/versions.ts';
import { backUp, backupsOf, fill, filled, restore, SANDBOX_STORAGE } from '../../support/sandbox/backups.ts';
import { destroy, expectConsistent, expectNoWrites, useSandbox } from '../../support/sandbox/e2e.ts';
import { blocksOf } from '../../support/sandbox/runbook.ts';
import { nameOf } from '../../support/sandbox/test-cluster.ts';

const { sandbox, test } = useSandbox();

const backup = { storage: SANDBOX_STORAGE };
const { choices, restoreMember } = blocksOf('lost-quorum', ['choices', 'restoreMember']);
const { restoreBackup, wait } = blocksOf('restore-backup', ['keep', 'list', 'restoreBackup', 'wait']);
const statusOf = async (cluster) => (await cluster.get('controlPlane')).status;

async function follow({ key }, script, variables = {}) {
  const env = {
    ...sandboxEnv(sandbox.dir),
    HOME: sandbox.dir,
    NAMESPACE: key.namespace,
    CLUSTER: key.name,
    ...variables,
  };
  const args = ['--norc', '-euo', 'pipefail', '-c', script];
  return (await promisify(execFile)('bash', args, { env, timeout: 180_000 })).stdout;
}

async function expectOnlyOwnNodes(cluster) {
  const nodes = await cluster.workload((api) => api.list(NODES, {}));
  expect(nodes.map(nameOf).sort()).toEqual((await cluster.names('controlPlane')).sort());
}

test('the runbook restores stacked etcd from the one member that survives', async ({ create }) => {
  const controlPlane = { replicas: 3, stackedEtcd: { backup } };
  const cluster = await create('survivor', { controlPlane });
  const kept = await fill(cluster, 'kept', 2);
  const { etcdMembers } = await statusOf(cluster);
  const leader = await cluster.leader();
  const survivor = etcdMembers.find(({ machine }) => machine === leader);
  for (const { machine } of etcdMembers.filter((member) => member !== survivor))
    for (const role of ['etcd', 'kube-apiserver']) cluster.signal(role, machine, 'SIGKILL');
  await cluster.edit('controlPlane', { remediation: { unhealthyAfterSeconds: 5 } });
  await cluster.until('choices are on offer', async () => (await statusOf(cluster)).recovery);
  expect(await follow(cluster, choices)).toMatch(new RegExp(`^${survivor.id} at revision \\d+ loses: Writes`));
  await cluster.edit('controlPlane', { remediation: null });

  await follow(cluster, restoreMember + wait, { MEMBER: survivor.id });
  await cluster.replaced(survivor.machine);
  expect(await filled(cluster)).toEqual(kept);
  expect([cluster.created.controlPlane.length, cluster.peak.controlPlane]).toEqual([6, 3]);
  await expectOnlyOwnNodes(cluster);
  await expectConsistent(cluster);
  await expectNoWrites(sandbox, cluster);
});

test('the runbook restores a backup, and a new ControlPlane starts from the data that was saved first', async ({
  create,
}) => {
  const cluster = await create('rewind', { controlPlane: { stackedEtcd: { backup } } });
  const kept = await fill(cluster, 'kept', 2);
  expect((await backUp(cluster, 'early')).status.phase).toBe('Verified');
  const undone = await fill(cluster, 'undone', 2);
  await follow(cluster, restoreBackup + wait, { BACKUP: 'early' });
  await cluster.settled();
  expect(await filled(cluster)).toEqual(kept);
  await expectOnlyOwnNodes(cluster);

  const initialBackup = (await backupsOf(cluster)).map(nameOf).find((name) => name.endsWith('-before'));
  await destroy(cluster);
  const objects = clusterObjects('rewind', { controlPlane: { stackedEtcd: { initialBackup } } });
  await cluster.kubectl(['apply', '-f', '-'], asList(...objects));
  await cluster.until('it has started', async () => (await statusOf(cluster)).clusterID);
  await cluster.settled();
  expect(await filled(cluster)).toEqual([...kept, ...undone]);
  expect(cluster.created.controlPlane).toHaveLength(3);
});

test("where the machines make etcd's CA, a restore keeps the CA that they have published", async ({ create }) => {
  const stackedEtcd = { certificateAuthority: 'Workload' };
  const cluster = await create('own-ca', { controlPlane: { stackedEtcd }, machine: { distribution: 'rke2-like' } });
  await cluster.edit('controlPlane', { version: TO.kubernetes });
  await cluster.until('the CA is fetched', () => cluster.count('FetchEtcdAuthority'));
  await cluster.settled();
  await cluster.edit('controlPlane', { stackedEtcd: { backup } });
  const [ca, kept] = [await cluster.etcdCa(), await fill(cluster, 'kept', 2)];
  expect((await backUp(cluster, 'early')).status.phase).toBe('Verified');
  await fill(cluster, 'undone', 2);

  expect((await restore(cluster, 'back', { backup: 'early' })).status.phase).toBe('Completed');
  await cluster.settled();
  expect(await filled(cluster)).toEqual(kept);
  expect(await cluster.etcdCa()).toEqual(ca);
  await expectConsistent(cluster);
});
