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

/** What is known of a snapshot before it is read. */
export interface Provenance {
  /** `namespace/name` */
  cluster: string;
  clusterId: string;
  memberId: string;
  etcdVersion: string;
  revision: number;
  takenAt: string;
}

export interface VerifiedBackup extends Provenance {
  /** Of the snapshot, unencrypted. */
  sizeBytes: number;
  sha256: string;
}

/** All that a machine needs to fetch one snapshot, and nothing that opens another. */
export interface Download {
  url: string;
  caCert?: string;
  /** Of the snapshot, unencrypted. */
  sha256: string;
  passphrase?: string;
}

/** The backups in one storage. A `path` is a folder of the bucket. Each request has a deadline. */
export interface BackupStore {
  /** Uploads the snapshot, reads it back and checks it, and only then writes its manifest. A failure leaves no backup. */
  save(
    path: string,
    snapshot: AsyncIterable<Uint8Array>,
    provenance: Provenance,
    signal: AbortSignal,
  ): Promise<VerifiedBackup>;
  /** Reads all of it. Fails with `BadBackup` if the storage answers and the backup is missing or not whole. */
  verify(path: string, signal: AbortSignal): Promise<VerifiedBackup>;
  download(path: string, validForSeconds: number): Promise<Download>;
  /** Removes all below `path`, unfinished uploads too, but not what is below `except`. Nothing there is no error. */
  remove(path: string, except?: string): Promise<void>;
}

/** Trying again would not help. */
export class BadBackup extends Error {
  override readonly name = 'BadBackup';
}
