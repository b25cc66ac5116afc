import { hasOtherApiServer, type ControlPlanePool } from '../../model/api-server-pool.ts';
import type { Decision } from '../../model/decision.ts';
import type { Member } from '../../model/etcd.ts';
import { blocksJoins, healthyVotersOf, isUp, isVoter, memberAt } from '../../model/members.ts';
import { nodesWithoutMachine } from '../../model/nodes.ts';
import { removalOrder } from '../../model/placement.ts';
import { isHealthy, isNew, type MachineState } from '../../model/pool.ts';
import { keepWithoutEtcdCa } from '../../model/workload-ca.ts';
import { removeMember } from './quorum.ts';

/** With stacked etcd, kubeadm adds and promotes the members, and Quorate removes them. */

/** The machines that are not being deleted, in the order in which they should go. */
export function deletionOrder({ world, active }: ControlPlanePool): MachineState[] {
  return removalOrder(world, active, (machine) => [
    machine.deleteFirst,
    machine.outdated || machine.remediationRequested || machine.dead,
    !isHealthy(machine),
  ]);
}

/** etcd takes a new member only while all that it has are healthy voters. With external etcd, a new machine brings none. */
export function canMachineJoin({ kind, world: { etcd }, machines, membersWithoutMachine }: ControlPlanePool): boolean {
  if (kind === 'external') return true;
  return (
    membersWithoutMachine.length === 0 &&
    etcd.members.every((member) => !member.learner && isUp(member)) &&
    !machines.some((machine) => blocksJoins(etcd, machine))
  );
}

/** A deleted machine keeps its member until a replacement votes if it is the only API server, or if several were deleted. */
export function awaitsReplacement(pool: ControlPlanePool, machine: MachineState): boolean {
  const { world, replicas, machines, active } = pool;
  if (!machine.deleting || !machine.hasHook || !isVoter(machine) || !isUp(machine.member)) return false;
  if (machines.some((other) => blocksJoins(world.etcd, other)) && hasOtherApiServer(pool, machine)) return false;
  // Every join goes through an API server, and one that Quorate can't see may be the one that works.
  if ((isHealthy(machine) || machine.state === 'unknown') && !hasOtherApiServer(pool, machine)) return true;
  const fewestVoters = Math.max(1, replicas - 1);
  const canGrow = active.length < replicas && machines.length <= replicas;
  const isGrowing = active.some((other) => other.state === 'joining');
  return healthyVotersOf(world.etcd).length <= fewestVoters && (canGrow || isGrowing);
}

/** Removes the members of drained Machines and then lets those be destroyed. It also removes members that have no Machine. */
export function removeMembers(pool: ControlPlanePool): Decision[] {
  const { world, machines, active, membersWithoutMachine: unmatched, replicas } = pool;
  const noneCanJoin = machines.length > replicas || machines.some((machine) => blocksJoins(world.etcd, machine));
  const kept = machines.filter((machine) => noneCanJoin && awaitsReplacement(pool, machine));
  const successors = [...deletionOrder(pool).toReversed(), ...(active.some(isVoter) ? [] : kept)];

  // A member may be at an address that its Machine doesn't show yet, or has lost in a move. In the second case, a member
  // that runs on the Node of some other host can't be this machine's.
  const onOtherNodes = nodesWithoutMachine(world).map(
    ({ providerId, addresses }) => providerId && memberAt(world.etcd, addresses),
  );
  const areAllElsewhere = unmatched.length > 0 && unmatched.every(({ member }) => onOtherNodes.includes(member));
  const mayOwnUnmatched = (machine: MachineState): boolean =>
    !machine.member && (isNew(machine) || (machine.addresses.length === 0 && !areAllElsewhere));

  const letGo = (machine: MachineState): Decision => {
    const { member, name } = machine;
    // Removing the member takes down the API server and the kubelet, which other hooks may still need.
    if (machine.hasOtherHooks && isVoter(machine) && isUp(member)) return undefined;
    if (member)
      return awaitsReplacement(pool, machine) ? undefined : removeMember(world.etcd, member, machine, successors);
    return mayOwnUnmatched(machine) && unmatched.length > 0 ? undefined : { step: 'release-machine', machine: name };
  };
  const unowned = machines.some((each) => (!each.deleting || each.paused) && mayOwnUnmatched(each)) ? [] : unmatched;
  // The API answers although no machine is healthy, so it may be served from the host of such a member.
  const isApiUnexplained =
    world.workload.reachable && !machines.some(isHealthy) && machines.some(({ member }) => !member);
  const mayServe = (member: Member): boolean => isApiUnexplained && isUp(member) && !member.learner;
  return [
    ...machines
      .filter(({ drained, hasHook }) => drained && hasHook)
      .map((machine) => keepWithoutEtcdCa(world, machine) ?? letGo(machine)),
    ...unowned.map(({ member }) =>
      mayServe(member) ? undefined : removeMember(world.etcd, member, undefined, successors),
    ),
  ];
}
