import { ETCD_BACKUPS, type Trigger } from '../../lib/api/etcd-backup.ts';
import { ANNOTATION, LABEL } from '../../lib/api/names.ts';
import { prune } from '../../lib/prune.ts';
import type { StepDefinition } from './step.ts';

const OCCASIONS = { schedule: 'on schedule', upgrade: 'before the upgrade', restore: 'for the restore' };

/** It gets no owner, so that it outlives its cluster. */
export const orderBackup: StepDefinition<{ backup: string; trigger: Trigger; upgrade?: string; member?: string }> = {
  describe: ({ backup, trigger }) => `Order the backup ${backup}, ${OCCASIONS[trigger]}`,
  async run({ backup: name, trigger, upgrade, member }, { ports, world: { key } }) {
    const labels = { [LABEL.clusterName]: key.name, [LABEL.trigger]: trigger };
    const annotations = upgrade === undefined ? undefined : { [ANNOTATION.beforeUpgrade]: upgrade };
    const metadata = { name, namespace: key.namespace, labels, annotations };
    await ports.kube.create(ETCD_BACKUPS, prune({ metadata, spec: { clusterName: key.name, member } }));
  },
};
