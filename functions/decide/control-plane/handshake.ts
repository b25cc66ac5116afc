import { specEndpoints } from '../../../lib/api/control-plane.ts';
import { isKubeadm } from '../../../lib/api/kubeadm-control-plane.ts';
import { ANNOTATION, HOLD, LABEL } from '../../../lib/api/names.ts';
import { sameEndpoints } from '../../../lib/etcd/endpoints.ts';
import { isDeleting } from '../../../lib/kube/objects.ts';
import { wait, type Verdict, type Wait } from '../decision.ts';
import { isQuorumLost, isolatedMembers } from '../shared/outage.ts';
import { membershipInDoubt } from '../shared/quorum.ts';
import { watchOver } from '../shared/repair.ts';
import { isNew } from '../shared/roster.ts';
import type { ControlPlaneRoster } from './roster.ts';
import { isWorkloadInSync } from './workload.ts';

export function isUpgrading({ world, mode }: ControlPlaneRoster): boolean {
  return mode === 'managed' && ANNOTATION.upgrading in (world.etcdCluster?.metadata.annotations ?? {});
}

export const isHeld = ({ owner }: ControlPlaneRoster): boolean =>
  owner.metadata.annotations?.[ANNOTATION.paused] === HOLD;

export const isManual = ({ owner }: ControlPlaneRoster): boolean =>
  ANNOTATION.manualOrchestration in (owner.metadata.annotations ?? {});

export function etcdMissing({ world, owner }: ControlPlaneRoster): Wait | undefined {
  const { etcdCluster, key } = world;
  const name = owner.spec.etcdClusterRef?.name;
  if (name === undefined) return undefined;
  if (etcdCluster?.metadata.name !== name) {
    const what = `No EtcdCluster "${name}" with spec.clusterName "${key.name}" is in charge in namespace ${key.namespace}`;
    const reference = isKubeadm(owner) ? `the label ${LABEL.usesEtcd}` : 'spec.etcdClusterRef';
    return wait('EtcdClusterNotFound', `${what}. Create it, or correct ${reference}.`);
  }
  return isDeleting(etcdCluster) ? wait('WaitingForEtcd', `EtcdCluster ${name} is being deleted.`) : undefined;
}

/** By port-forward, a lost quorum looks the same as a broken load balancer. */
export function membersOutOfSight({ world: { workload }, owner }: ControlPlaneRoster): Wait | undefined {
  if (workload.reachable || owner.spec.stackedEtcd?.access === 'Direct') return undefined;
  const choices =
    'Check the load balancer and the network. etcd may also have lost its quorum: then restart the stopped members, or recover it by hand from a surviving member or a snapshot.';
  return wait('ApiUnreachable', `The API, and so etcd, can't be reached: ${workload.trouble}. ${choices}`, 2000);
}

/** Without etcd no API server can be judged, and none can start. */
export function etcdNotServing(roster: ControlPlaneRoster): Wait | undefined {
  const { world, owner, mode, blind } = roster;
  if (mode === 'stacked') {
    const [founder, ...others] = roster.hosts;
    const starting = founder && isNew(founder) && others.length === 0 && !world.membership.quorate;
    if (blind) return undefined;
    return starting ? watchOver(roster, founder) : (membersOutOfSight(roster) ?? membershipInDoubt(roster));
  }
  if (mode === 'unmanaged' || (world.membership.quorate && world.record.etcd.endpoints.length > 0)) return undefined;
  const silence = isQuorumLost(world) ? 'has no quorum' : "can't be asked, and its status says why";
  const why = world.record.etcd.endpoints.length > 0 ? silence : 'has published no endpoints yet';
  return wait('WaitingForEtcd', `EtcdCluster ${owner.spec.etcdClusterRef?.name} ${why}.`);
}

/** Ahead of the waits that would blame the load balancer or the API servers. */
export function etcdMemberIsolated({ world }: ControlPlaneRoster): Wait | undefined {
  const isolated = isolatedMembers(world);
  return isolated === undefined ? undefined : wait('WaitingForEtcd', `The API is impaired: ${isolated}.`, 2000);
}

export function hold(roster: ControlPlaneRoster): Verdict {
  return isUpgrading(roster) && !isManual(roster) && !isHeld(roster) ? { step: 'hold-control-plane' } : undefined;
}

export function copyEndpoints(roster: ControlPlaneRoster): Verdict {
  const { endpoints } = roster.world.record.etcd;
  if (roster.mode !== 'managed' || isUpgrading(roster)) return undefined;
  return sameEndpoints(endpoints, specEndpoints(roster.owner.spec)) ? undefined : { step: 'copy-endpoints', endpoints };
}

export function liftHold(roster: ControlPlaneRoster): Verdict {
  const waiting = wait('WaitingForEtcd', 'etcd is rolling. Healthy machines are replaced once it has new endpoints.');
  if (!isHeld(roster)) return isUpgrading(roster) && !roster.live.some((host) => host.outdated) ? waiting : undefined;
  if (isManual(roster)) return { step: 'lift-hold' };
  if (isUpgrading(roster)) return waiting;
  return isWorkloadInSync(roster) ? { step: 'lift-hold' } : undefined;
}
