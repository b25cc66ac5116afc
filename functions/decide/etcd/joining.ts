import { peerUrl } from '../../../lib/etcd/endpoints.ts';
import { wait, type Verdict } from '../decision.ts';
import { create } from '../shared/placement.ts';
import { blocksJoins, isUp, isVoter } from '../shared/quorum.ts';
import { isHealthy, type Host } from '../shared/roster.ts';
import { soaking, soakLeft, type EtcdRoster } from './roster.ts';

/** While the rollout is frozen, only to make up for what is missing. */
function mayGrow({ frozen, hosts, strays, replicas }: EtcdRoster, counts: (host: Host) => boolean): boolean {
  if (!frozen) return true;
  const others = strays.filter(({ member, dead }) => !member.learner && !dead);
  return hosts.filter((host) => !host.deleting && counts(host)).length + others.length < replicas;
}

export function promote({ staying }: EtcdRoster): Verdict {
  const host = staying.find(({ member }) => member?.learner && member.healthy && member.lag === 0);
  return host?.member && { step: 'promote-learner', machine: host.name, member: host.member.id };
}

export function addLearner(roster: EtcdRoster): Verdict {
  const { members } = roster.world.membership;
  const next = roster.staying.find((host) => host.state === 'joining' && host.addresses.length > 0 && !host.founder);
  const [address] = next?.addresses ?? [];
  if (!next || address === undefined || members.some((member) => member.learner || !isUp(member))) return undefined;
  // The leader is the one that is asked, and it has no need to dial itself.
  if (roster.hosts.some((host) => blocksJoins(roster.world.membership, host) && !host.member?.leader)) return undefined;
  if (!mayGrow(roster, isVoter)) return undefined;
  const soak = soakLeft(roster);
  if (soak > 0) return soaking(`${next.name} joins once the newest voter has met spec.minReadySeconds.`, soak);
  return { step: 'add-learner', machine: next.name, peerUrl: peerUrl(address) };
}

/** Machines boot side by side, and wait to be made learners. A dead one goes first, so that its host is free. */
export function createMachine(roster: EtcdRoster): Verdict {
  const { hosts, staying, replicas, hasRoom } = roster;
  if (
    staying.length >= replicas ||
    hosts.some((host) => host.deleting && !isHealthy(host) && !host.member?.seenByPeers)
  )
    return undefined;
  if (!mayGrow(roster, (host) => isVoter(host) || !host.outdated)) return undefined;
  if (!hasRoom) return wait('MachineLimitReached', `There are ${hosts.length} machines. An old one has to go first.`);
  return create(roster, (plan) => ({ step: 'create-etcd-machine', ...plan, start: 'join' }));
}
