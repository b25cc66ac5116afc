import type { AzureStorage, GcsStorage, S3Storage } from '../api/storage.ts';

type Place<Storage> = Omit<Storage, 'credentialsSecretRef' | 'useCloudIdentity'>;

/** Only this lets a cloud's library look for credentials in the environment or ask a metadata service. */
interface CloudIdentity {
  cloudIdentity: true;
}

interface Common {
  caCert?: string;
  encryptionKey?: Buffer;
  /** A folder, ending with a slash. Requests for anything outside it are refused before they are sent. */
  onlyBelow?: string;
}

export interface S3Keys {
  accessKeyId: string;
  secretAccessKey: string;
  sessionToken?: string;
}

/** What is used of a Google service account's key file. */
export interface ServiceAccountKey {
  email: string;
  privateKey: string;
  tokenUrl?: string;
}

export type S3Access = Common & { s3: Place<S3Storage> } & (S3Keys | CloudIdentity);
export type AzureAccess = Common & { azure: Place<AzureStorage> } & ({ accountKey: string } | CloudIdentity);
export type GcsAccess = Common & { gcs: Place<GcsStorage> } & ({ serviceAccount: ServiceAccountKey } | CloudIdentity);

/** A `BackupStorage` with the content of its Secrets. It is never logged or stored. */
export type StorageAccess = S3Access | AzureAccess | GcsAccess;
