import { CLUSTERS, type Cluster } from '../../lib/api/cluster-api.ts';
import type { ClusterKey } from '../../lib/api/cluster-key.ts';
import { CONTROL_PLANES } from '../../lib/api/control-plane.ts';
import { ETCD_CLUSTERS, type EtcdCluster } from '../../lib/api/etcd-cluster.ts';
import { ETCD_MAINTENANCES, type EtcdMaintenance } from '../../lib/api/etcd-maintenance.ts';
import {
  etcdClusterNameOf,
  KUBEADM_CONTROL_PLANES,
  type AnyControlPlane,
  type KubeadmControlPlane,
} from '../../lib/api/kubeadm-control-plane.ts';
import { FINALIZER, LABEL } from '../../lib/api/names.ts';
import { passesWatchFilter } from '../../lib/api/watch-filter.ts';
import { emptyIfNotInstalled, type KubeApi } from '../../lib/kube/api.ts';
import { isDeleting } from '../../lib/kube/objects.ts';
import { chooseMaintenance } from '../model/maintenance.ts';
import { clusterNameOf, controlPlaneNamedBy, type World } from '../model/world.ts';

export type Owners = Pick<
  World,
  'controlPlane' | 'etcdCluster' | 'extraEtcdClusters' | 'maintenance' | 'unusedMaintenances'
>;

type Reader = Pick<KubeApi, 'get' | 'list'>;

interface Options {
  watchFilter?: string;
  /** An EtcdMaintenance that counts as if it had just been created. */
  proposed?: EtcdMaintenance;
}

/**
 * The objects through which Quorate manages a cluster. The control plane is read before the EtcdCluster, which people
 * write first, so that a new Kubernetes version is never seen without the change to etcd that went before it.
 */
export async function findOwners(
  kube: Reader,
  key: ClusterKey,
  cluster: Cluster | undefined,
  { watchFilter, proposed }: Options = {},
): Promise<Owners> {
  const [found, stored] = await Promise.all([
    findControlPlanes(kube, key, cluster),
    findMaintenances(kube, key, watchFilter),
  ]);
  const isNew = proposed && !stored.some(({ metadata }) => metadata.name === proposed.metadata.name);
  const maintenances = isNew ? [...stored, proposed] : stored;
  const [etcdCluster, ...extraEtcdClusters] = await findEtcdClusters(kube, key, found.controlPlane);
  const subject = { key, cluster, controlPlane: found.stock ?? found.controlPlane, etcdCluster };
  const chosen = chooseMaintenance(subject, maintenances);
  return {
    controlPlane: chosen.maintenance ? found.stock : found.controlPlane,
    etcdCluster,
    extraEtcdClusters,
    ...chosen,
  };
}

/** The one in charge is first: the one with Quorate's finalizer, else the oldest. */
async function findMaintenances(kube: Reader, key: ClusterKey, watchFilter?: string): Promise<EtcdMaintenance[]> {
  const selection = { namespace: key.namespace, fieldSelector: `spec.clusterName=${key.name}` };
  const all = await kube.list(ETCD_MAINTENANCES, selection).catch(emptyIfNotInstalled);
  const hasFinalizer = ({ metadata }: EtcdMaintenance): boolean => metadata.finalizers?.includes(FINALIZER) ?? false;
  const rank = (each: EtcdMaintenance): string => [hasFinalizer(each) ? 0 : 1, each.metadata.creationTimestamp].join();
  // Once Quorate has let go of a deleted one, it must not start on it again.
  return all
    .filter((each) => passesWatchFilter([each], watchFilter) && (!isDeleting(each) || hasFinalizer(each)))
    .toSorted((a, b) => rank(a).localeCompare(rank(b)));
}

/**
 * `controlPlane` is the one that the Cluster names. Otherwise it is one that is waiting for this Cluster or has outlived
 * it. `stock` is a KubeadmControlPlane that uses no EtcdCluster.
 */
export async function findControlPlanes(
  kube: Reader,
  key: ClusterKey,
  cluster: Cluster | undefined,
): Promise<{ controlPlane?: AnyControlPlane; stock?: KubeadmControlPlane }> {
  const { namespace } = key;
  const name = controlPlaneNamedBy(cluster);
  const named = name === undefined ? undefined : await kube.get(CONTROL_PLANES, { namespace, name });
  if (named) return belongsTo(named, key) ? { controlPlane: named } : {};
  const kubeadm = await findKubeadmControlPlane(kube, key, cluster);
  const all = await kube.list(CONTROL_PLANES, { namespace });
  const unnamed = all.find((controlPlane) => clusterNameOf(controlPlane) === key.name);
  // A ControlPlane that is being deleted has to let go of its Machines before a KubeadmControlPlane can have them.
  if (unnamed && isDeleting(unnamed) && unnamed.metadata.finalizers?.includes(FINALIZER))
    return { controlPlane: unnamed };
  return etcdClusterNameOf(kubeadm) === undefined
    ? { controlPlane: unnamed, stock: kubeadm }
    : { controlPlane: kubeadm };
}

/** A Cluster whose manifest was copied may still name the control plane of the original. */
function belongsTo({ metadata }: AnyControlPlane, key: ClusterKey): boolean {
  const owners = metadata.ownerReferences?.filter(({ kind }) => kind === CLUSTERS.kind) ?? [];
  return owners.length === 0 || owners.some(({ name }) => name === key.name);
}

async function findKubeadmControlPlane(
  kube: Reader,
  key: ClusterKey,
  cluster: Cluster | undefined,
): Promise<KubeadmControlPlane | undefined> {
  const { namespace } = key;
  const name = controlPlaneNamedBy(cluster, KUBEADM_CONTROL_PLANES);
  if (name !== undefined) {
    const named = await kube.get(KUBEADM_CONTROL_PLANES, { namespace, name });
    return named && belongsTo(named, key) ? named : undefined;
  }
  if (cluster) return undefined;
  const all = await kube
    .list(KUBEADM_CONTROL_PLANES, { namespace, labelSelector: LABEL.usesEtcd })
    .catch(emptyIfNotInstalled);
  return all.find((kubeadm) => clusterNameOf(kubeadm) === key.name);
}

/** The one in charge is first: the one with Quorate's finalizer, else the one that the control plane names, else the oldest. */
async function findEtcdClusters(
  kube: Reader,
  key: ClusterKey,
  controlPlane: AnyControlPlane | undefined,
): Promise<EtcdCluster[]> {
  const found = await kube.list(ETCD_CLUSTERS, {
    namespace: key.namespace,
    fieldSelector: `spec.clusterName=${key.name}`,
  });
  const rank = ({ metadata }: EtcdCluster): string =>
    [
      metadata.finalizers?.includes(FINALIZER) ? 0 : 1,
      metadata.name === etcdClusterNameOf(controlPlane) ? 0 : 1,
      metadata.creationTimestamp,
    ].join();
  return found.toSorted((a, b) => rank(a).localeCompare(rank(b)));
}
