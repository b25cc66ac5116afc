import { ANNOTATION } from '../../../lib/api/names.ts';
import { hasOtherApiServer, type ControlPlanePool } from '../../model/api-server-pool.ts';
import { isStep, type Decision } from '../../model/decision.ts';
import type { EtcdPool } from '../../model/etcd-pool.ts';
import { blocksJoins, obstacleToRemoval } from '../../model/members.ts';
import { mayRunUnknownApiServer } from '../../model/nodes.ts';
import { describeIsolatedMembers } from '../../model/outage.ts';
import { isHealthy, isNew } from '../../model/pool.ts';
import { deleteStep } from '../machines/rules.ts';
import { needsRepair, repairMachine, whyRepairWaits } from './policy.ts';
import { canAbortJoin, deleteSafely, mayBeLastApiServer } from './safe-deletion.ts';

/** A repair only deletes a machine. The rules of a rollout then remove its member and create its replacement. */

export function repairMembers(pool: EtcdPool): Decision[] {
  return pool.machines.filter(needsRepair).map((machine) => {
    // A healthy machine that a person wants replaced is kept running by its hook until another has taken over.
    const failing = isHealthy(machine) ? undefined : machine.member;
    return (failing && obstacleToRemoval(pool.world.etcd, failing, machine.name)) ?? repairMachine(pool, machine);
  });
}

/** Deletes machines that have not come up and that there is no point in waiting for. */
export function deleteFailedJoiners(pool: ControlPlanePool): Decision[] {
  const { active, world, kind } = pool;
  const hasNothingToJoin =
    kind === 'external' &&
    !world.workload.reachable &&
    !describeIsolatedMembers(world) &&
    active.every((machine) => isNew(machine) && !machine.isFirst);
  return active
    .filter((machine) => isNew(machine) && (machine.outdated || hasNothingToJoin) && canAbortJoin(pool, machine))
    .map((machine) => {
      const because = machine.outdated ? 'it is outdated and never came up' : 'no API server is left for it to join';
      return deleteSafely(pool, machine, deleteStep(machine, because));
    });
}

/** Such a machine can't be replaced in the usual order, because no member can join while it is there. */
export function deleteMovedMembers(pool: ControlPlanePool): Decision[] {
  return pool.active
    .filter((machine) => blocksJoins(pool.world.etcd, machine) && hasOtherApiServer(pool, machine))
    .map((machine) => deleteSafely(pool, machine, deleteStep(machine, 'its member has moved to another address')));
}

/** The API went down while a dead machine was being drained, and no replacement is created until that machine is gone. */
export function skipImpossibleDrain({ world, machines }: ControlPlanePool): Decision {
  const stuck = machines.find(
    ({ deleting, dead, drained, annotations }) =>
      deleting && dead && !drained && !(ANNOTATION.skipDrain in annotations),
  );
  if (!stuck || world.workload.reachable) return undefined;
  return { ...deleteStep(stuck, 'no API server is left to drain it through'), skipDrain: true };
}

export function repairApiServers(pool: ControlPlanePool): Decision[] {
  const { machines, active, world, kind } = pool;
  const isBusy = machines.some(({ deleting }) => deleting) || active.some((each) => isNew(each) && !needsRepair(each));
  return active.filter(needsRepair).map((machine) => {
    if (mayRunUnknownApiServer(pool, machine) && !machine.remediationRequested) return undefined;
    // The rollout replaces this one, by creating its replacement first.
    if (mayBeLastApiServer(pool, machine)) return whyRepairWaits(pool, machine);
    // Machines that work, or may work, are deleted one at a time.
    const mayServe = isHealthy(machine) || (machine.state === 'unknown' && world.workload.reachable);
    if (mayServe && isBusy) return undefined;
    if (isNew(machine) && kind === 'external' && !canAbortJoin(pool, machine)) return undefined;
    const decision = repairMachine(pool, machine);
    return isStep(decision) ? deleteSafely(pool, machine, decision) : decision;
  });
}
