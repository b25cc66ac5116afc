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
    return known !== undefined || results.has(key) ? (known as R) : keep(results, key, compute(...args));
  };
}

/** The same for a function of one plain value. These are called so often that `keyOf` would cost more than they save. */
export function memoize<R, K extends string | number = string>(compute: (key: K) => R): (key: K) => R {
  const results = new Map<K, R>();
  return (key) => results.get(key) ?? keep(results, key, compute(key));
}

function keep<K, R>(results: Map<K, R>, key: K, result: R): R {
  if (results.size >= LIMIT) results.clear();
  results.set(key, result);
  return result;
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

/** Remembers one result, for calls that come in a row. The input must never change. */
export function memoizeLast<K extends object, R>(compute: (input: K) => R): (input: K) => R {
  let last: { input: K; result: R } | undefined;
  return (input) => (last?.input === input ? last : (last = { input, result: compute(input) })).result;
}
