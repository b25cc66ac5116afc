import { ANNOTATION } from '../../../lib/api/names.ts';
import { busyMember } from '../care/keeper.ts';
import { isStep, wait, type Verdict } from '../decision.ts';
import { isolatedMembers } from '../shared/outage.ts';
import { blocksJoins, isUp, obstacleToRemoval, votersOf } from '../shared/quorum.ts';
import { needsRepair, repair, repairHeldBack } from '../shared/repair.ts';
import { isHealthy, isNew, type Host } from '../shared/roster.ts';
import { etcdLags } from './embedded-etcd.ts';
import { isHeld } from './handshake.ts';
import { awaitsReplacement, hasStandIn, victims, withoutAuthority } from './members.ts';
import { nodeOf, servesUnmatched } from './nodes.ts';
import { isCutOff, isKnownDown, type ControlPlaneRoster } from './roster.ts';
import { awaitEtcdSecrets, createServer } from './starting.ts';
import { isWorkloadInSync } from './workload.ts';

/** The API still answers and no other machine is healthy, so this one may be what answers. */
function mayBeLastServer(roster: ControlPlaneRoster, host: Host): boolean {
  return roster.world.workload.reachable && !isNew(host) && !hasStandIn(roster, host);
}

function isRolloutHeld(roster: ControlPlaneRoster): boolean {
  return isHeld(roster) || etcdLags(roster) || roster.frozen !== undefined || busyMember(roster.world) !== undefined;
}

/** It goes once another has come up in its place. */
function isDueForReplacement(roster: ControlPlaneRoster, host: Host): boolean {
  if (host.outdated && !isRolloutHeld(roster)) return true;
  const irreplaceable = roster.blind || mayBeLastServer(roster, host);
  return needsRepair(host) && irreplaceable && !repairHeldBack(roster, host);
}

function surges({ owner, replicas, blind }: ControlPlaneRoster): boolean {
  // When Quorate lacks etcd's CA, it is the new machine that publishes it.
  return owner.spec.rollout?.strategy?.rollingUpdate?.maxSurge !== 0 || replicas === 1 || blind;
}

/** Whether a machine that never came up can go without waiting for its deadline. */
function canAbort({ world, mode, blind, strays }: ControlPlaneRoster, host: Host): boolean {
  const { workload, membership } = world;
  const booted = host.providerId !== undefined;
  if (mode === 'managed' && isCutOff(world, host)) return true;
  if (mode !== 'stacked') return !booted || host.founder || workload.reachable || isKnownDown(world, host);
  if (blind) return !booted && host.bootFailed;
  // If it became the second voter while it was being destroyed, the first would lose its quorum.
  return votersOf(membership).length > 1 || host.bootFailed || host.member !== undefined || strays.length > 0;
}

function deletion(roster: ControlPlaneRoster, host: Host, verdict: Verdict): Verdict {
  const { workload, membership } = roster.world;
  if (!isStep(verdict) || verdict.step !== 'delete-machine') return verdict;
  if (roster.blind && host.providerId !== undefined) return withoutAuthority(roster);
  // Until its Machine shows an address, one that has joined and serves looks like one that never came up.
  const mayServe =
    isNew(host) && host.addresses.length === 0 && roster.strays.some(({ member }) => isUp(member) && !member.learner);
  if (mayServe && workload.reachable && !hasStandIn(roster, host)) {
    return wait('MachineJoining', `${host.name} shows no address, but may have the only API server that works.`, 2000);
  }
  const obstacle = host.member && obstacleToRemoval(membership, host.member, host.name);
  return obstacle ?? (workload.reachable ? verdict : { ...verdict, skipDrain: true });
}

function remove(roster: ControlPlaneRoster, host: Host, because: string): Verdict {
  return deletion(roster, host, { step: 'delete-machine', machine: host.name, uid: host.uid, because });
}

export function discardBroken(roster: ControlPlaneRoster): Verdict[] {
  const { live, world, mode } = roster;
  const noServerLeft =
    mode !== 'stacked' &&
    !world.workload.reachable &&
    !isolatedMembers(world) &&
    live.every((host) => isNew(host) && !host.founder);
  return live
    .filter((host) => isNew(host) && canAbort(roster, host))
    .map((host) => {
      if (host.outdated) return remove(roster, host, 'it is outdated and never came up');
      return noServerLeft ? remove(roster, host, 'no API server is left for it to join') : undefined;
    });
}

export function discardMoved(roster: ControlPlaneRoster): Verdict[] {
  return roster.live
    .filter((host) => blocksJoins(roster.world.membership, host) && hasStandIn(roster, host))
    .map((host) => remove(roster, host, 'its member has moved to another address'));
}

/** The API went down during its drain, and no replacement is made while it is there. */
export function abandonDrain({ world, hosts }: ControlPlaneRoster): Verdict {
  const stuck = hosts.find(
    (host) => host.deleting && host.dead && !host.drained && !(ANNOTATION.skipDrain in host.annotations),
  );
  if (!stuck || world.workload.reachable) return undefined;
  const because = 'no API server is left to drain it through';
  return { step: 'delete-machine', machine: stuck.name, uid: stuck.uid, because, skipDrain: true };
}

export function repairServers(roster: ControlPlaneRoster): Verdict[] {
  const { hosts, live, world, mode } = roster;
  const busy = hosts.some((host) => host.deleting) || live.some((host) => isNew(host) && !needsRepair(host));
  return live.filter(needsRepair).map((host) => {
    if (servesUnmatched(roster, host) && !host.condemned) return undefined;
    if (mayBeLastServer(roster, host)) return repairHeldBack(roster, host);
    // Deleting a machine that works, or may work, costs something, so those go one at a time.
    const serves = isHealthy(host) || (host.state === 'unknown' && world.workload.reachable);
    if (serves && busy) return undefined;
    if (isNew(host) && mode !== 'stacked' && !canAbort(roster, host)) return undefined;
    return deletion(roster, host, repair(roster, host));
  });
}

export function addMachine(roster: ControlPlaneRoster): Verdict {
  const { world, hosts, live, replicas, mode, blind } = roster;
  const due = live.filter((host) => isDueForReplacement(roster, host));
  const surge =
    live.length === replicas &&
    due.length > 0 &&
    (surges(roster) || due.some((host) => mayBeLastServer(roster, host))) &&
    live.every((host) => isHealthy(host) || due.includes(host));
  if (live.length >= replicas && !surge) return undefined;

  const leaving = hosts.filter((host) => host.deleting && !blind && !awaitsReplacement(roster, host));
  if (hosts.length > replicas || leaving.length > 0 || live.some(isNew)) return undefined;
  // etcd takes a new member only when all that it has are healthy voters.
  const unsettled =
    world.membership.members.some((member) => member.learner || !isUp(member)) ||
    hosts.some((host) => blocksJoins(world.membership, host));
  if (mode === 'stacked' && (unsettled || roster.strays.length > 0)) return undefined;
  if (!isWorkloadInSync(roster)) return undefined;
  return createServer(roster, 'join');
}

export function removeMachine(roster: ControlPlaneRoster): Verdict {
  const { hosts, live, replicas, world } = roster;
  const rolling = live.some((host) => isDueForReplacement(roster, host));
  const makesRoom = live.length === replicas && rolling && !surges(roster);
  const midRollout = live.length === replicas + 1 && new Set(live.map(({ revision }) => revision)).size > 1;
  if ((live.length <= replicas && !makesRoom) || (isRolloutHeld(roster) && midRollout && !rolling)) return undefined;

  const [victim, ...others] = victims(roster);
  if (!victim || hosts.length > live.length || !world.workload.reachable) return undefined;
  if (isNew(victim) && !canAbort(roster, victim)) return undefined;
  // A replacement that failed is repair's business, or it would be made again with no back-off and no limit.
  if (rolling && live.length === replicas + 1 && isNew(victim) && victim.dead && !victim.outdated) return undefined;
  const blocks = (other: Host): boolean => !isHealthy(other) && (isHealthy(victim) || isNew(other));
  if (others.some(blocks)) return undefined;
  if (!others.some(isHealthy)) return wait('MachineUnhealthy', `${victim.name} stays until another is healthy.`, 2000);
  if (isHealthy(victim) && victim.nodeName === undefined) {
    // Without a provider ID it never will, and a later rule says what to do about that.
    if (!nodeOf(world, victim)?.providerId) return undefined;
    return wait('MachineJoining', `${victim.name} stays until Cluster API has found its Node, and so can drain it.`);
  }
  // Don't take a machine away if none could be made in its place.
  if (makesRoom && (world.blueprints.controlPlane?.problem || !isWorkloadInSync(roster))) return undefined;
  const because = victim.outdated ? 'it is outdated' : 'there is one too many';
  return (makesRoom ? awaitEtcdSecrets(roster) : undefined) ?? remove(roster, victim, because);
}
