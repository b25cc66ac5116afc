import { secretName } from '../../../lib/api/names.ts';
import { nextRun, scheduleProblem } from '../../../lib/api/schedule.ts';
import { timestamp } from '../../../lib/kube/objects.ts';
import { backupsSince, hasFailed, isVerified, lastVerified, ownBackups, takenAt } from '../../model/backups.ts';
import type { ConditionState } from '../../model/conditions.ts';
import { CLUSTER_KEYS } from '../../model/keys.ts';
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

/** Whether the newest backup and its encryption key are all that `quorate recover` needs. */
export function backupsComplete({ world }: PoolContext): ConditionState {
  const type = 'BackupsComplete';
  const not = (reason: string, message: string): ConditionState => ({ type, holds: false, reason, message });
  if (!world.etcd.backup?.storage.encryptionSecretRef) {
    const secrets = CLUSTER_KEYS.map((purpose) => secretName(world.key.name, purpose)).join(', ');
    const remedy = `Set encryptionSecretRef, or keep a copy of the manifests and of the Secrets ${secrets}.`;
    return not(
      'NotEncrypted',
      `Unencrypted backups hold no keys, so they are not enough to recover the cluster. ${remedy}`,
    );
  }
  const { metadata, status } = lastVerified(world) ?? {};
  if (!metadata) return { type, holds: undefined, reason: 'NoBackupYet' };
  if (!status?.hasKeys) return not('NoKeys', `The last backup, ${metadata.name}, holds no keys. Take another.`);
  if (status.missing) return not('ObjectsMissing', `${metadata.name} is incomplete. ${status.missing.join(' ')}`);
  return { type, holds: true, reason: 'Complete' };
}
