import { setTimeout as sleep } from 'node:timers/promises';
import { EtcdRefusal } from './api.ts';
import type { Alarm, EtcdApi, ListedMember, MemberId, MemberReport, Revision } from './api.ts';
import { Channel } from './channel.ts';
import { directTransport, type Transport } from './connection.ts';
import type { EtcdCredentials } from './credentials.ts';
import { normalizeEndpoints } from './endpoints.ts';
import type { Method, RequestOf } from './grpc.ts';
import { messageIn, roleName, type Message } from './messages.ts';
import { bytesFrom, isConnected, METRICS_REQUEST, metricsIn } from './metrics.ts';
import { revisionsIn, watchRequest } from './watch.ts';

const HEARTBEAT_REPLY_MS = 500;

// Many of etcd's errors share a code, so they are recognized by their messages.
const REFUSALS: [RegExp, string][] = [
  [/unhealthy cluster/, 'etcd wants its voters connected for 5 s before it changes membership'],
  [/in sync with leader/, 'the learner has not caught up yet'],
  [/not enough started members/, 'etcd has too few started members'],
  [/too many learner/, 'etcd has a learner already'],
  [/not leader|bad leader transferee/, 'leadership has changed'],
];

// etcd3 has its own spelling of alarm types, and silently sends an unknown one as NONE.
const ALARM_TYPES: Record<string, 'Nospace' | 'Corrupt'> = { NOSPACE: 'Nospace', CORRUPT: 'Corrupt' };

const hex = (decimal: string): MemberId => BigInt(decimal).toString(16) as MemberId;
const decimal = (id: MemberId): string => BigInt(`0x${id}`).toString();

/** A status response lists alarms among its errors, as text such as `memberID:123 alarm:NOSPACE`. */
function alarmsIn(errors: string[]): Alarm[] {
  const alarms = errors.flatMap((error): Alarm[] => {
    const type = /alarm:\s*(\w+)/.exec(error)?.[1];
    const member = /memberID:\s*([1-9]\d*)/.exec(error)?.[1];
    if (type === undefined) return [];
    return [member === undefined ? { type } : { type, member: hex(member) }];
  });
  return [...new Map(alarms.map((alarm) => [`${alarm.type} ${alarm.member}`, alarm])).values()];
}

/** Talks to one member. */
export class EtcdClient implements EtcdApi {
  readonly #channel: Channel;

  constructor(endpoint: string | Transport, credentials: () => Promise<EtcdCredentials>) {
    this.#channel = new Channel(typeof endpoint === 'string' ? directTransport(endpoint) : endpoint, credentials);
  }

  async status(): Promise<MemberReport> {
    const { response: status, certificate } = await this.#channel.readWithCertificate('Maintenance/Status', {});
    return {
      clusterId: hex(status.header.cluster_id),
      id: hex(status.header.member_id),
      version: status.version,
      leader: status.leader === '0' ? undefined : hex(status.leader),
      learner: status.isLearner,
      term: Number(status.raftTerm),
      committedIndex: Number(status.raftIndex),
      appliedIndex: Number(status.raftAppliedIndex),
      revision: Number(status.header.revision),
      sizeBytes: Number(status.dbSize),
      usedBytes: Number(status.dbSizeInUse),
      expiresAt: certificate?.notAfter,
      certificate,
      alarms: alarmsIn(status.errors),
    };
  }

  async proveQuorum(): Promise<void> {
    await this.latestRevision();
  }

  async latestRevision(): Promise<{ clusterId: string; revision: number }> {
    const request = { key: Buffer.from('health'), count_only: true };
    const { header } = await this.#channel.read('KV/Range', request);
    return { clusterId: hex(header.cluster_id), revision: Number(header.revision) };
  }

  async leaseTtl(ID: string): Promise<number | undefined> {
    const lease = await this.#channel.read('Lease/LeaseTimeToLive', { ID });
    return Number(lease.grantedTTL) || undefined;
  }

  async listMembers(): Promise<ListedMember[]> {
    const { members } = await this.#channel.read('Cluster/MemberList', {});
    return members.map((member) => ({
      id: hex(member.ID),
      name: member.name,
      peerUrls: normalizeEndpoints(member.peerURLs),
      clientUrls: normalizeEndpoints(member.clientURLs),
      learner: member.isLearner,
    }));
  }

  async connectedPeers(peers: MemberId[]): Promise<MemberId[]> {
    const before = await this.metrics();
    const connected = peers.filter((peer) => isConnected(before, peer));
    if (connected.length === 0) return [];
    const { id, leader } = await this.status();
    if (id !== leader) return connected;
    // etcd 3.6 keeps reporting a hung peer as active. A linearizable read makes the leader send heartbeats at once, so
    // the peers that are alive are those that send something back.
    await this.proveQuorum();
    await sleep(HEARTBEAT_REPLY_MS);
    const after = await this.metrics();
    return connected.filter((peer) => bytesFrom(after, peer) > bytesFrom(before, peer));
  }

  async metrics(): Promise<string> {
    return metricsIn(await this.#channel.get(METRICS_REQUEST));
  }

  addLearner(peerUrl: string): Promise<void> {
    const request = { peerURLs: [peerUrl], isLearner: true };
    return this.#change('Cluster/MemberAdd', request, /already exist/);
  }

  promote(id: MemberId): Promise<void> {
    const request = { ID: decimal(id) };
    return this.#change('Cluster/MemberPromote', request, /can only promote a learner/);
  }

  remove(id: MemberId): Promise<void> {
    return this.#change('Cluster/MemberRemove', { ID: decimal(id) }, /member not found/);
  }

  moveLeader(to: MemberId): Promise<void> {
    return this.#change('Maintenance/MoveLeader', { targetID: decimal(to) });
  }

  async disarm({ type, member }: Alarm): Promise<void> {
    const alarm = ALARM_TYPES[type];
    if (alarm === undefined) throw new Error(`Quorate can't disarm the alarm ${type}`);
    const memberID = member === undefined ? '0' : decimal(member);
    const request = { action: 'Deactivate' as const, memberID, alarm };
    await this.#change('Maintenance/Alarm', request);
  }

  async listMessages(): Promise<Message[]> {
    const { roles } = await this.#channel.read('Auth/RoleList', {});
    return roles.flatMap((role) => messageIn(role) ?? []);
  }

  leaveMessage(message: Message): Promise<void> {
    const request = { name: roleName(message) };
    return this.#change('Auth/RoleAdd', request, /role name already exists/);
  }

  removeMessage(message: Message): Promise<void> {
    const request = { role: roleName(message) };
    return this.#change('Auth/RoleDelete', request, /role name not found/);
  }

  async compact(revision: number): Promise<void> {
    try {
      await this.#channel.longCall('KV/Compact', { revision, physical: true });
    } catch (error) {
      if (!(error instanceof Error && error.message.includes('has been compacted'))) throw error;
    }
  }

  defragment(): Promise<void> {
    return this.#channel.longCall('Maintenance/Defragment', {});
  }

  async *snapshot(signal: AbortSignal): AsyncIterable<Uint8Array> {
    for await (const { blob } of this.#channel.stream('Maintenance/Snapshot', {}, signal)) yield blob;
  }

  revisionsAfter(revision: number, signal: AbortSignal): AsyncIterable<Revision> {
    return revisionsIn(this.#channel.stream('Watch/Watch', watchRequest(revision), signal), revision);
  }

  /** Calls in flight finish. A later call still works, but closes its connection afterwards. */
  close(): void {
    this.#channel.close();
  }

  async #change<M extends Method>(method: M, request: RequestOf<M>, alreadyDone?: RegExp): Promise<void> {
    try {
      await this.#channel.change(method, request);
    } catch (error) {
      const message = error instanceof Error ? error.message : '';
      // Refusals come first: the text for a promotion that is done is a prefix of the text for one that is too early.
      const [, refusal] = REFUSALS.find(([pattern]) => pattern.test(message)) ?? [];
      if (refusal !== undefined) throw new EtcdRefusal(refusal);
      if (!alreadyDone?.test(message)) throw error;
    }
  }
}
