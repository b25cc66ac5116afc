import { z } from 'zod';
import type { KubeObject } from '../kube/objects.ts';
import { resource } from '../kube/resources.ts';
import { commonStatus, etcdId, objectName, pointInTime, revision, text, timestamp } from './fields.ts';
import { ANNOTATION, API_VERSION } from './names.ts';

export const EtcdRestoreSpec = z.object({
  clusterName: objectName(63).describe('The Cluster whose etcd is replaced.'),
  replacesClusterID: etcdId().describe(
    'The present `status.clusterID` of the EtcdCluster, or of the ControlPlane with stacked etcd. A restore gives etcd a new ID, so this object can never run twice.',
  ),
  from: z
    .object({
      backup: objectName().optional().describe('An EtcdBackup in this namespace.'),
      member: etcdId()
        .optional()
        .describe("The ID of a member that still answers. Its data goes through the cluster's backup storage."),
      time: pointInTime()
        .optional()
        .describe(
          "An RFC 3339 time within the cluster's `status.restorable`, or `Latest`. The restored data has no write that was made after it.",
        ),
    })
    .describe('Where the data comes from. Set exactly one of `backup`, `member` and `time`.'),
  versions: z
    .enum(['Backup', 'Current'])
    .optional()
    .describe(
      'With `Backup`, Kubernetes and etcd go back to the versions that wrote the data, which undoes an upgrade. That is the default for a backup that Quorate took before an upgrade, and `Current` is for any other.',
    ),
  templates: z
    .object({
      controlPlane: objectName().optional().describe('For the control-plane machines.'),
      etcd: objectName().optional().describe("For the EtcdCluster's machines."),
    })
    .optional()
    .describe(
      'The names of the machine templates to use for versions that go back. The default is those that last ran these versions.',
    ),
  destroyFirst: z
    .boolean()
    .optional()
    .describe(
      'For stacked etcd, where there is no room for one more machine. The old machines are destroyed before a new one has shown that it can restore the backup, even if they still serve.',
    ),
});
export type EtcdRestoreSpec = z.infer<typeof EtcdRestoreSpec>;

export const RESTORE_PHASES = ['Preparing', 'Building', 'Switching', 'Completed', 'Refused'] as const;
export type RestorePhase = (typeof RESTORE_PHASES)[number];

export const EtcdRestoreStatus = z.object({
  phase: z
    .enum(RESTORE_PHASES)
    .optional()
    .describe(
      '`Preparing` verifies the data, `Building` creates the new etcd, and `Switching` replaces the API servers. Stacked etcd has no `Building`: its first new machine restores the data in `Preparing`, and waits. Deleting this object before `Switching` cancels the restore.',
    ),
  message: text(32_768).optional().describe('What the restore is waiting for, or why it was refused.'),
  point: z
    .object({
      time: timestamp().describe('When etcd had this revision. It is usually within a second before `spec.from.time`.'),
      revision: revision().describe('The last revision that is restored.'),
      backup: text(253).describe('The EtcdBackup that Quorate has created for it.'),
    })
    .optional()
    .describe('What `spec.from.time` stands for, once that has been found in the log of changes.'),
  conditions: commonStatus.conditions.describe(
    '`Completed` is true when the restore is done. `RevisionBumped` is true if the new etcd began at a higher revision than the old one had reached. `UndoesUpgrade` says which versions go back, and names any worker nodes that are newer.',
  ),
});
export type EtcdRestoreStatus = z.infer<typeof EtcdRestoreStatus>;

export interface EtcdRestore extends KubeObject {
  spec: EtcdRestoreSpec;
  status?: EtcdRestoreStatus;
}

export const ETCD_RESTORES = resource<EtcdRestore>(API_VERSION, 'EtcdRestore');

/** A refused restore stays refused. Otherwise it could start weeks later, when nobody expects it. */
export function isOver({ metadata, status }: EtcdRestore): boolean {
  return (
    status?.phase === 'Completed' || status?.phase === 'Refused' || ANNOTATION.refused in (metadata.annotations ?? {})
  );
}
