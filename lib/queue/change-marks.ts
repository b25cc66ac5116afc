import { randomUUID } from 'node:crypto';
import type { Redis } from 'ioredis';
import { formatKey, type ClusterKey } from '../api/cluster-key.ts';
import { PREFIX } from './settings.ts';

/**
 * Tells workers whether what they have cached of a cluster has changed. For each cluster and kind, Redis holds a mark that
 * is replaced at every change and never comes back. It holds nothing of the objects' content.
 */

/** No answer is cached for this long, so a mark that has expired is not mistaken for one that was never set. */
export const MARK_LIFE_MS = 2 * 3_600_000;
// A watcher renews its term twice a second. If it dies, workers notice after this long.
const TERM_LIFE_MS = 5000;
const WRITER = 'writer';

export interface Marks {
  /** It names a time through which a watcher has reported every change. It is missing if none is doing so now. */
  term?: string;
  /** It changes when any worker has written, which the watcher may report only after the cluster's next job has begun. */
  writer?: string;
  /** The resource version of the kind's latest change, or a random text if that was a deletion. */
  kinds: Partial<Record<string, string>>;
}

export interface WatchScope {
  namespace?: string;
  watchFilter?: string;
}

export class ChangeMarks {
  readonly #redis: Redis;

  constructor(redis: Redis) {
    this.#redis = redis;
  }

  async read(key: ClusterKey, watchFilter?: string): Promise<Marks> {
    const [terms, { [WRITER]: writer, ...kinds }] = await Promise.all([
      this.#redis.mget(termName({ watchFilter }), termName({ watchFilter, namespace: key.namespace })),
      this.#redis.hgetall(marksName(formatKey(key))),
    ]);
    return { term: terms.some(Boolean) ? terms.join() : undefined, writer, kinds };
  }

  async set(key: string, kinds: Marks['kinds']): Promise<void> {
    await Promise.all([this.#redis.hset(marksName(key), kinds), this.#redis.pexpire(marksName(key), MARK_LIFE_MS)]);
  }

  /** Gives the new mark. */
  async noteWrite(key: string): Promise<string> {
    const mark = randomUUID();
    await this.set(key, { [WRITER]: mark });
    return mark;
  }

  async renewTerm(scope: WatchScope, term: string): Promise<void> {
    await this.#redis.set(termName(scope), term, 'PX', TERM_LIFE_MS);
  }
}

const marksName = (key: string): string => `${PREFIX}:changed:${key}`;
const termName = ({ namespace = '', watchFilter = '' }: WatchScope): string =>
  `${PREFIX}:watched:${namespace}/${watchFilter}`;
