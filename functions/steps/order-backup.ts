import { ETCD_BACKUPS, type Trigger } from '../../lib/api/etcd-backup.ts';
import { ANNOTATION, LABEL } from '../../lib/api/names.ts';
import { prune } from '../../lib/kube/prune.ts';
import { keeperScope } from '../decide/care/keeper.ts';
import { backupsSince } from '../decide/care/retention.ts';
import type { StepDefinition } from './step.ts';

const OCCASIONS = { schedule: 'on schedule', upgrade: 'before the upgrade', restore: 'for the restore' };

/** It gets no owner, so that it outlives its cluster. */
export const orderBackup: StepDefinition<{ backup: string; trigger: Trigger; upgrade?: string; member?: string }> = {
  describe: ({ backup, trigger }) => `Order the backup ${backup}, ${OCCASIONS[trigger]}`,
  async run({ backup: name, trigger, upgrade, member }, { clients, world, record }) {
    const { key } = world;
    const scope = keeperScope(world);
    if (world.recordMetadata && world.record[scope].backupsSince === undefined)
      await record.update((stored) => void (stored[scope].backupsSince = backupsSince(world)));
    const labels = { [LABEL.clusterName]: key.name, [LABEL.trigger]: trigger };
    const annotations = upgrade === undefined ? undefined : { [ANNOTATION.beforeUpgrade]: upgrade };
    const metadata = { name, namespace: key.namespace, labels, annotations };
    await clients.kube.create(ETCD_BACKUPS, prune({ metadata, spec: { clusterName: key.name, member } }));
  },
};
