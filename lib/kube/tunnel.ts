import { Duplex } from 'node:stream';
import { WebSocket, type ClientOptions } from 'ws';
import { explain } from '../process/errors.ts';
import type { PooledKubeConfig } from './pooled-config.ts';

export interface TunnelTarget {
  namespace: string;
  pod: string;
  port: number;
}

const HANDSHAKE_TIMEOUT_MS = 5000;
// Longer than the usual time between probes, so a tunnel in use needs no pings. They also keep a load balancer from
// closing a tunnel on which a long call waits for its answer.
const PING_AFTER_MS = 15_000;
const DATA = Buffer.of(0);

/**
 * A connection to a Pod's port, through its API server. It emits `ready` once the port-forward is open, and an error
 * only if the port-forward itself fails. If the Pod refuses or ends the connection, it just closes. client-node's
 * PortForward is not used because it has no deadline, and hides the socket until it is open.
 */
export class Tunnel extends Duplex {
  #stream: WebSocket | undefined;
  /** A write that waits for the WebSocket to open. */
  #onOpen: (() => void) | undefined;

  constructor(config: PooledKubeConfig, target: TunnelTarget, pingAfterMs = PING_AFTER_MS) {
    super({ allowHalfOpen: false });
    // Otherwise TLS would still write, and a closed connection be reported as "write after end".
    this.once('end', () => this.destroy());
    this.#open(config, target, pingAfterMs).catch((error: unknown) => this.#fail(error));
  }

  override _read(): void {
    if (this.#stream?.isPaused) this.#stream.resume();
  }

  override _writev(chunks: { chunk: Buffer }[], done: () => void): void {
    // If sending fails, the WebSocket reports that or closes.
    const send = (): void =>
      this.#stream?.send(Buffer.concat([DATA, ...chunks.map(({ chunk }) => chunk)]), () => done());
    if (!this.#stream || this.#stream.readyState === WebSocket.CONNECTING) this.#onOpen = send;
    else send();
  }

  override _destroy(error: Error | null, done: (error: Error | null) => void): void {
    this.#stream?.terminate();
    done(error);
  }

  #fail(error: unknown): void {
    if (!this.destroyed) this.destroy(new Error(`port-forward: ${explain(error)}`));
  }

  async #open(config: PooledKubeConfig, { namespace, pod, port }: TunnelTarget, pingAfterMs: number): Promise<void> {
    const options: ClientOptions = { handshakeTimeout: HANDSHAKE_TIMEOUT_MS, headers: { 'user-agent': 'quorate' } };
    await config.applyToHTTPSOptions(options);
    const secureContext = await config.secureContext();
    const transport = await config.transport();
    if (this.destroyed) return void transport?.destroy();
    // `tls.connect` uses the given socket, and opens its own if there is none.
    Object.assign(options, { secureContext, socket: transport });
    const path = `/api/v1/namespaces/${namespace}/pods/${encodeURIComponent(pod)}/portforward?ports=${port}`;
    const stream = new WebSocket(`${config.getCurrentCluster()?.server ?? ''}${path}`, 'v4.channel.k8s.io', options);
    this.#stream = stream;
    stream.on('error', (error) => this.#fail(error));
    stream.on('close', () => this.push(null));
    stream.on('open', () => {
      watchForSilence(stream, pingAfterMs, () => this.#fail('the tunnel has gone silent'));
      this.#onOpen?.();
      this.#onOpen = undefined;
      this.emit('ready');
    });

    // Each message starts with its channel, data or error, and each channel starts with the port in two bytes.
    const started = new Set<number | undefined>();
    stream.on('message', (message: Buffer) => {
      const [channel] = message;
      const payload = message.subarray(started.has(channel) ? 1 : 3);
      started.add(channel);
      if (payload.length === 0) return;
      // The error channel reports a problem with the Pod's port, so it is not a failure of the tunnel.
      if (channel !== DATA[0]) this.destroy();
      else if (!this.push(payload)) stream.pause();
    });
  }
}

/** A machine that has lost its power closes no connection. An end that has never answered a ping is not expected to. */
function watchForSilence(stream: WebSocket, pingAfterMs: number, onSilence: () => void): void {
  let answersPings = false;
  let isAwaited = false;
  const timer = setInterval(() => {
    if (answersPings && isAwaited && !stream.isPaused) return onSilence();
    isAwaited = !stream.isPaused;
    stream.ping();
  }, pingAfterMs).unref();
  const hear = (): void => {
    isAwaited = false;
    timer.refresh();
  };
  stream.on('message', hear).on('pong', hear);
  stream.once('pong', () => (answersPings = true));
  stream.on('close', () => clearInterval(timer));
  stream.ping();
}
