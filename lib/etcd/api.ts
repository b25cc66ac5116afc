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

export interface MemberReport {
  clusterId: string;
  id: MemberId;
  version: string;
  leader?: MemberId;
  learner: boolean;
  term: number;
  committedIndex: number;
  appliedIndex: number;
  /** `NOSPACE` or `CORRUPT`, raised by any member of the cluster. */
  alarms: string[];
}

/** One member's client port. Each call is sent once and has a deadline; a change that is already made is no error. */
export interface EtcdApi {
  status(): Promise<MemberReport>;
  /** A linearizable read: the only proof that this member is part of a quorum, and that its member list is current. */
  proveQuorum(): Promise<void>;
  listMembers(): Promise<ListedMember[]>;
  addLearner(peerUrl: string): Promise<void>;
  promote(id: MemberId): Promise<void>;
  remove(id: MemberId): Promise<void>;
  /** Only the leader accepts this. */
  moveLeader(to: MemberId): Promise<void>;
}

/** etcd turned a change down for the moment, and certainly did not make it. */
export class EtcdRefusal extends Error {
  override readonly name = 'EtcdRefusal';
}
