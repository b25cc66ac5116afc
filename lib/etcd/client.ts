import { isIP } from 'node:net';
import { setTimeout as sleep } from 'node:timers/promises';
import {
  Channel,
  connectivityState,
  type ChannelOptions,
  type ClientDuplexStream,
  type ClientReadableStream,
} from '@grpc/grpc-js';
import { noop } from 'cockatiel';
import { Etcd3, type ISnapshotResponse, type IWatchRequest, type IWatchResponse } from 'etcd3';
import type { KeyPair } from '../pki/certificates.ts';
import { readWithDeadline } from '../process/read-with-deadline.ts';
import { EtcdDenial, EtcdHang, EtcdRefusal, GRANT_ACCESS } from './api.ts';
import type { Alarm, EtcdApi, ExpectedMember, ListedMember, MemberId, MemberReport, Revision } from './api.ts';
import { normalizeEndpoints, socketAddress } from './endpoints.ts';
import { replaceableFrom } from './member-pki.ts';
import { MemberTls } from './member-tls.ts';
import { messageIn, roleName, type Message } from './messages.ts';
import { bytesFrom, isConnected, readMetrics } from './metrics.ts';
import { revisionsIn, watchRequest } from './watch.ts';

export interface EtcdCredentials {
  caCert: string;
  client: KeyPair;
}

/** How one connection reaches a member: directly, or through a port-forward. */
export interface Transport {
  endpoint: string;
  /** The member that is meant, if the endpoint could lead to another. */
  member?: ExpectedMember;
  /** Why the transport itself is broken. Such a failure says nothing about the member's health. */
  failure?(): Error | undefined;
  close?(): void;
}

interface Connection {
  etcd: Etcd3;
  tls: MemberTls;
  transport: Transport;
  close(): void;
}

interface SharedConnection {
  connection: Promise<Connection>;
  calls: number;
  /** From this time on, the member may serve another certificate than it did on this connection. */
  reconnectAt: number;
}

const READ_TIMEOUT_MS = 2000;
export const CHANGE_TIMEOUT_MS = 5000;
const HEARTBEAT_REPLY_MS = 500;
const LONG_CALL_TIMEOUT_MS = 10 * 60_000;

// etcd3's errors have no code, so they are recognized by etcd's messages.
const REFUSALS: [RegExp, string][] = [
  [/unhealthy cluster/, 'etcd wants its voters connected for 5 s before it changes membership'],
  [/in sync with leader/, 'the learner has not caught up yet'],
  [/not enough started members/, 'etcd has too few started members'],
  [/too many learner/, 'etcd has a learner already'],
  [/not leader|bad leader transferee/, 'leadership has changed'],
];

const DENIAL = /etcdserver: (permission denied|user name|invalid auth token)|auth: user not found/;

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

/** Talks to one member, with etcd3's retries and circuit breaker off: they would repeat a membership change. */
export class EtcdClient implements EtcdApi {
  readonly #openTransport: () => Promise<Transport>;
  readonly #credentials: () => Promise<EtcdCredentials>;
  #shared: SharedConnection | undefined;
  #closed = false;

  constructor(endpoint: string | (() => Promise<Transport>), credentials: () => Promise<EtcdCredentials>) {
    this.#openTransport = typeof endpoint === 'string' ? () => Promise.resolve({ endpoint }) : endpoint;
    this.#credentials = credentials;
  }

  async status(): Promise<MemberReport> {
    // A connection goes on showing the certificate of its handshake, so only a new one shows that it has been replaced.
    if (this.#shared && Date.now() >= this.#shared.reconnectAt) this.#retire(this.#shared);
    const { status, certificate } = await this.#call(READ_TIMEOUT_MS, async (etcd, options, tls) => ({
      status: await etcd.maintenance.status(options),
      certificate: tls.served,
    }));
    if (this.#shared && certificate) this.#shared.reconnectAt = replaceableFrom(certificate);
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
    const { header } = await this.#call(READ_TIMEOUT_MS, (etcd, options) => etcd.kv.range(request, options));
    return { clusterId: hex(header.cluster_id), revision: Number(header.revision) };
  }

  async leaseTtl(ID: string): Promise<number | undefined> {
    const lease = await this.#call(READ_TIMEOUT_MS, (etcd, options) =>
      etcd.leaseClient.leaseTimeToLive({ ID }, options),
    );
    return Number(lease.grantedTTL) || undefined;
  }

  async listMembers(): Promise<ListedMember[]> {
    const { members } = await this.#call(READ_TIMEOUT_MS, (etcd, options) => etcd.cluster.memberList({}, options));
    return members.map((member) => ({
      id: hex(member.ID),
      name: member.name,
      peerUrls: normalizeEndpoints(member.peerURLs),
      clientUrls: normalizeEndpoints(member.clientURLs),
      learner: member.isLearner,
    }));
  }

  async connectedPeers(peers: MemberId[]): Promise<MemberId[]> {
    const before = await this.#metrics();
    const connected = peers.filter((peer) => isConnected(before, peer));
    if (connected.length === 0) return [];
    const { id, leader } = await this.status();
    if (id !== leader) return connected;
    // etcd 3.6 keeps reporting a hung peer as active. A linearizable read makes the leader send heartbeats at once, so
    // the peers that are alive are those that send something back.
    await this.proveQuorum();
    await sleep(HEARTBEAT_REPLY_MS);
    const after = await this.#metrics();
    return connected.filter((peer) => bytesFrom(after, peer) > bytesFrom(before, peer));
  }

  async #metrics(): Promise<string> {
    const connection = await this.#connect();
    try {
      return await readMetrics(connection.transport.endpoint, connection.tls, READ_TIMEOUT_MS);
    } finally {
      connection.close();
    }
  }

  addLearner(peerUrl: string): Promise<void> {
    const request = { peerURLs: [peerUrl], isLearner: true };
    return this.#change(/already exist/, (etcd, options) => etcd.cluster.memberAdd(request, options));
  }

  promote(id: MemberId): Promise<void> {
    const request = { ID: decimal(id) };
    return this.#change(/can only promote a learner/, (etcd, options) => etcd.cluster.memberPromote(request, options));
  }

  remove(id: MemberId): Promise<void> {
    return this.#change(/member not found/, (etcd, options) => etcd.cluster.memberRemove({ ID: decimal(id) }, options));
  }

  moveLeader(to: MemberId): Promise<void> {
    return this.#change(undefined, (etcd, options) => etcd.maintenance.moveLeader({ targetID: decimal(to) }, options));
  }

  async disarm({ type, member }: Alarm): Promise<void> {
    const alarm = ALARM_TYPES[type];
    if (alarm === undefined) throw new Error(`Quorate can't disarm the alarm ${type}`);
    const memberID = member === undefined ? '0' : decimal(member);
    const request = { action: 'Deactivate' as const, memberID, alarm };
    await this.#change(undefined, (etcd, options) => etcd.maintenance.alarm(request, options));
  }

  async listMessages(): Promise<Message[]> {
    const { roles } = await this.#call(READ_TIMEOUT_MS, (etcd, options) => etcd.auth.roleList(options));
    return roles.flatMap((role) => messageIn(role) ?? []);
  }

  leaveMessage(message: Message): Promise<void> {
    const request = { name: roleName(message) };
    return this.#change(/role name already exists/, (etcd, options) => etcd.auth.roleAdd(request, options));
  }

  removeMessage(message: Message): Promise<void> {
    const request = { role: roleName(message) };
    return this.#change(/role name not found/, (etcd, options) => etcd.auth.roleDelete(request, options));
  }

  async compact(revision: number): Promise<void> {
    try {
      await this.#longCall((etcd, options) => etcd.kv.compact({ revision, physical: true }, options));
    } catch (error) {
      if (!(error instanceof Error && error.message.includes('has been compacted'))) throw error;
    }
  }

  defragment(): Promise<void> {
    return this.#longCall((etcd, options) => etcd.maintenance.defragment(options));
  }

  async *snapshot(signal: AbortSignal): AsyncIterable<Uint8Array> {
    const connection = await this.#connect();
    let stream: SnapshotStream | undefined;
    try {
      stream = (await connection.etcd.maintenance.snapshot()) as SnapshotStream;
      for await (const { blob } of readWithDeadline<ISnapshotResponse>(stream, 'etcd', signal)) yield blob;
    } finally {
      stream?.cancel();
      connection.close();
    }
  }

  async *revisionsAfter(revision: number, signal: AbortSignal): AsyncIterable<Revision> {
    const connection = await this.#connect();
    let stream: WatchStream | undefined;
    try {
      stream = (await connection.etcd.watchClient.watch()) as WatchStream;
      // gRPC has no option for this, and would read 16 responses of up to 2 MB ahead.
      stream._readableState.highWaterMark = 1;
      stream.write(watchRequest(revision));
      yield* revisionsIn(readWithDeadline<IWatchResponse>(stream, 'etcd', signal), revision);
    } finally {
      stream?.cancel();
      connection.close();
    }
  }

  /** Calls in flight finish. A later call still works, but closes its connection afterwards. */
  close(): void {
    this.#closed = true;
    if (this.#shared) this.#retire(this.#shared);
  }

  /** Stops using a connection for new calls, and closes it if none is in flight. */
  #retire(shared: SharedConnection): void {
    if (this.#shared === shared) this.#shared = undefined;
    if (shared.calls === 0) shared.connection.then((connection) => connection.close()).catch(() => {});
  }

  async #change(alreadyDone: RegExp | undefined, send: Send<unknown>): Promise<void> {
    try {
      await this.#call(CHANGE_TIMEOUT_MS, send);
    } catch (error) {
      const message = error instanceof Error ? error.message : '';
      // Refusals come first: the text for a promotion that is done is a prefix of the text for one that is too early.
      const [, refusal] = REFUSALS.find(([pattern]) => pattern.test(message)) ?? [];
      if (refusal !== undefined) throw new EtcdRefusal(refusal);
      if (!alreadyDone?.test(message)) throw error;
    }
  }

  /** A long call gets its own connection, or it would keep the shared one open after that has failed. */
  async #longCall(send: Send<unknown>): Promise<void> {
    const connection = await this.#connect();
    try {
      await send(connection.etcd, { deadline: Date.now() + LONG_CALL_TIMEOUT_MS }, connection.tls);
    } finally {
      connection.close();
    }
  }

  async #call<T>(timeoutMs: number, send: Send<T>): Promise<T> {
    const shared = (this.#shared ??= { connection: this.#connect(), calls: 0, reconnectAt: Infinity });
    let opened: Connection | undefined;
    let wasConnected = true;
    shared.calls++;
    try {
      opened = await shared.connection;
      wasConnected = opened.tls.served !== undefined;
      return await send(opened.etcd, { deadline: Date.now() + timeoutMs }, opened.tls);
    } catch (error) {
      // Drop the connection, because gRPC would back off and keep failing for a while after the member is up again.
      const answered = error instanceof Error && error.message.includes('etcdserver:');
      if (!answered && this.#shared === shared) this.#shared = undefined;
      // Only a timeout on a new connection shows a hung member. An older one may have been cut since its handshake.
      throw opened?.transport.failure?.() ?? classify(error, !wasConnected && opened?.tls.served !== undefined);
    } finally {
      shared.calls--;
      if (this.#closed || this.#shared !== shared) this.#retire(shared);
    }
  }

  async #connect(): Promise<Connection> {
    const credentials = await this.#credentials();
    const transport = await this.#openTransport();
    const { endpoint, member } = transport;
    // An IP address is not a valid TLS server name, so `localhost` is sent in its place. The certificate may be for
    // either: one made by hand may name only the address, and one behind a port-forward only localhost. The member ID
    // in each response says which member answered.
    const { host } = socketAddress(member?.url ?? endpoint);
    const byAddress = isIP(socketAddress(endpoint).host) !== 0;
    const tls = new MemberTls(credentials, byAddress ? ['localhost', host] : [host], member);
    const etcd = new Etcd3({
      // The channel brings its own TLS. Given a scheme, etcd3 would load gRPC's default CAs for nothing.
      hosts: endpoint.replace(/^https:\/\//, ''),
      faultHandling: { global: noop, host: () => noop },
      grpcOptions: {
        'grpc.enable_http_proxy': 0,
        'grpc.enable_channelz': 0,
        // A value may be as large as the member's `max-request-bytes` allows.
        'grpc.max_receive_message_length': -1,
        // HTTP/2's default of 64 KiB would limit a snapshot to that much per round trip.
        'grpc-node.flow_control_window': 2 ** 21,
        'grpc.use_local_subchannel_pool': 1,
        ...(byAddress ? { 'grpc.ssl_target_name_override': 'localhost' } : {}),
        channelFactoryOverride: oneChannel(tls),
      },
    });
    const close = (): void => {
      etcd.close();
      transport.close?.();
    };
    return { etcd, tls, transport, close };
  }
}

function classify(error: unknown, justConnected: boolean): unknown {
  const message = error instanceof Error ? error.message : '';
  if (DENIAL.test(message)) return new EtcdDenial(`etcd denies access. ${GRANT_ACCESS}`);
  return justConnected && message.includes('DEADLINE_EXCEEDED') ? new EtcdHang(message) : error;
}

/** Shares one gRPC channel, and so one connection, among etcd's services. etcd3 closes it after some errors. */
function oneChannel(tls: MemberTls): (target: string, unused: unknown, options: ChannelOptions) => Channel {
  let channel: Channel | undefined;
  return (target, _, options) => {
    if (channel?.getConnectivityState(false) === connectivityState.SHUTDOWN) channel = undefined;
    return (channel ??= new Channel(target, tls, options));
  };
}

type Send<T> = (etcd: Etcd3, options: { deadline: number }, tls: MemberTls) => Promise<T>;

// etcd3's own types hide that these are gRPC's streams.
type SnapshotStream = ClientReadableStream<ISnapshotResponse>;
type WatchStream = ClientDuplexStream<IWatchRequest, IWatchResponse> & { _readableState: { highWaterMark: number } };
