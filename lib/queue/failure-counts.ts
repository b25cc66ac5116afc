import type { Redis } from 'ioredis';
import { PREFIX } from './settings.ts';

const FIRST_RETRY_MS = 250;

export function backOffMs(failures: number, capMs: number): number {
  return Math.min(FIRST_RETRY_MS * 2 ** (failures - 1), capMs);
}

/** Counts each key's consecutive failed reconciles. They are in Redis because any worker may run the next one. */
export class FailureCounts {
  readonly #redis: Redis;
  readonly #expiryMs: number;

  constructor(redis: Redis, expiryMs: number) {
    this.#redis = redis;
    this.#expiryMs = Math.ceil(expiryMs);
  }

  async increment(key: string): Promise<number> {
    const replies = await this.#redis.multi().incr(nameOf(key)).pexpire(nameOf(key), this.#expiryMs).exec();
    return Number(replies?.[0]?.[1] ?? 1);
  }

  async reset(key: string): Promise<void> {
    await this.#redis.del(nameOf(key));
  }
}

const nameOf = (key: string): string => `${PREFIX}:failures:${key}`;
