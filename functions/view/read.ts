import { MACHINES } from '../../lib/api/cluster-api.ts';
import { CONTROL_PLANES } from '../../lib/api/control-plane.ts';
import { ETCD_CLUSTERS } from '../../lib/api/etcd-cluster.ts';
import { ETCD_MAINTENANCES } from '../../lib/api/etcd-maintenance.ts';
import { KUBEADM_CONTROL_PLANES } from '../../lib/api/kubeadm-control-plane.ts';
import { LABEL } from '../../lib/api/names.ts';
import { emptyIfNotInstalled, type KubeApi } from '../../lib/kube/api.ts';
import type { Resource } from '../../lib/kube/resources.ts';
import type { Staleness } from '../status/staleness.ts';
import type { ClusterView } from './cluster-view.ts';
import { keyOf, viewsOf, type Viewed } from './view.ts';

export interface ViewSource {
  resource: Resource<Viewed>;
  labelSelector?: string;
  /** Its CRD need not be installed. */
  optional?: true;
}

/** The objects that a view is made from. The selectors leave out worker nodes, which may be most of the Machines. */
export const VIEW_SOURCES: readonly ViewSource[] = [
  { resource: CONTROL_PLANES },
  { resource: KUBEADM_CONTROL_PLANES, optional: true },
  { resource: ETCD_CLUSTERS },
  { resource: ETCD_MAINTENANCES },
  { resource: MACHINES, labelSelector: LABEL.controlPlane },
  { resource: MACHINES, labelSelector: LABEL.etcdCluster },
];

/** Sorted by state, worst first. `name` is the name of a Cluster. Without `namespace`, it reads all namespaces. */
export async function readViews(
  kube: KubeApi,
  { namespace, name }: { namespace?: string; name?: string } = {},
  overdue?: Staleness,
): Promise<ClusterView[]> {
  const lists = VIEW_SOURCES.map(({ resource, labelSelector, optional }) => {
    const list = kube.list(resource, { namespace, labelSelector });
    return optional ? list.catch(emptyIfNotInstalled) : list;
  });
  const objects = (await Promise.all(lists)).flat();
  return viewsOf(
    objects.filter((object) => name === undefined || keyOf(object).name === name),
    overdue,
  );
}
