import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { runBackup } from '../../../functions/features/backup/effects/task.ts';
import { neededBackupsAmong } from '../../../functions/observe/backups.ts';
import { ETCD_BACKUPS } from '../../../lib/api/etcd-backup.ts';
import { API_VERSION, LABEL, recordName } from '../../../lib/api/names.ts';
import { CONFIG_MAPS } from '../../../lib/kube/resources.ts';
import { modelClients } from '../../../tools/model/clients.ts';
import { all, amend, find, insert, remove, store } from '../../../tools/model/objects.ts';
import { KEY } from '../../../tools/simulator/cluster/manifests.ts';
import { objectOf } from '../../../tools/simulator/cluster/queries.ts';
import { playScript } from '../../../tools/simulator/commands/history.ts';
import { perform } from '../../../tools/simulator/commands/perform.ts';
import { controlPlane, etcdCluster } from '../../support/objects/api-objects.ts';

/** Retention beside other clusters, on the simulator's model. The cluster keeps one backup, and takes one a minute. */

vi.mock('../../../functions/observe/backups.ts', { spy: true });

async function withFirstBackup(world = 'etcd=1 cp=1') {
  const simulation = await playScript(`given ${world} backups\nschedule 1\nwait 70`);
  const { state } = simulation;
  const first = all(state, ETCD_BACKUPS).at(-1);
  expect(first.status.phase).toBe('Verified');
  const isWhole = ({ metadata, spec } = first) =>
    find(state, ETCD_BACKUPS, metadata.name)?.status.phase === 'Verified' &&
    state.bucket.some(({ path }) => path === spec.stored.path);
  const minutesPass = async () => {
    await perform(simulation, 'wait 200');
    expect(simulation.violation).toBeUndefined();
  };
  return { simulation, state, first, isWhole, minutesPass };
}

const other = { name: 'other' };
const object = (kind, spec) => ({
  apiVersion: API_VERSION,
  kind,
  metadata: { ...KEY, ...other },
  spec: { clusterName: 'other', ...spec },
});

describe.each([
  [
    "another cluster's initialBackup",
    ({ metadata }) => etcdCluster({ clusterName: 'other', initialBackup: metadata.name }, other),
  ],
  [
    "the initialBackup in another cluster's template",
    ({ metadata }) =>
      controlPlane({ etcdClusterTemplate: { spec: { version: '3.6.5', initialBackup: metadata.name } } }, other),
  ],
  ["another cluster's restore", ({ metadata }) => object('EtcdRestore', { from: { backup: metadata.name } })],
  [
    'an EtcdBackup that was brought in from the same folder',
    ({ spec: { stored } }) => object('EtcdBackup', { stored: { ...stored, path: `${stored.path}/` } }),
  ],
])('a backup that is needed by %s', (_, userOf) => {
  test('stays for as long as that exists, while the others are rotated', async () => {
    const { state, first, isWhole, minutesPass } = await withFirstBackup();
    const user = insert(state, userOf(first));
    await minutesPass();
    expect([isWhole(), state.bucket.length]).toEqual([true, 2]);
    remove(state, user);
    await minutesPass();
    expect([isWhole(), state.bucket.length]).toEqual([false, 1]);
  });

  test('is spared even if retention had chosen it already', async () => {
    const { state, first, isWhole, minutesPass } = await withFirstBackup();
    store(state, { ...first, status: { ...first.status, phase: 'Expired' } });
    insert(state, userOf(first));
    await runBackup(modelClients(state), KEY, first.metadata.name);
    await minutesPass();
    expect(isWhole()).toBe(true);
  });
});

describe.each([
  ['etcd=1 cp=1', 'etcd'],
  ['cp=1', 'cp'],
])('with %s', (world, role) => {
  /** Both a move and a new Cluster of the same name give the object a new creation time. Only a move brings the record. */
  const createAnew = (state) =>
    amend(state, objectOf(state, role), { metadata: { creationTimestamp: new Date(state.now).toISOString() } });

  test("a new cluster removes none of an earlier one's backups, though their etcd has the same ID", async () => {
    const { state, first, isWhole, minutesPass } = await withFirstBackup(world);
    const metadata = { ...first.metadata, name: 'another', labels: { [LABEL.trigger]: 'upgrade' } };
    const another = store(state, { ...first, metadata });
    createAnew(state);
    remove(state, find(state, CONFIG_MAPS, recordName(KEY.name)));
    await minutesPass();
    expect([isWhole(), isWhole(another), all(state, ETCD_BACKUPS).length]).toEqual([true, true, 3]);
  });

  test('a cluster that was moved goes on rotating its own', async () => {
    const { state, isWhole, minutesPass } = await withFirstBackup(world);
    createAnew(state);
    await minutesPass();
    expect([isWhole(), state.bucket.length]).toEqual([false, 1]);
  });
});

test("the simulator reports the loss of another cluster's backup once the guard against it is disabled", async () => {
  const { simulation, state, first } = await withFirstBackup();
  insert(state, etcdCluster({ clusterName: 'other', initialBackup: first.metadata.name }, other));
  vi.mocked(neededBackupsAmong).mockResolvedValue([]);
  onTestFinished(() => void vi.mocked(neededBackupsAmong).mockReset());
  await perform(simulation, 'wait 200');
  expect(simulation.violation).toMatchObject({ invariant: 10, check: 'own-backups' });
});
