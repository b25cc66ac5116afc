import type { KubeApi } from '../../lib/kube/api.ts';
import { chooseNext, decide, SCOPES, type Area, type Decisions } from '../decide.ts';
import { RecordStore } from '../effects/record-store.ts';
import { isRecorded } from '../features/record/rules.ts';
import { applyFacts } from '../features/record/steps.ts';
import { isStep } from '../model/decision.ts';
import type { World } from '../model/world.ts';
import { definitionOf } from '../steps.ts';

export interface Decided {
  world: World;
  decisions: Decisions;
}

/**
 * Nearly every step changes some machine's state, and the record has to say so before the next step. To save a whole
 * reconcile for that, an update of nothing but timers and what is noted about etcd's messages is made here, and the
 * rules decide again with the new record.
 *
 * If they then choose a claimed step, its claim writes the update too. Otherwise it is written here, and a claim that
 * follows this compare-and-swap proves as much as one in its place. If the write fails, `record-facts` is still due.
 */
export async function recordTimers(
  kube: KubeApi,
  first: Decided,
  areas: readonly Area[],
  now: number,
): Promise<Decided> {
  const due = SCOPES.flatMap((scope) => {
    const decision = first.decisions[scope];
    if (!isStep(decision) || decision.step !== 'record-facts') return [];
    const { timers } = first.world.record[scope];
    const { hasMessages, listDelivery } = first.world.record.etcd;
    const messages = scope === 'etcd' && { hasMessages, listDelivery };
    return isRecorded(first.world, scope, { ...decision.facts, timers, ...messages }) ? { scope, ...decision } : [];
  });
  if (due.length === 0 || !first.world.recordMetadata) return first;
  const store = new RecordStore(kube, first.world);
  store.stage((record) => due.forEach((update) => applyFacts(record, update.scope, update)));
  const world = { ...first.world, ...store.latest };
  const decisions = decide(world, now);
  const next = chooseNext(decisions, areas);
  if (isStep(next) && definitionOf(next).claimed) return { world, decisions };
  return store
    .update(() => {})
    .then(
      () => ({ world: { ...world, ...store.latest }, decisions }),
      () => first,
    );
}
