import { LRUCache } from 'lru-cache';

// A token usually lasts an hour, so a URL that is signed with one lasts at least 50 minutes. This also ends the use of a
// credential that hangs.
const LIFE_MS = 10 * 60_000;

/** Shares a library's credential, and so its token, between the stores that are opened within a few minutes. */
export function sharedCredentials<T extends object>(): (name: string, create: () => T) => T {
  const cache = new LRUCache<string, T, () => T>({
    max: 1024,
    ttl: LIFE_MS,
    memoMethod: (_name, _stale, { context }) => context(),
  });
  return (name, create) => cache.memo(name, { context: create });
}
