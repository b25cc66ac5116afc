import { CLUSTERS, type Cluster, type Machine } from '../../lib/api/cluster-api.ts';
import type { ControlPlane } from '../../lib/api/control-plane.ts';
import type { EtcdCluster } from '../../lib/api/etcd-cluster.ts';
import { ANNOTATION } from '../../lib/api/names.ts';
import { isDeleting, type KubeObject } from '../../lib/kube/objects.ts';
import { hasAnnotation } from './annotations.ts';
import type { Fault } from './faults.ts';
import { fleetOf } from './fleet.ts';

export interface Surroundings {
  namespace?: KubeObject;
  cluster?: Cluster;
  controlPlanes: ControlPlane[];
  /** Those of the EtcdCluster's Cluster. */
  machines: Machine[];
}

const UNCHECKED = 'Quorate could not check whether a control plane uses this etcd. Its machines stay while one does.';

export function deletionVerdict(etcd: EtcdCluster, around?: Surroundings): { faults: Fault[]; warnings?: string[] } {
  if (isDeleting(etcd) || hasAnnotation(etcd, ANNOTATION.deleteForMove)) return { faults: [] };
  if (!around) return { faults: [], warnings: [UNCHECKED] };
  if (goesWithItsOwner(etcd, around)) return { faults: [] };
  const { name } = etcd.metadata;
  const faults = around.controlPlanes
    .filter((plane) => plane.spec.etcdClusterRef?.name === name && !isDeleting(plane))
    .filter((plane) => fleetOf(plane, around.machines).own.length > 0)
    .map(({ kind, metadata }) => ({
      field: 'metadata.name',
      value: name,
      advice:
        `holds the data of the ${kind} ${metadata.name}, which has machines. ` +
        `Delete the Cluster ${etcd.spec.clusterName} instead, or that ${kind} first.`,
    }));
  return { faults };
}

function goesWithItsOwner(etcd: EtcdCluster, { namespace, cluster }: Surroundings): boolean {
  if (!namespace || isDeleting(namespace) || !cluster || isDeleting(cluster)) return true;
  // The garbage collector may come after a new Cluster has taken the old one's name.
  const owners = etcd.metadata.ownerReferences?.filter(({ kind }) => kind === CLUSTERS.kind) ?? [];
  return owners.length > 0 && owners.every(({ uid }) => uid !== cluster.metadata.uid);
}
