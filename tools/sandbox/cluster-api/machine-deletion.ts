import type { Cluster, Machine } from '../../../lib/api/cluster-api.ts';
import { explain } from '../../../lib/process/errors.ts';
import { findCondition, isDeleting } from '../../../lib/kube/objects.ts';
import { NODES } from '../../../lib/kube/resources.ts';
import { condition, withConditions } from '../control/conditions.ts';
import type { Outcome } from '../control/controller.ts';
import { isControlPlane } from '../control/ownership.ts';
import { machinesOf, referenced, type Stores } from '../control/stores.ts';
import { drainNode } from './drain.ts';
import { deleteReferenced } from './references.ts';
import type { StandIn } from './workloads.ts';

export const MACHINE_FINALIZER = 'machine.cluster.x-k8s.io';
const SKIP_DRAIN = 'machine.cluster.x-k8s.io/exclude-node-draining';
const RETRY = { againInMs: 500 };

type Deleted = Machine & { status?: { deletion?: { nodeDrainStartTime?: string } } };

interface WorkloadNode {
  cluster: Cluster;
  name: string;
}

/** Once the `Deleting` condition has one of these reasons, the drain is not tried again. */
const AFTER_DRAIN = [
  'WaitingForPreTerminateHook',
  'WaitingForInfrastructureDeletion',
  'WaitingForBootstrapDeletion',
  'DeletingNode',
];

/** Waits for pre-drain hooks, drains, waits for pre-terminate hooks, then deletes infrastructure, config and Node. */
export async function deleteMachine(standIn: StandIn, seen: Deleted, cluster: Cluster): Promise<Outcome> {
  const { stores } = standIn;
  let machine = seen;
  const report = async (reason: string, message?: string, more?: object): Promise<undefined> => {
    const updates = [condition('Paused', false, 'NotPaused'), condition('Deleting', true, reason, message)];
    const conditions = withConditions(machine, ...updates);
    machine = await stores.machines.setStatus(machine, { ...machine.status, phase: 'Deleting', conditions, ...more });
  };
  const node = nodeToDelete(stores, machine, cluster);

  if (node && !AFTER_DRAIN.includes(findCondition(machine, 'Deleting')?.reason ?? '')) {
    const preDrain = hooks(machine, 'pre-drain');
    if (preDrain) return report('WaitingForPreDrainHook', preDrain);
    if (mayDrain(stores, machine)) {
      const deletion = { nodeDrainStartTime: new Date().toISOString() };
      if (!machine.status?.deletion) await report('DrainingNode', '', { deletion });
      const obstacle = await standIn.workloads
        .use(node.cluster, (workload) => drainNode(workload, node.name, standIn.realMachines))
        .catch(explain);
      if (obstacle !== undefined) return report('DrainingNode', obstacle).then(() => RETRY);
    }
  }
  const preTerminate = hooks(machine, 'pre-terminate');
  if (preTerminate) return report('WaitingForPreTerminateHook', preTerminate);
  if (!(await deleteReferenced(stores.localMachines, machine, machine.spec.infrastructureRef))) {
    return report('WaitingForInfrastructureDeletion');
  }
  if (!(await deleteReferenced(stores.kubeadmConfigs, machine, machine.spec.bootstrap.configRef))) {
    return report('WaitingForBootstrapDeletion');
  }
  const failure = node && (await deleteNode(standIn, machine, node));
  if (failure !== undefined) return report('DeletingNode', failure).then(() => RETRY);
  await stores.machines.removeFinalizer(machine, MACHINE_FINALIZER);
  return undefined;
}

/**
 * Cluster API leaves a Node alone when its cluster or control plane is going, or when no control-plane Machine will
 * stay.
 */
function nodeToDelete(stores: Stores, machine: Machine, cluster: Cluster): WorkloadNode | undefined {
  const name = machine.status?.nodeRef?.name;
  if (name === undefined || isDeleting(cluster)) return undefined;
  const controlPlane = referenced(stores.controlPlanes, cluster, cluster.spec?.controlPlaneRef);
  if (controlPlane && isDeleting(controlPlane)) return undefined;
  const served = machinesOf(stores, cluster).some((other) => isControlPlane(other) && !isDeleting(other));
  return served ? { cluster, name } : undefined;
}

function hooks({ metadata }: Machine, stage: 'pre-drain' | 'pre-terminate'): string | undefined {
  const prefix = `${stage}.delete.hook.machine.cluster.x-k8s.io`;
  const names = Object.keys(metadata.annotations ?? {}).filter((name) => name.startsWith(prefix));
  return names.length === 0 ? undefined : `Waiting for ${names.sort().join(', ')}`;
}

function mayDrain(stores: Stores, machine: Deleted): boolean {
  const { metadata, spec, status } = machine;
  const infrastructure = referenced(stores.localMachines, machine, spec.infrastructureRef);
  if (!infrastructure || isDeleting(infrastructure) || SKIP_DRAIN in (metadata.annotations ?? {})) return false;
  return !hasPassed(status?.deletion?.nodeDrainStartTime, spec.deletion?.nodeDrainTimeoutSeconds);
}

/** Returns the error message if the deletion failed and its timeout has not passed. */
async function deleteNode({ workloads }: StandIn, machine: Machine, node: WorkloadNode): Promise<string | undefined> {
  try {
    await workloads.use(node.cluster, (workload) => workload.delete(NODES, { name: node.name }));
    return undefined;
  } catch (error) {
    const seconds = machine.spec.deletion?.nodeDeletionTimeoutSeconds;
    return hasPassed(machine.metadata.deletionTimestamp, seconds) ? undefined : explain(error);
  }
}

/** A timeout of 0 means no limit. */
function hasPassed(since: string | undefined, seconds = 0): boolean {
  return since !== undefined && seconds > 0 && Date.now() >= Date.parse(since) + seconds * 1000;
}
