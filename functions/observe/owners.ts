import { CLUSTERS, type Cluster } from '../../lib/api/cluster-api.ts';
import type { ClusterKey } from '../../lib/api/cluster-key.ts';
import { CONTROL_PLANES } from '../../lib/api/control-plane.ts';
import { ETCD_CLUSTERS, type EtcdCluster } from '../../lib/api/etcd-cluster.ts';
import {
  etcdClusterNameOf,
  KUBEADM_CONTROL_PLANES,
  type AnyControlPlane,
  type KubeadmControlPlane,
} from '../../lib/api/kubeadm-control-plane.ts';
import { FINALIZER, LABEL } from '../../lib/api/names.ts';
import { emptyIfNotInstalled, type KubeApi } from '../../lib/kube/api.ts';
import { isDeleting } from '../../lib/kube/objects.ts';
import { clusterNameOf, controlPlaneNamedBy } from '../model/world.ts';

/** The control plane that the Cluster names. Otherwise, one that is waiting for this Cluster or has outlived it. */
export async function findControlPlane(
  kube: KubeApi,
  key: ClusterKey,
  cluster: Cluster | undefined,
): Promise<AnyControlPlane | undefined> {
  const { namespace } = key;
  const name = controlPlaneNamedBy(cluster);
  const named = name === undefined ? undefined : await kube.get(CONTROL_PLANES, { namespace, name });
  if (named) return belongsTo(named, key) ? named : undefined;
  const kubeadm = await findKubeadmControlPlane(kube, key, cluster);
  const all = await kube.list(CONTROL_PLANES, { namespace });
  const unnamed = all.find((controlPlane) => clusterNameOf(controlPlane) === key.name);
  // A ControlPlane that is being deleted has to let go of its Machines before a KubeadmControlPlane can have them.
  if (unnamed && isDeleting(unnamed) && unnamed.metadata.finalizers?.includes(FINALIZER)) return unnamed;
  return etcdClusterNameOf(kubeadm) === undefined ? unnamed : kubeadm;
}

/** A Cluster whose manifest was copied may still name the control plane of the original. */
function belongsTo({ metadata }: AnyControlPlane, key: ClusterKey): boolean {
  const owners = metadata.ownerReferences?.filter(({ kind }) => kind === CLUSTERS.kind) ?? [];
  return owners.length === 0 || owners.some(({ name }) => name === key.name);
}

async function findKubeadmControlPlane(
  kube: KubeApi,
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
export async function findEtcdClusters(
  kube: KubeApi,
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
