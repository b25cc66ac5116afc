import { peerUrl } from '../../../lib/etcd/endpoints.ts';
import { isStep, wait, type Decision, type Wait } from '../../model/decision.ts';
import { isPublished, usersOf, waitForMinReady, type EtcdPool } from '../../model/etcd-pool.ts';
import { isInherited, type Member } from '../../model/etcd.ts';
import { unacknowledgedMachines } from '../../model/forwarders.ts';
import { hasFirstCertificate } from '../../model/member-certificates.ts';
import { isListCurrent } from '../../model/member-list.ts';
import { addressForNewMember, blocksJoins, isUp, isVoter, mayRunUnmatched, votersOf } from '../../model/members.ts';
import { isHealthy, type Health, type MachineState, type MemberWithoutMachine } from '../../model/pool.ts';
import { obstacleToStableEndpoints, usersOfStableEndpoints } from '../../model/stable-endpoints.ts';
import { isWaitForTurn } from '../../model/turn.ts';
import { pollForAcknowledgements } from '../forwarders/rules.ts';
import { deleteStep, planMachine } from '../machines/rules.ts';
import { removeMember } from './quorum.ts';

/** How the members of an EtcdCluster join and leave. */

export function markRetiring({ staying, leaving }: EtcdPool): Decision {
  const old = leaving.filter((each) => !each.retiring && !each.paused && !each.deleting && isVoter(each));
  if (old.length > 0) return { step: 'mark-retiring', machines: old.map(({ name }) => name), retiring: true };
  const kept = staying.filter(({ retiring, paused }) => retiring && !paused);
  if (kept.length > 0) return { step: 'mark-retiring', machines: kept.map(({ name }) => name), retiring: false };
  return undefined;
}

export function createMachine(pool: EtcdPool): Decision {
  const { machines, staying, replicas, hasRoom } = pool;
  // A dead machine is destroyed before it is replaced, because its host may be the only one that the provider has free.
  const isDeadOneLeaving = machines.some((each) => each.deleting && !isHealthy(each) && !each.member?.seenByPeers);
  if (staying.length >= replicas || isDeadOneLeaving) return undefined;
  if (!mayGrow(pool, (machine) => isVoter(machine) || !machine.outdated)) return undefined;
  if (!hasRoom)
    return wait(
      'MachineLimitReached',
      `There are ${machines.length} machines. An old one has to be deleted before another is created.`,
    );
  return planMachine(pool, (plan) => ({ step: 'create-etcd-machine', ...plan, start: 'join' }));
}

export function addLearner(pool: EtcdPool): Decision {
  const { etcd } = pool.world;
  const addressOf = ({ addresses }: MachineState): string | undefined => addressForNewMember(pool.world, addresses);
  const next = pool.staying.find(
    (each) => each.state === 'joining' && !each.isFirst && addressOf(each) && hasFirstCertificate(pool, each),
  );
  const address = next && addressOf(next);
  if (!next || address === undefined || etcd.members.some((member) => member.learner || !isUp(member)))
    return undefined;
  // The request goes to the leader, which doesn't need to dial itself. So a leader that has moved is no obstacle.
  if (pool.machines.some((machine) => blocksJoins(etcd, machine) && !machine.member?.leader)) return undefined;
  if (!mayGrow(pool, isVoter)) return undefined;
  const notYet = waitForMinReady(pool, `${next.name} joins once the newest voter has met spec.minReadySeconds.`);
  return notYet ?? { step: 'add-learner', machine: next.name, peerUrl: peerUrl(address) };
}

export function promoteLearner({ staying }: EtcdPool): Decision {
  const ready = staying.find(({ member }) => member?.learner && member.healthy && member.lag === 0);
  return ready?.member && { step: 'promote-learner', machine: ready.name, member: ready.member.id };
}

/** While the rollout is stopped, etcd grows only to make up for members that it has lost. */
function mayGrow(pool: EtcdPool, counts: (machine: MachineState) => boolean): boolean {
  const { rolloutBlocker, machines, membersWithoutMachine, replicas } = pool;
  if (!rolloutBlocker) return true;
  const others = membersWithoutMachine.filter(({ member, dead }) => !member.learner && !dead);
  return machines.filter((machine) => !machine.deleting && counts(machine)).length + others.length < replicas;
}

/** The cluster's next turn may be days away, so members that nothing needs are not kept for that. */
const keepsSurplus = ({ rolloutBlocker }: EtcdPool): boolean =>
  rolloutBlocker !== undefined && !isWaitForTurn(rolloutBlocker);

/**
 * The Machine is deleted before its member is removed, and its hook keeps it running meanwhile. In the other order, a
 * crash would leave a machine without a member, which looks like one that has yet to join.
 */
export function deleteRetiredMachines(pool: EtcdPool): Decision[] {
  const isKept = (machine: MachineState): boolean => keepsSurplus(pool) && machine.outdated && isVoter(machine);
  const isKnown = (machine: MachineState): boolean => machine.state !== 'unknown' || isUp(machine.member);
  const candidates = pool.leaving.filter((machine) => !machine.deleting && isKnown(machine) && !isKept(machine));
  const leaderFirst = candidates.toSorted((a, b) => Number(b.member?.leader ?? 0) - Number(a.member?.leader ?? 0));
  return leaderFirst.map((machine) => {
    const next = machine.member && removeIfUnneeded(pool, machine.member, machine, machine);
    const couldGoNow = !machine.member || (isStep(next) && next.step === 'remove-member');
    if (!couldGoNow) return next;
    return deleteStep(machine, isVoter(machine) ? 'no API server uses it' : 'it is no longer needed');
  });
}

/** Removes the members of deleted Machines and then lets those be destroyed. It also removes members that have no Machine. */
export function removeMembers(pool: EtcdPool): Decision[] {
  const { machines, membersWithoutMachine } = pool;
  // After a move, Machines show no addresses for a moment, so their members only seem to have no Machine.
  const mayOwn = (machine: MachineState, { member }: MemberWithoutMachine): boolean => mayRunUnmatched(machine, member);
  const unowned = membersWithoutMachine.filter(
    (each) => !machines.some((machine) => (!machine.deleting || machine.paused) && mayOwn(machine, each)),
  );
  const isKept = ({ member, dead }: MemberWithoutMachine): boolean =>
    keepsSurplus(pool) && !dead && isInherited(pool.world, member);
  const letGo = (machine: MachineState): Decision => {
    if (machine.member) return removeIfUnneeded(pool, machine.member, machine, machine);
    const mayHaveMember = membersWithoutMachine.some((each) => mayOwn(machine, each));
    return machine.hasHook && !mayHaveMember ? { step: 'release-machine', machine: machine.name } : undefined;
  };
  return [
    ...machines.filter(({ deleting, drained, nodeName }) => deleting && (drained || nodeName === undefined)).map(letGo),
    ...unowned.map((each) => (isKept(each) ? undefined : removeIfUnneeded(pool, each.member, each))),
  ];
}

function removeIfUnneeded(pool: EtcdPool, member: Member, { dead }: Health, machine?: MachineState): Decision {
  const { world } = pool;
  if (member.learner) return removeMember(world.etcd, member, machine, successorsOf(pool));
  if (!isPublished(pool, { member })) {
    const users = dead ? [] : usersOf(world, member);
    if (users.length > 0) return waitForUsers(pool, users);
    if (canSpare(pool, member, machine)) return removeMember(world.etcd, member, machine, successorsOf(pool));
  }
  // No other rule reports a member that has no Machine, or brings the cluster back when that member counts as dead.
  if (machine || (isInherited(world, member) && isUp(member))) return undefined;
  return wait('MachineUnhealthy', `The member at ${member.endpoint} has no Machine.`, 1000);
}

function waitForUsers({ world, now }: EtcdPool, users: string[]): Wait {
  // No machine can acknowledge a list that Quorate can't write.
  const awaitsList = usersOfStableEndpoints(world).length > 0 && !isListCurrent(world);
  const obstacle = awaitsList ? obstacleToStableEndpoints(world) : undefined;
  if (obstacle) return obstacle;
  const behind = unacknowledgedMachines(world).map(({ name }) => name);
  if (!users.every((user) => behind.includes(user))) {
    const afterMs = world.forwarders && pollForAcknowledgements(world, now);
    return wait(
      'WaitingForControlPlane',
      `Retiring members stay while they are in use by ${users.join(', ')}.`,
      afterMs,
    );
  }
  const message = `Retiring members stay until the new endpoints have been acknowledged by ${users.join(', ')}.`;
  return wait('WaitingForAcknowledgement', message, pollForAcknowledgements(world, now));
}

/** A voter that works goes only once its replacement votes, unless it is in the way of that replacement. */
function canSpare(pool: EtcdPool, member: Member, machine: MachineState | undefined): boolean {
  const { world, replicas, staying } = pool;
  if (!isUp(member) || (machine && blocksJoins(world.etcd, machine))) return true;
  const isSurplus = votersOf(world.etcd).filter(isUp).length > replicas || mustRemoveToMakeRoom(pool);
  return isSurplus && !staying.some((each) => each.member?.learner);
}

/** The limit on machines leaves no way forward but to remove a voter before its replacement exists. */
function mustRemoveToMakeRoom({ hasRoom, staying, replicas, machines }: EtcdPool): boolean {
  return !hasRoom && staying.length < replicas && !machines.some(({ deleting, member }) => deleting && !member);
}

function successorsOf(pool: EtcdPool): MachineState[] {
  const standIns = mustRemoveToMakeRoom(pool) ? pool.machines.filter((machine) => isPublished(pool, machine)) : [];
  return [...pool.staying.toReversed(), ...standIns];
}
