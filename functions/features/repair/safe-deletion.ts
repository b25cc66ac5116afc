import {
  hasLostAllEndpoints,
  hasOtherApiServer,
  isKnownDown,
  type ControlPlanePool,
} from '../../model/api-server-pool.ts';
import { wait, type Decision } from '../../model/decision.ts';
import { isUp, obstacleToRemoval, votersOf } from '../../model/members.ts';
import { isNew, type MachineState } from '../../model/pool.ts';
import type { Step } from '../../model/step.ts';
import { keepWithoutEtcdCa, lacksEtcdCa, neverBooted } from '../../model/workload-ca.ts';

/** When a control-plane machine can be deleted without losing the API or etcd's quorum. */

/** The API still answers and no other machine is healthy, so this one may be what answers. */
export function mayBeLastApiServer(pool: ControlPlanePool, machine: MachineState): boolean {
  return pool.world.workload.reachable && !isNew(machine) && !hasOtherApiServer(pool, machine);
}

/** Whether a machine that has not come up can be deleted before its boot has timed out. */
export function canAbortJoin({ world, kind, membersWithoutMachine }: ControlPlanePool, machine: MachineState): boolean {
  if (kind === 'external') {
    const isHarmless = machine.providerId === undefined || machine.isFirst || world.workload.reachable;
    return isHarmless || hasLostAllEndpoints(world, machine) || isKnownDown(world, machine);
  }
  if (lacksEtcdCa(world)) return neverBooted(machine);
  // If it became the second voter while it was being destroyed, the first would lose its quorum.
  const mayStillAppear = !machine.bootFailed && !machine.member && membersWithoutMachine.length === 0;
  return votersOf(world.etcd).length > 1 || !mayStillAppear;
}

/** Gives `step` if it is safe now, and otherwise the reason to wait. */
export function deleteSafely(pool: ControlPlanePool, machine: MachineState, step: Step<'delete-machine'>): Decision {
  const { world, membersWithoutMachine } = pool;
  const withoutCa = keepWithoutEtcdCa(world, machine);
  if (withoutCa) return withoutCa;
  // Until its Machine shows an address, a machine that has joined and serves looks like one that never came up.
  const mayServe =
    isNew(machine) &&
    machine.addresses.length === 0 &&
    membersWithoutMachine.some(({ member }) => isUp(member) && !member.learner);
  if (mayServe && world.workload.reachable && !hasOtherApiServer(pool, machine)) {
    const message = `${machine.name} shows no address, but may have the only API server that works.`;
    return wait('MachineJoining', message, 2000);
  }
  const obstacle = machine.member && obstacleToRemoval(world.etcd, machine.member, machine.name);
  return obstacle ?? (world.workload.reachable ? step : { ...step, skipDrain: true });
}
