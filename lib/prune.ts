/**
 * A copy without `undefined`, empty lists and empty objects, which Cluster API's schemas refuse.
 * Keys in `keep` stay even when empty, for the few fields where empty and absent differ. List items always stay.
 */
export function prune<T>(value: T, keep: readonly string[] = []): T {
  if (Array.isArray(value)) return value.map((item: unknown) => prune(item, keep)) as T;
  if (typeof value !== 'object' || value === null) return value;
  const entries = Object.entries(value)
    .map(([key, child]: [string, unknown]) => [key, prune(child, keep)] as const)
    .filter(([key, child]) => child !== undefined && (keep.includes(key) || !isEmpty(child)));
  return Object.fromEntries(entries) as T;
}

function isEmpty(value: unknown): boolean {
  return typeof value === 'object' && value !== null && Object.keys(value).length === 0;
}
