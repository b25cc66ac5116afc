import { Agent, get } from 'node:https';
import type { Socket } from 'node:net';
import { setTimeout as sleep } from 'node:timers/promises';

export interface Target {
  host: string;
  port: number;
}

const PROBE_INTERVAL_MS = 500;
const PROBE_DEADLINE_MS = 3000;
// One bad answer from a busy API server must not empty the balancer.
const FAILURES_TO_FALL = 2;

/** One API server behind a balancer. It starts out healthy, and follows `/readyz` from then on. */
export class Backend {
  readonly target: Target;
  /** The clients' ends of the connections that go to it. */
  readonly clients = new Set<Socket>();
  /** When its Machine's deletion was noticed. */
  leavingSince: number | undefined;
  #failures = 0;
  readonly #closed = new AbortController();
  // A health check sends no credentials and trusts nothing in the answer but its status.
  readonly #agent = new Agent({ keepAlive: true, rejectUnauthorized: false });

  constructor(target: Target, onUnhealthy: (backend: Backend) => void) {
    this.target = target;
    void this.#follow(onUnhealthy);
  }

  get healthy(): boolean {
    return this.#failures < FAILURES_TO_FALL;
  }

  markDown(): void {
    this.#failures = FAILURES_TO_FALL;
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
      // The extra failure gives requests in flight time to finish after new ones have stopped coming.
      if (this.#failures > FAILURES_TO_FALL) onUnhealthy(this);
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
