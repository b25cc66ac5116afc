import { CLUSTERS, type Cluster, type Machine } from '../../../lib/api/cluster-api.ts';
import { specEndpoints, type ControlPlane } from '../../../lib/api/control-plane.ts';
import type { EtcdCluster } from '../../../lib/api/etcd-cluster.ts';
import { ANNOTATION } from '../../../lib/api/names.ts';
import { clientUrl } from '../../../lib/etcd/endpoints.ts';
import { hasAnnotation, isDeleting, isOwnedBy, type KubeObject } from '../../../lib/kube/objects.ts';
import { isEtcdCluster } from '../../build/machine-metadata.ts';
import type { ValidationError } from '../review/validation-error.ts';
import { affectedMachines } from '../review/affected-machines.ts';

export interface ClusterObjects {
  namespace?: KubeObject;
  cluster?: Cluster;
  controlPlanes: ControlPlane[];
  /** Those of the object's Cluster. */
  machines: Machine[];
}

const UNCHECKED = "may serve a live cluster, and Quorate can't check that just now. Try again.";

/** `propagation` is the deletion's own policy: `Background`, `Foreground` or `Orphan`. */
export function deletionErrors(
  object: ControlPlane | EtcdCluster,
  related?: ClusterObjects,
  propagation?: string,
): ValidationError[] {
  if (isDeleting(object) || hasAnnotation(object, ANNOTATION.deleteForMove)) return [];
  if (related && goesWithItsOwner(object, related)) return [];
  const orphans = object.spec.deletionPolicy === 'Orphan' || propagation === 'Orphan';
  const advice = orphans
    ? obstaclesToLeaving(object, related, propagation)
    : isEtcdCluster(object)
      ? usersOf(object, related)
      : obstaclesToDestroying(object, related);
  return advice.map((each) => ({ field: 'metadata.name', value: object.metadata.name, advice: each }));
}

function goesWithItsOwner(object: KubeObject, { namespace, cluster }: ClusterObjects): boolean {
  if (!namespace || isDeleting(namespace) || !cluster || isDeleting(cluster)) return true;
  // The garbage collector may come after a new Cluster has taken the old one's name.
  const owners = object.metadata.ownerReferences?.filter(({ kind }) => kind === CLUSTERS.kind) ?? [];
  return owners.length > 0 && owners.every(({ uid }) => uid !== cluster.metadata.uid);
}

function obstaclesToLeaving(object: KubeObject, related: ClusterObjects | undefined, propagation?: string): string[] {
  if (propagation === 'Foreground')
    return [
      'has deletionPolicy Orphan, and a foreground deletion would delete its Machines all the same. Delete it in the background.',
    ];
  const going = related?.machines.filter(
    (machine) => isOwnedBy(machine, object) && isDeleting(machine) && hasAnnotation(machine, ANNOTATION.memberHook),
  );
  return (going ?? []).map(
    ({ metadata }) => `is still removing the member of ${metadata.name}. Wait until that Machine is gone.`,
  );
}

function usersOf(etcd: EtcdCluster, related: ClusterObjects | undefined): string[] {
  if (!related) return [UNCHECKED];
  const { controlPlanes, machines } = related;
  // Before it has taken an etcd over, it has no machines to destroy.
  const { own } = affectedMachines(etcd, machines);
  const members = own.length > 0 ? (etcd.status?.members ?? []) : [];
  // Status may have been wiped, and lists no members while none answers.
  const addresses = own.flatMap(({ status }) => status?.addresses ?? []);
  const endpoints = [...members.map(({ endpoint }) => endpoint), ...addresses.map(({ address }) => clientUrl(address))];
  const uses = ({ spec }: ControlPlane): boolean =>
    spec.etcdClusterRef?.name === etcd.metadata.name ||
    specEndpoints(spec).some((endpoint) => endpoints.includes(endpoint));
  return controlPlanes
    .filter(
      (plane) =>
        uses(plane) &&
        (!isDeleting(plane) || plane.spec.deletionPolicy === 'Orphan') &&
        affectedMachines(plane, machines).own.length > 0,
    )
    .map(
      ({ kind, metadata }) =>
        `holds the data of the ${kind} ${metadata.name}, which has machines. ` +
        `Delete the Cluster ${etcd.spec.clusterName} instead, or set spec.deletionPolicy to Orphan to leave etcd running.`,
    );
}

/** A tool that prunes what its repository no longer lists must not take a live cluster's API servers along. */
function obstaclesToDestroying(plane: ControlPlane, related: ClusterObjects | undefined): string[] {
  if (hasAnnotation(plane, ANNOTATION.confirmDeletion)) return [];
  if (!related) return [UNCHECKED];
  if (!related.machines.some((machine) => isOwnedBy(machine, plane))) return [];
  return [
    `runs the live Cluster ${related.cluster?.metadata.name}. Delete the Cluster instead; or set spec.deletionPolicy to ` +
      `Orphan to leave its machines running; or add the annotation ${ANNOTATION.confirmDeletion} to destroy them.`,
  ];
}
