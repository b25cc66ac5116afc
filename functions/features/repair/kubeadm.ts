import { ANNOTATION } from '../../../lib/api/names.ts';
import { isKnownDown, type KubeadmPool } from '../../model/api-server-pool.ts';
import { firstOf, isStep, wait, type Decision, type Wait } from '../../model/decision.ts';
import { isHealthy, type MachineState } from '../../model/pool.ts';
import { firstAllowed } from '../../model/rule-list.ts';
import { isEtcdUnseen } from '../../model/unseen-etcd.ts';
import { awaitPausedController } from '../handshake/kubeadm.ts';
import { isHeld, isManual } from '../handshake/rules.ts';
import { describeProblem } from '../machines/rules.ts';
import { needsRepair, repairMachine } from './policy.ts';

/**
 * With external etcd, the controller of a KubeadmControlPlane puts off every remediation, because it has no list of
 * etcd's members. So Quorate deletes its dead Machines, and the controller creates their replacements.
 */

const PUT_OFF = 'Failed to check etcd cluster health before remediation';

/** A repair goes before the handshake, which may be waiting for that very machine. A repair that waits holds up nothing. */
export function repairKubeadmMachines(pool: KubeadmPool, below: () => Decision): Decision {
  // Until the control plane is initialised, its controller does remediate.
  if (!pool.world.workload.reachable || !pool.owner.status?.initialization?.controlPlaneInitialized) return below();
  const repair = firstAllowed(pool, [releaseWhileHeld, deleteNextMachine]);
  return isStep(repair) ? repair : firstOf([below(), repair]);
}

/**
 * Without an API server, Quorate can't see etcd on a private network. So it deletes the only one on its provider's word, and
 * stands in for the controller to create the next. The hold comes first, or the controller would create one that can't join.
 */
export function deleteOnlyApiServer(pool: KubeadmPool): Decision {
  const { world, machines, initialized } = pool;
  const [only] = machines;
  if (!only || !initialized || isManual(pool) || !isEtcdUnseen(world) || !isKnownDown(world, only)) return undefined;
  if (machines.length > 1 || !needsRepair(only) || ANNOTATION.skipRemediation in only.annotations) return undefined;
  const repair = awaitHealthCheck(only) ?? repairMachine(pool, only);
  if (!isStep(repair)) return repair;
  if (!isHeld(pool)) return { step: 'hold-for-first-machine' };
  return awaitPausedController(pool) ?? firstAllowed(pool, [() => ({ ...repair, skipDrain: true })]);
}

/** The paused controller would keep its hook on a deleted Machine. With external etcd, it makes only this check. */
function releaseWhileHeld(pool: KubeadmPool): Decision[] {
  return pool.machines
    .filter(({ drained, annotations }) => isHeld(pool) && drained && ANNOTATION.kubeadmHook in annotations)
    .filter((machine) => hasOtherApiServer(pool, machine))
    .map(({ name }) => ({ step: 'release-machine', machine: name }));
}

function deleteNextMachine(pool: KubeadmPool): Decision[] {
  const { machines, replicas } = pool;
  if (machines.some(({ deleting }) => deleting)) return [];
  // Otherwise the controller may be about to delete another machine, and a machine that still serves is needed.
  const isSteady = machines.length === replicas && machines.every((each) => !each.outdated && !each.dead);
  const canSpare = (machine: MachineState): boolean =>
    machine.dead ||
    machine.state === 'joining' ||
    machine.state === 'sick' ||
    (isSteady && machines.every((other) => other === machine || isHealthy(other)));
  return machines
    .filter((machine) => needsRepair(machine) && !(ANNOTATION.skipRemediation in machine.annotations))
    .filter((machine) => !isLeftToController(pool, machine) && hasOtherApiServer(pool, machine) && canSpare(machine))
    .map((machine) => awaitHealthCheck(machine) ?? repairMachine(pool, machine));
}

/** A KubeadmControlPlane has no field for Quorate's limits, so a MachineHealthCheck that has seen the Machine decides. */
function awaitHealthCheck(machine: MachineState): Wait | undefined {
  const isChecked = machine.conditions.some(({ type }) => type === 'HealthCheckSucceeded');
  if (!isChecked || machine.remediationRequested) return undefined;
  const remedy = `To replace it now, give it the annotation ${ANNOTATION.remediateMachine}.`;
  return wait('MachineUnhealthy', `${describeProblem(machine)}, and is left to its MachineHealthCheck. ${remedy}`);
}

const hasOtherApiServer = ({ active }: KubeadmPool, machine: MachineState): boolean =>
  active.some((other) => other !== machine && isHealthy(other));

/** A MachineHealthCheck has asked the controller, which runs and has not put the request off. */
function isLeftToController(pool: KubeadmPool, { conditions }: MachineState): boolean {
  const request = conditions.find(({ type }) => type === 'OwnerRemediated');
  return request?.status === 'False' && request.message !== PUT_OFF && !isHeld(pool);
}
