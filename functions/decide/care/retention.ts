import { DEFAULT_BACKUPS_KEPT } from '../../../lib/api/care.ts';
import type { EtcdBackup } from '../../../lib/api/etcd-backup.ts';
import { isOver } from '../../../lib/api/etcd-restore.ts';
import type { World } from '../../observe/world.ts';
import { careOf } from './keeper.ts';
import { byAge, hasFailed, isVerified, ownBackups, takenAt, triggerOf } from './shelf.ts';

const FAILURES_KEPT = 3;

/** What retention removes. One that holds data goes only when `keep` verified ones are newer, so the last good one never does. */
export function expired(world: World): EtcdBackup[] {
  const policy = careOf(world).backup;
  if (!policy) return [];
  const automatic = byAge(ownBackups(world).filter((each) => ['schedule', 'upgrade'].includes(triggerOf(each) ?? '')));
  const oldestKept = automatic.filter(isVerified).at(-(policy.keep ?? DEFAULT_BACKUPS_KEPT));
  const isOld = (backup: EtcdBackup): boolean => oldestKept !== undefined && takenAt(backup) < takenAt(oldestKept);
  const empty = automatic.filter((backup) => hasFailed(backup) && !backup.spec.stored).slice(0, -FAILURES_KEPT);
  // After a cluster was lost and made anew, these are all that is left of it.
  const lastOfEach = new Map(
    automatic.filter(isVerified).map(({ metadata, status }) => [status?.clusterID, metadata.name]),
  );
  const inUse = [
    ...lastOfEach.values(),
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
