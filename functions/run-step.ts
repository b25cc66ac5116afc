import { isDeepStrictEqual } from 'node:util';
import { EtcdRefusal } from '../lib/etcd/api.ts';
import { hasReason } from '../lib/kube/api.ts';
import { definitionOf, type Step } from './steps/registry.ts';
import type { StepContext } from './steps/step.ts';

/** Someone else wrote first. Nothing is wrong: the cluster only has to be looked at again. */
export function isRace(error: unknown): boolean {
  return hasReason(error, 'Conflict') || hasReason(error, 'AlreadyExists');
}

/**
 * Claims the step if it needs that, runs it, and releases it. After an error that leaves the outcome unknown the claim
 * stays, and the next pass settles it.
 */
export async function runStep(step: Step, context: StepContext): Promise<void> {
  const definition = definitionOf(step);
  if (!definition.claimed) return definition.run(step, context);

  const { record, scope, ports } = context;
  const claim = JSON.parse(JSON.stringify(step)) as { step: string };
  await record.update((stored) => {
    const { pending } = stored[scope];
    const first = pending && isDeepStrictEqual(pending.step, claim) ? (pending.firstAt ?? pending.at) : undefined;
    stored[scope].pending = { step: claim, at: ports.now(), firstAt: first };
    definition.onClaim?.(stored, step, context);
  });
  const release = (): Promise<void> =>
    record.release(scope).catch((error: unknown) => {
      // Another worker has taken over, and will find the step done.
      if (!isRace(error)) throw error;
    });
  try {
    await definition.run(step, context);
  } catch (error) {
    const withoutEffect = error instanceof EtcdRefusal || (isRace(error) && !definition.onClaim);
    if (withoutEffect) await release();
    throw error;
  }
  await release();
}
