import { connect, constants, type ClientHttp2Session, type ClientHttp2Stream } from 'node:http2';
import { connect as connectTcp, isIP } from 'node:net';
import type { Duplex, Writable } from 'node:stream';
import { SmallSocket } from '../cache/small-socket.ts';
import type { ExpectedMember, MemberCertificate } from './api.ts';
import type { EtcdCredentials } from './credentials.ts';
import { socketAddress } from './endpoints.ts';
import type { HttpRequest } from './grpc.ts';
import { secure } from './member-tls.ts';

/** How a member is reached: directly, or through a port-forward. */
export interface Transport {
  /** The name or address that is dialled. */
  host: string;
  /** The member that is meant, if the transport could lead to another. */
  member?: ExpectedMember;
  /** A connection for a stream should be fast, and any other small. It may emit `ready` once it is open. */
  dial(isForStream: boolean): Duplex;
}

export function directTransport(endpoint: string): Transport {
  const address = socketAddress(endpoint);
  const dial = (isForStream: boolean): Duplex =>
    isForStream ? connectTcp({ ...address, noDelay: true }) : new SmallSocket(address);
  return { host: address.host, dial };
}

/** A request has had all of its time. */
export class NoAnswer extends Error {
  override readonly name = 'NoAnswer';
}

// HTTP/2's default of 64 KiB would limit a snapshot to that much per round trip.
const WINDOW_BYTES = 2 ** 21;
// Only streams carry keys and values, so no other answer comes near this.
export const MAX_ANSWER_BYTES = 2 ** 24;
const CLOSED = 'the connection to the member was closed';

/** One HTTP/2 connection to a member. It never reconnects, and never repeats a request. */
export class Connection {
  /** The member's certificate, once the handshake is complete. */
  served: MemberCertificate | undefined;
  readonly #socket: Duplex;
  readonly #dialling: Promise<unknown>;
  readonly #opening: Promise<ClientHttp2Session>;
  #session: ClientHttp2Session | undefined;
  /** The transport's own error, which the layers above it would report only as a closed connection. */
  #failure: Error | undefined;
  #requests = 0;
  #isClosing = false;

  constructor(transport: Transport, credentials: EtcdCredentials, { isForStream = false } = {}) {
    this.#socket = transport.dial(isForStream).on('error', (error) => (this.#failure ??= error));
    this.#dialling = new Promise((resolve) => this.#socket.once('ready', resolve));
    this.#opening = this.#open(transport, credentials);
    this.#opening.catch(() => this.#socket.destroy());
  }

  /** It has failed, or the member has closed it. */
  get isBroken(): boolean {
    return this.#socket.destroyed || this.#session?.closed === true || this.#session?.destroyed === true;
  }

  get isUsable(): boolean {
    return !this.#isClosing && !this.isBroken;
  }

  /**
   * Gives the body of the response. On a new connection, the timeout starts again when the transport opens and when the
   * handshake ends, which adds at most `connectMs`. So a busy worker gets more time, and a silent member does not.
   */
  request(request: HttpRequest, timeoutMs: number, connectMs = 0): Promise<Buffer> {
    return new Promise((resolve, reject) => {
      const chunks: Buffer[] = [];
      let length = 0;
      const timer = setTimeout(() => end(new NoAnswer(`the member gave no answer in ${timeoutMs} ms`)), timeoutMs);
      let limit: NodeJS.Timeout | undefined;
      if (connectMs > 0 && !this.#session) {
        const restart = (): void => void timer.refresh();
        for (const stage of [this.#dialling, this.#opening]) stage.then(restart, () => {});
        const limitMs = timeoutMs + connectMs;
        limit = setTimeout(() => end(new Error(`a new connection gave no answer in ${limitMs} ms`)), limitMs);
      }
      const collect = (chunk: Buffer): void => {
        if ((length += chunk.length) <= MAX_ANSWER_BYTES) chunks.push(chunk);
        else end(new Error(`the member's answer has more than ${MAX_ANSWER_BYTES} bytes`));
      };
      const end = this.#send(
        request,
        (stream) => stream.on('data', collect),
        (error) => {
          clearTimeout(timer);
          clearTimeout(limit);
          if (error) reject(error);
          else resolve(Buffer.concat(chunks));
        },
      );
    });
  }

  /** Writes the response to `body` as it arrives, with no deadline. Destroying `body` cancels the request. */
  stream(request: HttpRequest, body: Writable): void {
    const end = this.#send(
      request,
      (stream) => stream.pipe(body, { end: false }),
      (error) => (error ? body.destroy(error) : body.end()),
    );
    body.on('close', () => end(new Error('the request was cancelled')));
  }

  /** Requests in flight finish first. */
  close(): void {
    this.#isClosing = true;
    if (this.#requests === 0) this.#socket.destroy();
  }

  /** Calls `onEnd` once. The function that it returns ends the request early. */
  #send(
    request: HttpRequest,
    onStream: (stream: ClientHttp2Stream) => void,
    onEnd: (error?: Error) => void,
  ): (error: Error) => void {
    let stream: ClientHttp2Stream | undefined;
    let hasEnded = false;
    const end = (error?: Error): void => {
      if (hasEnded) return;
      hasEnded = true;
      if (stream && !stream.destroyed) stream.resume().close(constants.NGHTTP2_CANCEL);
      onEnd(error && (this.#failure ?? error));
      this.#requests--;
      if (this.#isClosing) this.close();
    };
    this.#requests++;
    this.#opening.then((session) => hasEnded || onStream((stream = startStream(session, request, end)))).catch(end);
    return end;
  }

  async #open({ host, member }: Transport, credentials: EtcdCredentials): Promise<ClientHttp2Session> {
    // An IP address is not a valid TLS server name, so `localhost` is sent in its place. The certificate may be for
    // either: one made by hand may name only the address, and one behind a port-forward only localhost. The member ID
    // in each response says which member answered.
    const own = member ? socketAddress(member.url).host : host;
    const names = isIP(host) === 0 ? [own] : ['localhost', own];
    const { socket, served } = await secure(this.#socket, credentials, names, member);
    this.served = served;
    const settings = { initialWindowSize: WINDOW_BYTES, enablePush: false };
    // Each stream reports the session's error too.
    this.#session = connect(`https://${names[0]}`, { createConnection: () => socket, settings }).on('error', () => {});
    this.#session.setLocalWindowSize(WINDOW_BYTES);
    return this.#session;
  }
}

function startStream(
  session: ClientHttp2Session,
  request: HttpRequest,
  onEnd: (error?: Error) => void,
): ClientHttp2Stream {
  const stream = session.request(request.headers);
  let received = {};
  const receive = (headers: object): unknown => (received = { ...received, ...headers });
  stream.on('response', receive).on('trailers', receive).on('error', onEnd);
  stream.on('close', () => {
    const isWhole = stream.rstCode === constants.NGHTTP2_NO_ERROR && stream.readableEnded && ':status' in received;
    const problem = isWhole ? request.problemIn(received) : CLOSED;
    onEnd(problem === undefined ? undefined : new Error(problem));
  });
  if (request.staysOpen) stream.write(request.body);
  else if (request.body) stream.end(request.body);
  return stream;
}
