import { restoreScript } from '../../../../lib/bootstrap/restore-script.ts';
import type { SnapshotRestore } from '../../../../lib/bootstrap/snapshot-restore.ts';
import { stackedRestoreScript } from '../../../../lib/kubeadm/restore-stacked.ts';
import { REQUEST_TIMEOUT_MS, reserveScriptFolder } from '../../../effects/restore-scripts.ts';
import { REPORT_FILE, START_FILE, trialScript } from '../../../../lib/kubeadm/restore-trial.ts';
import type { StepContext } from '../../../effects/step.ts';
import { openStorage } from '../../../effects/storage.ts';
import { backupNamed } from '../../../model/backups.ts';
import type { InitialData } from '../../../model/step.ts';

/** etcd derives its cluster ID from the token, so no two clusters may share one. */
export const clusterToken = ({ owner }: StepContext, machine: string): string => `${owner.metadata.uid}-${machine}`;

/** Stores the script with which a machine starts etcd from a backup. Its URLs last as long as the machine's boot may. */
export async function snapshotRestore(
  context: StepContext,
  machine: string,
  { backup, bump, isTrial }: InitialData,
): Promise<SnapshotRestore> {
  const { clients, world, scope } = context;
  const { spec, status } = backupNamed(world, backup) ?? {};
  const stored = spec?.stored;
  if (!stored) throw new Error(`the EtcdBackup ${backup} is gone`);
  // Without status, it is unknown which changes belong to the snapshot.
  if (spec.replayTo && status?.revision === undefined) throw new Error(`the EtcdBackup ${backup} is being verified`);
  const folder = await reserveScriptFolder(context, machine, stored, isTrial);
  const seconds = Math.max(1, Math.ceil((folder.expiresAt - clients.now()) / 1000));
  const source = await openStorage(clients, world.key.namespace, stored.storage);
  const download = await source.download(stored.path, seconds, status?.replay);
  const store = await openStorage(clients, world.key.namespace, folder.storage);
  const render = scope === 'etcd' ? restoreScript : stackedRestoreScript;
  const signal = AbortSignal.timeout(REQUEST_TIMEOUT_MS);
  const links =
    isTrial && (await store.notes.links(`${folder.path}/${START_FILE}`, `${folder.path}/${REPORT_FILE}`, seconds));
  const text = render({ download, bump }) + (links ? trialScript(links, seconds) : '');
  const script = await store.saveScript(folder.path, text, seconds, signal);
  return { token: clusterToken(context, machine), script };
}
