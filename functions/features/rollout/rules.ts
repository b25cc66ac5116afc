import { numberOf } from '../../../lib/api/machine-names.ts';
import type { ControlPlanePool } from '../../model/api-server-pool.ts';
import { wait, type Decision, type Wait } from '../../model/decision.ts';
import { describeDrift } from '../../model/drift.ts';
import { isEtcdClusterBehind } from '../../model/embedded-etcd.ts';
import { memberBeingDefragmented } from '../../model/etcd.ts';
import { nodeOf } from '../../model/nodes.ts';
import { isHealthy, isNew, type MachineState, type ManagedPool } from '../../model/pool.ts';
import { isWaitForTurn } from '../../model/turn.ts';
import { lacksEtcdCa } from '../../model/workload-ca.ts';
import { isHeld } from '../handshake/rules.ts';
import { awaitEtcdClientSecrets, createApiServer, deleteStep } from '../machines/rules.ts';
import { awaitsReplacement, canMachineJoin, deletionOrder } from '../membership/stacked.ts';
import { needsRepair, whyRepairWaits } from '../repair/policy.ts';
import { canAbortJoin, deleteSafely, mayBeLastApiServer } from '../repair/safe-deletion.ts';
import { isWorkloadInSync } from '../workload/rules.ts';

/** The rolling update of a ControlPlane. It also scales the control plane up and down. */

export function addMachine(pool: ControlPlanePool): Decision {
  const { world, machines, active, replicas } = pool;
  const due = active.filter((machine) => isDueForReplacement(pool, machine));
  const isSurge =
    active.length - due.length < replicas &&
    (maySurge(pool) || due.some((machine) => mayBeLastApiServer(pool, machine))) &&
    active.every((machine) => isHealthy(machine) || isNew(machine) || due.includes(machine));
  if (active.length >= replicas && !isSurge) return undefined;

  if (machines.length >= replicas + Math.max(1, maxSurgeOf(pool))) return undefined;
  if (active.some(isNew) && !mayBootTogether(pool)) return undefined;
  const inTheWay = machines.filter((machine) => !mayLeaveMeanwhile(pool, machine));
  const isOneLeaving = !lacksEtcdCa(world) && inTheWay.some((each) => each.deleting && !awaitsReplacement(pool, each));
  if (isOneLeaving || (inTheWay.length > replicas && !isParallel(pool))) return undefined;
  return canMachineJoin(pool) && isWorkloadInSync(pool) ? createApiServer(pool, 'join') : undefined;
}

export function deleteMachine(pool: ControlPlanePool): Decision {
  const { machines, active, replicas, world } = pool;
  const isRolling = active.some((machine) => isDueForReplacement(pool, machine));
  // With `maxSurge: 0`, an old machine goes before its replacement is created.
  const makesRoom = active.length === replicas && isRolling && !maySurge(pool);
  if (active.length <= replicas && !makesRoom) return undefined;
  const hasSurged = !makesRoom && active.length <= replicas + (isParallel(pool) ? maxSurgeOf(pool) : 1);
  const isHalfWay = hasSurged && new Set(active.map(({ revision }) => revision)).size > 1;
  // The cluster's next turn may be days away, so a replacement that has begun is finished.
  if (isRolloutStopped(pool) && isHalfWay && !isRolling && !isWaitForTurn(pool.rolloutBlocker)) return undefined;

  const [next, ...rest] = deletionOrder(pool);
  if (!next || (machines.length > active.length && !isParallel(pool)) || !world.workload.reachable) return undefined;
  // In a parallel rollout, machines that are still booting hold up no deletion, and replace no machine yet.
  const others = isParallel(pool) && !isNew(next) ? rest.filter((other) => !isNew(other)) : rest;
  if (others.length < replicas && !makesRoom) return undefined;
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

export const reportBlocker = ({ rolloutBlocker }: ManagedPool): Wait | undefined =>
  isWaitForTurn(rolloutBlocker) ? undefined : rolloutBlocker;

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

const maxSurgeOf = ({ owner }: ControlPlanePool): number => owner.spec.rollout?.strategy?.rollingUpdate?.maxSurge ?? 1;
const maySurge = (pool: ControlPlanePool): boolean =>
  maxSurgeOf(pool) > 0 || pool.replicas === 1 || lacksEtcdCa(pool.world);

/** API servers with external etcd hold no data, and kubeadm changes nothing that they share when one joins. */
const isParallel = (pool: ControlPlanePool): boolean => pool.kind === 'external' && maxSurgeOf(pool) > 1;

/** After a failure, one machine has to come up alone. Retries are counted by machine, and so would otherwise never end. */
function mayBootTogether(pool: ControlPlanePool): boolean {
  const { world, active } = pool;
  const booting = active.filter(isNew);
  const sinceRepair = world.record.controlPlane.lastRepair?.nextMachine ?? 0;
  return (
    isParallel(pool) &&
    booting.length < maxSurgeOf(pool) &&
    !booting.some(({ dead, bootFailed, outdated }) => dead || bootFailed || outdated) &&
    active.some((machine) => isHealthy(machine) && numberOf(machine) >= sinceRepair)
  );
}

/** Whether the next machine may boot while this one is being deleted. A stacked one must have joined etcd and left it. */
function mayLeaveMeanwhile(pool: ControlPlanePool, machine: MachineState): boolean {
  const { deleting, hasHook, member } = machine;
  if (!deleting || maxSurgeOf(pool) < 2) return false;
  return pool.kind === 'external' || (!hasHook && !member && !isNew(machine) && !lacksEtcdCa(pool.world));
}
