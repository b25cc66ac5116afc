import { CLUSTERS } from '../../lib/api/cluster-api.ts';
import { LABEL } from '../../lib/api/names.ts';
import type { KubeApi } from '../../lib/kube/api.ts';
import { idOfRead, isUnchanged, readerOf, send, type Answer, type Read, type Reader } from '../../lib/kube/reads.ts';
import { SECRETS } from '../../lib/kube/resources.ts';
import type { Clients, ReadCache } from '../clients.ts';
import { decisivePartsOf } from '../observe/cluster.ts';
import { fencedKube } from './fence.ts';

/** A cached answer is no longer true, so nothing that was decided from it counts. */
export class StaleCache extends Error {
  override readonly name = 'StaleCache';
}

/** A read that the cache has answered. */
export interface Recalled {
  read: Read;
  answer: Answer;
  isWatched: boolean;
}

/** Picks the answers to confirm. */
export type Dependencies = (recalled: Recalled) => boolean;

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
  /** The same, but its own reads are live. */
  readonly writer: KubeApi;
  readonly #live: KubeApi;
  readonly #cache: ReadCache | undefined;
  readonly #recalled = new Map<string, Recalled>();
  readonly #confirmations = new Map<Recalled, Promise<void>>();

  /** With `from` set to `live`, it takes no answer from the cache, but still fills it. */
  constructor({ kube, cache }: Pick<Clients, 'kube' | 'cache'>, from: 'cache' | 'live' = 'cache') {
    this.#live = kube;
    this.#cache = cache && from === 'live' ? { ...cache, recall: () => undefined } : cache;
    this.writer = cache ? fencedKube(kube, () => this.confirm()) : kube;
    this.kube = cache ? { ...this.writer, ...readerOf((read) => this.#answer(read)) } : kube;
  }

  /** Throws `StaleCache` unless these answers are still true. Each is confirmed at most once, and all at the same time. */
  async confirm(dependencies: Dependencies = () => true): Promise<void> {
    const wanted = [...this.#recalled.values()].filter(dependencies);
    const due = wanted.filter((recalled) => !this.#confirmations.has(recalled));
    const reader = withOneListOfSecrets(this.#live, due);
    for (const recalled of due) this.#confirmations.set(recalled, this.#confirmOne(reader, recalled));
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

  async #confirmOne(reader: Reader, { read, answer }: Recalled): Promise<void> {
    const partsOf = read.verb === 'get' && read.resource.kind === CLUSTERS.kind ? decisivePartsOf : undefined;
    // The next attempt makes this read live, and knows what each error means.
    if (await isUnchanged(reader, read, answer, partsOf).catch(() => false)) return;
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

/** A cluster has five Secrets or more. One list confirms those that have its label. */
function withOneListOfSecrets(kube: Reader, due: Recalled[]): Reader {
  const labelled = due.flatMap(({ read, answer: [secret], isWatched }) =>
    read.resource.kind === SECRETS.kind && isWatched && secret ? secret.metadata : [],
  );
  const [first, second] = labelled;
  if (!first || !second) return kube;
  const labelSelector = `${LABEL.clusterName}=${first.labels?.[LABEL.clusterName]}`;
  const listing = kube.list(SECRETS, { namespace: first.namespace, labelSelector, metadataOnly: true });
  return readerOf(async (read) => {
    const name = read.verb !== 'list' && read.resource.kind === SECRETS.kind ? read.name.name : undefined;
    if (!labelled.some((secret) => secret.name === name)) return send(kube, read);
    return (await listing).filter(({ metadata }) => metadata.name === name);
  });
}
