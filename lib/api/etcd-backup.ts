import { z } from 'zod';
import type { KubeObject } from '../kube/objects.ts';
import { resource } from '../kube/resources.ts';
import { BackupStorage } from './maintenance.ts';
import { bytes, etcdId, int32, objectName, revision, text, timestamp } from './fields.ts';
import { API_VERSION } from './names.ts';

/** The values of the label `LABEL.trigger`. A backup without it is one that a person asked for. */
export const TRIGGERS = ['schedule', 'upgrade', 'restore'] as const;
export type Trigger = (typeof TRIGGERS)[number];

export const StoredBackup = z.object({
  storage: BackupStorage.describe('The storage that holds it.'),
  path: text(1000).describe(
    'The folder in the bucket that holds its `manifest.json` and its snapshot, prefix included.',
  ),
});
export type StoredBackup = z.infer<typeof StoredBackup>;

export const EtcdBackupSpec = z.object({
  clusterName: objectName(63).describe("The Cluster whose etcd this is a backup of. It can't be changed."),
  member: etcdId()
    .optional()
    .describe(
      'The ID of the member to read, even if it has no quorum. The default is a healthy voter that is part of a quorum.',
    ),
  stored: StoredBackup.optional().describe(
    "Where it is. Quorate fills this in once the backup is verified. Set it yourself to bring in a backup that is in storage already. Once set, its path can't be changed.",
  ),
});
export type EtcdBackupSpec = z.infer<typeof EtcdBackupSpec>;

export const EtcdBackupStatus = z.object({
  phase: z
    .enum(['Running', 'Verified', 'Failed', 'Expired'])
    .optional()
    .describe('Only a backup that is `Verified` counts. `Expired` is being removed by retention.'),
  message: text(1024).optional().describe('Why it failed, or why it could not be read back the last time.'),
  attempts: int32().optional().describe('How often work on it has been started.'),
  updatedAt: timestamp().optional().describe('When it ended, or when its worker last showed that it is alive.'),
  takenAt: timestamp().optional().describe('When its snapshot began.'),
  verifiedAt: timestamp().optional().describe('When it was last read back from storage, and found whole.'),
  clusterID: etcdId().optional().describe('The ID of the etcd cluster that it was taken from.'),
  etcdVersion: text().optional().describe('The version of the member that it was taken from.'),
  revision: revision().optional().describe('It holds every write up to this revision.'),
  sizeBytes: bytes().optional().describe('The size of its snapshot.'),
  sha256: text(64).optional().describe('SHA-256 of its snapshot, unencrypted.'),
  checkedFor: text(64)
    .optional()
    .describe('The UID of the EtcdRestore or the new EtcdCluster for which it was last read back.'),
});
export type EtcdBackupStatus = z.infer<typeof EtcdBackupStatus>;

export interface EtcdBackup extends KubeObject {
  spec: EtcdBackupSpec;
  status?: EtcdBackupStatus;
}

export const ETCD_BACKUPS = resource<EtcdBackup>(API_VERSION, 'EtcdBackup');
