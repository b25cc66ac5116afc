import { z } from 'zod';
import type { KubeObject } from '../kube/objects.ts';
import { resource } from '../kube/resources.ts';
import { StackedEtcd } from './control-plane.ts';
import { EtcdClusterStatus } from './etcd-cluster.ts';
import { commonStatus, objectName } from './fields.ts';
import { MaintenanceWindow } from './maintenance-window.ts';
import { BackupPolicy } from './maintenance.ts';
import { API_VERSION } from './names.ts';

/** The value of a KubeadmControlPlane's paused annotation while Quorate defragments its stacked etcd. */
export const DEFRAGMENTATION_HOLD = 'defragmenting-etcd';

const beforeUpgrade = z
  .boolean()
  .describe("It can only be false, because a KubeadmControlPlane's upgrade does not wait for a backup.");

export const EtcdMaintenanceSpec = z.object({
  clusterName: objectName(63).describe('The Cluster, in this namespace, whose KubeadmControlPlane runs stacked etcd.'),
  access: StackedEtcd.shape.access,
  backup: BackupPolicy.extend({ beforeUpgrade: beforeUpgrade.optional() })
    .optional()
    .describe("Backups of etcd's data."),
  initialBackup: objectName()
    .optional()
    .describe(
      'An EtcdBackup in this namespace that a new cluster starts from. Create the KubeadmControlPlane with the annotation `cluster.x-k8s.io/paused: waiting-for-etcd`, or it starts an empty etcd first. It has no effect on a cluster that has started.',
    ),
  defragmentation: StackedEtcd.shape.defragmentation,
  maintenanceWindow: MaintenanceWindow.optional().describe(
    "When members may be defragmented, unless etcd is out of space. The KubeadmControlPlane's rollouts don't wait for it.",
  ),
});
export type EtcdMaintenanceSpec = z.infer<typeof EtcdMaintenanceSpec>;

export const EtcdMaintenanceStatus = EtcdClusterStatus.omit({
  selector: true,
  readyReplicas: true,
  unhealthyMachines: true,
  endpoints: true,
  nextCertificate: true,
  rotations: true,
  rollout: true,
  certificates: true,
}).extend({
  upToDateReplicas: commonStatus.upToDateReplicas.describe('The number of machines that match the control plane.'),
  conditions: commonStatus.conditions.describe(
    '`Available` is true while etcd has a quorum. `Settled` is true when every member is healthy and nothing is due; otherwise its reason says what Quorate is waiting for.',
  ),
});
export type EtcdMaintenanceStatus = z.infer<typeof EtcdMaintenanceStatus>;

export interface EtcdMaintenance extends KubeObject {
  kind: 'EtcdMaintenance';
  spec: EtcdMaintenanceSpec;
  status?: EtcdMaintenanceStatus;
}

export const ETCD_MAINTENANCES = resource<EtcdMaintenance>(API_VERSION, 'EtcdMaintenance');

export const isMaintenance = (object: { kind: string } | undefined): object is EtcdMaintenance =>
  object?.kind === ETCD_MAINTENANCES.kind;
