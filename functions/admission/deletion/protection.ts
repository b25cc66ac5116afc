import { CLUSTERS } from '../../../lib/api/cluster-api.ts';
import type { ControlPlane } from '../../../lib/api/control-plane.ts';
import type { EtcdCluster } from '../../../lib/api/etcd-cluster.ts';
import { etcdClusterNameOf, etcdEndpointsOf, type AnyControlPlane } from '../../../lib/api/kubeadm-control-plane.ts';
import { ANNOTATION } from '../../../lib/api/names.ts';
import { clientUrl } from '../../../lib/etcd/endpoints.ts';
import { hasAnnotation, isDeleting, isOwnedBy, type KubeObject } from '../../../lib/kube/objects.ts';
import type { ValidationError } from '../review/validation-error.ts';
import type { ClusterObjects } from '../review/lookup.ts';
import { machinesOf } from '../review/affected-machines.ts';

/** Refuses the deletion of a ControlPlane or an EtcdCluster that a live cluster depends on. */

const UNCHECKED = "may belong to a running cluster, and Quorate can't check that just now. Try again.";

/** `propagation` is the deletion's own policy: `Background`, `Foreground` or `Orphan`. */
export function deletionErrors(
  object: ControlPlane | EtcdCluster,
  related?: ClusterObjects,
  propagation?: string,
): ValidationError[] {
  if (isDeleting(object) || hasAnnotation(object, ANNOTATION.deleteForMove)) return [];
  if (related && isOwnerGoneOrDeleting(object, related)) return [];
  const orphans = object.spec.deletionPolicy === 'Orphan' || propagation === 'Orphan';
  const advice = orphans
    ? orphaningProblems(object, related, propagation)
    : object.kind === 'EtcdCluster'
      ? etcdInUseProblems(object, related)
      : liveClusterProblems(object, related);
  return advice.map((each) => ({ field: 'metadata.name', value: object.metadata.name, advice: each }));
}

function isOwnerGoneOrDeleting(object: KubeObject, { namespace, cluster }: ClusterObjects): boolean {
  if (!namespace || isDeleting(namespace) || !cluster || isDeleting(cluster)) return true;
  // The garbage collector may get to the object only after a new Cluster has taken its owner's name.
  const owners = object.metadata.ownerReferences?.filter(({ kind }) => kind === CLUSTERS.kind) ?? [];
  return owners.length > 0 && owners.every(({ uid }) => uid !== cluster.metadata.uid);
}

function orphaningProblems(object: KubeObject, related: ClusterObjects | undefined, propagation?: string): string[] {
  if (propagation === 'Foreground')
    return [
      'has deletionPolicy Orphan, and a foreground deletion would delete its Machines all the same. Delete it with --cascade=background.',
    ];
  const deleting = related?.machines.filter(
    (machine) => isOwnedBy(machine, object) && isDeleting(machine) && hasAnnotation(machine, ANNOTATION.memberHook),
  );
  return (deleting ?? []).map(
    ({ metadata }) =>
      `is still removing the etcd member of the Machine ${metadata.name}. Wait until that Machine is gone.`,
  );
}

function etcdInUseProblems(etcd: EtcdCluster, related: ClusterObjects | undefined): string[] {
  if (!related) return [UNCHECKED];
  const { controlPlanes, machines } = related;
  // An EtcdCluster that has not yet adopted its etcd has no Machines, so deleting it destroys no member.
  const own = machinesOf(etcd, machines);
  const members = own.length > 0 ? (etcd.status?.members ?? []) : [];
  // Use the Machines' addresses too, because status may have been wiped, and lists no members while none answers.
  const addresses = own.flatMap(({ status }) => status?.addresses ?? []);
  const endpoints = [...members.map(({ endpoint }) => endpoint), ...addresses.map(({ address }) => clientUrl(address))];
  const uses = (plane: AnyControlPlane): boolean =>
    etcdClusterNameOf(plane) === etcd.metadata.name ||
    etcdEndpointsOf(plane).some((endpoint) => endpoints.includes(endpoint));
  const keepsMachines = (plane: AnyControlPlane): boolean =>
    !isDeleting(plane) || (plane.kind === 'ControlPlane' && plane.spec.deletionPolicy === 'Orphan');
  return controlPlanes
    .filter((plane) => uses(plane) && keepsMachines(plane) && machinesOf(plane, machines).length > 0)
    .map(
      ({ kind, metadata }) =>
        `holds the data of the ${kind} ${metadata.name}, which has machines. ` +
        `Delete the Cluster ${etcd.spec.clusterName} instead, or set spec.deletionPolicy to Orphan to leave etcd running.`,
    );
}

/** A GitOps tool that prunes objects must not destroy the API servers of a live cluster by accident. */
function liveClusterProblems(plane: ControlPlane, related: ClusterObjects | undefined): string[] {
  if (hasAnnotation(plane, ANNOTATION.confirmDeletion)) return [];
  if (!related) return [UNCHECKED];
  if (!related.machines.some((machine) => isOwnedBy(machine, plane))) return [];
  return [
    `runs the live Cluster ${related.cluster?.metadata.name}. Delete the Cluster instead; or set spec.deletionPolicy to ` +
      `Orphan to leave its machines running; or add the annotation ${ANNOTATION.confirmDeletion} to destroy them.`,
  ];
}
