/**
 * A copy without `undefined`, empty lists and empty objects, which Cluster API's schemas refuse.
 * Keys in `keep` stay even when empty, for the few fields where empty and absent differ. List items always stay.
 */
export function prune<T>(value: T, keep: readonly string[] = []): T {
  if (typeof value !== 'object' || value === null) return value;
  if (Array.isArray(value)) return value.map((item: unknown) => prune(item, keep)) as T;
  const copy: Record<string, unknown> = {};
  for (const key of Object.keys(value)) {
    const child = prune((value as Record<string, unknown>)[key], keep);
    if (child === undefined || (isEmpty(child) && !keep.includes(key))) continue;
    // Assigning this key would set the prototype.
    if (key === '__proto__') Object.defineProperty(copy, key, { value: child, enumerable: true, writable: true });
    else copy[key] = child;
  }
  return copy as T;
}

/** Whether two values would be equal once pruned, without the copies. */
export function samePruned(a: unknown, b: unknown): boolean {
  if (a === b) return true;
  if (!isObject(a) || !isObject(b) || Array.isArray(a) !== Array.isArray(b)) return false;
  if (Array.isArray(a)) return a.length === b['length'] && a.every((item, index) => samePruned(item, b[index]));
  for (const key in a) if (!samePruned(a[key], b[key]) && !(vanishes(a[key]) && vanishes(b[key]))) return false;
  for (const key in b) if (!(key in a) && !vanishes(b[key])) return false;
  return true;
}

const isObject = (value: unknown): value is Record<string, unknown> => typeof value === 'object' && value !== null;

function vanishes(value: unknown): boolean {
  if (!isObject(value)) return value === undefined;
  return Array.isArray(value) ? value.length === 0 : Object.values(value).every(vanishes);
}

function isEmpty(value: unknown): boolean {
  if (typeof value !== 'object' || value === null) return false;
  if (Array.isArray(value)) return value.length === 0;
  for (const _ in value) return false;
  return true;
}
