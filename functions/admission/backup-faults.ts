import type { BackupPolicy, BackupStorage } from '../../lib/api/maintenance.ts';
import { isTooFrequent, scheduleFault } from '../../lib/api/schedule.ts';
import type { Fault } from './faults.ts';

export function backupFaults(field: string, { schedule, storage }: Partial<BackupPolicy> = {}): Fault[] {
  return [
    ...(schedule === undefined ? [] : scheduleFaults(`${field}.schedule`, schedule)),
    ...(storage ? encryptionFaults(`${field}.storage`, storage) : []),
  ];
}

function scheduleFaults(field: string, value: string): Fault[] {
  const remedy = 'Give a cron expression of five fields, such as "0 */6 * * *".';
  const fault = scheduleFault(value);
  if (fault !== undefined) return [{ field, value, advice: `can't be read (${fault}). ${remedy}` }];
  const advice = `asks for more than one backup a minute, since the first of six fields is the second. ${remedy}`;
  return isTooFrequent(value) ? [{ field, value, advice }] : [];
}

function encryptionFaults(field: string, { s3, encryption, encryptionSecretRef }: BackupStorage): Fault[] {
  if (Boolean(encryption) !== Boolean(encryptionSecretRef)) return [];
  const advice = encryption
    ? 'has both encryptionSecretRef and encryption: None. Remove one.'
    : "names no encryption key, and a backup holds all of the cluster's Secrets. Set encryptionSecretRef to a Secret " +
      'whose "key" has at least 32 random bytes, or set encryption: None to store backups unencrypted.';
  return [{ field, value: undefined, advice, scope: s3 }];
}
