import type { KubeObject } from '../../lib/kube/objects.ts';

const LAST_APPLIED = 'kubectl.kubernetes.io/last-applied-configuration';

type Fields = Record<string, unknown>;

const isFields = (value: unknown): value is Fields =>
  typeof value === 'object' && value !== null && !Array.isArray(value);

/** The merge patch of `kubectl apply`: the manifest, and a null for each field that only the last applied manifest had. */
export function applyPatch(manifest: KubeObject, stored: KubeObject): object {
  // kubectl always sends an annotation of its own, so it removes the others one by one and never all at once.
  const metadata = { ...manifest.metadata, annotations: { ...manifest.metadata.annotations } };
  return withRemovals({ ...manifest, metadata }, lastApplied(stored));
}

function lastApplied({ metadata }: KubeObject): unknown {
  try {
    return JSON.parse(metadata.annotations?.[LAST_APPLIED] ?? '{}');
  } catch {
    return undefined;
  }
}

function withRemovals(wanted: Fields, last: unknown): Fields {
  if (!isFields(last)) return wanted;
  const removed = Object.keys(last).map((key) => [key, null]);
  const kept = Object.entries(wanted).map(([key, value]) => [
    key,
    isFields(value) ? withRemovals(value, last[key]) : value,
  ]);
  return Object.fromEntries([...removed, ...kept]) as Fields;
}
