import { expect, test } from 'vitest';
import { runBackup } from '../../functions/features/backup/effects/task.ts';
import { reconcile } from '../../functions/reconcile/reconcile.ts';
import { MACHINES } from '../../lib/api/cluster-api.ts';
import { ETCD_BACKUPS } from '../../lib/api/etcd-backup.ts';
import { ETCD_RESTORES } from '../../lib/api/etcd-restore.ts';
import { isDeleting } from '../../lib/kube/objects.ts';
import { EVENTS } from '../../lib/kube/resources.ts';
import { modelClients } from '../../tools/model/clients.ts';
import { all, amend } from '../../tools/model/objects.ts';
import { storedScripts } from '../../tools/model/storage.ts';
import { KEY } from '../../tools/simulator/cluster/manifests.ts';
import { objectOf } from '../../tools/simulator/cluster/queries.ts';
import { recordIn } from '../../tools/simulator/cluster/record.ts';
import { playScript } from '../../tools/simulator/commands/history.ts';

const log = { debug() {}, info() {}, warn() {} };
const RESTORE = 'given etcd=1 cp=1 backups\nbackup\nconverge\nrestore backup';
const denied = () => Promise.reject(new Error('access denied'));

/** Runs reconciles and tasks, with `changes` to the store of the bucket that holds the backup. Gives their warnings. */
async function runWith(state, changes) {
  const model = modelClients(state);
  const warnings = [];
  const clients = {
    ...model,
    kube: {
      ...model.kube,
      create(resource, draft) {
        if (resource === EVENTS && draft.type === 'Warning') warnings.push(`${draft.reason}: ${draft.message}`);
        return model.kube.create(resource, draft);
      },
    },
    storage: async (access) => ({ ...(await model.storage(access)), ...(access.s3.bucket === 'backups' && changes) }),
    startTask: (key, { backup }) => backup && runBackup(clients, key, backup).catch(() => {}),
  };
  for (let count = 0; count < 12; count++) await reconcile(clients, KEY, log);
  return warnings;
}

test("a script goes to the cluster's own storage if the backup's may only be read", async () => {
  const { state } = await playScript(RESTORE);
  amend(state, objectOf(state, 'etcd'), { spec: { backup: { storage: { s3: { bucket: 'own' } } } } });
  await runWith(state, { check: denied, saveScript: denied });
  expect(recordIn(state).restoreScripts).toMatchObject([{ storage: { s3: { bucket: 'own' } } }]);
  expect(storedScripts(state)).toHaveLength(1);
});

test('a restore is refused if no storage takes its script, and its backup stays verified', async () => {
  const { state } = await playScript(RESTORE);
  await runWith(state, { check: denied, saveScript: denied });
  const message = expect.stringMatching(/spec\.backup\.storage\. Let Quorate write to one of them: access denied$/);
  expect(all(state, ETCD_RESTORES)).toMatchObject([{ status: { phase: 'Refused', message } }]);
  expect(all(state, ETCD_BACKUPS)).toMatchObject([{ status: { phase: 'Verified' } }]);
});

test.for([
  { what: 'the restore script', erase: denied, listed: [{ failedAt: expect.any(Number) }] },
  { what: 'a version of the restore script', erase: async () => new Error('access denied') },
])('one Event says that the storage keeps $what', async ({ what, erase, listed }) => {
  const { state } = await playScript(`${RESTORE}\nuntil etcd-3 starts etcd from its snapshot`);
  state.now += 3_600_000;
  const warnings = await runWith(state, { erase });
  expect(warnings).toEqual([
    expect.stringMatching(`^RestoreScriptKept: The storage keeps ${what} in .*access denied$`),
  ]);
  expect(recordIn(state).restoreScripts?.map(({ failedAt }) => ({ failedAt }))).toEqual(listed);
});

test('a trial does not count for another backup, which an EtcdRestore that is made anew under its name asks for', async () => {
  const { state } = await playScript(
    'given cp=1 backups\nbackup\nconverge\nbackup\nconverge\nrestore backup\nuntil cp-2 restores its snapshot',
  );
  const [request] = all(state, ETCD_RESTORES);
  const other = all(state, ETCD_BACKUPS).find(({ metadata }) => metadata.name !== request.spec.from.backup);
  amend(state, request, { spec: { from: { backup: other.metadata.name } } });
  await runWith(state, {});
  const deleted = all(state, MACHINES).filter(isDeleting);
  expect(deleted.map(({ metadata }) => metadata.name)).toEqual([expect.stringMatching(/-cp-2$/)]);
});
