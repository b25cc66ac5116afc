import { isDeepStrictEqual } from 'node:util';
import type { StorageCheck } from '../../../lib/api/record.ts';
import { backupsSince, lastVerified, storageHash, takenAt } from '../../model/backups.ts';
import { wait, type Decision } from '../../model/decision.ts';
import type { PoolContext } from '../../model/pool.ts';
import type { World } from '../../model/world.ts';

/** Without a check, a wrong bucket or key would show only at the first backup, which may be the one that is needed. */

const RETRY_MS = 120_000;

/** What is known about the storage in the spec. It is `undefined` until that has been checked or has taken a backup. */
export function lastStorageCheck(world: World): Pick<StorageCheck, 'at' | 'error'> | undefined {
  const { backup: policy, scope } = world.etcd;
  const verified = lastVerified(world);
  const isOwn = verified !== undefined && takenAt(verified) >= backupsSince(world);
  if (isOwn && isDeepStrictEqual(verified.spec.stored?.storage, policy?.storage)) return { at: takenAt(verified) };
  const { storageCheck } = world.record[scope];
  return policy && storageCheck?.of === storageHash(policy.storage) ? storageCheck : undefined;
}

export function checkStorage({ world, now }: PoolContext): Decision {
  const { record } = world;
  // The result is written to the record, which would make the worker that holds a claim lose it.
  if (!world.etcd.backup || !world.recordMetadata || record.etcd.pending || record.controlPlane.pending)
    return undefined;
  const last = lastStorageCheck(world);
  if (last && last.error === undefined) return undefined;
  const due = last ? last.at + RETRY_MS : now;
  return now < due
    ? wait('WaitingForBackup', 'The storage is checked again soon.', due - now)
    : { step: 'check-storage' };
}
