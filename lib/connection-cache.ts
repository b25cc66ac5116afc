import { createHash } from 'node:crypto';

/** Keeps connections for reuse, and closes those that have been idle or have lived for too long. */
export class ConnectionCache<T extends { close(): void }> {
  readonly #entries = new Map<string, { connection: T; openedAt: number; usedAt: number }>();
  readonly #sweeper: NodeJS.Timeout;

  constructor(idleMs: number, maxAgeMs: number) {
    const sweep = (): void => {
      const now = Date.now();
      for (const [key, { connection, openedAt, usedAt }] of this.#entries) {
        if (now - usedAt < idleMs && now - openedAt < maxAgeMs) continue;
        this.#entries.delete(key);
        // A step that took it just now may still be using it.
        setTimeout(() => connection.close(), idleMs).unref();
      }
    };
    this.#sweeper = setInterval(sweep, idleMs).unref();
  }

  /** `identity` is all that the connection depends on, credentials included. Only its hash is kept. */
  get(identity: string[], open: () => T): T {
    const key = createHash('sha256').update(JSON.stringify(identity)).digest('base64');
    const now = Date.now();
    const entry = this.#entries.get(key) ?? { connection: open(), openedAt: now, usedAt: now };
    entry.usedAt = now;
    this.#entries.set(key, entry);
    return entry.connection;
  }

  close(): void {
    clearInterval(this.#sweeper);
    for (const { connection } of this.#entries.values()) connection.close();
    this.#entries.clear();
  }
}
