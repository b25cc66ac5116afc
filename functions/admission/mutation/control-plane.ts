import { specEndpoints, withEndpoints, type ControlPlane } from '../../../lib/api/control-plane.ts';
import type { EtcdCluster } from '../../../lib/api/etcd-cluster.ts';
import { ANNOTATION, FINALIZER, HOLD } from '../../../lib/api/names.ts';
import { sameEndpoints } from '../../../lib/etcd/endpoints.ts';
import { hasAnnotation, isDeleting } from '../../../lib/kube/objects.ts';
import { ensureAnnotation } from './annotations.ts';
import { defaultControlPlane, withEtcdReference } from './defaults.ts';
import { markIfArriving } from '../review/moved-objects.ts';

// Each kind's controller adds its own, so an object that is created with one has lived elsewhere.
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

export function admittedEndpoints(written: ControlPlane, stored?: ControlPlane, etcd?: EtcdCluster): string[] {
  const wanted = specEndpoints(written.spec);
  const published = wanted.length > 0 && sameEndpoints(wanted, etcd?.status?.endpoints ?? []);
  const gainsReference = stored !== undefined && !stored.spec.etcdClusterRef && isClientOf(stored, etcd);
  if (published && !gainsReference && !hasAnnotation(etcd, ANNOTATION.upgrading)) return wanted;
  // A move or a restore: its machines run with these, and the EtcdCluster has no status yet to compare them with.
  if (!stored && written.metadata.finalizers?.some((name) => FINALIZERS.includes(name))) return wanted;
  // Endpoints that were stored for another etcd must not pass for this one's.
  const sameEtcd = stored !== undefined && stored.spec.etcdClusterRef?.name === written.spec.etcdClusterRef?.name;
  return stored && (sameEtcd || gainsReference) ? specEndpoints(stored.spec) : [];
}

/** Its API servers use this etcd already, as they do one that has been adopted. */
export function isClientOf({ spec }: ControlPlane, etcd: EtcdCluster | undefined): boolean {
  const known = [...(etcd?.status?.endpoints ?? []), ...(etcd?.status?.members ?? []).map(({ endpoint }) => endpoint)];
  return specEndpoints(spec).some((endpoint) => known.includes(endpoint));
}

export function needsHold(written: ControlPlane, stored?: ControlPlane, etcd?: EtcdCluster): boolean {
  return (
    hasAnnotation(etcd, ANNOTATION.upgrading) &&
    !hasAnnotation(written, ANNOTATION.manualOrchestration) &&
    !isDeleting(stored ?? written)
  );
}
