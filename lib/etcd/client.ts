import { isIP } from 'node:net';
import { noop } from 'cockatiel';
import { Etcd3 } from 'etcd3';
import type { KeyPair } from '../pki/certificates.ts';
import { EtcdRefusal, type EtcdApi, type ListedMember, type MemberId, type MemberReport } from './api.ts';
import { normalizeEndpoints } from './endpoints.ts';

export interface EtcdCredentials {
  caCert: string;
  client: KeyPair;
}

const READ_TIMEOUT_MS = 2000;
export const CHANGE_TIMEOUT_MS = 5000;

// etcd3's errors have no code, so etcd's messages are all there is to go by.
const REFUSALS: [RegExp, string][] = [
  [/unhealthy cluster/, 'etcd wants its voters connected for 5 s before it changes membership'],
  [/in sync with leader/, 'the learner has not caught up yet'],
  [/not enough started members/, 'etcd has too few started members'],
  [/too many learner/, 'etcd has a learner already'],
  [/not leader|bad leader transferee/, 'leadership has changed'],
];

const hex = (decimal: string): MemberId => BigInt(decimal).toString(16) as MemberId;
const decimal = (id: MemberId): string => BigInt(`0x${id}`).toString();

/** Talks to one member, with etcd3's retries and circuit breaker off: they would repeat a membership change. */
export class EtcdClient implements EtcdApi {
  readonly #endpoint: string | Promise<string>;
  readonly #credentials: () => Promise<EtcdCredentials>;
  #connection: Promise<Etcd3> | undefined;

  constructor(endpoint: string | Promise<string>, credentials: () => Promise<EtcdCredentials>) {
    this.#endpoint = endpoint;
    this.#credentials = credentials;
  }

  async status(): Promise<MemberReport> {
    const status = await this.#call(READ_TIMEOUT_MS, (etcd, options) => etcd.maintenance.status(options));
    return {
      clusterId: hex(status.header.cluster_id),
      id: hex(status.header.member_id),
      version: status.version,
      leader: status.leader === '0' ? undefined : hex(status.leader),
      learner: status.isLearner,
      term: Number(status.raftTerm),
      committedIndex: Number(status.raftIndex),
      appliedIndex: Number(status.raftAppliedIndex),
      alarms: [...new Set(status.errors.flatMap((error) => /alarm:\s*(\w+)/.exec(error)?.[1] ?? []))],
    };
  }

  async proveQuorum(): Promise<void> {
    const request = { key: Buffer.from('health'), count_only: true };
    await this.#call(READ_TIMEOUT_MS, (etcd, options) => etcd.kv.range(request, options));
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

  close(): void {
    this.#disconnect();
  }

  #disconnect(): void {
    this.#connection?.then((etcd) => etcd.close()).catch(() => {});
    this.#connection = undefined;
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

  async #call<T>(timeoutMs: number, send: Send<T>): Promise<T> {
    const connection = (this.#connection ??= this.#connect());
    try {
      return await send(await connection, { deadline: Date.now() + timeoutMs });
    } catch (error) {
      // gRPC would back off from a member that was down, and keep failing for a while after it is up.
      const answered = error instanceof Error && error.message.includes('etcdserver:');
      if (!answered && this.#connection === connection) this.#disconnect();
      throw error;
    }
  }

  async #connect(): Promise<Etcd3> {
    const [endpoint, { caCert, client }] = await Promise.all([this.#endpoint, this.#credentials()]);
    // An IP address is not a valid TLS server name. Members' certificates all name localhost, and it is the member ID
    // in each answer that says who gave it.
    const byAddress = isIP(new URL(endpoint).hostname.replace(/^\[|\]$/g, '')) !== 0;
    return new Etcd3({
      hosts: endpoint,
      credentials: {
        rootCertificate: Buffer.from(caCert),
        certChain: Buffer.from(client.cert),
        privateKey: Buffer.from(client.key),
      },
      faultHandling: { global: noop, host: () => noop },
      grpcOptions: {
        'grpc.enable_http_proxy': 0,
        'grpc.use_local_subchannel_pool': 1,
        ...(byAddress ? { 'grpc.ssl_target_name_override': 'localhost' } : {}),
      },
    });
  }
}

type Send<T> = (etcd: Etcd3, options: { deadline: number }) => Promise<T>;
