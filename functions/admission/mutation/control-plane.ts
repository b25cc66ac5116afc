import { specEndpoints, withEndpoints, type ControlPlane } from '../../../lib/api/control-plane.ts';
import type { EtcdCluster } from '../../../lib/api/etcd-cluster.ts';
import type { AnyControlPlane } from '../../../lib/api/kubeadm-control-plane.ts';
import { ANNOTATION, FINALIZER, HOLD } from '../../../lib/api/names.ts';
import { sameEndpoints } from '../../../lib/etcd/endpoints.ts';
import { hasAnnotation, isDeleting } from '../../../lib/kube/objects.ts';
import { ensureAnnotation, markIfArriving } from './annotations.ts';
import { defaultControlPlane, withEtcdReference } from './defaults.ts';

// A control plane's controller adds its finalizer, so one that is created with it is being moved or restored.
const FINALIZERS = [FINALIZER, 'kubeadm.controlplane.cluster.x-k8s.io'];

/** `etcd` is the EtcdCluster that the written object names, if it exists and could be read. */
export function mutateControlPlane(
  given: ControlPlane,
  stored: ControlPlane | undefined,
  etcd: EtcdCluster | undefined,
): ControlPlane {
  const written = markIfArriving(withEtcdReference(given), stored);
  const spec = defaultControlPlane(written.spec);
  if (!spec.etcdClusterRef) return { ...written, spec };
  const mutated = { ...written, spec: withEndpoints(spec, admittedEndpoints(written, stored, etcd)) };
  return needsHold(written, stored, etcd) ? ensureAnnotation(mutated, ANNOTATION.paused, HOLD) : mutated;
}

/** The etcd endpoints to store: the written ones if the EtcdCluster has published them, and otherwise the stored ones. */
export function admittedEndpoints(written: ControlPlane, stored?: ControlPlane, etcd?: EtcdCluster): string[] {
  const wanted = specEndpoints(written.spec);
  const published = wanted.length > 0 && sameEndpoints(wanted, etcd?.status?.endpoints ?? []);
  const gainsReference = stored !== undefined && !stored.spec.etcdClusterRef && isClientOf(stored, etcd);
  if (published && !gainsReference && !hasAnnotation(etcd, ANNOTATION.upgrading)) return wanted;
  // After a move or a restore, the machines already use these endpoints, and the EtcdCluster has no status yet to
  // compare them with.
  if (!stored && written.metadata.finalizers?.some((name) => FINALIZERS.includes(name))) return wanted;
  // If the reference changed, the stored endpoints belong to another etcd and must not be kept.
  const sameEtcd = stored !== undefined && stored.spec.etcdClusterRef?.name === written.spec.etcdClusterRef?.name;
  return stored && (sameEtcd || gainsReference) ? specEndpoints(stored.spec) : [];
}

/** Whether the control plane's API servers already use this etcd, as they do when the EtcdCluster has adopted it. */
export function isClientOf({ spec }: AnyControlPlane, etcd: EtcdCluster | undefined): boolean {
  const known = [...(etcd?.status?.endpoints ?? []), ...(etcd?.status?.members ?? []).map(({ endpoint }) => endpoint)];
  return specEndpoints(spec).some((endpoint) => known.includes(endpoint));
}

/** The hold keeps the control plane from rolling out while etcd's members are being replaced. */
export function needsHold(written: AnyControlPlane, stored?: AnyControlPlane, etcd?: EtcdCluster): boolean {
  return (
    hasAnnotation(etcd, ANNOTATION.upgrading) &&
    !hasAnnotation(written, ANNOTATION.manualOrchestration) &&
    !isDeleting(stored ?? written)
  );
}
