import type { ClusterKey } from '../../../../lib/api/cluster-key.ts';
import type { EtcdBackup, EtcdBackupStatus, StoredBackup } from '../../../../lib/api/etcd-backup.ts';
import type { VerifiedBackup } from '../../../../lib/backup/api.ts';
import { findChain, logOf } from '../../../../lib/backup/changes/point.ts';
import { replayScript } from '../../../../lib/backup/changes/replay.ts';
import { UserError } from '../../../../lib/process/errors.ts';
import type { Clients } from '../../../clients.ts';
import { openStorage } from '../../../effects/storage.ts';
import { takenAt } from '../../../model/backups.ts';
import { firstSnapshotWithChanges, maxTimeOf, snapshotsOf, targetOf, toSecondAfter } from '../../../model/change-log.ts';
import { observe } from '../../../observe/observe.ts';
import type { BackupLease } from './lease.ts';

/**
 * The task of an EtcdBackup with `spec.replayTo`. It verifies a snapshot, and stores beside it the changes that lead from
 * there to the time. A machine then needs nothing but those two files.
 */
export async function prepareReplay(
  clients: Clients,
  key: ClusterKey,
  lease: BackupLease,
  time: string,
): Promise<(VerifiedBackup & Pick<EtcdBackupStatus, 'replay'>) | undefined> {
  const { backup, signal } = lease;
  const stored = backup.spec.stored ?? (await chooseSnapshot(clients, key, time));
  // From now on retention keeps the snapshot.
  if (!backup.spec.stored && !(await lease.store(stored))) return undefined;
  const store = await openStorage(clients, key.namespace, stored.storage);
  const { path } = stored;
  const { replay: earlier, revision = 0, takenAt: reached = '', kubernetesVersion } = backup.status ?? {};
  // The log may have grown or been cut since, and this backup must stay what it was.
  if (earlier) {
    await store.verifyReplay(path, earlier, signal);
    return { ...(await store.verify(path, signal)), ...unbounded, revision, takenAt: reached, kubernetesVersion };
  }
  const snapshot = await store.describe(path, signal);
  const log = logOf(store, path, snapshot.clusterId);
  const chain = await findChain(log, snapshot, targetOf(time), signal);
  const verified = await store.verify(path, signal);
  const { point, segments } = chain;
  return {
    ...verified,
    ...unbounded,
    replay: segments.length > 0 ? await store.saveReplay(path, replayScript(log, chain, signal), signal) : undefined,
    revision: point.revision,
    takenAt: new Date(point.time).toISOString(),
    kubernetesVersion: point.kubernetesVersion ?? verified.kubernetesVersion,
  };
}

// The snapshot's upper bound is not that of the backup.
const unbounded = { maxRevision: undefined, maxTime: undefined };

async function chooseSnapshot(clients: Clients, key: ClusterKey, time: string): Promise<StoredBackup> {
  const observation = await observe(clients, key);
  const snapshots = observation ? snapshotsOf(observation.world) : [];
  const stored = snapshots.findLast((each) => maxTimeOf(each) <= targetOf(time))?.spec.stored;
  if (stored) return stored;
  const [oldest] = snapshots;
  const hint = oldest ? ` The oldest is ${oldest.metadata.name}, of ${toSecondAfter(maxTimeOf(oldest))}.` : '';
  throw new UserError(`Cluster ${key.name} has no verified snapshot of format 2 from before ${time}.${hint}`);
}

/** Retention removes the changes that only the expired snapshot, or an older one, has a use for. */
export async function removeOldChanges(clients: Clients, key: ClusterKey, { backup, signal }: BackupLease): Promise<void> {
  const { spec, status }: EtcdBackup = backup;
  if (!spec.stored || status?.clusterID === undefined) return;
  const observation = await observe(clients, key);
  const first = observation && firstSnapshotWithChanges(observation.world, status.clusterID);
  if (!first) return;
  const store = await openStorage(clients, key.namespace, spec.stored.storage);
  const before = { time: takenAt(first), revision: first.status?.revision ?? 0 };
  await logOf(store, spec.stored.path, status.clusterID).removeBefore(before, signal);
}
