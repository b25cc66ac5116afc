import { isDeepStrictEqual } from 'node:util';
import { CONTROL_PLANES } from '../../lib/api/control-plane.ts';
import { ETCD_CLUSTERS } from '../../lib/api/etcd-cluster.ts';
import { ETCD_MAINTENANCES, type EtcdMaintenance } from '../../lib/api/etcd-maintenance.ts';
import { KUBEADM_CONTROL_PLANES } from '../../lib/api/kubeadm-control-plane.ts';
import { recordName } from '../../lib/api/names.ts';
import { KubeError, type KubeApi } from '../../lib/kube/api.ts';
import { findCondition } from '../../lib/kube/objects.ts';
import { prune } from '../../lib/kube/prune.ts';
import { CONFIG_MAPS, type Resource } from '../../lib/kube/resources.ts';
import { controlPlanePool, kubeadmPool } from '../model/api-server-pool.ts';
import { progressTypeOf, simpleCondition } from '../model/conditions.ts';
import { isStep, wait, type Decision } from '../model/decision.ts';
import { etcdPool } from '../model/etcd-pool.ts';
import type { PoolContext } from '../model/pool.ts';
import { reporterOf, type MachineOwner, type Reporter, type World } from '../model/world.ts';
import { hasChanged } from './changes.ts';
import { progressCondition, toConditions } from './conditions.ts';
import { controlPlaneStatus, etcdClusterStatus, kubeadmConditions, maintenanceStatus } from './status.ts';

/** Writes an object's status if that has changed, and gives the object as it then is. It is a compare-and-swap. */
export async function writeStatus(
  kube: KubeApi,
  context: PoolContext,
  decision: Decision,
  failure?: string,
): Promise<Reporter> {
  const { world, scope, owner, now } = context;
  const progress = progressCondition(reporterOf(context), decision, failure, world.record[scope].refused?.step);
  const ignored = failure === undefined && isBriefStep(context, decision) ? progress.type : undefined;
  switch (owner.kind) {
    case 'EtcdCluster': {
      const status = etcdClusterStatus(etcdPool(world, owner, now), progress);
      if (String(status.endpoints ?? []) !== String(owner.status?.endpoints ?? []))
        await requireCurrentRecord(kube, world);
      return replaceStatus(kube, ETCD_CLUSTERS, owner, status, ignored);
    }
    case 'ControlPlane': {
      const status = controlPlaneStatus(controlPlanePool(world, owner, now), progress);
      return replaceStatus(kube, CONTROL_PLANES, owner, status, ignored);
    }
    case 'KubeadmControlPlane': {
      if (world.maintenance) {
        const status = maintenanceStatus(kubeadmPool(world, owner, now), progress);
        return replaceStatus(kube, ETCD_MAINTENANCES, world.maintenance, status, ignored);
      }
      const conditions = kubeadmConditions(kubeadmPool(world, owner, now), progress);
      if (isDeepStrictEqual(conditions, owner.status?.conditions)) return owner;
      const patch = { metadata: { resourceVersion: owner.metadata.resourceVersion }, status: { conditions } };
      return kube.patch(KUBEADM_CONTROL_PLANES, owner.metadata, patch, 'status');
    }
  }
}

// Any other reason names a step or may ask something of a person, so it has to go as soon as it no longer holds.
const MAY_LINGER = /^(Reconciling|Machine(Booting|Joining|Deleting))$|^WaitingFor/;

/** A step is over in a moment and leaves an Event. So it is not worth a write to status, unless etcd refuses it. */
function isBriefStep(context: PoolContext, decision: Decision): boolean {
  const { world, scope } = context;
  const owner = reporterOf(context);
  const shown = findCondition(owner, progressTypeOf(owner));
  const isUnsettled = shown?.status === 'False' && shown.observedGeneration === owner.metadata.generation;
  return isStep(decision) && isUnsettled && MAY_LINGER.test(shown.reason) && !world.record[scope].refused;
}

/** The record is read before the EtcdCluster, so a slow worker may have older endpoints than status shows already. */
async function requireCurrentRecord(kube: KubeApi, { key, recordMetadata }: World): Promise<void> {
  const latest = await kube.getMetadata(CONFIG_MAPS, { ...key, name: recordName(key.name) });
  if (latest?.resourceVersion === recordMetadata?.resourceVersion) return;
  throw new KubeError(409, 'Conflict', 'the record has changed since it was read');
}

export async function markUnusedObjects(kube: KubeApi, world: World, now: number): Promise<void> {
  const message = `Cluster ${world.key.name} has the EtcdCluster ${world.etcdCluster?.metadata.name} already.`;
  for (const extra of world.extraEtcdClusters) {
    const states = [simpleCondition('Available', false), progressCondition(extra, wait('Unused', message))];
    const status = { observedGeneration: extra.metadata.generation, conditions: toConditions(extra, states, now) };
    await replaceStatus(kube, ETCD_CLUSTERS, extra, status);
  }
  for (const { maintenance, why } of world.unusedMaintenances) {
    const conditions = toConditions(maintenance, [progressCondition(maintenance, why)], now);
    const status = { observedGeneration: maintenance.metadata.generation, conditions };
    await replaceStatus(kube, ETCD_MAINTENANCES, maintenance, status);
  }
}

async function replaceStatus<T extends MachineOwner | EtcdMaintenance>(
  kube: KubeApi,
  kind: Resource<T>,
  owner: T,
  next: T['status'],
  progress?: string,
): Promise<T> {
  if (!hasChanged(next, owner.status, progress)) return owner;
  return kube.replace(kind, { ...owner, status: prune(next) }, 'status');
}
