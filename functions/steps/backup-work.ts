import { ETCD_BACKUPS, type EtcdBackupStatus } from '../../lib/api/etcd-backup.ts';
import { timestamp } from '../../lib/kube/objects.ts';
import { backupNamed } from '../decide/care/shelf.ts';
import type { StepContext, StepDefinition } from './step.ts';

/** The steps that hand a backup to its task. Its phase tells the task what to do. */

export const startBackup: StepDefinition<{ backup: string; checkFor?: string }> = {
  quiet: true,
  describe: ({ backup, checkFor }) => `${checkFor === undefined ? 'Take' : 'Verify'} the backup ${backup}`,
  run: ({ backup, checkFor }, context) =>
    handOver(context, backup, {
      phase: 'Running',
      ...(checkFor === undefined ? {} : { checkedFor: checkFor, attempts: 0 }),
    }),
};

export const expireBackup: StepDefinition<{ backup: string }> = {
  describe: ({ backup }) => `Remove the old backup ${backup}`,
  run: ({ backup }, context) => handOver(context, backup, { phase: 'Expired' }),
};

async function handOver({ clients, world }: StepContext, name: string, change: EtcdBackupStatus): Promise<void> {
  const backup = backupNamed(world, name);
  if (!backup) return;
  const status = { ...backup.status, ...change, updatedAt: timestamp(clients.now()) };
  await clients.kube.replace(ETCD_BACKUPS, { ...backup, status }, 'status');
  await clients.startTask(world.key, { task: 'backup', backup: name });
}
