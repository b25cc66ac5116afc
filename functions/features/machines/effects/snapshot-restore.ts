import { repairPolicy } from '../../../../lib/api/remediation.ts';
import type { SnapshotRestore } from '../../../../lib/bootstrap/snapshot-restore.ts';
import type { StepContext } from '../../../effects/step.ts';
import { openStorage } from '../../../effects/storage.ts';
import { backupNamed } from '../../../model/backups.ts';
import type { InitialData } from '../../../model/step.ts';

/** etcd derives its cluster ID from the token, so no two clusters may share one. */
export const clusterToken = ({ owner }: StepContext, machine: string): string => `${owner.metadata.uid}-${machine}`;

/** What a machine needs to start etcd from a backup. The signed URL lasts as long as the machine's boot may. */
export async function snapshotRestore(
  context: StepContext,
  machine: string,
  { backup, bump }: InitialData,
): Promise<SnapshotRestore> {
  const { clients, world, owner } = context;
  const { spec, status } = backupNamed(world, backup) ?? {};
  const stored = spec?.stored;
  if (!stored) throw new Error(`the EtcdBackup ${backup} is gone`);
  // Without status, it is unknown which changes belong to the snapshot.
  if (spec.replayTo && status?.revision === undefined) throw new Error(`the EtcdBackup ${backup} is being verified`);
  const store = await openStorage(clients, world.key.namespace, stored.storage);
  const download = await store.download(
    stored.path,
    repairPolicy(owner.spec.remediation).bootTimeoutSeconds,
    status?.replay,
  );
  return { token: clusterToken(context, machine), download, bump };
}
