import type { Member } from '../../observe/world.ts';
import { wait, type Verdict, type Wait } from '../decision.ts';
import { departureOrder } from '../shared/placement.ts';
import { blocksJoins, eject, healthyVotersOf, isUp, isVoter, memberAt } from '../shared/quorum.ts';
import { isHealthy, isNew, type Host } from '../shared/roster.ts';
import { ghostNodes } from './nodes.ts';
import type { ControlPlaneRoster } from './roster.ts';

/** The live machines, in the order in which they should go. */
export function victims({ world, live }: ControlPlaneRoster): Host[] {
  return departureOrder(world, live, (host) => [
    host.preferredVictim,
    host.outdated || host.condemned || host.dead,
    !isHealthy(host),
  ]);
}

export function withoutAuthority({ world }: ControlPlaneRoster): Wait {
  const where = `neither in the Secret ${world.key.name}-etcd nor in the workload's kube-system/cluster-etcd`;
  return wait('EtcdAuthorityNotFound', `etcd's CA is ${where}, so no member and no machine is removed.`, 2000);
}

/** Whether another machine serves the API, and can be kept doing so. */
export function hasStandIn({ hosts }: ControlPlaneRoster, host: Host): boolean {
  return hosts.some((other) => other !== host && isHealthy(other) && (!other.deleting || other.hooked));
}

/** Deleted machines whose members stay until a replacement votes: several at once, or the only one that serves. */
export function awaitsReplacement(roster: ControlPlaneRoster, host: Host): boolean {
  const { world, replicas, hosts, live } = roster;
  if (!host.deleting || !host.hooked || !isVoter(host) || !isUp(host.member)) return false;
  if (hosts.some((other) => blocksJoins(world.membership, other)) && hasStandIn(roster, host)) return false;
  // Every join goes through an API server, and one that can't be seen may be the one that works.
  if ((isHealthy(host) || host.state === 'unknown') && !hasStandIn(roster, host)) return true;
  const floor = Math.max(1, replicas - 1);
  const canGrow = live.length < replicas && hosts.length <= replicas;
  const growing = live.some((other) => other.state === 'joining');
  return healthyVotersOf(world.membership).length <= floor && (canGrow || growing);
}

/** With stacked etcd, kubeadm adds and promotes members, and Quorate removes them. */
export function removeLeavers(roster: ControlPlaneRoster): Verdict[] {
  const { world, hosts, live, strays, blind, replicas } = roster;
  const noneCanJoin = hosts.length > replicas || hosts.some((host) => blocksJoins(world.membership, host));
  const kept = hosts.filter((host) => noneCanJoin && awaitsReplacement(roster, host));
  const heirs = [...victims(roster).toReversed(), ...(live.some(isVoter) ? [] : kept)];
  // A joiner's member may appear before its Machine shows the address that the member has.
  // One that has been up does not have the member on another machine's Node.
  const onOtherNodes = ghostNodes(world).map(
    ({ providerId, addresses }) => providerId && memberAt(world.membership, addresses),
  );
  const areAllElsewhere = strays.length > 0 && strays.every(({ member }) => onOtherNodes.includes(member));
  const mayOwnStray = (host: Host): boolean =>
    !host.member && (isNew(host) || (host.addresses.length === 0 && !areAllElsewhere));

  const leave = (host: Host): Verdict => {
    const { member, name: machine } = host;
    if (blind && host.providerId !== undefined) return withoutAuthority(roster);
    // The removal takes down the API server and the kubelet, which other hooks may need.
    if (host.hookedByOthers && isVoter(host) && isUp(member)) return undefined;
    if (member) return awaitsReplacement(roster, host) ? undefined : eject(world.membership, member, host, heirs);
    return mayOwnStray(host) && strays.length > 0 ? undefined : { step: 'release-machine', machine };
  };
  const unowned = hosts.some((host) => (!host.deleting || host.paused) && mayOwnStray(host)) ? [] : strays;
  const unserved = world.workload.reachable && !hosts.some(isHealthy) && hosts.some((host) => !host.member);
  // Something answers for the API, and it may be the machine of this member.
  const mayServe = (member: Member): boolean => unserved && isUp(member) && !member.learner;
  return [
    ...hosts.filter((host) => host.drained && host.hooked).map(leave),
    ...unowned.map(({ member }) => (mayServe(member) ? undefined : eject(world.membership, member, undefined, heirs))),
  ];
}
