import type { BackupStorage, StorageKind } from './storage.ts';

/** Where a storage is, in the same words for every kind of storage. */
export interface StorageLocation {
  /** The field of the storage that is set. */
  kind: StorageKind;
  /** In Azure this is `<account>/<container>`. */
  bucket: string;
  /** The folder in the bucket, without a slash at its end. It is empty for the whole bucket. */
  prefix: string;
  endpoint?: string;
  /** The Secret that holds the credentials. A storage that uses a cloud identity has none. */
  credentialsSecret?: string;
}

export function locationOf({ s3, azure, gcs }: Pick<BackupStorage, StorageKind>): StorageLocation {
  const { prefix = '', endpoint, credentialsSecretRef } = s3 ?? azure ?? gcs ?? {};
  return {
    kind: s3 ? 's3' : azure ? 'azure' : 'gcs',
    bucket: s3?.bucket ?? (azure ? `${azure.account}/${azure.container}` : (gcs?.bucket ?? '')),
    prefix: prefix.replace(/\/$/, ''),
    endpoint,
    credentialsSecret: credentialsSecretRef?.name,
  };
}
