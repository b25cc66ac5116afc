import { expect, test } from 'vitest';
import { backupFailures } from '../../../functions/features/backup/failures.ts';
import { decideBackups } from '../../../functions/features/backup/rules.ts';
import { observe } from '../../../functions/observe/observe.ts';
import { makeDueAgain } from '../../../functions/reconcile/failures.ts';
import { reconcile } from '../../../functions/reconcile/reconcile.ts';
import { runTask } from '../../../functions/reconcile/run-task.ts';
import { ETCD_BACKUPS } from '../../../lib/api/etcd-backup.ts';
import { modelClients } from '../../../tools/model/clients.ts';
import { KEY } from '../../../tools/simulator/cluster/manifests.ts';
import { playScript } from '../../../tools/simulator/commands/history.ts';
import { perform } from '../../../tools/simulator/commands/perform.ts';

const log = { debug() {}, info() {}, warn() {} };
const refuse = () => Promise.reject(new Error('refused'));

async function given(script) {
  const simulation = await playScript(`given ${script.replaceAll('; ', '\n')}`);
  const clients = () => modelClients(simulation.state);
  /** Runs steps and tasks without moving the clock, so that nothing is tried again just because time has passed. */
  async function work(change = (same) => same) {
    let findings;
    for (let round = 0; round < 20; round++) {
      const outcome = await reconcile(change(clients()), KEY, log, (found) => (findings = found));
      const { tasks = [] } = simulation.state;
      simulation.state.tasks = undefined;
      for (const task of tasks) await runTask(change(clients()), KEY, task).catch(() => {});
      if (outcome.kind !== 'stepped' && tasks.length === 0) break;
    }
    return findings;
  }
  return {
    work,
    failures: async (change?) => (await work(change)).failedTasks,
    retry: (failure) => makeDueAgain(clients(), KEY, failure),
    backups: () => clients().kube.list(ETCD_BACKUPS, { namespace: KEY.namespace }),
    async play(lines) {
      for (const line of lines.split('; ')) await perform(simulation, line);
    },
  };
}

test.each([
  ['that a person asked for, after its last attempt', 'backup; wait 90', true],
  ['between two attempts', 'backup; wait 5', undefined],
  ['on schedule', 'schedule 10; wait 680', undefined],
  ['that an upgrade waits for', 'set etcd version 3.6.5; wait 90', undefined],
])('Retry takes a backup %s', async (_, script, final) => {
  const cluster = await given(`etcd=1 cp=1 backups; storage down; ${script}; storage up`);
  const failures = await cluster.failures();
  const [{ metadata }] = await cluster.backups();
  const error = 'the storage does not answer';
  expect(failures).toEqual([{ step: 'backup', subject: metadata.name, error, final }]);
  await cluster.retry(failures[0]);
  expect(await cluster.failures()).toEqual([]);
  expect(await cluster.backups()).toMatchObject([{ metadata: { uid: metadata.uid }, status: { phase: 'Verified' } }]);
});

test('a pause hides a failed backup and makes Retry do nothing, until it is lifted', async () => {
  const cluster = await given('etcd=1 cp=1 backups; storage down; backup; wait 90; storage up');
  const [[failure], backups] = [await cluster.failures(), await cluster.backups()];
  await cluster.play('pause cluster');
  expect(await cluster.failures()).toEqual([]);
  await cluster.retry(failure);
  expect(await cluster.backups()).toEqual(backups);
  await cluster.play('resume cluster');
  expect(await cluster.failures()).toEqual([failure]);
});

test.each([
  ['a later one is verified', 'backup; wait 90', 'storage up; backup; wait 5'],
  ['its upgrade is called off', 'set cp version v1.34.3; wait 90', 'set cp version v1.33.4'],
])('a failed backup is not offered for a retry once %s', async (_, script, later) => {
  const cluster = await given(`etcd=1 cp=1 backups; storage down; ${script}`);
  const [failure] = await cluster.failures();
  await cluster.play(later);
  expect(await cluster.failures()).toEqual([]);
  await cluster.retry(failure);
  expect((await cluster.backups())[0].status.phase).toBe('Failed');
});

test('a new cluster does not inherit the failed backup of an earlier one', async () => {
  const cluster = await given('etcd=1 cp=1 backups; storage down; backup; wait 90');
  const earlier = (clients) => ({
    ...clients,
    kube: {
      ...clients.kube,
      async list(resource, selection) {
        const objects = structuredClone(await clients.kube.list(resource, selection));
        if (resource === ETCD_BACKUPS) for (const it of objects) it.metadata.creationTimestamp = '2001-01-01T00:00:00Z';
        return objects;
      },
    },
  });
  expect(await cluster.failures()).toHaveLength(1);
  expect(await cluster.failures(earlier)).toEqual([]);
});

test('Retry takes the last backup of a restore from a member', async () => {
  const cluster = await given(
    'etcd=1 cp=1 backups; restore member; until begin-restore; write; storage down; wait 100',
  );
  const failures = await cluster.failures();
  expect(failures).toMatchObject([{ step: 'backup', subject: expect.stringMatching(/-final$/) }]);
  await cluster.play('storage up');
  await cluster.retry(failures[0]);
  await cluster.work();
  expect((await cluster.backups()).map(({ status }) => status.phase)).toEqual(['Verified', 'Verified']);
});

test('Retry verifies the backup that a new etcd waits for, which nothing else would', async () => {
  const { state } = await playScript('given etcd=1 cp=1 backups\nbackup\nwait 5');
  const world = structuredClone((await observe(modelClients(state), KEY)).world);
  const [{ metadata, status }] = world.backups;
  const { uid } = world.etcdCluster.metadata;
  Object.assign(status, { checkedFor: uid, message: 'refused' });
  world.etcd.initialBackup = metadata.name;
  [world.record.etcd.clusterId, world.machines.etcd] = [undefined, []];
  expect(decideBackups(world, state.now)).toBeUndefined();
  const [{ failure, retried }] = backupFailures(world, state.now);
  expect(failure).toMatchObject({ step: 'verify-backup', final: true });
  const next = decideBackups({ ...world, backups: [retried] }, state.now);
  expect(next).toEqual({ step: 'start-backup', backup: metadata.name, checkFor: uid });
});

test('Retry removes a backup whose removal failed', async () => {
  const cluster = await given('etcd=1 cp=1 backups; schedule 10; wait 700; until expire-backup');
  const failures = await cluster.failures((clients) => ({ ...clients, storage: refuse }));
  expect(failures).toEqual([{ step: 'remove-backup', subject: expect.any(String), error: 'refused' }]);
  expect(await cluster.failures()).toEqual(failures);
  await cluster.retry(failures[0]);
  expect(await cluster.failures()).toEqual([]);
  expect(await cluster.backups()).toMatchObject([{ status: { phase: 'Verified' } }]);
});

test('Retry defragments a member again, without the usual rest', async () => {
  const cluster = await given('etcd=3 cp=1; fragment; until start-defragmentation');
  const withDefragment = (defragment) => (clients) => ({
    ...clients,
    probePort: async () => 'refused',
    etcd: (url, ca) => ({ ...clients.etcd(url, ca), defragment: () => defragment(url) }),
  });
  const failures = await cluster.failures(withDefragment(refuse));
  expect(failures).toEqual(Array(3).fill({ step: 'defragment', subject: expect.any(String), error: 'refused' }));
  const defragmented = [];
  const succeeding = withDefragment(async (url) => void defragmented.push(url));
  expect(await cluster.failures(succeeding)).toEqual(failures);
  await cluster.retry(failures[0]);
  expect(await cluster.failures(succeeding)).toEqual(failures.slice(1));
  expect(defragmented).toHaveLength(1);
});

test('a failed step is due until it is no longer wanted', async () => {
  const cluster = await given('etcd=1 cp=1; set cp replicas 3');
  const denying = (clients) => ({
    ...clients,
    kube: {
      ...clients.kube,
      create: (kind, it) => (kind.kind === 'Machine' ? refuse() : clients.kube.create(kind, it)),
    },
  });
  const failure = { step: 'create-control-plane-machine', error: 'refused' };
  await cluster.work(denying);
  expect((await cluster.work(denying)).isStillDue(failure)).toBe(true);
  await cluster.play('set cp replicas 1; wait 60');
  expect((await cluster.work()).isStillDue(failure)).toBe(false);
});
