import { z } from 'zod';
import { bytes, int32, revision, text, timestamp } from './fields.ts';
import { BackupStorage } from './storage.ts';

export { BackupStorage };

/**
 * The fields for backups, defragmentation and certificates, of an EtcdCluster and of a ControlPlane with stacked etcd.
 */

export const DEFAULT_BACKUPS_KEPT = 14;

export const BackupPolicy = z
  .object({
    storage: BackupStorage.describe('Where backups go.'),
    schedule: text(128)
      .optional()
      .describe(
        'When to take a backup, as a cron expression in UTC, such as `0 */6 * * *`. It may ask for at most one a minute. By default there is no schedule.',
      ),
    beforeUpgrade: z
      .boolean()
      .optional()
      .describe('Whether an upgrade of etcd or Kubernetes waits for a verified backup. The default is true.'),
    continuous: z
      .boolean()
      .optional()
      .describe(
        "Whether etcd's changes are stored between snapshots, twice a minute, so that a restore can go back to any time. Quorate then also takes the snapshots that this needs. The default is true.",
      ),
    keep: int32(1)
      .optional()
      .describe(
        `How many of the automatic backups to keep. The default is ${DEFAULT_BACKUPS_KEPT}. Backups that were requested by hand are never removed.`,
      ),
  })
  .describe("Backups of etcd's data. A change replaces no machine.");
export type BackupPolicy = z.infer<typeof BackupPolicy>;

export const Defragmentation = z
  .object({
    enabled: z
      .boolean()
      .optional()
      .describe('Whether Quorate defragments members, and recovers from NOSPACE. The default is true.'),
    minFreePercent: int32(1)
      .max(99)
      .optional()
      .describe('The share of a database that must be free. The default is 50.'),
    minFreeMiB: int32(1).optional().describe('How much of a database must be free. The default is 100.'),
  })
  .describe('Automatic defragmentation. A member is defragmented when its free space reaches both thresholds.');
export type Defragmentation = z.infer<typeof Defragmentation>;

export const lifetimeSeconds = (meaning: string): z.ZodOptional<z.ZodNumber> => int32(60).optional().describe(meaning);

export const CertificateStatus = z.object({
  name: text(512).describe('The Machine or the Secret that has the certificate.'),
  expiresAt: timestamp().describe('When the certificate expires.'),
});
export type CertificateStatus = z.infer<typeof CertificateStatus>;

export const RecoveryChoice = z.object({
  member: text(16).optional().describe('The ID of a surviving member, for `spec.from.member` of an EtcdRestore.'),
  backup: text(253).optional().describe('An EtcdBackup, for `spec.from.backup` of an EtcdRestore.'),
  time: timestamp().optional().describe('The end of the log of changes, for `spec.from.time` of an EtcdRestore.'),
  revision: revision().describe('The etcd revision that this choice holds.'),
  loses: text(1024).describe('What this choice would lose.'),
});
export type RecoveryChoice = z.infer<typeof RecoveryChoice>;

export const RestorableRange = z.object({
  from: timestamp().describe('The first time that can be restored.'),
  until: timestamp()
    .optional()
    .describe('The last time that can be restored. It is absent while the log is less than a minute behind etcd.'),
  endedBecause: text(1024).optional().describe('Why there is a gap after this range.'),
});
export type RestorableRange = z.infer<typeof RestorableRange>;

export const maintenanceStatus = {
  restorable: z
    .array(RestorableRange)
    .optional()
    .describe('The times that `spec.from.time` of an EtcdRestore can name. The newest range is last.'),
  lastBackup: z
    .object({
      name: text(253).describe('The name of the EtcdBackup.'),
      takenAt: timestamp().describe('When the snapshot began.'),
    })
    .optional()
    .describe('The newest verified backup.'),
  quotaBytes: bytes().optional().describe("The size of a member's database at which etcd stops taking writes."),
  nextCertificate: CertificateStatus.describe('The certificate that is next to expire.').optional(),
  certificates: z.array(CertificateStatus).optional().describe('Every certificate that Quorate watches, by expiry.'),
};
