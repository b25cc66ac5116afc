import type { BackupPolicy, BackupStorage } from '../../../lib/api/maintenance.ts';
import { isTooFrequent, scheduleProblem } from '../../../lib/api/schedule.ts';
import { storageProblem } from '../../../lib/api/storage.ts';
import type { ValidationError } from '../review/validation-error.ts';

export function backupErrors(field: string, { schedule, storage }: Partial<BackupPolicy> = {}): ValidationError[] {
  return [
    ...(schedule === undefined ? [] : scheduleErrors(`${field}.schedule`, schedule)),
    ...(storage
      ? [...storageErrors(`${field}.storage`, storage), ...encryptionErrors(`${field}.storage`, storage)]
      : []),
  ];
}

function scheduleErrors(field: string, value: string): ValidationError[] {
  const remedy = 'Give a cron expression of five fields, such as "0 */6 * * *".';
  const error = scheduleProblem(value);
  if (error !== undefined) return [{ field, value, advice: `can't be read (${error}). ${remedy}` }];
  const advice = `asks for more than one backup a minute, since the first of six fields is the second. ${remedy}`;
  return isTooFrequent(value) ? [{ field, value, advice }] : [];
}

function storageErrors(field: string, storage: BackupStorage): ValidationError[] {
  const { kind, message: advice } = storageProblem(storage) ?? {};
  return advice === undefined
    ? []
    : [{ field: kind ? `${field}.${kind}` : field, value: undefined, advice, inCrd: true }];
}

function encryptionErrors(field: string, storage: BackupStorage): ValidationError[] {
  const { encryption, encryptionSecretRef, ...place } = storage;
  if (Boolean(encryption) !== Boolean(encryptionSecretRef)) return [];
  const advice = encryption
    ? 'has both encryptionSecretRef and encryption: None. Remove one.'
    : "names no encryption key, and a backup holds all of the cluster's Secrets. Set encryptionSecretRef to a Secret " +
      'whose "key" has at least 32 random bytes, or set encryption: None to store backups unencrypted.';
  return [{ field, value: undefined, advice, scope: place }];
}
