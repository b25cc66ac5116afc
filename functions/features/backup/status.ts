import { nextRun, scheduleProblem } from '../../../lib/api/schedule.ts';
import { timestamp } from '../../../lib/kube/objects.ts';
import { backupsSince, hasFailed, isVerified, lastVerified, ownBackups, takenAt } from '../../model/backups.ts';
import type { ConditionState } from '../../model/conditions.ts';
import type { PoolContext } from '../../model/pool.ts';
import { lastStorageCheck } from './storage-check.ts';

const OVERDUE_MS = 3_600_000;

export function backupsHealthy({ world, now }: PoolContext): ConditionState {
  const type = 'BackupsHealthy';
  const not = (reason: string, message: string): ConditionState => ({ type, holds: false, reason, message });
  const { schedule } = world.etcd.backup ?? {};
  const problem = schedule === undefined ? undefined : scheduleProblem(schedule);
  if (problem !== undefined) return not('ScheduleInvalid', `The schedule can't be read: ${problem}`);
  // A time that can't be restored is reported to whoever asked for it.
  const latest = ownBackups(world).findLast((each) => !each.spec.replayTo && (isVerified(each) || hasFailed(each)));
  if (latest && hasFailed(latest))
    return not('BackupFailed', `${latest.metadata.name} failed: ${latest.status?.message}`);
  const check = lastStorageCheck(world);
  if (check?.error !== undefined) return not('StorageUnusable', `The backup storage can't be used: ${check.error}`);
  const verified = lastVerified(world);
  // The last one may be from an earlier cluster of the same name.
  const due = nextRun(schedule, Math.max(verified ? takenAt(verified) : 0, backupsSince(world)));
  if (now >= due + OVERDUE_MS) return not('BackupOverdue', `A backup has been due since ${timestamp(due)}.`);
  if (!check)
    return { type, holds: undefined, reason: 'StorageNotChecked', message: 'The storage has not been checked yet.' };
  return { type, holds: true, reason: verified ? 'Verified' : 'NoBackupYet' };
}
