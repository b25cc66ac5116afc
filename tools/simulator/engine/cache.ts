import type { ReadCache } from '../../../functions/clients.ts';
import { isWatched } from '../../../functions/observe/watched.ts';
import { all, find, select } from '../../model/objects.ts';
import type { Objects, State } from '../../model/state.ts';
import { KEY } from '../cluster/manifests.ts';
import type { Simulation } from './simulation.ts';

/** The objects as the next worker has cached them, or nothing if it reads live. */
export function cachedObjects({ staleCache, state, reconciles }: Simulation): Objects | undefined {
  if (!staleCache) return undefined;
  const isUpToDate = staleCache.onlyOneWorker && reconciles % 2 === 0;
  return { ...state.management, ...(!isUpToDate && staleCache.objects) };
}

/** It is worse than a real cache: it has an answer for every read, and learns nothing, not even from its worker's writes. */
export function cacheOf(management: Objects): ReadCache {
  const past = { management } as State;
  return {
    recall(read) {
      const answer =
        read.verb === 'list'
          ? select(all(past, read.resource), read.selection)
          : [find(past, read.resource, read.name.name) ?? []].flat();
      return { answer, isWatched: isWatched(KEY, read, answer) };
    },
    keep() {},
    forget() {},
  };
}
