import { z } from 'zod';
import type { ClusterKey } from '../../../../lib/api/cluster-key.ts';
import { EtcdBackupStatus, type EtcdBackup, type StoredBackup } from '../../../../lib/api/etcd-backup.ts';
import { ANNOTATION } from '../../../../lib/api/names.ts';
import type { VerifiedBackup } from '../../../../lib/backup/api.ts';
import { findChain, logOf } from '../../../../lib/backup/changes/point.ts';
import { replayScript } from '../../../../lib/backup/changes/replay.ts';
import { UserError } from '../../../../lib/process/errors.ts';
import type { Clients } from '../../../clients.ts';
import { openStorage } from '../../../effects/storage.ts';
import { takenAt } from '../../../model/backups.ts';
import {
  firstSnapshotWithChanges,
  maxTimeOf,
  snapshotBefore,
  snapshotsOf,
  targetOf,
  toSecondAfter,
} from '../../../model/change-log.ts';
import { observe } from '../../../observe/observe.ts';
import type { BackupLease } from './lease.ts';

/** What a backup's task does with the log of changes. */

/** Gives an EtcdBackup with `spec.replayTo` the last snapshot before that time. From then on, retention keeps that one. */
export async function chooseSnapshot(
  clients: Clients,
  key: ClusterKey,
  lease: BackupLease,
  time: string,
): Promise<StoredBackup> {
  const observation = await observe(clients, key);
  const stored = observation && snapshotBefore(observation.world, targetOf(time))?.spec.stored;
  if (stored) {
    await lease.store(stored);
    lease.signal.throwIfAborted();
    return stored;
  }
  const [oldest] = observation ? snapshotsOf(observation.world) : [];
  const hint = oldest ? ` The oldest is ${oldest.metadata.name}, of ${toSecondAfter(maxTimeOf(oldest))}.` : '';
  throw new UserError(`Cluster ${key.name} has no verified snapshot of format 2 from before ${time}.${hint}`);
}

/**
 * Stores beside a snapshot the changes that lead from there to the time, so that a machine needs only those two files. It
 * gives the status in which the backup differs from its snapshot.
 */
export async function prepareReplay(
  clients: Clients,
  lease: BackupLease,
  { storage, path }: StoredBackup,
  snapshot: VerifiedBackup,
  time: string,
): Promise<EtcdBackupStatus> {
  const { backup, signal } = lease;
  const store = await openStorage(clients, backup.metadata.namespace ?? '', storage);
  const unbounded = { maxRevision: undefined, maxTime: undefined };
  const of = `${path} ${time}`;
  // The log may have grown or been cut since it was first verified, and the backup must stay what it was.
  const known = replayedIn(backup);
  if (known?.of === of) {
    if (known.status.replay) await store.verifyReplay(path, known.status.replay, signal);
    return { ...unbounded, ...known.status };
  }
  const log = logOf(store, path, snapshot.clusterId);
  const chain = await findChain(log, snapshot, targetOf(time), signal);
  const { point, segments } = chain;
  const status = {
    replay: segments.length > 0 ? await store.saveReplay(path, replayScript(log, chain, signal), signal) : undefined,
    revision: point.revision,
    takenAt: new Date(point.time).toISOString(),
    kubernetesVersion: point.kubernetesVersion ?? snapshot.kubernetesVersion,
  };
  await lease.annotate({ [ANNOTATION.replayed]: JSON.stringify({ of, status }) });
  return { ...unbounded, ...status };
}

/** Status is lost in a move, so an annotation has these fields too. `of` keeps it from counting in a copy for another time. */
const Replayed = z.object({
  of: z.string(),
  status: EtcdBackupStatus.pick({ replay: true, revision: true, takenAt: true, kubernetesVersion: true }),
});

/** What an EtcdBackup with `spec.replayTo` stands for, once that has been worked out and stored. */
export function storedReplayOf(backup: EtcdBackup): EtcdBackupStatus | undefined {
  const { stored, replayTo } = backup.spec;
  const known = replayedIn(backup);
  return known?.of === `${stored?.path} ${replayTo}` ? known.status : undefined;
}

function replayedIn({ metadata }: EtcdBackup): z.infer<typeof Replayed> | undefined {
  const text = metadata.annotations?.[ANNOTATION.replayed];
  try {
    return text === undefined ? undefined : Replayed.parse(JSON.parse(text));
  } catch {
    throw new UserError(`The annotation ${ANNOTATION.replayed} can't be read. Create the EtcdBackup again without it.`);
  }
}

/** Retention removes the changes that only the expired snapshot, or an older one, has a use for. */
export async function removeOldChanges(
  clients: Clients,
  key: ClusterKey,
  { backup, signal }: BackupLease,
): Promise<void> {
  const { spec, status } = backup;
  if (!spec.stored || status?.clusterID === undefined) return;
  const observation = await observe(clients, key);
  const first = observation && firstSnapshotWithChanges(observation.world, status.clusterID);
  if (!first) return;
  const store = await openStorage(clients, key.namespace, spec.stored.storage);
  const before = { time: takenAt(first), revision: first.status?.revision ?? 0 };
  await logOf(store, spec.stored.path, status.clusterID).removeBefore(before, signal);
}
