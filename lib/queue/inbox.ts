import { setTimeout as sleep } from 'node:timers/promises';
import type { Redis } from 'ioredis';
import { PREFIX } from './settings.ts';

// A lost worker's inbox expires after this long.
const LIFE_MS = 10_000;
const BLOCK_SECONDS = 5;
const RETRY_MS = 500;

/**
 * Messages between workers, any of which may be lost. They go through lists, because a Redis user may have no right to
 * publish.
 */
export class Inbox<Message> {
  readonly #redis: Redis;
  readonly #blocking: Redis;
  #isClosed = false;

  constructor(redis: Redis, id: string, onMessage: (message: Message) => void) {
    this.#redis = redis;
    // The first connection logs an outage.
    this.#blocking = redis.duplicate().on('error', () => {});
    void this.#receive(id, onMessage);
  }

  async send(to: string, message: Message): Promise<void> {
    await this.#redis.multi().rpush(nameOf(to), JSON.stringify(message)).pexpire(nameOf(to), LIFE_MS).exec();
  }

  async clear(id: string): Promise<void> {
    await this.#redis.del(nameOf(id));
  }

  close(): void {
    this.#isClosed = true;
    this.#blocking.disconnect();
  }

  async #receive(id: string, onMessage: (message: Message) => void): Promise<void> {
    while (!this.#isClosed) {
      try {
        const popped = await this.#blocking.blpop(nameOf(id), BLOCK_SECONDS);
        if (popped) onMessage(JSON.parse(popped[1]) as Message);
      } catch {
        await sleep(RETRY_MS, undefined, { ref: false });
      }
    }
  }
}

const nameOf = (id: string): string => `${PREFIX}:inbox:${id}`;
