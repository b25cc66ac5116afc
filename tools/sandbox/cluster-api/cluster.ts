import type { Cluster } from '../../../lib/api/cluster-api.ts';
import { isDeleting, isOwnedBy, type Condition } from '../../../lib/kube/objects.ts';
import { condition, mirror, withConditions } from '../control/conditions.ts';
import type { Outcome } from '../control/controller.ts';
import { isControlPlane, isPaused, takeControl } from '../control/ownership.ts';
import { machinesOf, referenced, type Stores } from '../control/stores.ts';
import { deleteReferenced, unreported } from './references.ts';

const FINALIZER = 'cluster.cluster.x-k8s.io';

export async function reconcileCluster(stores: Stores, seen: Cluster): Promise<Outcome> {
  const { clusters } = stores;
  const cluster = await clusters.addFinalizer(seen, FINALIZER);
  if (isPaused(cluster, cluster)) {
    const conditions = withConditions(cluster, condition('Paused', true, 'Paused'));
    await clusters.setStatus(cluster, { ...cluster.status, conditions });
  } else if (isDeleting(cluster)) {
    const waiting = await deleteDescendants(stores, cluster);
    if (waiting) await clusters.setStatus(cluster, statusOf(stores, cluster, waiting));
    else await clusters.removeFinalizer(cluster, FINALIZER);
  } else {
    const linked = await linkInfrastructure(stores, cluster);
    await clusters.setStatus(linked, statusOf(stores, linked, condition('Deleting', false, 'NotDeleting')));
    const controlPlane = referenced(stores.controlPlanes, cluster, cluster.spec?.controlPlaneRef);
    if (controlPlane) await takeControl(stores.controlPlanes, controlPlane, cluster, cluster.metadata.name);
  }
  return undefined;
}

async function linkInfrastructure(stores: Stores, cluster: Cluster): Promise<Cluster> {
  const infrastructure = referenced(stores.localClusters, cluster, cluster.spec?.infrastructureRef);
  if (!infrastructure) return cluster;
  const { spec, status } = await takeControl(stores.localClusters, infrastructure, cluster, cluster.metadata.name);
  if (!status?.initialization?.provisioned || cluster.spec?.controlPlaneEndpoint?.host) return cluster;
  return stores.clusters.patch(cluster, { spec: { controlPlaneEndpoint: spec?.controlPlaneEndpoint } });
}

function statusOf(stores: Stores, cluster: Cluster, deleting: Condition): NonNullable<Cluster['status']> {
  const { infrastructureRef, controlPlaneRef, controlPlaneEndpoint } = cluster.spec ?? {};
  const infrastructure = referenced(stores.localClusters, cluster, infrastructureRef);
  const controlPlane = referenced(stores.controlPlanes, cluster, controlPlaneRef);
  // Neither initialization flag ever goes back to false.
  const before = cluster.status?.initialization;
  const provisioned =
    before?.infrastructureProvisioned === true ||
    (infrastructure?.status?.initialization?.provisioned === true && controlPlaneEndpoint?.host !== undefined);
  const initialized =
    before?.controlPlaneInitialized === true ||
    (controlPlaneRef
      ? controlPlane?.status?.initialization?.controlPlaneInitialized === true
      : machinesOf(stores, cluster).some((machine) => isControlPlane(machine) && machine.status?.nodeRef));
  return {
    phase: isDeleting(cluster) ? 'Deleting' : provisioned ? 'Provisioned' : 'Provisioning',
    initialization: { infrastructureProvisioned: provisioned, controlPlaneInitialized: initialized },
    failureDomains: infrastructure?.status?.failureDomains,
    conditions: withConditions(
      cluster,
      mirror(
        infrastructure,
        'Ready',
        unreported('InfrastructureReady', stores.localClusters, infrastructureRef, infrastructure),
      ),
      mirror(
        controlPlane,
        'Available',
        unreported('ControlPlaneAvailable', stores.controlPlanes, controlPlaneRef, controlPlane),
      ),
      condition('ControlPlaneInitialized', initialized, initialized ? 'Initialized' : 'NotInitialized'),
      condition('Paused', false, 'NotPaused'),
      deleting,
    ),
  };
}

/** Deletes the workers, then the control plane, then the infrastructure. Returns a condition while any is left. */
async function deleteDescendants(stores: Stores, cluster: Cluster): Promise<Condition | undefined> {
  const { controlPlaneRef, infrastructureRef } = cluster.spec ?? {};
  const waiting = (reason: string, message?: string): Condition => condition('Deleting', true, reason, message);
  // Any Machine without the control-plane label is a worker to Cluster API, an etcd Machine too.
  const machines = machinesOf(stores, cluster).filter((machine) => !controlPlaneRef || !isControlPlane(machine));
  if (machines.length > 0) {
    const owned = machines.filter((machine) => isOwnedBy(machine, cluster));
    await Promise.all(owned.map((machine) => stores.machines.delete(machine)));
    const names = machines.map(({ metadata }) => metadata.name).sort();
    return waiting('WaitingForWorkersDeletion', `Machines: ${names.join(', ')}`);
  }
  if (!(await deleteReferenced(stores.controlPlanes, cluster, controlPlaneRef))) {
    return waiting('WaitingForControlPlaneDeletion');
  }
  if (!(await deleteReferenced(stores.localClusters, cluster, infrastructureRef))) {
    return waiting('WaitingForInfrastructureDeletion');
  }
  return undefined;
}
