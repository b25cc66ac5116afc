import { machineNumber } from '../../../lib/api/machine-names.ts';
import { ANNOTATION } from '../../../lib/api/names.ts';
import { normalizeEndpoint, peerUrl } from '../../../lib/etcd/endpoints.ts';
import { memoize } from '../../../lib/cache/memoize.ts';
import type { MachineFacts, Member, Membership, World } from '../../observe/world.ts';
import { careOf } from '../care/keeper.ts';
import { wait, type Verdict, type Wait } from '../decision.ts';
import { restoreObstacle } from '../etcd/restore-requests.ts';
import { withoutQuorum } from './outage.ts';
import { isInherited, type Host, type Roster } from './roster.ts';

export const majorityOf = (voters: number): number => Math.floor(voters / 2) + 1;
export const votersOf = ({ members }: Membership): Member[] => members.filter((member) => !member.learner);
export const healthyVotersOf = (membership: Membership): Member[] => votersOf(membership).filter((m) => m.healthy);
/** Enough for a learner to join beside it, or for it to be handed over. Only `healthy` counts towards a quorum. */
export const isUp = (member: Member | undefined): boolean => member?.healthy === true || member?.seenByPeers === true;
export const isVoter = (host: Host): boolean => host.member?.learner === false;

const hostOf = memoize((url) => URL.parse(normalizeEndpoint(url))?.hostname);

/** A member's port may be any, because stacked members get theirs from kubeadm. */
function isAt(urls: readonly string[], addresses: readonly string[]): boolean {
  const hosts = urls.map((url) => hostOf(url)).filter((host) => host !== undefined);
  return addresses.some((address) => hosts.includes(hostOf(peerUrl(address)) ?? ''));
}

/** By peer URL, never by name. One that came back on another address keeps its peer URL, and shows a new client URL. */
export function memberAt({ members }: Membership, addresses: readonly string[]): Member | undefined {
  const found = members.filter((member) => isAt(member.peerUrls, addresses));
  return (
    found.find(({ healthy }) => healthy) ?? found[0] ?? members.find(({ endpoint }) => isAt([endpoint], addresses))
  );
}

/** The members of external etcd that are at no Machine's address. */
export function unmatchedMembers({ membership, machines }: World): Member[] {
  const matched = machines.etcd.map(({ addresses }) => memberAt(membership, addresses));
  return membership.members.filter((member) => !matched.includes(member));
}

/** For an etcd Machine that shows no address. Quorate names the member of each machine that it makes after that machine. */
export function mayBeMemberOf(machine: MachineFacts, { name }: Member): boolean {
  return name === machine.name || name === '' || ANNOTATION.adopted in machine.annotations;
}

/** It works only over the connections that it opens itself, so its machine has to be replaced. */
export function hasMoved(member: Member | undefined, addresses: readonly string[]): boolean {
  return member !== undefined && !isAt(member.peerUrls, addresses);
}

/** Its peers can't dial it, and etcd takes no new member until they can. So it has to go before its replacement comes. */
export function blocksJoins(
  membership: Membership,
  { member, addresses }: Pick<Host, 'member' | 'addresses'>,
): boolean {
  return hasMoved(member, addresses) && votersOf(membership).length > 1;
}

export function survivesWithout(membership: Membership, member: Member): boolean {
  const rest = votersOf(membership).filter(({ id }) => id !== member.id);
  return rest.filter(({ healthy }) => healthy).length >= majorityOf(rest.length);
}

/** Nothing changes without a quorum, nor when members and machines can't be told apart. */
export function membershipInDoubt({ world, scope, hosts, strays }: Roster): Wait | undefined {
  const { membership } = world;
  if (!membership.quorate) {
    const storage = careOf(world).backup ? '' : 'set spec.backup.storage, and ';
    const lastResort =
      restoreObstacle(world) === undefined
        ? `${storage}an EtcdRestore rebuilds etcd from one of the choices that status.recovery lists once the outage has lasted`
        : 'etcd has to be recovered by hand from a surviving member or a backup';
    return withoutQuorum(world, lastResort);
  }
  // As after a restore of objects that are older than the member.
  const hasLostItsMachine = (member: Member): boolean =>
    scope === 'etcd' && machineNumber(member.name) > 0 && !hosts.some((host) => mayBeMemberOf(host, member));
  const unmatched = strays.filter(
    ({ member }) => !member.learner && !isInherited(world, member) && !hasLostItsMachine(member),
  );
  if (unmatched.length < majorityOf(votersOf(membership).length)) return undefined;
  const urls = unmatched.flatMap(({ member }) => member.peerUrls).join(', ');
  const machines = hosts.map(({ name, addresses }) => `${name} (${addresses.join(' ') || 'no address'})`).join(', ');
  return wait('MembersUnmatched', `Most members match no Machine's address, so none is touched: ${urls}; ${machines}.`);
}

/** Why `member` can't leave now, whatever is done about leadership. */
export function obstacleToRemoval(membership: Membership, member: Member, name: string): Wait | undefined {
  if (member.learner) return undefined;
  if (!survivesWithout(membership, member)) {
    const why = votersOf(membership).length === 1 ? 'is the last member' : 'is needed for quorum';
    return wait('QuorumAtRisk', `${name} ${why}, so it stays until another is healthy.`, 2000);
  }
  if (member.leader && !member.healthy && !member.expired) {
    const remedy = 'Open its client port, or stop etcd there so that another member is elected.';
    return wait('LeaderUnreachable', `${name} leads, but can't be asked to hand over. ${remedy}`, 2000);
  }
  return undefined;
}

/** The next step in taking `member` out. `heirs` may lead in its place, best first. */
export function eject(membership: Membership, member: Member, host: Host | undefined, heirs: Host[]): Verdict {
  const name = host?.name ?? member.endpoint;
  const obstacle = obstacleToRemoval(membership, member, name);
  if (obstacle) return obstacle;
  if (!member.leader) return { step: 'remove-member', member: member.id, machine: host?.name };
  const to = heirs.flatMap((heir) => (isVoter(heir) && heir.member?.healthy ? heir.member.id : []));
  if (to.length === 0) return wait('QuorumAtRisk', `${name} leads, and no member that will stay can take over yet.`);
  return { step: 'move-leader', from: member.id, to, machine: host?.name };
}
