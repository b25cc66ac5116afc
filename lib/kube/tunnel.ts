import { once } from 'node:events';
import { createServer, type AddressInfo, type Server, type Socket } from 'node:net';
import { WebSocket, type ClientOptions } from 'ws';
import type { PooledKubeConfig } from './pooled-config.ts';

export interface TunnelTarget {
  namespace: string;
  pod: string;
  port: number;
}

const HANDSHAKE_TIMEOUT_MS = 5000;
// Pings also keep a load balancer from closing a tunnel on which a long call waits for its answer.
const PING_INTERVAL_MS = 10_000;
const DATA = 0;

/**
 * A loopback port whose connections are forwarded to a Pod through its API server. Any local process can connect to it,
 * so use it only for servers that require a client certificate. client-node's PortForward is not used because it has no
 * deadline, and hides the socket until it is open.
 */
export class Tunnel {
  readonly #server: Server;
  readonly #sockets = new Set<Socket>();
  readonly #pingIntervalMs: number;
  readonly port: Promise<number>;
  /** Why the last connection could not be forwarded. Its client sees only a reset. */
  failure: unknown;

  constructor(config: PooledKubeConfig, target: TunnelTarget, pingIntervalMs = PING_INTERVAL_MS) {
    this.#pingIntervalMs = pingIntervalMs;
    this.#server = createServer({ noDelay: true }, (socket) => {
      this.#sockets.add(socket);
      socket.on('error', () => {}).on('close', () => this.#sockets.delete(socket));
      this.#forward(config, target, socket).catch((error: unknown) => this.#fail(socket, error));
    }).unref();
    const listening = once(this.#server.listen(0, '127.0.0.1'), 'listening');
    this.port = listening.then(() => (this.#server.address() as AddressInfo).port);
  }

  close(): void {
    this.#server.close();
    for (const socket of this.#sockets) socket.destroy();
  }

  #fail(socket: Socket, error: unknown): void {
    if (!socket.destroyed) this.failure = error;
    socket.destroy();
  }

  async #forward(config: PooledKubeConfig, { namespace, pod, port }: TunnelTarget, socket: Socket): Promise<void> {
    const options: ClientOptions = { handshakeTimeout: HANDSHAKE_TIMEOUT_MS, headers: { 'user-agent': 'quorate' } };
    await config.applyToHTTPSOptions(options);
    const secureContext = await config.secureContext();
    const proxied = await config.proxiedSocket();
    if (socket.destroyed) return void proxied?.destroy();
    // `tls.connect` uses the given socket, and opens its own if there is none.
    Object.assign(options, { secureContext, socket: proxied });
    const path = `/api/v1/namespaces/${namespace}/pods/${encodeURIComponent(pod)}/portforward?ports=${port}`;
    const stream = new WebSocket(`${config.getCurrentCluster()?.server ?? ''}${path}`, 'v4.channel.k8s.io', options);
    stream.on('error', (error) => this.#fail(socket, error));
    stream.on('close', () => socket.destroySoon());
    socket.on('close', () => stream.terminate());
    stream.on('open', () => {
      this.failure = undefined;
      socket.on('data', (chunk: Buffer) => {
        socket.pause();
        stream.send(Buffer.concat([Buffer.of(DATA), chunk]), () => socket.resume());
      });
      watchForSilence(stream, this.#pingIntervalMs, () => this.#fail(socket, new Error('the tunnel has gone silent')));
    });
    socket.on('drain', () => stream.resume());

    // Each message starts with its channel, data or error, and each channel starts with the port in two bytes.
    const started = new Set<number | undefined>();
    stream.on('message', (message: Buffer) => {
      const [channel] = message;
      const payload = message.subarray(started.has(channel) ? 1 : 3);
      started.add(channel);
      if (channel === DATA && !socket.write(payload)) stream.pause();
      // The error channel reports a problem with the Pod's port, so it is not a failure of the tunnel.
      if (channel !== DATA && payload.length > 0) socket.destroy();
    });
  }
}

/** A machine that has lost its power closes no connection. An end that has never answered a ping is not expected to. */
function watchForSilence(stream: WebSocket, intervalMs: number, onSilence: () => void): void {
  let answersPings = false;
  let unanswered = 0;
  stream.on('pong', () => (answersPings = true));
  for (const event of ['pong', 'message']) stream.on(event, () => (unanswered = 0));
  const timer = setInterval(() => {
    if (answersPings && !stream.isPaused && ++unanswered > 2) onSilence();
    else stream.ping();
  }, intervalMs).unref();
  stream.on('close', () => clearInterval(timer));
  stream.ping();
}
