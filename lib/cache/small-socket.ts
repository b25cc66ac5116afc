import { connect, type Socket } from 'node:net';
import { Duplex } from 'node:stream';

// Every socket reads into this, and copies what it got.
const SHARED = Buffer.allocUnsafe(16_384);
// As in client-go. It is sooner than load balancers drop an idle connection.
const KEEP_ALIVE = { keepAlive: true, keepAliveInitialDelay: 30_000 };

/**
 * A TCP connection for TLS that is kept by the thousand. On a real socket, Node's TLS keeps a read buffer of 64 KB, which
 * is half of its memory. On any other stream, the buffer is only as large as what arrives.
 *
 * It does not keep the process alive. During a call, the timer of the call's deadline does.
 */
export class SmallSocket extends Duplex {
  readonly #socket: Socket;

  constructor(address: { host: string; port: number }) {
    super({ allowHalfOpen: false });
    // Otherwise TLS would still write, and a closed connection be reported as "write after end".
    this.once('end', () => this.destroy());
    const callback = (length: number): boolean => this.push(Buffer.from(SHARED.subarray(0, length)));
    this.#socket = connect({ ...address, ...KEEP_ALIVE, noDelay: true, onread: { buffer: SHARED, callback } })
      .on('error', (error) => this.destroy(error))
      .on('close', () => this.push(null))
      .unref();
  }

  override _read(): void {
    this.#socket.resume();
  }

  override _writev(chunks: { chunk: Buffer }[], done: () => void): void {
    // If writing fails, the socket reports that or closes.
    this.#socket.write(Buffer.concat(chunks.map(({ chunk }) => chunk)), () => done());
  }

  override _final(done: () => void): void {
    this.#socket.end();
    done();
  }

  override _destroy(error: Error | null, done: (error: Error | null) => void): void {
    this.#socket.destroy();
    done(error);
  }
}
