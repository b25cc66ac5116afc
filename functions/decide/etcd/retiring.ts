import type { Member } from '../../observe/world.ts';
import { wait, type Verdict, type Wait } from '../decision.ts';
import { blocksJoins, eject, isUp, isVoter, mayBeMemberOf, obstacleToRemoval, votersOf } from '../shared/quorum.ts';
import { needsRepair, repair } from '../shared/repair.ts';
import { isHealthy, isInherited, type Health, type Host, type Stray } from '../shared/roster.ts';
import { usersOf, type EtcdRoster } from './roster.ts';

/** The machine limit leaves no way forward but to remove a voter before its replacement exists. */
function isCramped({ hasRoom, staying, replicas, hosts }: EtcdRoster): boolean {
  return !hasRoom && staying.length < replicas && !hosts.some((host) => host.deleting && !host.member);
}

function heirsOf(roster: EtcdRoster): Host[] {
  const { staying, hosts, published } = roster;
  const standIns = hosts.filter((host) => published.includes(host.member?.endpoint ?? ''));
  return [...staying.toReversed(), ...(isCramped(roster) ? standIns : [])];
}

/** `undefined` lets the member go. `'later'` keeps it for a reason that a rung above has to give. */
function stillNeeded(roster: EtcdRoster, member: Member, { dead }: Health, host?: Host): Wait | 'later' | undefined {
  const { world, published, replicas, staying } = roster;
  if (member.learner) return undefined;
  if (published.includes(member.endpoint)) return 'later';
  const users = dead ? [] : usersOf(world, member);
  if (users.length > 0) {
    return wait('WaitingForControlPlane', `Retiring members stay while they are in use by ${users.join(', ')}.`);
  }
  if (!isUp(member) || (host && blocksJoins(world.membership, host))) return undefined;
  const spare = votersOf(world.membership).filter(isUp).length > replicas || isCramped(roster);
  return spare && !staying.some((host) => host.member?.learner) ? undefined : 'later';
}

function takeOut(roster: EtcdRoster, member: Member, health: Health, host?: Host): Verdict {
  const need = stillNeeded(roster, member, health, host);
  if (need === undefined) return eject(roster.world.membership, member, host, heirsOf(roster));
  if (need !== 'later') return need;
  // A stray has no other rung to speak for it, or to wake the cluster when it counts as dead.
  if (isInherited(roster.world, member) && isUp(member)) return undefined;
  return host ? undefined : wait('MachineUnhealthy', `The member at ${member.endpoint} has no Machine.`, 1000);
}

export function removeLeavers(roster: EtcdRoster): Verdict[] {
  const { hosts, strays } = roster;
  // After a move, Machines are without addresses for a moment, and their members only look stray.
  const mayOwn = (host: Host, { member }: Stray): boolean =>
    host.providerId !== undefined && host.addresses.length === 0 && mayBeMemberOf(host, member);
  const unowned = strays.filter(
    (stray) => !hosts.some((host) => (!host.deleting || host.paused) && mayOwn(host, stray)),
  );
  const isSpared = ({ member, dead }: Stray): boolean =>
    roster.frozen !== undefined && !dead && isInherited(roster.world, member);
  const leave = (host: Host): Verdict => {
    if (host.member) return takeOut(roster, host.member, host, host);
    const mayOwnStray = strays.some((stray) => mayOwn(host, stray));
    return host.hooked && !mayOwnStray ? { step: 'release-machine', machine: host.name } : undefined;
  };
  return [
    ...hosts.filter((host) => host.deleting && (host.drained || host.nodeName === undefined)).map(leave),
    ...unowned.map((stray) => (isSpared(stray) ? undefined : takeOut(roster, stray.member, stray))),
  ];
}

export function repairMembers(roster: EtcdRoster): Verdict[] {
  return roster.hosts.filter(needsRepair).map((host) => {
    // A healthy one is kept running by its hook, and is handed over like any other.
    const dying = isHealthy(host) ? undefined : host.member;
    return (dying && obstacleToRemoval(roster.world.membership, dying, host.name)) ?? repair(roster, host);
  });
}

/** The Machine is deleted first and held by its hook, so that a crash can't leave a machine that looks like a joiner. */
export function retire(roster: EtcdRoster): Verdict[] {
  const isKept = (host: Host): boolean => roster.frozen !== undefined && host.outdated && isVoter(host);
  const isKnown = (host: Host): boolean => host.state !== 'unknown' || isUp(host.member);
  const candidates = roster.leaving.filter((host) => !host.deleting && isKnown(host) && !isKept(host));
  const leaderFirst = candidates.toSorted((a, b) => Number(b.member?.leader ?? 0) - Number(a.member?.leader ?? 0));
  return leaderFirst.map((host) => {
    const verdict = host.member && takeOut(roster, host.member, host, host);
    const free = !host.member || (verdict !== undefined && 'step' in verdict && verdict.step === 'remove-member');
    if (!free) return verdict;
    const because = isVoter(host) ? 'no API server uses it' : 'the spec no longer wants it';
    return { step: 'delete-machine', machine: host.name, uid: host.uid, because };
  });
}
