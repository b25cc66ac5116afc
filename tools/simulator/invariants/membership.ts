import { isDeleting } from '../../../lib/kube/objects.ts';
import type { EtcdWrite } from '../../model/clients.ts';
import { isMajority, isRunning, leaderOf, reach, votersIn } from '../../model/etcd.ts';
import { hasStackedKubeadm } from '../../model/kubeadm-stacked-etcd.ts';
import { isDrained } from '../../model/machine-controller.ts';
import { addressIn, endpointAt, serverAt, serverOf } from '../../model/state.ts';
import type { Etcd, EtcdMember, Server, State } from '../../model/state.ts';
import { etcdBehind } from '../../model/workload.ts';
import * as query from '../cluster/queries.ts';
import { recordedEndpoints } from '../cluster/record.ts';
import type { Findings } from './checks.ts';
import { forwardersThatMayUse } from './forwarders.ts';

/** Invariants 1 to 4, for a request that adds, promotes or removes a member, or moves leadership. */
export function* checkMembership(state: State, { verb, argument }: EtcdWrite, etcd: Etcd): Findings {
  if (verb === 'add') {
    const learner = etcd.members.find((member) => member.learner);
    const isNew = !etcd.members.some((member) => member.address === addressIn(argument));
    if (learner && isNew) yield ['one-change', `a learner was added while ${learner.address} was one`];
    return;
  }
  const member = etcd.members.find(({ id }) => id === argument);
  if (!member) return;
  const server = serverAt(state, member.address);
  const machine = server?.member?.id === member.id ? query.machineNamed(state, server.machine) : undefined;
  const name = member.name || member.address;
  const haveQuorum = (voters: EtcdMember[]): boolean =>
    isMajority(voters.filter((voter) => isRunning(state, voter)).length, voters.length);
  if (verb === 'move-leader') {
    // Only a KubeadmControlPlane's own controller knows which of its machines will stay.
    if (!hasStackedKubeadm(state)) yield* checkNewLeader(state, etcd, machine && server, name);
  } else if (verb === 'promote' && member.learner) {
    if (!member.caughtUp) yield ['caught-up', `${name} was promoted before it had caught up`];
    if (!haveQuorum([...votersIn(etcd), member])) yield ['promotes-living', `promoting ${name} loses quorum`];
  } else if (verb === 'remove' && !member.learner) {
    const rest = votersIn(etcd).filter((voter) => voter !== member);
    if (rest.length === 0) yield ['last-member', `${name} is the last member`];
    else if (!haveQuorum(rest)) yield ['keeps-quorum', `removing ${name} loses quorum`];
    if (leaderOf(state, etcd) === member) yield ['leader-first', `${name} was removed while it led`];
    if (machine?.status?.nodeRef && !isDrained(machine)) yield ['drained-first', `${name} was not drained`];
    const serving = state.servers.filter((each) => etcdBehind(state, each));
    if (serving.length === 1 && serving[0] === server)
      yield ['keeps-api', `${name} had the only API server that worked`];
    yield* checkUnused(state, etcd, member, name);
  }
}

/** `leader` is the new leader's server, if it has a Machine. */
function* checkNewLeader(state: State, etcd: Etcd, leader: Server | undefined, name: string): Findings {
  const isUndeleted = leader !== undefined && !isDeleting(query.machineOf(state, leader));
  if (isUndeleted && !query.isOutdated(state, leader)) return;
  const better = votersIn(etcd)
    .filter((voter) => voter.id !== etcd.leader && isRunning(state, voter))
    .flatMap((voter) => serverAt(state, voter.address) ?? [])
    .find((server) => query.willStay(state, server));
  if (better) yield ['new-leader-stays', `leadership was given to ${name}, although ${better.machine} will stay`];
  // While the rollout is paused, an outdated machine stays.
  else if (isUndeleted && query.objectOf(state, leader.role)?.spec.rollout?.paused) return;
  else if (isUndeleted || (leader && !canGrow(state, etcd, leader.role)))
    yield ['temporary-leader', `leadership was given to ${name}, for now`];
  else yield ['new-leader-stays', `leadership was given to ${name}, which is being deleted`];
}

/** No member can join once the pool is at its limit, and kubeadm adds none while a voter has changed its address. */
function canGrow(state: State, etcd: Etcd, role: query.Role): boolean {
  const replicas = query.objectOf(state, role)?.spec.replicas ?? Infinity;
  if (query.machinesOf(state, role).length >= (role === 'etcd' ? 2 * replicas : replicas + 1)) return false;
  return role === 'etcd' || !votersIn(etcd).some(({ formerAddress }) => formerAddress);
}

function* checkUnused(state: State, etcd: Etcd, member: EtcdMember, name: string): Findings {
  const endpoint = endpointAt(member.address);
  if ([...recordedEndpoints(state), ...query.reportedEndpoints(state)].includes(endpoint))
    yield ['unpublished', `${name} was removed while it was published`];
  // A member that is being defragmented serves nobody. `checkMaintenance` reports its removal.
  if (reach(state, endpoint)?.self !== member || member.busy || !isRunning(state, member)) return;
  const users = query.machinesOf(state, 'cp').flatMap((machine) => {
    const configured = serverOf(state, machine.metadata.name)?.endpoints ?? [];
    return [...query.listedEndpoints(machine), ...configured].includes(endpoint) ? machine.metadata.name : [];
  });
  if (query.specEndpoints(state).includes(endpoint)) users.unshift("the ControlPlane's spec");
  users.push(...forwardersThatMayUse(state, etcd, endpoint));
  if (users.length > 0) yield ['unused', `${name} was removed while in use by ${users.join(', ')}`];
}
