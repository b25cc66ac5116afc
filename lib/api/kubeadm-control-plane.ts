import { resource } from '../kube/resources.ts';
import { specEndpoints, withEndpoints, type ControlPlane } from './control-plane.ts';
import { LABEL } from './names.ts';

/** Cluster API's own control plane. The fields that Quorate reads are where a ControlPlane has them. */
export type KubeadmControlPlane = ControlPlane;

export const KUBEADM_CONTROL_PLANES = resource<KubeadmControlPlane>(
  'controlplane.cluster.x-k8s.io/v1beta2',
  'KubeadmControlPlane',
);

/** Its schema wants an endpoint from the start. No name under `.invalid` ever resolves. */
export const PLACEHOLDER_ENDPOINT = 'https://waiting-for-etcd.invalid:2379';

export const isKubeadm = (object: { kind: string } | undefined): boolean =>
  object?.kind === KUBEADM_CONTROL_PLANES.kind;

/** The ControlPlane that it amounts to in the handshake, if it has opted in. This is for reading, never for storing. */
export function asControlPlane(kubeadm: KubeadmControlPlane | undefined): ControlPlane | undefined {
  const name = kubeadm?.metadata.labels?.[LABEL.usesEtcd];
  if (!kubeadm || name === undefined) return undefined;
  const endpoints = specEndpoints(kubeadm.spec).filter((endpoint) => endpoint !== PLACEHOLDER_ENDPOINT);
  const external = kubeadm.spec.kubeadmConfigSpec?.clusterConfiguration?.etcd?.external !== undefined;
  // One with stacked etcd was labelled behind the webhook's back, and must not be given other data.
  if (!external) return undefined;
  return { ...kubeadm, spec: { ...withEndpoints(kubeadm.spec, endpoints), etcdClusterRef: { name } } };
}
