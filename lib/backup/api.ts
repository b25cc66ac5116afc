import type { AnyObject } from '../kube/objects.ts';
import type { Notes } from './notes.ts';

export type { StorageAccess } from './access.ts';

/** What is known about a snapshot before it is read. */
export interface SnapshotMetadata {
  /** `namespace/name` */
  cluster: string;
  clusterId: string;
  memberId: string;
  etcdVersion: string;
  /** The snapshot holds every write up to this revision. */
  revision: number;
  takenAt: string;
  /** It is absent in format 1, and if no control-plane machine had a Node. */
  kubernetesVersion?: string;
  /** It is absent in format 1. An EtcdCluster counts as `external`. */
  etcdMode?: 'stacked' | 'external';
}

/** The snapshot holds no write after this revision, and etcd had reached the revision by this time. */
export interface UpperBound {
  maxRevision: number;
  maxTime: string;
}

/** Format 1 has no upper bound. */
export interface VerifiedBackup extends SnapshotMetadata, Partial<UpperBound> {
  /** The size and the hash are those of the snapshot as etcd sent it. */
  sizeBytes: number;
  sha256: string;
  /** The size of the snapshot's file in storage. */
  storedBytes: number;
  /** Whether the backup holds the cluster's keys and objects. */
  hasKeys: boolean;
}

/** A cluster's keys and objects, as `kubectl` reads them. It is never logged. */
export interface ResourceList {
  apiVersion: 'v1';
  kind: 'List';
  items: AnyObject[];
  /** A sentence for each object that belongs here and was left out. */
  missing?: string[];
}

export interface SaveOptions {
  /** It is called once etcd has sent the snapshot's first bytes. By then etcd has fixed what the snapshot holds. */
  upperBound?: () => Promise<UpperBound>;
  /** They are left out if the storage has no encryption key. */
  resources?: ResourceList;
}

/** A folder that has a manifest. `problem` says why that can't be used, for example that it has another key. */
export type ListedBackup =
  { path: string; facts: VerifiedBackup; problem?: undefined } | { path: string; facts?: undefined; problem: string };

/** How a compressed snapshot divides into parts that can be decompressed side by side. */
export interface Parts {
  /** How much of the snapshot each part holds. The last may hold less. */
  partBytes: number;
  /** The size of each part, compressed and not encrypted. */
  compressedParts: number[];
}

/** What a machine needs to download and decrypt one snapshot. It gives no access to any other backup. */
export interface Download {
  url: string;
  caCert?: string;
  /** The hash of the snapshot once it is decrypted and decompressed. */
  sha256: string;
  passphrase?: string;
  /** With the hash of the snapshot's file. It is absent if the manifest lists no parts. */
  parts?: Parts & { storedSha256: string };
  /** A script that applies later changes to the restored snapshot. It is packed like the snapshot, with its passphrase. */
  replay?: { url: string; sha256: string };
}

/** Where a machine finds its restore script, and the key that was made for that one object. */
export interface ScriptLink {
  url: string;
  caCert?: string;
  /** The hash of the object as it is stored. */
  sha256: string;
  key: string;
}

/** A script that leads from a snapshot to a later time, in that snapshot's folder. The hash is that of the plain script. */
export interface Replay {
  file: string;
  sha256: string;
}

/** Small objects, each compressed, encrypted and authenticated by itself. A `folder` ends with a slash. */
export interface SealedObjects {
  /** `name` is bound to the content, so that one object can't be put in the place of another. */
  write(folder: string, name: string, content: Buffer, signal: AbortSignal): Promise<void>;
  /** Returns `undefined` if there is none, and throws `BadBackup` if it is not as it was written. */
  read(folder: string, name: string, signal: AbortSignal): Promise<Buffer | undefined>;
  /** The names of the objects and folders directly in it, in order. */
  list(folder: string, signal: AbortSignal): Promise<string[]>;
  delete(key: string): Promise<void>;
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
    options?: SaveOptions,
  ): Promise<VerifiedBackup>;
  /** Reads the whole backup. Throws `BadBackup` if the storage answers and the backup is missing or damaged. */
  verify(path: string, signal: AbortSignal): Promise<VerifiedBackup>;
  /** Reads and authenticates only the manifest. */
  describe(path: string, signal: AbortSignal): Promise<VerifiedBackup>;
  /** Describes the backups at any depth below `path`, in the order of their paths. `''` is the whole bucket. */
  list(path: string, signal: AbortSignal): Promise<ListedBackup[]>;
  /** The snapshot as etcd sent it. Trust none of it before the end, because `BadBackup` may be thrown only there. */
  readSnapshot(path: string, signal: AbortSignal): AsyncIterable<Uint8Array>;
  /** Returns `undefined` if the backup was made without them. */
  readResources(path: string, signal: AbortSignal): Promise<ResourceList | undefined>;
  download(path: string, validForSeconds: number, replay?: Replay): Promise<Download>;
  /** Stores a script below `path`, under a new name and a new key, even if the storage has no encryption key. */
  saveScript(path: string, script: string, validForSeconds: number, signal: AbortSignal): Promise<ScriptLink>;
  /** Deletes the small objects below `path`. It returns the cause if a bucket with versioning has kept their versions. */
  erase(path: string, signal: AbortSignal): Promise<Error | undefined>;
  /** Stores the script beside the snapshot, and reads it back. */
  saveReplay(path: string, script: AsyncIterable<Uint8Array>, signal: AbortSignal): Promise<Replay>;
  /** Throws `BadBackup` if the script is missing or damaged. */
  verifyReplay(path: string, replay: Replay, signal: AbortSignal): Promise<void>;
  /** The plain script. As with a snapshot, trust none of it before the end. */
  readReplay(path: string, replay: Replay, signal: AbortSignal): AsyncIterable<Uint8Array>;
  /** For the log of changes. */
  readonly objects: SealedObjects;
  readonly notes: Notes;
  /** Removes the objects and unfinished uploads below `path`, but not those below `except`. It is idempotent. */
  remove(path: string, except?: string): Promise<void>;
}

/** The backup is missing, damaged or can't be decrypted, so a retry would not help. */
export class BadBackup extends Error {
  override readonly name = 'BadBackup';
}

/** The backup may well be whole, but it needs another key or a later Quorate. */
export class UnopenableBackup extends BadBackup {}
