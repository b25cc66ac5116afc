import { textAt, textOf, type Mapping } from '../../lib/manifests/values.ts';

/** The kinds that a conversion reads, each as `group/Kind`. */

export const CLUSTER = 'cluster.x-k8s.io/Cluster';
export const CLUSTER_CLASS = 'cluster.x-k8s.io/ClusterClass';
export const KUBEADM_CONTROL_PLANE = 'controlplane.cluster.x-k8s.io/KubeadmControlPlane';
export const KUBEADM_TEMPLATE = 'controlplane.cluster.x-k8s.io/KubeadmControlPlaneTemplate';
export const ETCDADM_CLUSTER = 'etcdcluster.cluster.x-k8s.io/EtcdadmCluster';

/** The `group/Kind` of an object, or of a reference to one. */
export function kindOf(object: unknown): string {
  const group = textOf(textAt(object, ['apiGroup']) ?? textAt(object, ['apiVersion']))?.split('/')[0];
  return `${group}/${textOf(textAt(object, ['kind']))}`;
}

export const isV1beta1 = (object: unknown): boolean =>
  textOf(textAt(object, ['apiVersion']))?.endsWith('/v1beta1') ?? false;

/** Whether the object was exported from a cluster. */
export const isLive = (object: Mapping): boolean =>
  ['uid', 'resourceVersion'].some((key) => textAt(object, ['metadata', key]) !== undefined);
