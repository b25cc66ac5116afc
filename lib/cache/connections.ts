import { hash } from 'node:crypto';

export interface CacheLimits {
  size: number;
  idleMs: number;
  maxAgeMs: number;
}

/** Keeps connections for reuse, and closes those that are idle, old or the least recently used of too many. */
export class ConnectionCache<T extends { close(): void }> {
  /** The least recently used comes first. */
  readonly #entries = new Map<string, { connection: T; openedAt: number; usedAt: number }>();
  readonly #size: number;
  readonly #sweeper: NodeJS.Timeout;

  /** A connection's `close` has to let the calls that are in flight finish. */
  constructor({ size, idleMs, maxAgeMs }: CacheLimits) {
    this.#size = size;
    const sweep = (): void => {
      const now = Date.now();
      for (const [key, { openedAt, usedAt }] of this.#entries) {
        if (now - usedAt >= idleMs || now - openedAt >= maxAgeMs) this.#evict(key);
      }
    };
    this.#sweeper = setInterval(sweep, idleMs / 4).unref();
  }

  /** `identity` is all that the connection depends on, credentials included. Only its hash is kept. */
  get(identity: string[], open: () => T): T {
    const key = hash('sha256', identity.join('\0'), 'base64');
    const now = Date.now();
    const entry = this.#entries.get(key) ?? { connection: open(), openedAt: now, usedAt: now };
    this.#entries.delete(key);
    this.#entries.set(key, { ...entry, usedAt: now });
    const [oldest = key] = this.#entries.keys();
    if (this.#entries.size > this.#size) this.#evict(oldest);
    return entry.connection;
  }

  close(): void {
    clearInterval(this.#sweeper);
    for (const key of this.#entries.keys()) this.#evict(key);
  }

  #evict(key: string): void {
    this.#entries.get(key)?.connection.close();
    this.#entries.delete(key);
  }
}
