import { Agent, get } from 'node:https';
import type { Socket } from 'node:net';
import { setTimeout as sleep } from 'node:timers/promises';

export interface Target {
  host: string;
  port: number;
}

const PROBE_INTERVAL_MS = 500;
const PROBE_DEADLINE_MS = 3000;
// One failed check of etcd, as at a change of leader, must not empty the balancer. The API server repeats it for 1 s.
const FAILURES_TO_FALL = 3;
// etcd before 3.4.20 may answer no read for 7 s after a change of leader. That fails `/readyz`, although writes succeed.
const READ_STALL_MS = 10_000;
// An API server that is told to stop finishes the requests that it has, but drops a connection that has yet to send one.
const HANDSHAKE_DEADLINE_MS = 10_000;
const FIRST_REQUEST_MS = 300;

/** One API server behind a load balancer. It counts as healthy at first, and then `/readyz` decides. */
export class Backend {
  /** Connections come from the balancer's own address, so that a packet filter can tell them from Quorate's. */
  readonly target: Target & { localAddress: string };
  /** The client sockets that are connected to this API server. */
  readonly clients = new Set<Socket>();
  /** Whether this API server's Machine is being deleted. */
  leaving = false;
  /** Whether its clients' data is being kept from it. */
  held = false;
  #failures = 0;
  #readyAt = -Infinity;
  readonly #unusedConnections = new Set<Promise<unknown>>();
  readonly #closed = new AbortController();
  // A health check sends no credentials and trusts nothing in the answer but its status.
  readonly #agent = new Agent({ keepAlive: true, rejectUnauthorized: false });

  constructor(target: Backend['target'], onUnhealthy: (backend: Backend) => void) {
    this.target = target;
    void this.#follow(onUnhealthy);
  }

  get healthy(): boolean {
    return this.#failures < FAILURES_TO_FALL;
  }

  /** It is still better than nothing, if no backend is healthy. */
  get wasReadyJustNow(): boolean {
    return !this.leaving && performance.now() < this.#readyAt + READ_STALL_MS;
  }

  markDown(): void {
    this.#failures = FAILURES_TO_FALL;
  }

  /** Counts a new connection as unused until shortly after its TLS handshake, when it has sent a request. */
  trackConnection(handshake: Promise<unknown>): void {
    const connection: Promise<unknown> = Promise.race([
      handshake,
      sleep(HANDSHAKE_DEADLINE_MS, undefined, { ref: false }),
    ])
      .then(() => sleep(FIRST_REQUEST_MS, undefined, { ref: false }))
      .then(() => this.#unusedConnections.delete(connection));
    this.#unusedConnections.add(connection);
  }

  /** Resolves when every current connection has had time to send a request. */
  async untilConnectionsUsed(): Promise<void> {
    await Promise.all(this.#unusedConnections);
  }

  dropClients(): void {
    for (const client of this.clients) client.destroy();
  }

  close(): void {
    this.#closed.abort();
    this.#agent.destroy();
  }

  async #follow(onUnhealthy: (backend: Backend) => void): Promise<void> {
    for (;;) {
      await sleep(PROBE_INTERVAL_MS, undefined, { ref: false });
      if (this.#closed.signal.aborted) return;
      this.#failures = (await this.#isReady()) ? 0 : this.#failures + 1;
      if (this.#failures === 0) this.#readyAt = performance.now();
      if (!this.healthy) onUnhealthy(this);
    }
  }

  #isReady(): Promise<boolean> {
    const signal = AbortSignal.timeout(PROBE_DEADLINE_MS);
    return new Promise((resolve) => {
      get({ ...this.target, path: '/readyz', agent: this.#agent, signal }, (response) => {
        response.on('error', () => {}).resume();
        resolve(response.statusCode === 200);
      }).on('error', () => resolve(false));
    });
  }
}
