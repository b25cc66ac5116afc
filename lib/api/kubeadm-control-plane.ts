import type { KubeObject } from '../kube/objects.ts';
import { resource } from '../kube/resources.ts';
import {
  etcdMode,
  specEndpoints,
  type ControlPlane,
  type ControlPlaneSpec,
  type ControlPlaneStatus,
  type EtcdMode,
} from './control-plane.ts';
import { LABEL } from './names.ts';

/** Cluster API's own control plane, as far as Quorate reads it. */
export interface KubeadmControlPlane extends KubeObject {
  kind: 'KubeadmControlPlane';
  spec: Pick<
    ControlPlaneSpec,
    'replicas' | 'version' | 'machineTemplate' | 'machineNaming' | 'kubeadmConfigSpec' | 'rollout' | 'remediation'
  >;
  status?: ControlPlaneStatus;
}

export type AnyControlPlane = ControlPlane | KubeadmControlPlane;

export const KUBEADM_CONTROL_PLANES = resource<KubeadmControlPlane>(
  'controlplane.cluster.x-k8s.io/v1beta2',
  'KubeadmControlPlane',
);

/** A KubeadmControlPlane's schema requires an endpoint before etcd has one. No name under `.invalid` ever resolves. */
export const PLACEHOLDER_ENDPOINT = 'https://waiting-for-etcd.invalid:2379';

export const isKubeadm = (object: { kind: string } | undefined): object is KubeadmControlPlane =>
  object?.kind === KUBEADM_CONTROL_PLANES.kind;

/** The name of the EtcdCluster that a control plane uses. A KubeadmControlPlane opts in to one with a label. */
export function etcdClusterNameOf(controlPlane: AnyControlPlane | undefined): string | undefined {
  if (!isKubeadm(controlPlane)) return controlPlane?.spec.etcdClusterRef?.name;
  // A KubeadmControlPlane with stacked etcd can only have got the label by bypassing the webhook. It must not be
  // pointed at other data.
  return etcdMode(controlPlane.spec) === 'stacked' ? undefined : controlPlane.metadata.labels?.[LABEL.usesEtcd];
}

export const etcdModeOf = (controlPlane: AnyControlPlane): EtcdMode =>
  etcdClusterNameOf(controlPlane) === undefined ? etcdMode(controlPlane.spec) : 'managed';

/** The external etcd endpoints in a control plane's spec, without the placeholder. */
export function etcdEndpointsOf(controlPlane: AnyControlPlane | undefined): string[] {
  const endpoints = controlPlane ? specEndpoints(controlPlane.spec) : [];
  return isKubeadm(controlPlane) ? endpoints.filter((endpoint) => endpoint !== PLACEHOLDER_ENDPOINT) : endpoints;
}
