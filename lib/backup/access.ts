import type { S3Storage } from '../api/maintenance.ts';

/** A `BackupStorage` with the content of its Secrets. It is never logged or stored. */
export interface StorageAccess {
  s3: Omit<S3Storage, 'credentialsSecretRef'>;
  accessKeyId: string;
  secretAccessKey: string;
  sessionToken?: string;
  caCert?: string;
  encryptionKey?: Buffer;
}
