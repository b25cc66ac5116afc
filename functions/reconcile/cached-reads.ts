import type { KubeApi } from '../../lib/kube/api.ts';
import { idOfRead, isUnchanged, readerOf, send, type Answer, type Read } from '../../lib/kube/reads.ts';
import type { Clients, ReadCache } from '../clients.ts';
import { fencedKube } from './fence.ts';

/** A cached answer is no longer true, so nothing that was decided from it counts. */
export class StaleCache extends Error {
  override readonly name = 'StaleCache';
}

interface Recalled {
  read: Read;
  answer: Answer;
  isWatched: boolean;
  confirmation?: Promise<void>;
}

/**
 * One observation's reads of the management cluster, which come from the cache where it has an answer.
 *
 * To confirm an answer is to read its resource versions again, live. If they are the same, the objects have not changed from
 * before the observation until after it. The answer is then the one that a live read would have given in its place, so
 * the order of the reads holds, and etcd and the workload cluster need not be asked again.
 */
export class CachedReads {
  /** For the observation. Any write through it confirms every answer first. */
  readonly kube: KubeApi;
  readonly #live: KubeApi;
  readonly #cache: ReadCache | undefined;
  readonly #recalled = new Map<string, Recalled>();

  /** With `live`, it only fills the cache. */
  constructor({ kube, cache }: Pick<Clients, 'kube' | 'cache'>, from: 'cache' | 'live' = 'cache') {
    this.#live = kube;
    this.#cache = cache && from === 'live' ? { ...cache, recall: () => undefined } : cache;
    this.kube = cache ? { ...this.writer(), ...readerOf((read) => this.#answer(read)) } : kube;
  }

  /** A live client whose writes confirm the answers first. */
  writer(): KubeApi {
    return this.#cache ? fencedKube(this.#live, () => this.confirm()) : this.#live;
  }

  /** Throws `StaleCache` unless the answers that `selects` picks are still true. Each is confirmed at most once. */
  async confirm(selects: (recalled: Recalled) => boolean = () => true): Promise<void> {
    const due = [...this.#recalled.values()].filter(selects);
    await Promise.all(due.map((each) => (each.confirmation ??= this.#confirmOne(each))));
  }

  /** Whether an error may be due to an answer that was out of date. */
  async explains(error: unknown): Promise<boolean> {
    if (error instanceof StaleCache) return true;
    return this.confirm().then(
      () => false,
      () => true,
    );
  }

  async #confirmOne({ read, answer }: Recalled): Promise<void> {
    // The reconcile that follows reads live, and knows what each error means.
    if (await isUnchanged(this.#live, read, answer).catch(() => false)) return;
    this.#cache?.forget(read);
    throw new StaleCache(`a cached ${read.resource.kind} has changed`);
  }

  async #answer(read: Read): Promise<Answer> {
    const id = idOfRead(read);
    const earlier = this.#recalled.get(id);
    if (earlier) return earlier.answer;
    const cached = this.#cache?.recall(read);
    if (cached) {
      this.#recalled.set(id, { read, ...cached });
      return cached.answer;
    }
    const answer = await send(this.#live, read);
    this.#cache?.keep(read, answer);
    return answer;
  }
}
