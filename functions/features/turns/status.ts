import type { RolloutStatus } from '../../../lib/api/fields.ts';
import { nextOpen } from '../../../lib/api/maintenance-window.ts';
import { timestamp } from '../../../lib/kube/objects.ts';
import type { PoolContext } from '../../model/pool.ts';
import { obstacleToPlaces } from '../../model/rollout-policies.ts';
import { waitForTurn, windowOf } from '../../model/turn.ts';
import type { World } from '../../model/world.ts';
import { isReadyToRoll, progressOf, type Progress } from './progress.ts';
import { hasRolloutFailed } from './rules.ts';

/** It describes the whole cluster, because a KubeadmControlPlane has no such field. Later groups of a RolloutPolicy read it. */
export function rolloutStatus({ world, now }: PoolContext): RolloutStatus | undefined {
  const due = progressOf(world, now).filter(({ isDue }) => isDue);
  const takenAt = world.record.rollout?.takenAt;
  if (takenAt !== undefined) return { ...phaseOf(world, due, now), placeTakenAt: timestamp(takenAt) };
  return due.length > 0 ? phaseOf(world, due, now) : undefined;
}

function phaseOf(world: World, due: Progress[], now: number): RolloutStatus {
  if (hasRolloutFailed(world)) return { phase: 'Failed' };
  // The last new machine has yet to become healthy, or the last old one to go.
  if (due.length === 0) return { phase: 'Rolling' };
  const unpaused = due.filter(({ isPaused }) => !isPaused);
  if (unpaused.length === 0) return { phase: 'Paused' };
  if (unpaused.some(({ pool, hasBegun }) => hasBegun || world.renewing?.[pool.scope] || !waitForTurn(pool)))
    return { phase: 'Rolling' };
  if (unpaused.some(isReadyToRoll)) {
    const { policy, until } = obstacleToPlaces(world, now) ?? {};
    const notBefore = until === undefined ? undefined : timestamp(until);
    return { phase: 'WaitingForTurn', policy: policy?.metadata.name, notBefore };
  }
  const windows = unpaused.flatMap(({ pool }) => windowOf(world, pool.scope) ?? []);
  const opens = Math.min(...windows.map((window) => nextOpen(window, now)));
  return { phase: 'WaitingForWindow', notBefore: opens === Infinity ? undefined : timestamp(opens) };
}
