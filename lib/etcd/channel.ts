import { readWithDeadline } from '../process/read-with-deadline.ts';
import { EtcdDenial, EtcdHang, GRANT_ACCESS, type MemberCertificate } from './api.ts';
import { Connection, NoAnswer, type Transport } from './connection.ts';
import type { EtcdCredentials } from './credentials.ts';
import { decodeResponse, encodeCall, messageDecoder } from './grpc.ts';
import type { HttpRequest, Method, RequestOf, ResponseOf } from './grpc.ts';
import { nextCertificateCheck } from './member-pki.ts';

const READ_TIMEOUT_MS = 2000;
// A read on a new connection may take this much longer. A change may not, because it has to end before its claim does.
const CONNECT_MS = 1000;
const CHANGE_TIMEOUT_MS = 5000;
const LONG_CALL_TIMEOUT_MS = 10 * 60_000;

const DENIAL = /etcdserver: (permission denied|user name|invalid auth token)|auth: user not found/;

/** Sends calls to one member. Short calls share a connection, which is kept until it fails. */
export class Channel {
  readonly #transport: Transport;
  readonly #credentials: () => Promise<EtcdCredentials>;
  #kept: Connection | undefined;
  #keptSince = 0;
  #isClosed = false;

  constructor(transport: Transport, credentials: () => Promise<EtcdCredentials>) {
    this.#transport = transport;
    this.#credentials = credentials;
  }

  async read<M extends Method>(method: M, request: RequestOf<M>): Promise<ResponseOf<M>> {
    return (await this.#call(method, request, 'read')).response;
  }

  /** A connection goes on showing the certificate of its handshake, so this reconnects if there may be a newer one. */
  readWithCertificate<M extends Method>(method: M, request: RequestOf<M>): Promise<Answer<M>> {
    const served = this.#kept?.served;
    if (served && Date.now() >= nextCertificateCheck(served, this.#keptSince)) this.#kept?.close();
    return this.#call(method, request, 'read');
  }

  /** A change is sent only once, whatever happens. */
  async change<M extends Method>(method: M, request: RequestOf<M>): Promise<void> {
    await this.#call(method, request, 'change');
  }

  /** A request that is not gRPC. A healthy member may not serve it, so a failure leaves the connection open. */
  get(request: HttpRequest): Promise<Buffer> {
    return this.#onKept((connection) => connection.request(request, READ_TIMEOUT_MS));
  }

  /** A long call gets its own connection, or it would keep the shared one open after that has failed. */
  async longCall<M extends Method>(method: M, request: RequestOf<M>): Promise<void> {
    const connection = new Connection(this.#transport, await this.#credentials());
    try {
      await connection.request(encodeCall(method, request, LONG_CALL_TIMEOUT_MS), LONG_CALL_TIMEOUT_MS);
    } finally {
      connection.close();
    }
  }

  async *stream<M extends Method>(method: M, request: RequestOf<M>, signal: AbortSignal): AsyncIterable<ResponseOf<M>> {
    const connection = new Connection(this.#transport, await this.#credentials(), { isForStream: true });
    try {
      const messages = messageDecoder(method);
      connection.stream(encodeCall(method, request), messages);
      yield* readWithDeadline<ResponseOf<M>>(messages, 'etcd', signal);
    } finally {
      connection.close();
    }
  }

  /** Calls in flight finish. A later call still works, but closes its connection afterwards. */
  close(): void {
    this.#isClosed = true;
    this.#kept?.close();
  }

  #call<M extends Method>(
    method: M,
    request: RequestOf<M>,
    kind: 'read' | 'repeated read' | 'change',
  ): Promise<Answer<M>> {
    return this.#onKept(async (connection) => {
      const wasConnected = connection.served !== undefined;
      const timeoutMs = kind === 'change' ? CHANGE_TIMEOUT_MS : READ_TIMEOUT_MS;
      const connectMs = kind === 'change' || wasConnected ? 0 : CONNECT_MS;
      try {
        // The member must not give up first, or a hang would look like any other error.
        const call = encodeCall(method, request, timeoutMs + connectMs);
        const body = await connection.request(call, timeoutMs, connectMs);
        return { response: decodeResponse(method, body), certificate: connection.served };
      } catch (error) {
        const message = error instanceof Error ? error.message : '';
        if (DENIAL.test(message)) throw new EtcdDenial(`etcd denies access. ${GRANT_ACCESS}`);
        if (message.includes('etcdserver:')) throw error;
        const wasCut = wasConnected && connection.isBroken && !(error instanceof NoAnswer);
        connection.close();
        // A firewall or a load balancer may have dropped the connection since its last use, and tells only now.
        if (wasCut && kind === 'read') return this.#call(method, request, 'repeated read');
        // Only a timeout on a new connection shows a hung member. An older one may have been cut since its handshake.
        throw error instanceof NoAnswer && !wasConnected && connection.served ? new EtcdHang(message) : error;
      }
    });
  }

  async #onKept<T>(use: (connection: Connection) => Promise<T>): Promise<T> {
    if (!this.#kept?.isUsable) {
      const credentials = await this.#credentials();
      // Another call may have connected meanwhile.
      if (!this.#kept?.isUsable) {
        this.#kept?.close();
        this.#kept = new Connection(this.#transport, credentials);
        this.#keptSince = Date.now();
      }
    }
    const connection = this.#kept;
    try {
      return await use(connection);
    } finally {
      if (this.#isClosed) connection.close();
    }
  }
}

interface Answer<M extends Method> {
  response: ResponseOf<M>;
  certificate: MemberCertificate | undefined;
}
