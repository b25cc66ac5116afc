import { crc32 } from 'node:zlib';
import type { ReadCache } from '../../functions/clients.ts';
import { isBootstrapData, isWatched } from '../../functions/observe/watched.ts';
import { formatKey, type ClusterKey } from '../../lib/api/cluster-key.ts';
import { recordName } from '../../lib/api/names.ts';
import type { KubeApi } from '../../lib/kube/api.ts';
import type { KubeObject } from '../../lib/kube/objects.ts';
import { followingWrites, idOfRead, isAbout, type Answer, type Read } from '../../lib/kube/reads.ts';
import { CONFIG_MAPS, EVENTS, type Resource } from '../../lib/kube/resources.ts';
import { MARK_LIFE_MS, type Marks } from '../../lib/queue/change-marks.ts';

const WATCHED_MS = MARK_LIFE_MS / 2;
// Whoever runs a workload cluster decides how large its objects are. A larger answer is read live each time.
const WORKLOAD_ANSWER_SIZE = 32 * 1024;
const REPLACED_VERSIONS = 8;

interface Entry {
  read: Read;
  answer: Answer;
  isWatched: boolean;
  /** The length of the answer as JSON. */
  size: number;
  readAt: number;
  /** The marks from before the read was sent, so the answer is at least as new as they are. */
  term?: string;
  mark?: string;
  /** The resource versions that this worker's writes have replaced. The watcher may still report one of them. */
  replaced?: (string | undefined)[];
}

export interface AgeLimits {
  /** For an answer whose changes the watcher does not see. */
  unwatchedMs: number;
  /** For any answer, while no watcher reports changes. */
  withoutWatcherMs: number;
}

/** The latest answers to one cluster's reads of the management cluster and of its own API. */
export class ClusterCache {
  /** The value of `Marks.writer` that these answers are up to date with. */
  writer: string | undefined;
  readonly #key: ClusterKey;
  readonly #now: () => number;
  readonly #watchFilter: string | undefined;
  /** Each cluster's answers age at their own rate, so that a fleet's don't all run out in the same round of probes. */
  readonly #agingRate: number;
  readonly #entries = new Map<string, Entry>();

  constructor(key: ClusterKey, now: () => number, watchFilter?: string) {
    this.#key = key;
    this.#now = now;
    this.#watchFilter = watchFilter;
    this.#agingRate = 1 + crc32(formatKey(key)) / 2 ** 32;
  }

  get size(): number {
    return this.#entries.values().reduce((sum, { size }) => sum + size, 0);
  }

  /** For one reconcile. It first drops the answers that no longer count. */
  open(marks: Marks, limits: AgeLimits): ReadCache {
    const readAt = this.#now();
    if (marks.term !== undefined && marks.writer !== this.writer) {
      this.#entries.clear();
      this.writer = marks.writer;
    }
    for (const [id, entry] of this.#entries)
      if (!counts(entry, (readAt - entry.readAt) * this.#agingRate, marks, limits)) this.#entries.delete(id);
    return {
      recall: (read) => {
        const entry = this.#entries.get(idOfRead(read));
        // A record that is read again may be another worker's. Its steps may have changed things that nobody watches, and
        // it may not have told Redis. So no answer is older than the record, which an observation reads first.
        if (!entry && isAbout(read, CONFIG_MAPS.kind, recordName(this.#key.name))) this.#entries.clear();
        return entry && { answer: entry.answer, isWatched: entry.isWatched && marks.term !== undefined };
      },
      keep: (read, answer) =>
        this.#keep(read, answer, { readAt, term: marks.term, mark: marks.kinds[read.resource.kind] }),
      forget: (read) => void this.#entries.delete(idOfRead(read)),
    };
  }

  /** A client whose writes keep the answers right. It calls `onWrite` for each one that an answer may depend on. */
  following(kube: KubeApi, onWrite: () => void): KubeApi {
    return followingWrites(kube, async (resource, { name }, perform) => {
      if (resource.kind === EVENTS.kind) return perform();
      onWrite();
      // They go before the request is sent, because a write that fails may have taken effect, or have met a newer object.
      const [same] = this.#drop(resource, name).filter(({ read, answer }) => read.verb === 'get' && answer.length > 0);
      const written = await perform();
      this.#drop(resource, name);
      // The write that removes the last finalizer is answered with an object that no longer exists.
      if (!same || !written || written.metadata.deletionTimestamp) return written;
      const replaced = [...(same.replaced ?? []), same.answer[0]?.metadata.resourceVersion].slice(-REPLACED_VERSIONS);
      this.#keep(same.read, [written], { ...same, replaced });
      return written;
    });
  }

  /** Drops the answers that a write to this object may change, and gives them. */
  #drop({ kind }: Resource<KubeObject>, name: string): Entry[] {
    const affected = [...this.#entries].filter(
      ([, { read }]) => read.workload === undefined && isAbout(read, kind, name),
    );
    for (const [id] of affected) this.#entries.delete(id);
    return affected.map(([, entry]) => entry);
  }

  #keep(
    read: Read,
    found: Answer,
    { readAt, term, mark, replaced }: Pick<Entry, 'readAt' | 'term' | 'mark' | 'replaced'>,
  ): void {
    if (found.some(isBootstrapData)) return;
    const answer = found.map(withoutManagedFields);
    const size = JSON.stringify(answer).length;
    if (read.workload !== undefined && size > WORKLOAD_ANSWER_SIZE) return;
    const watched = isWatched(this.#key, read, answer, this.#watchFilter);
    this.#entries.set(idOfRead(read), { read, answer, isWatched: watched, size, readAt, term, mark, replaced });
  }
}

function counts(entry: Entry, age: number, marks: Marks, limits: AgeLimits): boolean {
  if (marks.term === undefined) return age < limits.withoutWatcherMs;
  if (entry.term !== marks.term || age >= Math.min(WATCHED_MS, entry.isWatched ? Infinity : limits.unwatchedMs))
    return false;
  if (entry.read.workload !== undefined) return true;
  const mark = marks.kinds[entry.read.resource.kind];
  // The mark may have changed only because the watcher has now seen a version that this worker has had already.
  const known = entry.read.verb === 'get' ? [entry.answer[0]?.metadata.resourceVersion, ...(entry.replaced ?? [])] : [];
  return mark === entry.mark || (mark !== undefined && known.includes(mark));
}

function withoutManagedFields(object: Answer[number]): Answer[number] {
  const { managedFields: _, ...metadata } = object.metadata as KubeObject['metadata'] & { managedFields?: unknown };
  return { ...object, metadata };
}
