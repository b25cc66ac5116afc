import { z } from 'zod';
import type { KubeObject } from '../kube/objects.ts';
import { resource } from '../kube/resources.ts';
import { BackupStorage } from './maintenance.ts';
import { bytes, etcdId, int32, objectName, pointInTime, revision, text, timestamp } from './fields.ts';
import { API_VERSION } from './names.ts';

/** The values of the label `LABEL.trigger`. A backup without it is one that a person asked for. */
export const TRIGGERS = ['schedule', 'upgrade', 'restore', 'changes', 'rotation'] as const;
export type Trigger = (typeof TRIGGERS)[number];

export const StoredBackup = z.object({
  storage: BackupStorage.describe('The storage that holds the backup.'),
  path: text(1000).describe(
    "The folder in the bucket, including the prefix, that holds the backup's `manifest.json` and snapshot.",
  ),
});
export type StoredBackup = z.infer<typeof StoredBackup>;

export const EtcdBackupSpec = z.object({
  clusterName: objectName(63).describe("The Cluster whose etcd this is a backup of. It can't be changed."),
  member: etcdId()
    .optional()
    .describe(
      'The ID of the member to take the snapshot from, even if etcd has no quorum. The default is a healthy voting member that is part of a quorum.',
    ),
  stored: StoredBackup.optional().describe(
    "Where the backup is stored. Quorate fills this in once the backup is verified. Set it yourself to import a backup that is already in storage. Once set, its path can't be changed.",
  ),
  replayTo: pointInTime()
    .optional()
    .describe(
      "An RFC 3339 time, or `Latest`. Quorate takes no snapshot, and this backup is etcd's data as it was then: a snapshot with the changes that followed it. The snapshot is the one in `stored`, or else the cluster's last one before that time. It can't be changed.",
    ),
});
export type EtcdBackupSpec = z.infer<typeof EtcdBackupSpec>;

const fingerprint = (of: string): z.ZodOptional<z.ZodString> =>
  text(64).optional().describe(`The SHA-256 of the public key of ${of}.`);

export const EtcdBackupStatus = z.object({
  phase: z
    .enum(['Running', 'Verified', 'Failed', 'Expired'])
    .optional()
    .describe('Only a `Verified` backup can be restored. An `Expired` one is being removed by retention.'),
  message: text(1024).optional().describe('Why the backup failed, or why it could not be read back the last time.'),
  attempts: int32().optional().describe('How many attempts have been started.'),
  updatedAt: timestamp()
    .optional()
    .describe('When the backup finished. While it runs, when its worker last reported that it is alive.'),
  takenAt: timestamp()
    .optional()
    .describe('When the snapshot began. With `spec.replayTo`, the time at which etcd had this data.'),
  verifiedAt: timestamp().optional().describe('When the backup was last read back from storage and found intact.'),
  clusterID: etcdId().optional().describe('The ID of the etcd cluster that the snapshot was taken from.'),
  etcdVersion: text().optional().describe('The etcd version of the member that the snapshot was taken from.'),
  revision: revision().optional().describe('The snapshot holds every write up to this etcd revision.'),
  maxRevision: revision().optional().describe('The snapshot holds no write after this etcd revision.'),
  maxTime: timestamp().optional().describe('The snapshot holds no write after this time.'),
  kubernetesVersion: text()
    .optional()
    .describe('The newest Kubernetes version that a control-plane machine ran when the snapshot was taken.'),
  sizeBytes: bytes().optional().describe('The size of the snapshot.'),
  storedBytes: bytes().optional().describe('The size of the snapshot in storage, where it is compressed.'),
  sha256: text(64).optional().describe('The SHA-256 of the snapshot before compression and encryption.'),
  hasKeys: z
    .boolean()
    .optional()
    .describe("Whether the backup also holds the cluster's keys and objects. Only an encrypted backup can."),
  keys: z
    .object({
      ca: fingerprint("the cluster's CA"),
      sa: fingerprint('the service-account key'),
      proxy: fingerprint("the front proxy's CA"),
      etcd: fingerprint("etcd's CA"),
    })
    .optional()
    .describe('The keys that the backup holds.'),
  missing: z
    .array(text(1024))
    .optional()
    .describe('The objects that a recovery needs and that this encrypted backup lacks, each with the cause.'),
  replay: z
    .object({
      file: text(128).describe("The file's name, in the snapshot's folder."),
      sha256: text(64).describe('The SHA-256 of the file once it is decrypted and decompressed.'),
    })
    .optional()
    .describe('With `spec.replayTo`, the changes that a restore applies to the snapshot, if there are any.'),
  checkedFor: text(64)
    .optional()
    .describe('The UID of the EtcdRestore or the new EtcdCluster for which the backup was last verified.'),
});
export type EtcdBackupStatus = z.infer<typeof EtcdBackupStatus>;

export interface EtcdBackup extends KubeObject {
  spec: EtcdBackupSpec;
  status?: EtcdBackupStatus;
}

export const ETCD_BACKUPS = resource<EtcdBackup>(API_VERSION, 'EtcdBackup');
