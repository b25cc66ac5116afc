import { DEFAULT_BACKUPS_KEPT } from '../../../lib/api/maintenance.ts';
import type { EtcdBackup } from '../../../lib/api/etcd-backup.ts';
import { isOver } from '../../../lib/api/etcd-restore.ts';
import { ownerOf, type World } from '../../observe/world.ts';
import { careOf, keeperScope } from './keeper.ts';
import { byAge, createdAt, hasFailed, isVerified, ownBackups, takenAt, triggerOf } from './shelf.ts';

const FAILURES_KEPT = 3;

/** Backups from before this time are those of an earlier cluster of the same name, and may be all that is left of it. */
export function backupsSince(world: World): number {
  const scope = keeperScope(world);
  return world.record[scope].backupsSince ?? Date.parse(ownerOf(world, scope)?.metadata.creationTimestamp ?? '');
}

/** What retention removes. One that holds data goes only when `keep` verified ones are newer, so the last good one never does. */
export function expired(world: World): EtcdBackup[] {
  const policy = careOf(world).backup;
  if (!policy) return [];
  const since = backupsSince(world);
  const isOwn = (backup: EtcdBackup): boolean => Math.min(takenAt(backup), createdAt(backup)) >= since;
  const automatic = byAge(
    ownBackups(world).filter((each) => ['schedule', 'upgrade'].includes(triggerOf(each) ?? '') && isOwn(each)),
  );
  const oldestKept = automatic.filter(isVerified).at(-(policy.keep ?? DEFAULT_BACKUPS_KEPT));
  const isOld = (backup: EtcdBackup): boolean => oldestKept !== undefined && takenAt(backup) < takenAt(oldestKept);
  const empty = automatic.filter((backup) => hasFailed(backup) && !backup.spec.stored).slice(0, -FAILURES_KEPT);
  // A restore gives etcd a new ID. The last backup from before it is the way to undo that.
  const lastOfEach = new Map(
    automatic.filter(isVerified).map(({ metadata, status }) => [status?.clusterID, metadata.name]),
  );
  const inUse = [
    ...lastOfEach.values(),
    ...(world.neededBackups ?? []),
    world.record.etcd.restore?.source?.backup,
    ...world.restores.map((restore) => (isOver(restore) ? undefined : restore.spec.from.backup)),
  ];
  return automatic.filter(
    (backup) =>
      backup.status?.phase === 'Expired' ||
      empty.includes(backup) ||
      (isOld(backup) && (isVerified(backup) || hasFailed(backup)) && !inUse.includes(backup.metadata.name)),
  );
}
