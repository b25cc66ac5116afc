import type { BackupStorage } from './maintenance.ts';

/** Where a storage is, in the same words for every kind of storage. */
export interface StorageLocation {
  /** The field of the storage that is set. */
  kind: 's3';
  bucket: string;
  /** The folder in the bucket, without a slash at its end. It is empty for the whole bucket. */
  prefix: string;
  endpoint?: string;
  /** The Secret that holds the credentials. */
  credentialsSecret?: string;
}

export function locationOf({ s3 }: BackupStorage): StorageLocation {
  const { bucket, prefix = '', endpoint, credentialsSecretRef } = s3;
  return {
    kind: 's3',
    bucket,
    prefix: prefix.replace(/\/$/, ''),
    endpoint,
    credentialsSecret: credentialsSecretRef.name,
  };
}
