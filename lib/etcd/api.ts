import type { Message } from './messages.ts';

export type { Message };

/** A 64-bit ID in hexadecimal, as etcdctl prints it. It is never a number, which would round it. */
export type MemberId = string & { readonly brand: 'MemberId' };

export interface ListedMember {
  id: MemberId;
  /** Empty until the member has started. */
  name: string;
  peerUrls: string[];
  clientUrls: string[];
  learner: boolean;
}

export interface Alarm {
  /** `NOSPACE` or `CORRUPT`. */
  type: string;
  /** Absent when etcd can't tell which member is affected. */
  member?: MemberId;
}

/** What a certificate of an etcd machine says. All of it is public. */
export interface MemberCertificate {
  pem: string;
  /** A DER SubjectPublicKeyInfo, in base64. */
  publicKey: string;
  hosts: string[];
  notBefore: number;
  notAfter: number;
  /** It is the boot certificate of the Machine with this name. */
  bootOf?: string;
}

/** A port of a Pod in the workload cluster's `kube-system`, behind which a member is expected. */
export interface ForwardedPort {
  pod: string;
  port: number;
  /** Without it, any member will do. */
  member?: ExpectedMember;
}

/** A member's certificate must name the host of its client URL, or be the boot certificate of a Machine at that address. */
export interface ExpectedMember {
  url: string;
  machines: string[];
}

/** Why a connection is refused on which an unexpected member of the same CA answers. */
export const OTHER_MEMBER = 'it belongs to another member';

/** A member's certificate is renewed once this much of its life has passed. */
export const RENEWED_AFTER = 1 / 3;

export interface MemberReport {
  clusterId: string;
  id: MemberId;
  version: string;
  leader?: MemberId;
  learner: boolean;
  term: number;
  committedIndex: number;
  appliedIndex: number;
  revision: number;
  /** The size of the member's database, and how much of it is in use. */
  sizeBytes: number;
  usedBytes: number;
  /** When the certificate that the member presented on this connection expires. It may have expired already. */
  expiresAt?: number;
  certificate?: MemberCertificate;
  /** The alarms of the whole cluster, not only of this member. */
  alarms: Alarm[];
}

/** A write to one key. Without a value, the key was deleted. */
export interface Change {
  key: Buffer;
  value?: Buffer;
  /** The ID of the key's lease, in decimal. */
  lease?: string;
}

/** All that one transaction wrote. */
export interface Revision {
  revision: number;
  changes: Change[];
}

/** The API of one member. Each call is sent once and has a deadline. A change that is already made is not an error. */
export interface EtcdApi {
  status(): Promise<MemberReport>;
  /** A linearizable read: the only proof that this member is part of a quorum, and that its member list is current. */
  proveQuorum(): Promise<void>;
  listMembers(): Promise<ListedMember[]>;
  /** Those of `peers` that this member is connected to. The leader names only those that answer its heartbeats. */
  connectedPeers(peers: MemberId[]): Promise<MemberId[]>;
  /** The text of the member's `/metrics`. */
  metrics(): Promise<string>;
  addLearner(peerUrl: string): Promise<void>;
  promote(id: MemberId): Promise<void>;
  remove(id: MemberId): Promise<void>;
  /** Only the leader accepts this. */
  moveLeader(to: MemberId): Promise<void>;
  disarm(alarm: Alarm): Promise<void>;
  /** These three need a quorum and a voter, and work under any alarm. */
  listMessages(): Promise<Message[]>;
  leaveMessage(message: Message): Promise<void>;
  removeMessage(message: Message): Promise<void>;
  /** Returns once this member has dropped the history before `revision`. */
  compact(revision: number): Promise<void>;
  /** The member answers no request until it is done. */
  defragment(): Promise<void>;
  /** This member's database, followed by its SHA-256. It needs no quorum. */
  snapshot(signal: AbortSignal): AsyncIterable<Uint8Array>;
  /** A linearizable read: the revision has every write that was acknowledged before the call, and none made after it. */
  latestRevision(): Promise<{ clusterId: string; revision: number }>;
  /** Each revision after this one, in order and without end. Throws `HistoryLost` if etcd no longer has one. */
  revisionsAfter(revision: number, signal: AbortSignal): AsyncIterable<Revision>;
  /** The TTL in seconds that a lease was granted with, unless it has ended. */
  leaseTtl(id: string): Promise<number | undefined>;
}

/** etcd can't tell all that has changed since a revision. */
export class HistoryLost extends Error {
  override readonly name = 'HistoryLost';
}

/** etcd rejected a change for now, and certainly did not make it. */
export class EtcdRefusal extends Error {
  override readonly name = 'EtcdRefusal';
}

/** The member has just completed a TLS handshake and then gave no answer, so the network is not to blame. */
export class EtcdHang extends Error {
  override readonly name = 'EtcdHang';
}

/** etcd has authentication on, and does not let Quorate's user do this. */
export class EtcdDenial extends Error {
  override readonly name = 'EtcdDenial';
}

export const GRANT_ACCESS =
  'Quorate needs the user "quorate" with the role root: run `etcdctl user add quorate --no-password` and `etcdctl user grant-role quorate root`';
