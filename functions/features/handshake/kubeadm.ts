import { etcdEndpointsOf } from '../../../lib/api/kubeadm-control-plane.ts';
import { findCondition, isDeleting } from '../../../lib/kube/objects.ts';
import { kubeadmConfigChanges } from '../../kubeadm/config.ts';
import type { ApiServerPool, KubeadmPool } from '../../model/api-server-pool.ts';
import { isStep, wait, type Decision, type Wait } from '../../model/decision.ts';
import { pauseOf } from '../../model/pool.ts';
import { isStandingIn } from '../../model/stand-in.ts';
import { canKeepEndpoints, waitForTurn } from '../../model/turn.ts';
import { isArriving } from '../../model/world.ts';
import { copyEndpoints, isEtcdUpgrading, isHeld, isManual } from './rules.ts';

/** The parts of the handshake that differ for a KubeadmControlPlane. */

export function runNoStepWhilePaused(pool: KubeadmPool, below: () => Decision): Decision {
  const decision = below();
  return isStep(decision) ? (pauseOf(pool) ?? decision) : decision;
}

/** Its controller takes the hold for a pause, and so would never finish the deletion. */
export function onlyLiftHoldWhileDeleting(pool: KubeadmPool, below: () => Decision): Decision {
  if (!isDeleting(pool.owner)) return below();
  return isHeld(pool) ? { step: 'lift-hold' } : undefined;
}

/** Even then it is held until it has endpoints, so that no machine boots with the placeholder. */
export function liftHoldIfManual(pool: KubeadmPool): Decision {
  const canRun = etcdEndpointsOf(pool.owner).length > 0 && !isStandingIn(pool.world);
  return isHeld(pool) && isManual(pool) && canRun ? { step: 'lift-hold' } : undefined;
}

/** The condition shows that the controller has no reconcile under way, and also that it runs, and so can finish the job. */
export function awaitPausedController({ owner }: ApiServerPool): Wait | undefined {
  if (findCondition(owner, 'Paused')?.status === 'True') return undefined;
  const what = `The controller of KubeadmControlPlane ${owner.metadata.name} has not reported it as paused yet.`;
  return wait('WaitingForControlPlane', `${what} If this lasts, check that the controller runs.`, 2000);
}

export function awaitMovedEtcdCluster({ world }: KubeadmPool): Decision {
  return isArriving(world.etcdCluster)
    ? wait('WaitingForEtcd', 'The EtcdCluster is being moved or restored.')
    : undefined;
}

export function awaitNewEndpoints({ world }: KubeadmPool): Decision {
  return isEtcdUpgrading(world)
    ? wait('WaitingForEtcd', 'etcd is replacing its members, and has no new endpoints yet.')
    : undefined;
}

export function updateEndpoints(pool: KubeadmPool): Decision {
  const waitsItsTurn = canKeepEndpoints(pool.world) && waitForTurn(pool);
  const change = (waitsItsTurn ? undefined : copyEndpoints(pool)) ?? updateKubeadmConfig(pool);
  // A machine that has yet to read kubeadm-config would boot with other endpoints than its KubeadmConfig records.
  const joiner = pool.active.find(({ nodeName }) => nodeName === undefined);
  if (!change || !joiner) return change;
  return wait('MachineJoining', `The endpoints stay as they are until ${joiner.name} has a Node, or is deleted.`);
}

/** Its controller updates kubeadm-config only for a rollout, and so misses a return to the earlier endpoints. */
function updateKubeadmConfig({ world, owner }: KubeadmPool): Decision {
  if (!world.workload.reachable || etcdEndpointsOf(owner).length === 0) return undefined;
  try {
    return Object.keys(kubeadmConfigChanges(world, owner)).length > 0 ? { step: 'sync-kubeadm-config' } : undefined;
  } catch {
    // If kubeadm-config is missing or unreadable, its controller reports that.
    return undefined;
  }
}

export function liftHold(pool: KubeadmPool): Decision {
  const { world, initialized } = pool;
  if (!isHeld(pool)) return undefined;
  if (world.workload.reachable || !initialized) return { step: 'lift-hold' };
  // Until kubeadm-config is known to be right, a joining machine might read endpoints that are gone.
  return wait('ApiUnreachable', `The API can't be reached: ${world.workload.problem}.`, 2000);
}
