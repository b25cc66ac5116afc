import type { ControlPlanePool } from '../../model/api-server-pool.ts';
import { wait, type Decision, type Wait } from '../../model/decision.ts';
import { describeDrift } from '../../model/drift.ts';
import { isEtcdClusterBehind } from '../../model/embedded-etcd.ts';
import { memberBeingDefragmented } from '../../model/etcd.ts';
import { nodeOf } from '../../model/nodes.ts';
import { isHealthy, isNew, type MachineState, type ManagedPool } from '../../model/pool.ts';
import { lacksEtcdCa } from '../../model/workload-ca.ts';
import { isHeld } from '../handshake/rules.ts';
import { awaitEtcdClientSecrets, createApiServer, deleteStep } from '../machines/rules.ts';
import { awaitsReplacement, canMachineJoin, deletionOrder } from '../membership/stacked.ts';
import { needsRepair, whyRepairWaits } from '../repair/policy.ts';
import { canAbortJoin, deleteSafely, mayBeLastApiServer } from '../repair/safe-deletion.ts';
import { isWorkloadInSync } from '../workload/rules.ts';

/** The rolling update of a ControlPlane, one machine at a time. It also scales the control plane up and down. */

export function addMachine(pool: ControlPlanePool): Decision {
  const { world, machines, active, replicas } = pool;
  const due = active.filter((machine) => isDueForReplacement(pool, machine));
  const isSurge =
    active.length === replicas &&
    due.length > 0 &&
    (maySurge(pool) || due.some((machine) => mayBeLastApiServer(pool, machine))) &&
    active.every((machine) => isHealthy(machine) || due.includes(machine));
  if (active.length >= replicas && !isSurge) return undefined;

  const isOneLeaving = !lacksEtcdCa(world) && machines.some((each) => each.deleting && !awaitsReplacement(pool, each));
  if (machines.length > replicas || isOneLeaving || active.some(isNew)) return undefined;
  return canMachineJoin(pool) && isWorkloadInSync(pool) ? createApiServer(pool, 'join') : undefined;
}

export function deleteMachine(pool: ControlPlanePool): Decision {
  const { machines, active, replicas, world } = pool;
  const isRolling = active.some((machine) => isDueForReplacement(pool, machine));
  // With `maxSurge: 0`, an old machine goes before its replacement is created.
  const makesRoom = active.length === replicas && isRolling && !maySurge(pool);
  if (active.length <= replicas && !makesRoom) return undefined;
  const hasSurged = active.length === replicas + 1;
  const isHalfWay = hasSurged && new Set(active.map(({ revision }) => revision)).size > 1;
  if (isRolloutStopped(pool) && isHalfWay && !isRolling) return undefined;

  const [next, ...others] = deletionOrder(pool);
  if (!next || machines.length > active.length || !world.workload.reachable) return undefined;
  if (isNew(next) && !canAbortJoin(pool, next)) return undefined;
  // A replacement that failed is left to the repair rules. Otherwise it would be created again without back-off or limit.
  if (isRolling && hasSurged && isNew(next) && next.dead && !next.outdated) return undefined;
  if (others.some((other) => !isHealthy(other) && (isHealthy(next) || isNew(other)))) return undefined;
  if (!others.some(isHealthy)) return wait('MachineUnhealthy', `${next.name} stays until another is healthy.`, 2000);
  if (isHealthy(next) && next.nodeName === undefined) {
    // Cluster API never finds a Node that has no provider ID. `reportMissingProviderIds` says what to do about that.
    if (!nodeOf(world, next)?.providerId) return undefined;
    return wait('MachineJoining', `${next.name} stays until Cluster API has found its Node, and so can drain it.`);
  }
  // No machine is taken away if none could be created in its place.
  if (makesRoom && (world.templates.controlPlane?.problem || !isWorkloadInSync(pool))) return undefined;
  const step = deleteStep(
    next,
    next.outdated ? `it is outdated (${describeDrift(next.drift)})` : 'there are more machines than spec.replicas',
  );
  return (makesRoom ? awaitEtcdClientSecrets(pool) : undefined) ?? deleteSafely(pool, next, step);
}

export const reportBlocker = ({ rolloutBlocker }: ManagedPool): Wait | undefined => rolloutBlocker;

function isRolloutStopped(pool: ControlPlanePool): boolean {
  const { world, rolloutBlocker } = pool;
  return (
    isHeld(pool) ||
    isEtcdClusterBehind(pool) ||
    rolloutBlocker !== undefined ||
    memberBeingDefragmented(world) !== undefined
  );
}

/** It is outdated, or it needs a repair that has to create the replacement first. */
function isDueForReplacement(pool: ControlPlanePool, machine: MachineState): boolean {
  if (machine.outdated && !isRolloutStopped(pool)) return true;
  const cannotGoFirst = lacksEtcdCa(pool.world) || mayBeLastApiServer(pool, machine);
  return needsRepair(machine) && cannotGoFirst && !whyRepairWaits(pool, machine);
}

function maySurge({ world, owner, replicas }: ControlPlanePool): boolean {
  return owner.spec.rollout?.strategy?.rollingUpdate?.maxSurge !== 0 || replicas === 1 || lacksEtcdCa(world);
}
