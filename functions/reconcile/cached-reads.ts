import type { KubeApi, ObjectName } from '../../lib/kube/api.ts';
import type { KubeObject } from '../../lib/kube/objects.ts';
import {
  followingWrites,
  idOfRead,
  isAbout,
  isUnchanged,
  readerOf,
  send,
  type Answer,
  type Read,
  type Reader,
} from '../../lib/kube/reads.ts';
import type { Resource } from '../../lib/kube/resources.ts';
import type { Clients, ReadCache, WorkloadAccess } from '../clients.ts';
import { isConflict } from '../effects/conflicts.ts';
import { decisivePartsFor } from '../observe/decisive-parts.ts';

/** A cached answer is no longer true, so nothing that was decided from it counts. */
export class StaleCache extends Error {
  override readonly name = 'StaleCache';
}

/** A read that the cache has answered. */
export interface Recalled {
  read: Read;
  answer: Answer;
  isWatched: boolean;
  /** Where a live answer comes from. */
  source: Reader;
}

/** Picks the answers to confirm. */
export type Dependencies = (recalled: Recalled) => boolean;
export const EVERYTHING: Dependencies = () => true;
export const NOTHING: Dependencies = () => false;

/**
 * One observation's reads of the management and the workload cluster, which come from the cache where it has an answer.
 *
 * To confirm an answer is to read its resource versions again, live. If they are the same, the objects have not changed from
 * before the observation until after it. The answer is then the one that a live read would have given in its place, so
 * the order of the reads holds, and etcd, the Nodes and the Pods need not be asked again.
 */
export class CachedReads {
  /** For the observation. Any write through it confirms every answer first. */
  readonly kube: KubeApi;
  readonly #live: KubeApi;
  readonly #workload: Clients['workload'];
  readonly #workloadReads: Read[] = [];
  readonly #cache: ReadCache | undefined;
  readonly #recalled = new Map<string, Recalled>();
  readonly #confirmations = new Map<Recalled, Promise<void>>();
  #stale: StaleCache | undefined;

  /** With `from` set to `live`, it takes no answer from the cache, but still fills it. */
  constructor(clients: Clients, from: 'cache' | 'live' = 'cache') {
    const { kube, cache } = clients;
    this.#workload = (access) => clients.workload(access);
    this.#cache = cache && from === 'live' ? { ...cache, recall: () => undefined } : cache;
    this.#live = kube;
    this.kube = cache ? { ...this.writer(() => EVERYTHING), ...readerOf((read) => this.#answer(kube, read)) } : kube;
  }

  /**
   * A live client whose writes first confirm what they depend on, and the answers that they are about to change. To replace
   * an object is a compare-and-swap, which confirms that object without a read.
   */
  writer(dependenciesOf: (replacement?: KubeObject) => Dependencies): KubeApi {
    if (!this.#cache) return this.#live;
    const writer = followingWrites(this.#live, async ({ kind }, { name }, perform) => {
      const isNeeded = dependenciesOf();
      await this.confirm((each) => isNeeded(each) || isChangedBy(each, kind, name));
      return perform();
    });
    const replace: KubeApi['replace'] = async (resource, object, subresource) => {
      const { name, resourceVersion } = object.metadata;
      const own = this.#recalled.get(idOfRead({ verb: 'get', resource, name: object.metadata }));
      const swapped = own?.answer[0]?.metadata.resourceVersion === resourceVersion ? own : undefined;
      const isNeeded = dependenciesOf(object);
      await this.confirm((each) => each !== swapped && (isNeeded(each) || isChangedBy(each, resource.kind, name)));
      const writing = this.#live.replace(resource, object, subresource);
      if (!swapped || this.#confirmations.has(swapped)) return writing;
      const written = await writing.catch((error: unknown) => {
        throw isConflict(error) ? this.#reject(swapped.read) : error;
      });
      this.#confirmations.set(swapped, Promise.resolve());
      return written;
    };
    return { ...writer, replace };
  }

  /** A workload cluster. Lists are live, and so is everything without a `cacheKey`. Writes keep the cached answers right. */
  readonly workload = (access: WorkloadAccess): KubeApi => {
    const live = this.#workload(access);
    if (!this.#cache) return live;
    const workload = access.cacheKey;
    const answer = (read: Read): Promise<Answer> => {
      if (workload === undefined || read.verb === 'list') return send(live, read);
      this.#workloadReads.push({ ...read, workload });
      return this.#answer(live, { ...read, workload });
    };
    return { ...followingWrites(live, (...write) => this.#writeToWorkload(...write)), ...readerOf(answer) };
  };

  /** Throws `StaleCache` unless these answers are still true. Each is confirmed at most once, and all at the same time. */
  async confirm(dependencies: Dependencies = EVERYTHING): Promise<void> {
    if (this.#stale) throw this.#stale;
    const wanted = [...this.#recalled.values()].filter(dependencies);
    const due = wanted.filter((recalled) => !this.#confirmations.has(recalled));
    for (const recalled of due) this.#confirmations.set(recalled, this.#confirmOne(recalled));
    await Promise.all(wanted.flatMap((recalled) => this.#confirmations.get(recalled) ?? []));
  }

  /** Whether an error may be due to an answer that was out of date. */
  async explains(error: unknown): Promise<boolean> {
    if (error instanceof StaleCache) return true;
    return this.confirm().then(
      () => false,
      () => true,
    );
  }

  async #confirmOne({ source, read, answer }: Recalled): Promise<void> {
    // The next attempt makes this read live, and knows what each error means.
    if (await isUnchanged(source, read, answer, decisivePartsFor(read)).catch(() => false)) return;
    throw this.#reject(read);
  }

  #reject(read: Read): StaleCache {
    this.#cache?.forget(read);
    return (this.#stale = new StaleCache(`a cached ${read.resource.kind} has changed`));
  }

  async #writeToWorkload<T extends KubeObject | void>(
    { kind }: Resource<KubeObject>,
    { name }: ObjectName,
    perform: () => Promise<T>,
  ): Promise<T> {
    const affected = this.#workloadReads.filter((read) => isAbout(read, kind, name));
    // A write that fails may have taken effect, or have met a newer object.
    for (const read of affected) this.#cache?.forget(read);
    const written = await perform();
    if (written) for (const read of affected) this.#cache?.keep(read, [written]);
    return written;
  }

  async #answer(source: Reader, read: Read): Promise<Answer> {
    const id = idOfRead(read);
    const earlier = this.#recalled.get(id);
    if (earlier) return earlier.answer;
    const cached = this.#cache?.recall(read);
    if (cached) {
      this.#recalled.set(id, { read, source, ...cached });
      return cached.answer;
    }
    const answer = await send(source, read);
    this.#cache?.keep(read, answer);
    return answer;
  }
}

const isChangedBy = ({ read }: Recalled, kind: string, name: string): boolean =>
  read.workload === undefined && isAbout(read, kind, name);
