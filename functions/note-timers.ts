import { SCOPES, type Lane } from './decide/decide.ts';
import { isStep, type Verdict } from './decide/decision.ts';
import { isOnRecord } from './decide/shared/facts.ts';
import type { World } from './observe/world.ts';
import type { Clients } from './clients.ts';
import { RecordStore } from './record-store.ts';
import { learn } from './steps/record-facts.ts';

/**
 * Nearly every step changes some machine's state, which has to be in the record before the next. New timers don't
 * change what was read, so they are written within the pass, and the world is given as it then is. A claim that follows
 * this compare-and-swap proves as much as one in its place. If it fails, the step `record-facts` is still due.
 */
export async function noteTimers(clients: Clients, world: World, all: Record<Lane, Verdict>): Promise<World> {
  const due = SCOPES.flatMap((scope) => {
    const verdict = all[scope];
    if (!isStep(verdict) || verdict.step !== 'record-facts') return [];
    const { timers } = world.record[scope];
    return isOnRecord(world, scope, { ...verdict.facts, timers }) ? { scope, ...verdict } : [];
  });
  if (due.length === 0 || !world.recordMetadata) return world;
  const store = new RecordStore(clients.kube, world);
  try {
    await store.update((record) => due.forEach((news) => learn(record, news.scope, news)));
  } catch {
    return world;
  }
  return { ...world, ...store.latest };
}
