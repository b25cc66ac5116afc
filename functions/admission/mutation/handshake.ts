import type { EtcdCluster } from '../../../lib/api/etcd-cluster.ts';
import { etcdClusterNameOf, etcdEndpointsOf, type AnyControlPlane } from '../../../lib/api/kubeadm-control-plane.ts';
import { ANNOTATION, FINALIZER } from '../../../lib/api/names.ts';
import { sameEndpoints } from '../../../lib/etcd/endpoints.ts';
import { STABLE_ENDPOINTS } from '../../../lib/etcd/member-list.ts';
import { hasAnnotation, isDeleting } from '../../../lib/kube/objects.ts';
import { hasStableSpec } from '../../model/forwarders.ts';
import { clusterNameOf } from '../../model/world.ts';

/** The webhook's part in the handshake with an EtcdCluster. It is the same for both kinds of control plane. */

// A control plane's controller adds its finalizer, so one that is created with it is being moved or restored.
const FINALIZERS = [FINALIZER, 'kubeadm.controlplane.cluster.x-k8s.io'];

/** The etcd endpoints to store: the written ones if the EtcdCluster has published them, and otherwise the stored ones. */
export function admittedEndpoints(written: AnyControlPlane, stored?: AnyControlPlane, etcd?: EtcdCluster): string[] {
  const wanted = etcdEndpointsOf(written);
  const published = offeredEndpoints(stored, etcd).some((offered) => sameEndpoints(wanted, offered));
  const gainsReference = stored !== undefined && etcdClusterNameOf(stored) === undefined && isClientOf(stored, etcd);
  if (published && !gainsReference && !hasAnnotation(etcd, ANNOTATION.upgrading)) return wanted;
  // After a move or a restore, the machines already use these endpoints, and the EtcdCluster has no status yet to
  // compare them with.
  if (!stored && written.metadata.finalizers?.some((name) => FINALIZERS.includes(name))) return wanted;
  // If the reference changed, the stored endpoints belong to another etcd and must not be kept.
  const sameEtcd = etcdClusterNameOf(stored) === etcdClusterNameOf(written);
  return sameEtcd || gainsReference ? etcdEndpointsOf(stored) : [];
}

/** In `Stable` mode, a control plane may follow the members' own addresses only until it has changed over. */
function offeredEndpoints(stored: AnyControlPlane | undefined, etcd: EtcdCluster | undefined): (readonly string[])[] {
  const published = etcd?.status?.endpoints ?? [];
  const direct = published.length > 0 ? [published] : [];
  // A change to `Direct` waits for as long as Quorate reaches the members only through the forwarders.
  if (etcd?.spec.endpointMode !== 'Stable' && etcd?.status?.access !== 'PortForward') return direct;
  return hasStableSpec({ controlPlane: stored }) ? [STABLE_ENDPOINTS] : [STABLE_ENDPOINTS, ...direct];
}

/** Whether the control plane's API servers already use this etcd, as they do when the EtcdCluster has adopted it. */
export function isClientOf(controlPlane: AnyControlPlane, etcd: EtcdCluster | undefined): boolean {
  // The stable endpoints name no member. They lead to the etcd that this Cluster had, which only an adoption takes over.
  if (hasStableSpec({ controlPlane }))
    return etcd?.spec.adopt !== undefined && etcd.spec.clusterName === clusterNameOf(controlPlane);
  const known = [...(etcd?.status?.endpoints ?? []), ...(etcd?.status?.members ?? []).map(({ endpoint }) => endpoint)];
  return etcdEndpointsOf(controlPlane).some((endpoint) => known.includes(endpoint));
}

/** The hold keeps the control plane from rolling out while etcd's members are being replaced. */
export function needsHold(written: AnyControlPlane, stored?: AnyControlPlane, etcd?: EtcdCluster): boolean {
  return (
    hasAnnotation(etcd, ANNOTATION.upgrading) &&
    !hasAnnotation(written, ANNOTATION.manualOrchestration) &&
    !isDeleting(stored ?? written) &&
    !canRollBesideEtcd(written, stored, etcd)
  );
}

/**
 * With stable endpoints, only a new version of Kubernetes may have to wait for etcd. An edit of the EtcdCluster can get
 * `upgrading` for a moment without need, which must not pause a control plane that is written at that moment.
 */
function canRollBesideEtcd(written: AnyControlPlane, stored?: AnyControlPlane, etcd?: EtcdCluster): boolean {
  return (
    etcd?.spec.endpointMode === 'Stable' &&
    hasStableSpec({ controlPlane: stored }) &&
    !hasAnnotation(stored, ANNOTATION.paused) &&
    written.spec.version === stored?.spec.version
  );
}
