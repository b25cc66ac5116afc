import { EtcdRefusal, type ListedMember, type MemberId, type MemberReport } from '../../lib/etcd/api.ts';
import { readModelCertificate } from './member-pki.ts';
import { addressIn, changeServer, endpointAt, serverAt } from './state.ts';
import type { Etcd, EtcdMember, Transition, Server, State } from './state.ts';

/** etcd's membership rules. `test/integration/etcd-model.test.ts` compares them with the real etcd. */

export const SETTLING_MS = 5000;
const COMMITTED_INDEX = 100_000;
const EMPTY_BYTES = 20_480;

/** A connection to one member, `self`, of an etcd cluster. */
export interface Contact {
  state: State;
  etcd: Etcd;
  self: EtcdMember;
}

export const votersIn = (etcd: Etcd): EtcdMember[] => etcd.members.filter((member) => !member.learner);
export const isMajority = (some: number, voters: number): boolean => some * 2 > voters;

/** The member runs, and its peers can reach it. */
export function isRunning(state: State, member: EtcdMember): boolean {
  const server = serverAt(state, member.address);
  return server?.member?.id === member.id && !['power', 'etcd', 'peers'].includes(server.outage ?? '');
}

/** A member that is cut off from its peers goes on answering clients, even after it has been removed. */
export const isIsolated = (server: Server | undefined): boolean => server?.outage === 'peers';

export function hasQuorum(state: State, etcd: Etcd): boolean {
  const voters = votersIn(etcd);
  return isMajority(voters.filter((voter) => isRunning(state, voter)).length, voters.length);
}

export function leaderOf(state: State, etcd: Etcd): EtcdMember | undefined {
  const leader = etcd.members.find(({ id }) => id === etcd.leader);
  return leader && isRunning(state, leader) && hasQuorum(state, etcd) ? leader : undefined;
}

/** A member that has been removed exits, so it is not found. */
export function memberOn(state: State, server: Server | undefined): Contact | undefined {
  const etcd = state.etcds.find(({ id }) => id === server?.member?.cluster);
  const self = etcd?.members.find(({ id }) => id === server?.member?.id);
  return etcd && self && (isRunning(state, self) || isIsolated(server)) ? { state, etcd, self } : undefined;
}

export function reach(state: State, endpoint: string): Contact | undefined {
  const server = serverAt(state, addressIn(endpoint));
  return server?.outage === 'client-port' ? undefined : memberOn(state, server);
}

export function serves(contact: Contact | undefined): contact is Contact {
  return contact !== undefined && !contact.self.learner && !contact.self.busy && leaderSeenBy(contact) !== undefined;
}

const leaderSeenBy = ({ state, etcd, self }: Contact): EtcdMember | undefined =>
  isRunning(state, self) ? leaderOf(state, etcd) : undefined;

export function status({ state, etcd, self }: Contact): MemberReport {
  // The cluster is quiet, so a learner that gets nothing is only just behind.
  const index = COMMITTED_INDEX - (self.caughtUp ? 0 : 1);
  const server = serverAt(state, self.address);
  const served = server?.certificate ?? server?.bootCertificate;
  return {
    clusterId: etcd.id,
    id: self.id,
    version: server?.version ?? '',
    leader: leaderSeenBy({ state, etcd, self })?.id,
    learner: self.learner,
    term: 2,
    committedIndex: index,
    appliedIndex: index,
    revision: etcd.revision ?? 1,
    sizeBytes: self.sizeBytes ?? EMPTY_BYTES,
    usedBytes: self.usedBytes ?? EMPTY_BYTES,
    expiresAt: server?.expiresAt,
    certificate: served === undefined ? undefined : readModelCertificate(served),
    alarms: [...(etcd.alarms ?? [])],
  };
}

export function proveQuorum(contact: Contact): void {
  refuseAsLearner(contact);
  if (contact.self.busy || !leaderSeenBy(contact)) throw new Error('etcdserver: request timed out');
}

export function listMembers(contact: Contact): ListedMember[] {
  refuseAsLearner(contact);
  return contact.etcd.members.map(({ id, name, address, formerAddress, learner }) => ({
    id,
    name,
    peerUrls: [`https://${formerAddress ?? address}:2380`],
    clientUrls: name === '' ? [] : [endpointAt(address)],
    learner,
  }));
}

export function connectedPeers({ state, etcd, self }: Contact): MemberId[] {
  const peers = isRunning(state, self) ? etcd.members.filter((member) => member !== self) : [];
  return peers.flatMap((peer) => (isRunning(state, peer) ? peer.id : []));
}

/** A member that came back on another address is still dialled on its old one, and so never counts as connected. */
export function hasMovedPeer({ etcd, self }: Contact): boolean {
  return votersIn(etcd).some((voter) => voter !== self && voter.formerAddress !== undefined);
}

export function addLearner(contact: Contact, peerUrl: string): void {
  const { state, etcd } = contact;
  refuseAsLearner(contact);
  if (hasMovedPeer(contact) || settledVoters(contact) < votersIn(etcd).length)
    throw new EtcdRefusal('unhealthy cluster');
  proveQuorum(contact);
  const address = addressIn(peerUrl);
  if (etcd.members.some((member) => (member.formerAddress ?? member.address) === address)) return;
  if (etcd.members.some((member) => member.learner)) throw new EtcdRefusal('too many learners');
  const learner = { id: newId(state), address, learner: true, name: '', caughtUp: false, since: state.now };
  changeEtcd(state, etcd, { members: [...etcd.members, learner] });
}

export function promote(contact: Contact, id: MemberId): void {
  proveQuorum(contact);
  const member = contact.etcd.members.find((each) => each.id === id);
  if (!member) throw new Error('etcdserver: member not found');
  if (!member.caughtUp) throw new EtcdRefusal('the learner is not in sync with the leader');
  changeMember(contact.state, id, { learner: false });
}

export function removeMember(contact: Contact, id: MemberId): void {
  const { state, etcd } = contact;
  refuseAsLearner(contact);
  const member = etcd.members.find((each) => each.id === id);
  if (member && !member.learner) {
    const rest = votersIn(etcd).length - 1;
    if (rest === 0) throw new EtcdRefusal('not enough started members');
    // etcd assumes that the member to remove is one of the settled voters, whether it is or not.
    const unsafe = isRunning(state, member) && !isMajority(settledVoters(contact) - 1, rest);
    if (unsafe) throw new EtcdRefusal('unhealthy cluster');
  }
  proveQuorum(contact);
  changeEtcd(state, etcd, { members: etcd.members.filter((each) => each !== member) });
}

export function moveLeader(contact: Contact, to: MemberId): void {
  const { state, etcd, self } = contact;
  refuseAsLearner(contact);
  if (leaderOf(state, etcd) !== self) throw new EtcdRefusal('not leader');
  const newLeader = votersIn(etcd).find(({ id }) => id === to);
  if (!newLeader) throw new EtcdRefusal('bad leader transferee');
  if (!isRunning(state, newLeader)) throw new Error('etcdserver: request timed out, leader transfer took too long');
  changeEtcd(state, etcd, { leader: to });
}

export function startCluster(state: State, server: Server, data?: Partial<Etcd>): void {
  const [cluster, id] = [newId(state), newId(state)];
  const first = {
    id,
    address: server.address,
    learner: false,
    name: server.machine,
    caughtUp: true,
    since: state.now,
  };
  state.etcds = [...state.etcds, { id: cluster, members: [first], leader: id, ...data }];
  changeServer(state, server, { member: { cluster, id } });
}

export function startLearner(state: State, server: Server, etcd: Etcd, { id }: EtcdMember): void {
  changeServer(state, server, { member: { cluster: etcd.id, id } });
  changeMember(state, id, { name: server.machine, since: state.now });
}

export function etcdTransitions(state: State, transitions: Transition[]): void {
  for (const etcd of state.etcds) {
    for (const { id, name, busy, usedBytes } of etcd.members) {
      if (!busy) continue;
      const run = (): void => changeMember(state, id, { busy: undefined, sizeBytes: usedBytes });
      transitions.push({ name: `${name} is defragmented`, ms: 45_000, run });
    }
    if (!hasQuorum(state, etcd)) continue;
    if (!leaderOf(state, etcd)) {
      const leader = votersIn(etcd).find((voter) => isRunning(state, voter));
      transitions.push({
        name: 'etcd elects a leader',
        ms: 1000,
        run: () => changeEtcd(state, etcd, { leader: leader?.id }),
      });
      continue;
    }
    for (const member of etcd.members) {
      if (member.caughtUp || !isRunning(state, member) || serverAt(state, member.address)?.flaw === 'stalls') continue;
      const run = (): void => changeMember(state, member.id, { caughtUp: true });
      transitions.push({ name: `${member.name} catches up`, ms: 200, run });
    }
  }
}

export function changeEtcd(state: State, { id }: Etcd, change: Partial<Etcd>): void {
  state.etcds = state.etcds.map((etcd) => (etcd.id === id ? { ...etcd, ...change } : etcd));
}

export function changeMember(state: State, id: MemberId, change: Partial<EtcdMember>): void {
  state.etcds = state.etcds.map((etcd) => ({
    ...etcd,
    members: etcd.members.map((member) => (member.id === id ? { ...member, ...change } : member)),
  }));
}

/** Counts the member that is asked, and the voters that it has been connected to for `SETTLING_MS`. */
function settledVoters({ state, etcd, self }: Contact): number {
  const isSettled = (voter: EtcdMember): boolean =>
    voter === self || (isRunning(state, voter) && state.now - Math.max(voter.since, self.since) >= SETTLING_MS);
  return votersIn(etcd).filter(isSettled).length;
}

function refuseAsLearner({ self }: Contact): void {
  if (self.learner) throw new Error('etcdserver: rpc not supported for learner');
}

/** The IDs are above 2^53, and so close together that they would be equal if Quorate took them for numbers. */
function newId(state: State): MemberId {
  return `fedcba9876${(++state.serial).toString(16).padStart(6, '0')}` as MemberId;
}
