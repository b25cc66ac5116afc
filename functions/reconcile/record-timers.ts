import type { KubeApi } from '../../lib/kube/api.ts';
import { SCOPES, type Decisions } from '../decide.ts';
import { RecordStore } from '../effects/record-store.ts';
import { isRecorded } from '../features/record/rules.ts';
import { applyFacts } from '../features/record/steps.ts';
import { isStep } from '../model/decision.ts';
import type { World } from '../model/world.ts';

/**
 * Nearly every step changes some machine's state, and the record has to say so before the next step. To save a whole
 * reconcile for that, an update of nothing but timers and what is noted about etcd's messages is written here, and the
 * world is given back with the new record.
 * A claim that follows this compare-and-swap proves as much as one in its place. If the write fails, the step
 * `record-facts` is simply still due.
 */
export async function recordTimers(kube: KubeApi, world: World, decisions: Decisions): Promise<World> {
  const due = SCOPES.flatMap((scope) => {
    const decision = decisions[scope];
    if (!isStep(decision) || decision.step !== 'record-facts') return [];
    const { timers } = world.record[scope];
    const { hasMessages, listDelivery } = world.record.etcd;
    const messages = scope === 'etcd' && { hasMessages, listDelivery };
    return isRecorded(world, scope, { ...decision.facts, timers, ...messages }) ? { scope, ...decision } : [];
  });
  if (due.length === 0 || !world.recordMetadata) return world;
  const store = new RecordStore(kube, world);
  try {
    await store.update((record) => due.forEach((update) => applyFacts(record, update.scope, update)));
  } catch {
    return world;
  }
  return { ...world, ...store.latest };
}
