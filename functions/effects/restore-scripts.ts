import { isDeepStrictEqual } from 'node:util';
import type { ClusterKey } from '../../lib/api/cluster-key.ts';
import type { StoredBackup } from '../../lib/api/etcd-backup.ts';
import type { RestoreScript } from '../../lib/api/record.ts';
import { repairPolicy } from '../../lib/api/remediation.ts';
import type { BackupStorage } from '../../lib/api/storage.ts';
import type { BackupStore } from '../../lib/backup/api.ts';
import { explain, UserError } from '../../lib/process/errors.ts';
import type { Clients } from '../clients.ts';
import type { StepContext, StepDefinition } from './step.ts';
import { clusterFolder, openStorage } from './storage.ts';
import { restoreScriptOf } from '../model/restore-scripts.ts';
import { storageField } from '../model/restores.ts';
import type { StepArguments } from '../model/step.ts';
import { reporterOf, type World } from '../model/world.ts';
import { emitEvent } from './events.ts';

/** The script of a machine that restores a backup is in `<cluster's folder>/restore-scripts/<expiry>-<machine>`. */

// The cluster's other steps wait for these requests.
export const REQUEST_TIMEOUT_MS = 10_000;

const scriptsFolder = (storage: BackupStorage, { namespace, name }: ClusterKey): string =>
  `${clusterFolder(storage, namespace, name)}/restore-scripts`;

/** The backup's storage, which the machine has to reach anyway, or the cluster's own if Quorate may only read that. */
export async function storageForScript(clients: Clients, world: World, backup: StoredBackup): Promise<BackupStorage> {
  const own = world.etcd.backup?.storage;
  const errors: string[] = [];
  for (const storage of !own || isDeepStrictEqual(own, backup.storage) ? [backup.storage] : [backup.storage, own]) {
    try {
      const store = await openStorage(clients, world.key.namespace, storage);
      await store.check(scriptsFolder(storage, world.key), AbortSignal.timeout(REQUEST_TIMEOUT_MS));
      return storage;
    } catch (error) {
      errors.push(explain(error));
    }
  }
  throw new UserError(
    `The new machine gets its restore script through the backup's storage or ${storageField(world)}. Let Quorate write to one of them: ${errors.join('; ')}`,
  );
}

/** The folder is in the record before anything is written to it, so that no crash leaves a script behind. */
export async function reserveScriptFolder(
  { clients, world, owner, record }: StepContext,
  machine: string,
  backup: StoredBackup,
  isTrial = false,
): Promise<RestoreScript> {
  const reserved = restoreScriptOf(world, machine);
  if (reserved) return reserved;
  const storage = await storageForScript(clients, world, backup);
  // After its boot, a trial machine has to wait for the old machines to go.
  const expiresAt = clients.now() + (isTrial ? 2000 : 1000) * repairPolicy(owner.spec.remediation).bootTimeoutSeconds;
  const path = `${scriptsFolder(storage, world.key)}/${Math.ceil(expiresAt / 1000)}-${machine}`;
  const script = { machine, storage, path, expiresAt };
  await record.update((stored) => void (stored.restoreScripts ??= []).push(script));
  return script;
}

export const deleteRestoreScript: StepDefinition<StepArguments['delete-restore-script']> = {
  quiet: true,
  describe: ({ path }) => `Delete the restore script in ${path}`,
  async run({ path }, context) {
    const { clients, world, record } = context;
    const script = world.record.restoreScripts?.find((each) => each.path === path);
    if (!script) return;
    const { isDeleted, error } = await openStorage(clients, world.key.namespace, script.storage)
      .then((store) => store.erase(path, AbortSignal.timeout(REQUEST_TIMEOUT_MS)))
      .then(
        (refusal) => ({ isDeleted: true, error: refusal }),
        (failure: unknown) => ({ isDeleted: false, error: failure }),
      );
    if (error !== undefined && (isDeleted || script.failedAt === undefined)) {
      const message = `The storage keeps ${isDeleted ? 'a version of ' : ''}the restore script in ${path}. With the bootstrap data of ${script.machine}, it opens the restored backup: ${explain(error)}`;
      const event = { type: 'Warning' as const, reason: 'RestoreScriptKept', message };
      await emitEvent(clients.kube, reporterOf(context), event, clients.now());
    }
    await record.update((stored) => {
      const others = stored.restoreScripts?.filter((each) => each.path !== path) ?? [];
      const kept = isDeleted ? others : [...others, { ...script, failedAt: clients.now() }];
      stored.restoreScripts = kept.length > 0 ? kept : undefined;
    });
  },
};

/** Deletes the expired scripts that the record does not list, as after its loss. */
export async function deleteExpiredScripts(
  store: BackupStore,
  storage: BackupStorage,
  key: ClusterKey,
  now: number,
): Promise<void> {
  const [folder, signal] = [scriptsFolder(storage, key), AbortSignal.timeout(REQUEST_TIMEOUT_MS)];
  for (const name of await store.objects.list(`${folder}/`, signal)) {
    if (1000 * Number.parseInt(name) <= now) await store.erase(`${folder}/${name}`, signal);
  }
}
