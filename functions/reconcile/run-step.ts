import { isDeepStrictEqual } from 'node:util';
import { EtcdRefusal } from '../../lib/etcd/api.ts';
import { isConflict } from '../effects/conflicts.ts';
import type { StepContext } from '../effects/step.ts';
import type { Step } from '../model/step.ts';
import { definitionOf } from '../steps.ts';
import { fenced } from './fence.ts';

// A worker that has stalled for this long knows neither what has happened since, nor whether a person has paused the cluster.
const MAX_OBSERVATION_AGE_MS = 30_000;
// With a request's deadline added, this stays within the time for which other workers respect a claim.
const RENEW_CLAIM_MS = 2000;

/** The step was decided too long ago to be carried out. */
export class StaleObservation extends Error {
  override readonly name = 'StaleObservation';
}

export function isFresh({ readAt }: Pick<StepContext, 'readAt'>, now: number): boolean {
  return now - readAt <= MAX_OBSERVATION_AGE_MS;
}

/** Runs the step, checking before each of its changes that the decision still stands. */
export async function runStep(step: Step, context: StepContext): Promise<void> {
  const { clients, record, scope, readAt } = context;
  const definition = definitionOf(step);
  const requireFresh = (): void => {
    const now = clients.now();
    if (!isFresh(context, now))
      throw new StaleObservation(`the cluster was read ${Math.round((now - readAt) / 1000)} s ago`);
  };
  const check = async (): Promise<void> => {
    requireFresh();
    if (definition.claimed) await record.renew(scope, clients.now(), RENEW_CLAIM_MS);
  };
  requireFresh();
  const guarded = { ...context, clients: fenced(clients, check) };
  await (definition.claimed ? underClaim(step, guarded) : definition.run(step, guarded));
}

/** Claims the step in the record, runs it, and releases the claim. If an error leaves the outcome unknown, the claim stays. */
async function underClaim(step: Step, context: StepContext): Promise<void> {
  const definition = definitionOf(step);
  const { record, scope, clients } = context;
  const claim = JSON.parse(JSON.stringify(step)) as { step: string };
  await record.update((stored) => {
    const { pending } = stored[scope];
    const first = pending && isDeepStrictEqual(pending.step, claim) ? (pending.firstAt ?? pending.at) : undefined;
    stored[scope].pending = { step: claim, at: clients.now(), firstAt: first };
    definition.onClaim?.(stored, step, context);
  });
  try {
    await definition.run(step, context);
  } catch (error) {
    if (error instanceof EtcdRefusal) await record.releaseRefused(scope).catch(unlessTakenOver);
    else if (isConflict(error) && !definition.onClaim) await record.release(scope).catch(unlessTakenOver);
    throw error;
  }
  await record.release(scope).catch(unlessTakenOver);
}

/** Another worker has written the record, and will find the step done. */
function unlessTakenOver(error: unknown): void {
  if (!isConflict(error)) throw error;
}
