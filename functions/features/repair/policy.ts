import { isKubeadm } from '../../../lib/api/kubeadm-control-plane.ts';
import { numberOf } from '../../../lib/api/machine-names.ts';
import { timestamp } from '../../../lib/kube/objects.ts';
import { wait, type Wait } from '../../model/decision.ts';
import { isNew, repairPolicyOf, type MachineState, type Pool } from '../../model/pool.ts';
import { waitForRouteToFirstMember } from '../../model/routes.ts';
import type { Step } from '../../model/step.ts';
import { isEtcdUnseen } from '../../model/unseen-etcd.ts';
import type { Owner } from '../../model/world.ts';
import { deleteStep, describeProblem } from '../machines/rules.ts';

/** What `spec.remediation` allows. */

const MAX_DOUBLINGS = 6;
const MAX_UNSEEN_RETRIES = 1;

export const needsRepair = (machine: MachineState): boolean =>
  !machine.deleting && (machine.dead || machine.remediationRequested);

/** Deletes a machine that needs repair, if the policy allows that now. */
export function repairMachine(pool: Pool<Owner>, machine: MachineState): Step<'delete-machine'> | Wait {
  const step = deleteStep(machine, describeProblem(machine, 'it'));
  // An outdated machine was going to be replaced anyway, so that doesn't count as a repair.
  if (machine.outdated && machine.dead) return step;
  return whyRepairWaits(pool, machine) ?? { ...step, repair: { retries: retriesAfter(pool, machine) } };
}

export function whyRepairWaits(pool: Pool<Owner>, machine: MachineState): Wait | undefined {
  const { enabled, maxRetry, retryPeriodSeconds } = repairPolicyOf(pool);
  const problem = describeProblem(machine);
  if (!enabled) return wait('RepairDisabled', `${problem}, and spec.remediation.enabled is false.`);
  const retries = retriesAfter(pool, machine);
  if (retries === 0) return undefined;
  if (retries > maxRetry) {
    return wait(
      'RepairGaveUp',
      `${problem}, after ${maxRetry} retries. Delete it, or raise spec.remediation.maxRetry.`,
    );
  }
  const isFirstMember = pool.scope === 'etcd' && isNew(machine);
  const noRoute = isFirstMember ? waitForRouteToFirstMember(pool.world, machine, retries) : undefined;
  if (noRoute) return noRoute;
  if (retries > MAX_UNSEEN_RETRIES && mayServeUnseen(pool, machine)) {
    const what = `${problem}. It is not replaced again, because the cause may be the load balancer, or etcd, which Quorate sees only through the API.`;
    return wait('ApiUnreachable', `${what} Check those, and delete its Machine to try another.`, 2000);
  }
  const due = failedAt(machine) + 1000 * retryPeriodSeconds * 2 ** Math.min(retries - 1, MAX_DOUBLINGS);
  if (due <= pool.now) return undefined;
  return wait('RepairBackingOff', `${problem}. Retry ${retries} is at ${timestamp(due)}.`, due - pool.now);
}

/** A first API server that runs, and against which there is only the silence of the API. */
function mayServeUnseen({ world, scope }: Pool<Owner>, machine: MachineState): boolean {
  const { providerId, bootFailed, infrastructureDown, remediationRequested } = machine;
  const runs = providerId !== undefined && !bootFailed && !infrastructureDown && !remediationRequested;
  return scope === 'controlPlane' && isNew(machine) && runs && isEtcdUnseen(world);
}

/** It is 0, unless the machine is itself a replacement that did not last. */
function retriesAfter(pool: Pool<Owner>, machine: MachineState): number {
  const last = pool.world.record[pool.scope].lastRepair;
  if (!last) return 0;
  // A KubeadmControlPlane does not number its machines. Creation times are whole seconds.
  const isReplacement =
    isKubeadm(pool.world.controlPlane) && pool.scope === 'controlPlane'
      ? machine.createdAt > last.at - 1000
      : numberOf(machine) >= last.nextMachine;
  if (!isReplacement) return 0;
  const failed = machine.dead ? machine.since : pool.now;
  const lasted = !isNew(machine) && failed - last.at >= 1000 * repairPolicyOf(pool).minHealthyPeriodSeconds;
  return lasted ? 0 : last.retries + 1;
}

function failedAt({ dead, deadline, createdAt, since }: MachineState): number {
  return dead && deadline !== undefined ? deadline : Math.max(createdAt, since);
}
