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

function isEmpty(value: unknown): boolean {
  if (typeof value !== 'object' || value === null) return false;
  if (Array.isArray(value)) return value.length === 0;
  for (const _ in value) return false;
  return true;
}
