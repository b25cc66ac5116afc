import { CLUSTERS, type Cluster } from '../../lib/api/cluster-api.ts';
import { CONTROL_PLANES, type ControlPlane } from '../../lib/api/control-plane.ts';
import { ETCD_CLUSTERS, type EtcdCluster } from '../../lib/api/etcd-cluster.ts';
import { asControlPlane, KUBEADM_CONTROL_PLANES } from '../../lib/api/kubeadm-control-plane.ts';
import { FINALIZER, LABEL } from '../../lib/api/names.ts';
import type { ClusterKey } from '../../lib/api/cluster-key.ts';
import { noneIfUnserved, type KubeApi } from '../../lib/kube/api.ts';
import { isDeleting, type KubeObject } from '../../lib/kube/objects.ts';
import type { Resource } from '../../lib/kube/resources.ts';

/** Cluster API labels a ControlPlane once a Cluster names it. Until then, its own name is the best guess. */
export function clusterNameOf(controlPlane: KubeObject): string {
  return controlPlane.metadata.labels?.[LABEL.clusterName] ?? controlPlane.metadata.name;
}

export function namesControlPlane(
  cluster: Cluster | undefined,
  { apiVersion, kind }: Resource<ControlPlane> = CONTROL_PLANES,
): string | undefined {
  const reference = cluster?.spec?.controlPlaneRef;
  return reference?.kind === kind && apiVersion.startsWith(`${reference.apiGroup}/`) ? reference.name : undefined;
}

/** The one that the Cluster names; else one that is waiting for this Cluster or has outlived it. */
export async function findControlPlane(
  kube: KubeApi,
  key: ClusterKey,
  cluster: Cluster | undefined,
): Promise<ControlPlane | undefined> {
  const { namespace } = key;
  const name = namesControlPlane(cluster);
  const named = name === undefined ? undefined : await kube.get(CONTROL_PLANES, { namespace, name });
  if (named) return unlessAnothers(named, key);
  const kubeadm = await findKubeadmControlPlane(kube, key, cluster);
  const all = await kube.list(CONTROL_PLANES, { namespace });
  const unnamed = all.find((controlPlane) => clusterNameOf(controlPlane) === key.name);
  // It has to let go of its Machines before a KubeadmControlPlane can have them.
  const isGoing = unnamed && isDeleting(unnamed) && unnamed.metadata.finalizers?.includes(FINALIZER);
  return isGoing ? unnamed : (kubeadm ?? unnamed);
}

/** A Cluster whose manifest was copied may still name the control plane of the original. */
function unlessAnothers(controlPlane: ControlPlane | undefined, key: ClusterKey): ControlPlane | undefined {
  const owners = controlPlane?.metadata.ownerReferences?.filter(({ kind }) => kind === CLUSTERS.kind) ?? [];
  return owners.length === 0 || owners.some(({ name }) => name === key.name) ? controlPlane : undefined;
}

async function findKubeadmControlPlane(
  kube: KubeApi,
  key: ClusterKey,
  cluster: Cluster | undefined,
): Promise<ControlPlane | undefined> {
  const { namespace } = key;
  const name = namesControlPlane(cluster, KUBEADM_CONTROL_PLANES);
  if (name !== undefined)
    return unlessAnothers(asControlPlane(await kube.get(KUBEADM_CONTROL_PLANES, { namespace, name })), key);
  if (cluster) return undefined;
  const all = await kube
    .list(KUBEADM_CONTROL_PLANES, { namespace, labelSelector: LABEL.usesEtcd })
    .catch(noneIfUnserved);
  return asControlPlane(all.find((kubeadm) => clusterNameOf(kubeadm) === key.name));
}

/** The one in charge comes first: that which Quorate has taken on, else that which the ControlPlane names, else the oldest. */
export async function findEtcdClusters(
  kube: KubeApi,
  key: ClusterKey,
  controlPlane: ControlPlane | undefined,
): Promise<EtcdCluster[]> {
  const found = await kube.list(ETCD_CLUSTERS, {
    namespace: key.namespace,
    fieldSelector: `spec.clusterName=${key.name}`,
  });
  const rank = ({ metadata }: EtcdCluster): string =>
    [
      metadata.finalizers?.includes(FINALIZER) ? 0 : 1,
      metadata.name === controlPlane?.spec.etcdClusterRef?.name ? 0 : 1,
      metadata.creationTimestamp,
    ].join();
  return found.toSorted((a, b) => rank(a).localeCompare(rank(b)));
}
