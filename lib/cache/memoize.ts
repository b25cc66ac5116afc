import { LRUCache } from 'lru-cache';

/** For pure functions that get the same input at every reconcile. Results are shared, so callers must not change them. */

const MAX_RESULTS = 8192;

/** Caches the most recently used results by `keyOf`. A call that throws is not cached. */
export function memoizeBy<A extends unknown[], R>(
  keyOf: (...args: A) => string,
  compute: (...args: A) => R,
): (...args: A) => R {
  // A result is wrapped because the cache can't hold `undefined`.
  const cache = new LRUCache<string, { result: R }>({ max: MAX_RESULTS });
  return (...args) => {
    const key = keyOf(...args);
    let entry = cache.get(key);
    if (!entry) cache.set(key, (entry = { result: compute(...args) }));
    return entry.result;
  };
}

/** Caches a result until its input is garbage collected. The input must never change. */
export function memoizeByIdentity<K extends object, R>(compute: (input: K) => R): (input: K) => R {
  const results = new WeakMap<K, R>();
  return (input) => {
    const known = results.get(input);
    if (known !== undefined) return known;
    const result = compute(input);
    results.set(input, result);
    return result;
  };
}
