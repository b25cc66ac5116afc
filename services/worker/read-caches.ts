import { LRUCache } from 'lru-cache';
import type { Clients } from '../../functions/clients.ts';
import { formatKey, type ClusterKey } from '../../lib/api/cluster-key.ts';
import type { KubeApi } from '../../lib/kube/api.ts';
import { MARK_LIFE_MS, type ChangeMarks, type Marks } from '../../lib/queue/change-marks.ts';
import { ClusterCache } from './cluster-cache.ts';

// Sizes are those of the answers as JSON. A cluster that doesn't fit is read live.
const TOTAL_SIZE = 64 * 1024 ** 2;
const CLUSTER_SIZE = TOTAL_SIZE / 8;
// These are in probe intervals, which makes at most 5 minutes and 1 minute by default.
const UNWATCHED_PROBES = 30;
const PROBES_WITHOUT_WATCHER = 6;

interface Options {
  kube: KubeApi;
  /** It is missing until Redis has been reached. */
  marks(): Pick<ChangeMarks, 'read' | 'noteWrite'> | undefined;
  probeMs: number;
  watchFilter?: string;
  now?: () => number;
}

/** A worker's caches, one for each cluster that it has lately reconciled. Losing any of them costs only reads. */
export class ReadCaches {
  readonly #options: Options;
  readonly #caches = new LRUCache<string, { cache: ClusterCache }>({
    maxSize: TOTAL_SIZE,
    maxEntrySize: CLUSTER_SIZE,
    sizeCalculation: ({ cache }) => cache.size + 1,
    ttl: MARK_LIFE_MS / 2,
    ttlAutopurge: true,
  });

  constructor(options: Options) {
    this.#options = options;
  }

  /**
   * Runs one reconcile with the cluster's cache. While no watcher reports changes, only a `routine` probe uses cached answers,
   * and only recent ones. Otherwise a whole fleet's probes would fall on the management cluster.
   */
  async use<T>(
    key: ClusterKey,
    routine: boolean,
    work: (clients: Pick<Clients, 'kube' | 'cache'>, marks: Marks) => Promise<T>,
  ): Promise<T> {
    const { kube, probeMs, watchFilter, now = () => performance.now() } = this.#options;
    const id = formatKey(key);
    const reading = this.#options.marks()?.read(key, watchFilter);
    const marks: Marks = (await reading?.catch(() => undefined)) ?? { kinds: {} };
    const cache = this.#caches.get(id)?.cache ?? new ClusterCache(key, now, watchFilter);
    const withoutWatcherMs = routine ? PROBES_WITHOUT_WATCHER * probeMs : 0;
    let hasWritten = false;
    try {
      return await work(
        {
          cache: cache.open(marks, { unwatchedMs: UNWATCHED_PROBES * probeMs, withoutWatcherMs }),
          kube: cache.following(kube, () => (hasWritten = true)),
        },
        marks,
      );
    } finally {
      if (hasWritten) cache.writer = await this.noteWrite(id);
      // Only a new value has its size calculated again.
      this.#caches.set(id, { cache });
    }
  }

  /** Makes every worker read the cluster again. If Redis can't be told, the watcher will tell of the write later. */
  async noteWrite(key: string): Promise<string | undefined> {
    const noting = this.#options.marks()?.noteWrite(key);
    return noting?.catch(() => undefined);
  }

  forget(key: string): void {
    this.#caches.delete(key);
  }
}
