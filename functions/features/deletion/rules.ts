import { etcdEndpointsOf, isKubeadm } from '../../../lib/api/kubeadm-control-plane.ts';
import { FINALIZER, SECRET_PURPOSES } from '../../../lib/api/names.ts';
import { findCondition, isDeleting } from '../../../lib/kube/objects.ts';
import type { ControlPlanePool } from '../../model/api-server-pool.ts';
import { namesOf, wait, type Decision, type Wait } from '../../model/decision.ts';
import type { EtcdPool } from '../../model/etcd-pool.ts';
import { hasForwarder } from '../../model/forwarders.ts';
import { HEALTH_GATES } from '../../model/machine-metadata.ts';
import { pauseOf, stepInFlight, type Pool } from '../../model/pool.ts';
import { isArriving, type World } from '../../model/world.ts';
import { destroyAll } from '../machines/rules.ts';

/** A cluster is deleted in this order: worker nodes, control plane, etcd. */
export function deleteInOrder(pool: EtcdPool | ControlPlanePool): Decision {
  const { world, owner } = pool;
  if (!isDeleting(owner) && !isClusterDeleting(world)) return undefined;
  const dependents = pool.kind === 'dedicated' ? waitForApiServers(pool) : waitForWorkerNodes(world);
  if (isDeleting(owner)) return finalize(pool, dependents);
  if (dependents) return dependents;
  if (isClusterWaitingForEtcd(world)) return { step: 'start-teardown' };
  return wait('Deleting', `Cluster ${world.key.name} is being deleted.`);
}

const isClusterDeleting = ({ cluster }: World): boolean => cluster !== undefined && isDeleting(cluster);

/** Cluster API counts etcd Machines as worker nodes, and would wait for them for ever before it deletes the control plane. */
function isClusterWaitingForEtcd({ cluster, workerObjects, machines }: World): boolean {
  const isWaiting = findCondition(cluster, 'Deleting')?.reason === 'WaitingForWorkersDeletion';
  return isWaiting && workerObjects.length === 0 && machines.etcd.length > 0;
}

function waitForWorkerNodes({ workerObjects }: World): Wait | undefined {
  if (workerObjects.length === 0) return undefined;
  const some = workerObjects.toSorted().slice(0, 5).join(', ');
  return wait(
    'WaitingForWorkers',
    `Worker nodes have to be deleted first: ${some}${workerObjects.length > 5 ? ' and more' : ''}.`,
  );
}

function waitForApiServers(pool: EtcdPool): Wait | undefined {
  const { world, published } = pool;
  const { controlPlane, machines } = world;
  if (!controlPlane) return waitForUnmanagedApiServers(pool);
  // A ControlPlane may use this etcd by its endpoints alone, as if it were someone else's.
  const usesEndpoints = etcdEndpointsOf(controlPlane).some((endpoint) => published.includes(endpoint));
  if (world.etcd.mode !== 'managed' && !usesEndpoints) return undefined;
  const { kind, metadata } = controlPlane;
  // A KubeadmControlPlane keeps its machines for as long as the Cluster has any others, so here etcd has to go first.
  if (isKubeadm(controlPlane) && (isClusterDeleting(world) || isDeleting(controlPlane))) {
    const isPaused = pauseOf({ ...pool, scope: 'controlPlane', owner: controlPlane });
    return isPaused ? wait('WaitingForControlPlane', `${kind} ${metadata.name} is paused.`) : waitForWorkerNodes(world);
  }
  if (machines.controlPlane.length === 0 && !isClusterDeleting(world)) return undefined;
  return wait('WaitingForControlPlane', `etcd is deleted last, after ${kind} ${metadata.name}.`);
}

/** These are API servers that were left running, or whose control plane is of a kind that Quorate doesn't know. */
function waitForUnmanagedApiServers({ world, published }: EtcdPool): Wait | undefined {
  const users = world.machines.controlPlane.filter(
    ({ deleting, etcdEndpoints = published }) =>
      !deleting && (hasForwarder({ etcdEndpoints }) || etcdEndpoints.some((each) => published.includes(each))),
  );
  if (users.length === 0 || !world.cluster || isClusterDeleting(world)) return undefined;
  const remedy = 'Delete them, or set spec.deletionPolicy to Orphan to leave etcd running.';
  return wait('WaitingForControlPlane', `${namesOf(users)} may still use this etcd. ${remedy}`);
}

function finalize(pool: Pool, dependents: Wait | undefined): Decision {
  const { world, scope, owner } = pool;
  const { finalizers = [] } = owner.metadata;
  if (!finalizers.includes(FINALIZER))
    return wait('Deleting', "Quorate has finished. Only other controllers' finalizers are left.");
  if (finalizers.includes('orphan')) return wait('Deleting', 'Its Machines are being orphaned.');
  if (leavesMachinesRunning(pool)) return stepInFlight(pool) ?? orphanMachines(pool);
  // After a move, a Machine may not have got its owner back yet. Otherwise it has none because a person wants it kept.
  const takesOrphans = isArriving(owner) || isClusterDeleting(world);
  const machines = world.machines[scope].filter((machine) => machine.ours || (machine.orphaned && takesOrphans));
  if (machines.length === 0) return stepInFlight(pool) ?? { step: 'finish-teardown' };
  return dependents ?? destroyAll(machines) ?? wait('Deleting', `Waiting for ${namesOf(machines)} to go.`);
}

function leavesMachinesRunning({ world, scope, owner }: Pool): boolean {
  // Cluster API deletes every Machine along with its Cluster, whatever Quorate does.
  if (isClusterDeleting(world)) return false;
  if (owner.spec.deletionPolicy === 'Orphan') return true;
  const machines = world.machines[scope];
  if (machines.some(({ ours }) => ours)) return false;
  // Adopted members that have no Machine go on running, and their clients still need the Secrets.
  if (scope === 'etcd' && world.record.etcd.inherited?.length) return true;
  // `kubectl delete --cascade=orphan` has removed the Machines' owner. After a move, they may only be waiting for it.
  return !isArriving(owner) && machines.some(({ orphaned }) => orphaned);
}

/** Removes from the Machines and Secrets everything that would tie them to Quorate. */
function orphanMachines({ world, scope, owner }: Pool): Decision {
  const tied = world.machines[scope].filter(
    ({ ours, orphaned, hasHook, readinessGates = [] }) =>
      ours ||
      (orphaned && (hasHook || readinessGates.some(({ conditionType }) => HEALTH_GATES.includes(conditionType)))),
  );
  const deleted = tied.filter(({ deleting, hasHook }) => deleting && hasHook);
  const next = tied.find((machine) => !machine.paused && !deleted.includes(machine));
  if (next) return { step: 'orphan-machine', machine: next.name };
  const purpose = SECRET_PURPOSES.find((each) => world.secrets[each]?.owners.includes(owner.metadata.uid ?? ''));
  if (purpose) return { step: 'orphan-secret', purpose };
  if (tied.length === 0) return { step: 'finish-teardown' };
  if (deleted.length === 0) return wait('MachinePaused', `${namesOf(tied)} can't be orphaned while paused.`);
  const remedy = "Remove their members with etcdctl, then Quorate's pre-terminate hook.";
  return wait('Deleting', `${namesOf(deleted)} are being deleted, and may still vote. ${remedy}`);
}
