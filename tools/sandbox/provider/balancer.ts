import { once } from 'node:events';
import { connect, createServer, type Server, type Socket } from 'node:net';
import { Backend, type Target } from './backend.ts';

const CONNECT_DEADLINE_MS = 3000;

/** A TCP load balancer for one cluster's API servers, round robin. */
export class Balancer {
  readonly endpoint: Target;
  readonly #server: Server;
  readonly #backends = new Map<string, Backend>();
  #turn = 0;

  private constructor(endpoint: Target) {
    this.endpoint = endpoint;
    this.#server = createServer({ pauseOnConnect: true, noDelay: true, allowHalfOpen: true }, (client) => {
      client.on('error', () => client.destroy());
      this.#dispatch(client, []);
    });
  }

  static async listen(endpoint: Target): Promise<Balancer> {
    const balancer = new Balancer(endpoint);
    await once(balancer.#server.listen(endpoint.port, endpoint.host), 'listening');
    return balancer;
  }

  /** A backend that is not `ready` gets no connections until it has passed a health check. */
  add(target: Target, { ready = true } = {}): void {
    if (this.#backends.has(target.host)) return;
    const onUnhealthy = (backend: Backend): void => {
      // Otherwise clients would hang until they time out, and open watches would delay the server's shutdown.
      if (backend.leaving) backend.dropClients();
    };
    const backend = new Backend({ ...target, localAddress: this.endpoint.host }, onUnhealthy);
    if (!ready) backend.markDown();
    this.#backends.set(target.host, backend);
  }

  /** Sends the backend no new connections while another backend is healthy. Its open connections stay. */
  retire(host: string): void {
    const backend = this.#backends.get(host);
    if (backend) backend.leaving = true;
  }

  /** While it is held, a backend gets no data from its clients, as if it dropped their packets and TCP resent them. */
  hold(host: string, held: boolean): void {
    const backend = this.#backends.get(host);
    if (!backend || backend.held === held) return;
    backend.held = held;
    for (const client of backend.clients) client[held ? 'pause' : 'resume']();
  }

  /** Resolves when the API server can be told to stop. */
  async drain(host: string): Promise<void> {
    this.retire(host);
    await this.#backends.get(host)?.untilConnectionsUsed();
  }

  remove(host: string): void {
    this.#backends.get(host)?.close();
    this.#backends.delete(host);
  }

  close(): void {
    this.#server.close();
    for (const [host, backend] of this.#backends) {
      backend.dropClients();
      this.remove(host);
    }
  }

  #choose(tried: Backend[]): Backend | undefined {
    const untried = [...this.#backends.values()].filter((backend) => !tried.includes(backend));
    const healthy = untried.filter((backend) => backend.healthy);
    const choices = [
      healthy.filter(({ leaving }) => !leaving),
      healthy,
      untried.filter((each) => each.wasReadyJustNow),
    ];
    const candidates = choices.find(({ length }) => length > 0) ?? [];
    return candidates[this.#turn++ % candidates.length];
  }

  #dispatch(client: Socket, tried: Backend[]): void {
    if (client.destroyed) return;
    const backend = this.#choose(tried);
    if (!backend) {
      client.resetAndDestroy();
      return;
    }
    const upstream = connect({ ...backend.target, noDelay: true, allowHalfOpen: true, timeout: CONNECT_DEADLINE_MS });
    backend.trackConnection(handshakeOf(client, upstream));
    const tryAnother = (): void => {
      upstream.destroy();
      backend.markDown();
      this.#dispatch(client, [...tried, backend]);
    };
    upstream.once('error', tryAnother).once('timeout', tryAnother);
    upstream.once('connect', () => {
      upstream.off('error', tryAnother).off('timeout', tryAnother).setTimeout(0);
      splice(client, upstream, backend);
    });
  }
}

/** The balancer can't read TLS, so it takes the handshake as done after data from server, client and server again. */
function handshakeOf(client: Socket, upstream: Socket): Promise<unknown> {
  return new Promise((resolve) => {
    upstream.once('close', resolve).once('data', () => client.once('data', () => upstream.once('data', resolve)));
  });
}

function splice(client: Socket, upstream: Socket, backend: Backend): void {
  if (client.destroyed) {
    upstream.destroy();
    return;
  }
  backend.clients.add(client);
  upstream.on('error', () => client.destroy());
  client.once('close', () => {
    backend.clients.delete(client);
    upstream.destroy();
  });
  client.pipe(upstream).pipe(client);
  if (backend.held) client.pause();
}
