import type { EtcdBackup, EtcdBackupStatus } from '../../../lib/api/etcd-backup.ts';
import type { Failure } from '../../../lib/api/failure.ts';
import { backupsSince, createdAt, expiredBackups, hasFailed, isUnfinished } from '../../model/backups.ts';
import { isVerified, ownBackups, triggerOf } from '../../model/backups.ts';
import { hasChangeLog } from '../../model/change-log.ts';
import type { PoolContext } from '../../model/pool.ts';
import { activeRestore, backupToCheck, memberBackupName } from '../../model/restores.ts';
import type { World } from '../../model/world.ts';
import { backupContext, lacksBackupOfKeys, upgradeAwaitingBackup } from './rules.ts';

export interface BackupFailure {
  failure: Failure;
  /** The EtcdBackup with a status for which the rules start another attempt, as soon as it is its turn. */
  retried: EtcdBackup;
}

/** The backups whose last attempt failed, and for which another attempt is of use and is allowed. */
export function backupFailures(world: World, now: number): BackupFailure[] {
  const context = backupContext(world, now);
  if (!context) return [];
  const check = backupToCheck(world);
  const own = ownBackups(world).filter((backup) => createdAt(backup) >= backupsSince(world));
  return [...new Set([...own, ...(check ? [check.backup] : [])])].flatMap((backup): BackupFailure | [] => {
    const { message: error, ...status } = backup.status ?? {};
    if (error === undefined) return [];
    const failed = (step: string, change: EtcdBackupStatus, isFinal = false): BackupFailure => ({
      failure: { step, subject: backup.metadata.name, error, ...(isFinal && { final: true }) },
      retried: { ...backup, status: { ...status, updatedAt: undefined, ...change } },
    });
    if (status.phase === 'Expired') return expiredBackups(world).includes(backup) ? failed('remove-backup', {}) : [];
    if (isUnfinished(backup)) return failed('backup', {});
    if (backup === check?.backup)
      return status.checkedFor === check.uid ? failed('verify-backup', { checkedFor: undefined }, true) : [];
    if (!hasFailed(backup) || !isStillWanted(context, backup, own.slice(own.indexOf(backup) + 1))) return [];
    return failed('backup', { phase: undefined, attempts: undefined }, triggerOf(backup) === undefined);
  });
}

function isStillWanted(context: PoolContext, backup: EtcdBackup, later: EtcdBackup[]): boolean {
  const { world } = context;
  const trigger = triggerOf(backup);
  const isNewest = !later.some((other) => triggerOf(other) === trigger);
  const restore = activeRestore(world);
  switch (trigger) {
    case 'restore':
      return restore !== undefined && backup.metadata.name === memberBackupName(restore, 'final');
    case 'upgrade':
      return isNewest && upgradeAwaitingBackup(context)?.isCoveredBy(backup) === true;
    case 'schedule':
      return isNewest && !later.some(isVerified) && world.etcd.backup?.schedule !== undefined && !restore;
    case 'changes':
      return isNewest && !later.some(isVerified) && hasChangeLog(world) && !restore;
    case 'rotation':
      return isNewest && lacksBackupOfKeys(world) && !restore;
    default:
      return !later.some(isVerified);
  }
}
