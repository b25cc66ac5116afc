import type { EtcdBackup, EtcdBackupStatus } from '../../lib/api/etcd-backup.ts';
import { takenAt, triggerOf } from '../model/backups.ts';

export interface BackupView extends Pick<EtcdBackupStatus, 'phase' | 'message' | 'sizeBytes'> {
  name: string;
  /** In epoch milliseconds. Until it has a snapshot, when it was asked for. */
  takenAt: number;
  /** Absent if a person asked for it. */
  trigger?: string;
}

export function backupView(backup: EtcdBackup): BackupView {
  const { phase, message, sizeBytes } = backup.status ?? {};
  return {
    name: backup.metadata.name,
    takenAt: takenAt(backup),
    trigger: triggerOf(backup),
    phase,
    message,
    sizeBytes,
  };
}
