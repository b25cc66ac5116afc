/** For pure functions that a worker calls with the same input on every pass. Callers must not change a result. */

const LIMIT = 8192;

/** Remembers results by `keyOf`, and starts afresh when there are too many. What is thrown is not remembered. */
export function memoizeBy<A extends unknown[], R>(
  keyOf: (...args: A) => string,
  compute: (...args: A) => R,
): (...args: A) => R {
  const results = new Map<string, R>();
  return (...args) => {
    const key = keyOf(...args);
    const known = results.get(key);
    if (known !== undefined || results.has(key)) return known as R;
    const result = compute(...args);
    if (results.size >= LIMIT) results.clear();
    results.set(key, result);
    return result;
  };
}

export function memoize<R>(compute: (text: string) => R): (text: string) => R {
  return memoizeBy((text) => text, compute);
}

/** Remembers a result for as long as its input lives. The input must never change. */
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
