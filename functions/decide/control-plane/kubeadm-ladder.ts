import { specEndpoints, type ControlPlane } from '../../../lib/api/control-plane.ts';
import { isDeleting } from '../../../lib/kube/objects.ts';
import { kubeadmConfigDrift } from '../../build/kubeadm-config.ts';
import { isArriving } from '../../observe/arrival.ts';
import type { World } from '../../observe/world.ts';
import { isStep, wait, type Verdict } from '../decision.ts';
import { afterPending } from '../shared/pending.ts';
import { paused, requireCluster } from '../shared/preliminaries.ts';
import { copyEndpoints, etcdMissing, etcdNotServing, hold, isHeld, isManual, isUpgrading } from './handshake.ts';
import { controlPlaneRoster, type ControlPlaneRoster } from './roster.ts';
import { rememberControlPlane } from './starting.ts';

/** A KubeadmControlPlane has a controller of its own, so Quorate plays only the handshake for it. */
export function decideKubeadmControlPlane(world: World, owner: ControlPlane, now: number): Verdict {
  const roster = controlPlaneRoster({ world, scope: 'controlPlane', owner, now });
  const lift: Verdict = isHeld(roster) ? { step: 'lift-hold' } : undefined;
  const handOver = (): Verdict =>
    rememberControlPlane(roster) ??
    etcdNotServing(roster) ??
    (isUpgrading(roster) ? wait('WaitingForEtcd', 'etcd is rolling, and has no new endpoints yet.') : undefined) ??
    unlessJoining(roster, copyEndpoints(roster) ?? syncEndpoints(roster)) ??
    (lift && (outOfSight(roster) ?? lift));
  const arriving = wait('WaitingForEtcd', 'The EtcdCluster is being moved or restored.');
  const hasEndpoints = specEndpoints(owner.spec).length > 0;
  // Held, it would never finish deleting itself.
  const verdict = isDeleting(owner)
    ? lift
    : (hold(roster) ??
      (isManual(roster) && hasEndpoints ? lift : undefined) ??
      requireCluster(roster) ??
      etcdMissing(roster) ??
      (isArriving(world.etcdCluster) ? arriving : afterPending(roster, handOver)));
  return isStep(verdict) ? (paused(roster) ?? verdict) : verdict;
}

/** Until kubeadm-config is known to be right, a machine that joined might read endpoints that are gone. */
function outOfSight({ world: { workload }, initialized, live }: ControlPlaneRoster): Verdict {
  if (workload.reachable || !initialized || live.length === 0) return undefined;
  return wait('ApiUnreachable', `The API can't be reached: ${workload.trouble}.`, 2000);
}

/** Its controller updates kubeadm-config only for a rollout, and so misses endpoints that were taken back. */
function syncEndpoints({ world, owner }: ControlPlaneRoster): Verdict {
  if (!world.workload.reachable || specEndpoints(owner.spec).length === 0) return undefined;
  try {
    return Object.keys(kubeadmConfigDrift(world, owner.spec)).length > 0 ? { step: 'sync-kubeadm-config' } : undefined;
  } catch {
    // That it is missing or unreadable is for that controller to report.
    return undefined;
  }
}

/** A machine that has yet to read kubeadm-config would boot with other endpoints than its KubeadmConfig records. */
function unlessJoining({ live }: ControlPlaneRoster, change: Verdict): Verdict {
  const joiner = live.find((host) => host.nodeName === undefined);
  if (!change || !joiner) return change;
  return wait('MachineJoining', `The endpoints stay as they are until ${joiner.name} has a Node, or is deleted.`);
}
