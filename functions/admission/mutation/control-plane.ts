import { withEndpoints, type ControlPlane } from '../../../lib/api/control-plane.ts';
import type { EtcdCluster } from '../../../lib/api/etcd-cluster.ts';
import { ANNOTATION, HOLD } from '../../../lib/api/names.ts';
import { ensureAnnotation, markIfArriving } from './annotations.ts';
import { defaultControlPlane, withEtcdReference } from './defaults.ts';
import { admittedEndpoints, needsHold } from './handshake.ts';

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
