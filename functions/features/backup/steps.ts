import { ETCD_BACKUPS, type EtcdBackupStatus } from '../../../lib/api/etcd-backup.ts';
import { ANNOTATION, LABEL } from '../../../lib/api/names.ts';
import { timestamp } from '../../../lib/kube/objects.ts';
import { prune } from '../../../lib/kube/prune.ts';
import { explain } from '../../../lib/process/errors.ts';
import type { StepContext, StepDefinitions } from '../../effects/step.ts';
import { clusterFolder, openStorage } from '../../effects/storage.ts';
import { backupNamed, backupsSince, storageHash } from '../../model/backups.ts';

const OCCASIONS = {
  schedule: 'on schedule',
  upgrade: 'before the upgrade',
  restore: 'for the restore',
  changes: 'for the log of changes to start from',
  rotation: 'to hold the keys that sign now',
};

// The cluster's other steps wait for the check.
const CHECK_TIMEOUT_MS = 5000;

export const backupSteps = {
  'check-storage': {
    quiet: true,
    describe: () => 'Check that the backup storage can be written and read',
    async run(_, { clients, world, scope, record }) {
      const { storage } = world.etcd.backup ?? {};
      if (!storage) return;
      const { namespace, name } = world.key;
      const error = await openStorage(clients, namespace, storage)
        .then((store) => store.check(clusterFolder(storage, namespace, name), AbortSignal.timeout(CHECK_TIMEOUT_MS)))
        .then(() => undefined, explain);
      const storageCheck = { of: storageHash(storage), at: clients.now(), error };
      await record.update((stored) => void (stored[scope].storageCheck = storageCheck));
    },
  },

  // The EtcdBackup gets no owner, so that it outlives its cluster.
  'order-backup': {
    describe: ({ backup, trigger }) => `Create the backup ${backup}, ${OCCASIONS[trigger]}`,
    async run({ backup: name, trigger, upgrade, member, replayTo }, { clients, world, record }) {
      const { key } = world;
      const { scope } = world.etcd;
      if (world.recordMetadata && world.record[scope].backupsSince === undefined)
        await record.update((stored) => void (stored[scope].backupsSince = backupsSince(world)));
      const labels = { [LABEL.clusterName]: key.name, [LABEL.trigger]: trigger };
      const annotations = upgrade === undefined ? undefined : { [ANNOTATION.beforeUpgrade]: upgrade };
      const metadata = { name, namespace: key.namespace, labels, annotations };
      await clients.kube.create(ETCD_BACKUPS, prune({ metadata, spec: { clusterName: key.name, member, replayTo } }));
    },
  },

  'start-backup': {
    quiet: true,
    describe: ({ backup, checkFor }) => `${checkFor === undefined ? 'Take' : 'Verify'} the backup ${backup}`,
    run: ({ backup, checkFor }, context) =>
      startTask(context, backup, {
        phase: 'Running',
        ...(checkFor === undefined ? {} : { checkedFor: checkFor, attempts: 0 }),
      }),
  },

  'expire-backup': {
    describe: ({ backup }) => `Remove the old backup ${backup}`,
    run: ({ backup }, context) => startTask(context, backup, { phase: 'Expired', message: undefined }),
  },
} satisfies StepDefinitions;

/** The backup's phase tells the task what to do. */
async function startTask({ clients, world }: StepContext, name: string, change: EtcdBackupStatus): Promise<void> {
  const backup = backupNamed(world, name);
  if (!backup) return;
  const status = { ...backup.status, ...change, updatedAt: timestamp(clients.now()) };
  await clients.kube.replace(ETCD_BACKUPS, { ...backup, status }, 'status');
  await clients.startTask(world.key, { task: 'backup', backup: name });
}
