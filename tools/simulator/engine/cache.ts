import type { ReadCache } from '../../../functions/clients.ts';
import { isWatched } from '../../../functions/observe/watched.ts';
import type { KubeObject } from '../../../lib/kube/objects.ts';
import type { Write } from '../../model/clients.ts';
import { all, find, select } from '../../model/objects.ts';
import type { State } from '../../model/state.ts';
import { KEY } from '../cluster/manifests.ts';
import type { Progress, Simulation } from './simulation.ts';

/** The objects as the next worker has cached them, or nothing if it reads live. */
export function cachedObjects({ staleCache, state, reconciles }: Simulation): Progress['cached'] {
  if (!staleCache) return undefined;
  const isUpToDate = staleCache.onlyOneWorker && reconciles % 2 === 0;
  const { objects, workload = state.workload } = isUpToDate ? { objects: {}, workload: undefined } : staleCache;
  return { management: { ...state.management, ...objects }, workload };
}

/** It is worse than a real cache: it has an answer for every read, and learns nothing, not even from its worker's writes. */
export function cacheOf(objects: NonNullable<Progress['cached']>): ReadCache {
  const past = objects as State;
  return {
    recall(read) {
      const api = read.workload === undefined ? 'management' : 'workload';
      const answer =
        read.verb === 'list'
          ? select(all(past, read.resource), read.selection)
          : [find(past, read.resource, read.name.name, api) ?? []].flat();
      return { answer: deepFreeze(answer), isWatched: isWatched(KEY, read, answer) };
    },
    keep() {},
    forget() {},
  };
}

/** A real cache gives the same objects to one reconcile after another, so code that changes one has to fail. */
function deepFreeze<T>(value: T): T {
  if (typeof value === 'object' && value !== null && !Object.isFrozen(value))
    Object.values(Object.freeze(value)).forEach(deepFreeze);
  return value;
}

/** A compare-and-swap that is about to fail. That is one way in which a worker finds its cache stale, and changes nothing. */
export function isDoomedSwap(state: State, write: Write): boolean {
  if (!('kind' in write)) return false;
  const stored = find(state, write, write.name, write.to)?.metadata.resourceVersion;
  const given = (write.body as Partial<KubeObject> | undefined)?.metadata?.resourceVersion;
  return write.verb === 'create' ? stored !== undefined : given !== undefined && given !== stored;
}
