import { CLUSTERS, MACHINES } from '../../lib/api/cluster-api.ts';
import type { ClusterKey } from '../../lib/api/cluster-key.ts';
import { CONTROL_PLANES } from '../../lib/api/control-plane.ts';
import { ETCD_BACKUPS } from '../../lib/api/etcd-backup.ts';
import { ETCD_CLUSTERS } from '../../lib/api/etcd-cluster.ts';
import { ETCD_MAINTENANCES } from '../../lib/api/etcd-maintenance.ts';
import { ETCD_RESTORES } from '../../lib/api/etcd-restore.ts';
import { KUBEADM_CONTROL_PLANES } from '../../lib/api/kubeadm-control-plane.ts';
import { LABEL, recordName } from '../../lib/api/names.ts';
import { passesWatchFilter } from '../../lib/api/watch-filter.ts';
import type { KubeObject, Secret } from '../../lib/kube/objects.ts';
import type { Answer, Read } from '../../lib/kube/reads.ts';
import { CONFIG_MAPS, SECRETS } from '../../lib/kube/resources.ts';
import { clusterNameOf } from '../model/world.ts';

/** Whether the watcher would tell this cluster's worker of a change to the answer that matters to the cluster. */
export function isWatched(key: ClusterKey, read: Read, [found]: Answer, watchFilter?: string): boolean {
  if (read.workload !== undefined) return false;
  const name = read.verb === 'list' ? undefined : read.name.name;
  const selection = read.verb === 'list' ? read.selection : {};
  switch (read.resource.kind) {
    case CLUSTERS.kind:
      return name === key.name;
    case CONFIG_MAPS.kind:
      return name === recordName(key.name);
    case CONTROL_PLANES.kind:
      return true;
    // Under an EtcdMaintenance, it need not have the label that `--watch-filter` makes the watcher select by.
    case KUBEADM_CONTROL_PLANES.kind: {
      const object = found as KubeObject | undefined;
      if (name === undefined) return true;
      return object !== undefined && clusterNameOf(object) === key.name && passesWatchFilter([object], watchFilter);
    }
    case MACHINES.kind:
      return selection.labelSelector === `${LABEL.clusterName}=${key.name}`;
    // One that is missing may be created without the label.
    case SECRETS.kind:
      return name !== undefined && found?.metadata.labels?.[LABEL.clusterName] === key.name;
    case ETCD_CLUSTERS.kind:
    case ETCD_MAINTENANCES.kind:
    case ETCD_BACKUPS.kind:
    case ETCD_RESTORES.kind:
      return selection.fieldSelector === `spec.clusterName=${key.name}`;
    default:
      return false;
  }
}

/** No decision depends on a machine's bootstrap data, and no cache keeps it. */
export function isBootstrapData(object: Answer[number]): boolean {
  const { data = {} } = object as Secret;
  return 'format' in data && 'value' in data;
}
