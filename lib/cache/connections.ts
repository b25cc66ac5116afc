import { hash } from 'node:crypto';
import { LRUCache } from 'lru-cache';

// Longer than a round of probes takes, even on a worker that can't keep up. Otherwise it would have to reconnect as well.
export const IDLE_MS = 3 * 60_000;
const MAX_AGE_MS = 60 * 60_000;

export interface CacheLimits {
  size: number;
  idleMs?: number;
  maxAgeMs?: number;
}

/**
 * Keeps connections for reuse. It closes one that is idle or old, and the least recently used when there are too many,
 * so a connection's `close` has to let calls in flight finish.
 */
export class ConnectionCache<T extends { close(): void }> {
  readonly #entries: LRUCache<string, { connection: T; closeAt: number }>;
  readonly #limits: CacheLimits;

  constructor(limits: CacheLimits) {
    this.#limits = limits;
    this.#entries = new LRUCache({
      max: limits.size,
      ttlAutopurge: true,
      perf: Date,
      dispose: ({ connection }) => connection.close(),
    });
  }

  /** `identity` is everything that the connection depends on, credentials included. Only its hash is kept. */
  get(identity: string[], open: () => T): T {
    const key = hash('sha256', identity.join('\0'), 'base64');
    const { idleMs = IDLE_MS, maxAgeMs = MAX_AGE_MS } = this.#limits;
    // A worker opens all of its connections in its first round of probes. They must not all end in one round.
    const lifeMs = maxAgeMs * (1 - Math.random() / 2);
    const entry = this.#entries.get(key) ?? { connection: open(), closeAt: Date.now() + Math.round(lifeMs) };
    this.#entries.set(key, entry, { ttl: Math.max(1, Math.min(idleMs, entry.closeAt - Date.now())) });
    return entry.connection;
  }

  close(): void {
    this.#entries.clear();
  }
}
