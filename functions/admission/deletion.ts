import { CLUSTERS, type Cluster, type Machine } from '../../lib/api/cluster-api.ts';
import { specEndpoints, type ControlPlane } from '../../lib/api/control-plane.ts';
import type { EtcdCluster } from '../../lib/api/etcd-cluster.ts';
import { ANNOTATION } from '../../lib/api/names.ts';
import { clientUrl } from '../../lib/etcd/endpoints.ts';
import { hasAnnotation, isDeleting, isOwnedBy, type KubeObject } from '../../lib/kube/objects.ts';
import { isEtcdCluster } from '../build/machine-metadata.ts';
import type { Fault } from './faults.ts';
import { fleetOf } from './fleet.ts';

export interface Surroundings {
  namespace?: KubeObject;
  cluster?: Cluster;
  controlPlanes: ControlPlane[];
  /** Those of the object's Cluster. */
  machines: Machine[];
}

const UNCHECKED = "may serve a live cluster, and Quorate can't check that just now. Try again.";

/** `propagation` is the deletion's own policy: `Background`, `Foreground` or `Orphan`. */
export function deletionFaults(
  object: ControlPlane | EtcdCluster,
  around?: Surroundings,
  propagation?: string,
): Fault[] {
  if (isDeleting(object) || hasAnnotation(object, ANNOTATION.deleteForMove)) return [];
  if (around && goesWithItsOwner(object, around)) return [];
  const orphans = object.spec.deletionPolicy === 'Orphan' || propagation === 'Orphan';
  const advice = orphans
    ? obstaclesToLeaving(object, around, propagation)
    : isEtcdCluster(object)
      ? usersOf(object, around)
      : obstaclesToDestroying(object, around);
  return advice.map((each) => ({ field: 'metadata.name', value: object.metadata.name, advice: each }));
}

function goesWithItsOwner(object: KubeObject, { namespace, cluster }: Surroundings): boolean {
  if (!namespace || isDeleting(namespace) || !cluster || isDeleting(cluster)) return true;
  // The garbage collector may come after a new Cluster has taken the old one's name.
  const owners = object.metadata.ownerReferences?.filter(({ kind }) => kind === CLUSTERS.kind) ?? [];
  return owners.length > 0 && owners.every(({ uid }) => uid !== cluster.metadata.uid);
}

function obstaclesToLeaving(object: KubeObject, around: Surroundings | undefined, propagation?: string): string[] {
  if (propagation === 'Foreground')
    return [
      'has deletionPolicy Orphan, and a foreground deletion would delete its Machines all the same. Delete it in the background.',
    ];
  const going = around?.machines.filter(
    (machine) => isOwnedBy(machine, object) && isDeleting(machine) && hasAnnotation(machine, ANNOTATION.memberHook),
  );
  return (going ?? []).map(
    ({ metadata }) => `is still removing the member of ${metadata.name}. Wait until that Machine is gone.`,
  );
}

function usersOf(etcd: EtcdCluster, around: Surroundings | undefined): string[] {
  if (!around) return [UNCHECKED];
  const { controlPlanes, machines } = around;
  // Before it has taken an etcd over, it has no machines to destroy.
  const { own } = fleetOf(etcd, machines);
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
        fleetOf(plane, machines).own.length > 0,
    )
    .map(
      ({ kind, metadata }) =>
        `holds the data of the ${kind} ${metadata.name}, which has machines. ` +
        `Delete the Cluster ${etcd.spec.clusterName} instead, or set spec.deletionPolicy to Orphan to leave etcd running.`,
    );
}

/** A tool that prunes what its repository no longer lists must not take a live cluster's API servers along. */
function obstaclesToDestroying(plane: ControlPlane, around: Surroundings | undefined): string[] {
  if (hasAnnotation(plane, ANNOTATION.confirmDeletion)) return [];
  if (!around) return [UNCHECKED];
  if (!around.machines.some((machine) => isOwnedBy(machine, plane))) return [];
  return [
    `runs the live Cluster ${around.cluster?.metadata.name}. Delete the Cluster instead; or set spec.deletionPolicy to ` +
      `Orphan to leave its machines running; or add the annotation ${ANNOTATION.confirmDeletion} to destroy them.`,
  ];
}
