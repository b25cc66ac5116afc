import { chooseAddress, preferredNetworks } from '../../lib/api/member-network.ts';
import { ANNOTATION } from '../../lib/api/names.ts';
import { memoizeBy } from '../../lib/cache/memoize.ts';
import { normalizeEndpoint, peerUrl } from '../../lib/etcd/endpoints.ts';
import { wait, type Wait } from './decision.ts';
import type { Member, Membership } from './etcd.ts';
import type { MachineFacts, World } from './world.ts';

/** Quorum arithmetic, and which member runs on which machine. */

export const majorityOf = (voters: number): number => Math.floor(voters / 2) + 1;
export const votersOf = ({ members }: Membership): Member[] => members.filter((member) => !member.learner);
export const healthyVotersOf = (etcd: Membership): Member[] => votersOf(etcd).filter(({ healthy }) => healthy);
export const isVoter = ({ member }: { member?: Member }): boolean => member?.learner === false;

/** The member runs, even if only its peers can see that. This is enough to plan around it, but not to count it for quorum. */
export const isUp = (member: Member | undefined): boolean => member?.healthy === true || member?.seenByPeers === true;

export function keepsQuorumWithout(etcd: Membership, member: Member): boolean {
  const rest = votersOf(etcd).filter(({ id }) => id !== member.id);
  return rest.filter(({ healthy }) => healthy).length >= majorityOf(rest.length);
}

const hostnameOf = memoizeBy(
  (url: string) => url,
  (url) => URL.parse(normalizeEndpoint(url))?.hostname ?? '',
);

/** Ports are not compared, because stacked members get theirs from kubeadm. */
function isAt(urls: readonly string[], addresses: readonly string[]): boolean {
  const hostnames = urls.map((url) => hostnameOf(url)).filter(Boolean);
  return addresses.some((address) => hostnames.includes(hostnameOf(peerUrl(address))));
}

/**
 * Members are matched to machines by peer URL, never by name. A member that came back on another address keeps its old
 * peer URL, so it is matched by its client URL.
 */
export function memberAt({ members }: Membership, addresses: readonly string[]): Member | undefined {
  const found = members.filter((member) => isAt(member.peerUrls, addresses));
  return (
    found.find(({ healthy }) => healthy) ?? found[0] ?? members.find(({ endpoint }) => isAt([endpoint], addresses))
  );
}

/** The members that are at the address of none of the EtcdCluster's Machines. */
export function membersAtNoAddress({ etcd, machines }: World): Member[] {
  const matched = machines.etcd.map(({ addresses }) => memberAt(etcd, addresses));
  return etcd.members.filter((member) => !matched.includes(member));
}

/** Whether a member could belong to an etcd Machine that shows no address. Quorate names each member after its Machine. */
export function mayBeMemberOf(machine: MachineFacts, { name }: Member): boolean {
  return name === machine.name || name === '' || ANNOTATION.adopted in machine.annotations;
}

/**
 * The machine shows no address, as for a moment after a move, but it has booted and may run this member. Some providers
 * never give an etcd Machine a provider ID, so a member of the machine's name is proof of a boot too.
 */
export function mayRunUnmatched(machine: MachineFacts, member: Member): boolean {
  if (machine.addresses.length > 0) return false;
  return machine.providerId === undefined ? member.name === machine.name : mayBeMemberOf(machine, member);
}

/** The address that a new member gets on a machine with these addresses, if one of them can be used. */
export function addressForNewMember({ etcd, etcdCluster }: World, addresses: readonly string[]): string | undefined {
  const peers = votersOf(etcd).flatMap(({ peerUrls }) => peerUrls);
  return chooseAddress(addresses, preferredNetworks(etcdCluster?.spec.memberNetwork, peers));
}

/** The member's peer URL is not its machine's address, so it works only over the connections that it opens itself. */
export function hasMoved(member: Member | undefined, addresses: readonly string[]): boolean {
  return member !== undefined && !isAt(member.peerUrls, addresses);
}

/** etcd takes no new member while one can't be dialled by its peers. So this machine has to go before it is replaced. */
export function blocksJoins(
  etcd: Membership,
  { member, addresses }: { member?: Member; addresses: string[] },
): boolean {
  return hasMoved(member, addresses) && votersOf(etcd).length > 1;
}

/** Why the member can't be removed now, even if leadership were moved first. */
export function obstacleToRemoval(etcd: Membership, member: Member, name: string): Wait | undefined {
  if (member.learner) return undefined;
  if (!keepsQuorumWithout(etcd, member)) {
    const why = votersOf(etcd).length === 1 ? 'is the last member' : 'is needed for quorum';
    return wait('QuorumAtRisk', `${name} ${why}, so it stays until another is healthy.`, 2000);
  }
  if (member.leader && !member.healthy && !member.expired) {
    const remedy = 'Open its client port, or stop etcd there so that another member is elected.';
    return wait(
      'LeaderUnreachable',
      `${name} is etcd's leader, but Quorate can't reach it to move the leadership. ${remedy}`,
      2000,
    );
  }
  return undefined;
}
