import { findCondition, type Condition, type KubeObject } from '../../../lib/kube/objects.ts';

type Conditioned = KubeObject & { status?: { conditions?: Condition[] } };

export function condition(type: string, holds: boolean, reason: string, message = ''): Condition {
  return { type, status: holds ? 'True' : 'False', reason, message };
}

/** Another object's condition under a new type, or `fallback` while it has none. */
export function mirror(source: Conditioned | undefined, sourceType: string, fallback: Condition): Condition {
  const found = findCondition(source, sourceType);
  if (!found) return fallback;
  return { type: fallback.type, status: found.status, reason: found.reason, message: found.message ?? '' };
}

/** The object's conditions with these set. A transition time changes only when the status does. */
export function withConditions(object: Conditioned, ...updates: Condition[]): Condition[] {
  const now = new Date().toISOString().replace(/\.\d+/, '');
  const byType = new Map(object.status?.conditions?.map((known) => [known.type, known]));
  for (const update of updates) {
    const known = byType.get(update.type);
    const lastTransitionTime = known?.status === update.status ? known.lastTransitionTime : now;
    byType.set(update.type, { ...update, lastTransitionTime, observedGeneration: object.metadata.generation });
  }
  return [...byType.values()];
}
