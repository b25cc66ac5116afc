export type { StorageAccess } from './access.ts';

/** What is known about a snapshot before it is read. */
export interface SnapshotMetadata {
  /** `namespace/name` */
  cluster: string;
  clusterId: string;
  memberId: string;
  etcdVersion: string;
  revision: number;
  takenAt: string;
}

export interface VerifiedBackup extends SnapshotMetadata {
  /** The size and the hash are those of the unencrypted snapshot. */
  sizeBytes: number;
  sha256: string;
}

/** What a machine needs to download and decrypt one snapshot. It gives no access to any other backup. */
export interface Download {
  url: string;
  caCert?: string;
  /** The hash of the unencrypted snapshot. */
  sha256: string;
  passphrase?: string;
}

/** The backups in one storage. A `path` is a folder of the bucket. Each request has a deadline. */
export interface BackupStore {
  /** Writes a small object below `path`, reads it back and deletes it. Throws if the storage could not hold a backup. */
  check(path: string, signal: AbortSignal): Promise<void>;
  /** Uploads the snapshot, reads it back and checks it, and only then writes its manifest. A failure leaves no backup. */
  save(
    path: string,
    snapshot: AsyncIterable<Uint8Array>,
    metadata: SnapshotMetadata,
    signal: AbortSignal,
  ): Promise<VerifiedBackup>;
  /** Reads the whole backup. Throws `BadBackup` if the storage answers and the backup is missing or damaged. */
  verify(path: string, signal: AbortSignal): Promise<VerifiedBackup>;
  download(path: string, validForSeconds: number): Promise<Download>;
  /** Removes the objects and unfinished uploads below `path`, but not those below `except`. It is idempotent. */
  remove(path: string, except?: string): Promise<void>;
}

/** The backup is missing, damaged or can't be decrypted, so a retry would not help. */
export class BadBackup extends Error {
  override readonly name = 'BadBackup';
}
