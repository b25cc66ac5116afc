import { CONTROL_PLANES } from '../../lib/api/control-plane.ts';
import { ETCD_CLUSTERS, type EtcdCluster } from '../../lib/api/etcd-cluster.ts';
import { UserError } from '../../lib/errors.ts';
import type { KubeObject } from '../../lib/kube/objects.ts';
import { mutateControlPlane } from './mutate-control-plane.ts';
import { mutateEtcdCluster } from './mutate-etcd-cluster.ts';
import { patchResponse, verdictResponse, type AdmissionRequest, type AdmissionResponse } from './review.ts';
import { isControlPlane, isEtcdCluster } from './shapes.ts';
import { validateControlPlane } from './validate-control-plane.ts';
import { validateEtcdCluster } from './validate-etcd-cluster.ts';

interface Write<T> {
  written: T;
  stored: T | undefined;
}

/** The name of the EtcdCluster that `mutate` should be given. */
export function etcdClusterToRead(request: AdmissionRequest): string | undefined {
  return writeOf(request, CONTROL_PLANES.kind, isControlPlane)?.written.spec.etcdClusterRef?.name;
}

export function mutate(request: AdmissionRequest, etcd: EtcdCluster | undefined, now: number): AdmissionResponse {
  const plane = writeOf(request, CONTROL_PLANES.kind, isControlPlane);
  if (plane) return patchResponse(plane.written, mutateControlPlane(plane.written, plane.stored, etcd));
  const members = writeOf(request, ETCD_CLUSTERS.kind, isEtcdCluster);
  if (members) return patchResponse(members.written, mutateEtcdCluster(members.written, members.stored, now));
  // The schema check comes next, and says better what is wrong.
  return { allowed: true };
}

export function validate(request: AdmissionRequest): AdmissionResponse {
  const plane = writeOf(request, CONTROL_PLANES.kind, isControlPlane);
  if (plane?.written.metadata.name) return verdictResponse(validateControlPlane(plane.written, plane.stored));
  const members = writeOf(request, ETCD_CLUSTERS.kind, isEtcdCluster);
  if (members?.written.metadata.name) return verdictResponse(validateEtcdCluster(members.written, members.stored));
  throw new UserError(`request.object does not match the schema of ${request.kind.kind}.`);
}

function writeOf<T extends KubeObject>(
  request: AdmissionRequest,
  kind: string,
  hasShape: (object: unknown) => object is T,
): Write<T> | undefined {
  const { object, oldObject } = request;
  if (request.kind.kind !== kind || !hasShape(object)) return undefined;
  return { written: object, stored: hasShape(oldObject) ? oldObject : undefined };
}
