import { ANNOTATION } from '../../../lib/api/names.ts';
import { listsAllPlaces, placesOf, takesPlace } from '../../../lib/api/rollout-policy.ts';
import { hasAnnotation, isDeleting } from '../../../lib/kube/objects.ts';
import type { KubeadmPool } from '../../model/api-server-pool.ts';
import { isStep, type Decision, type Wait } from '../../model/decision.ts';
import { memberBeingDefragmented } from '../../model/etcd.ts';
import { pauseOf, type ManagedPool } from '../../model/pool.ts';
import {
  CHECK_PLACES_MS,
  dueSince,
  hasAllPlaces,
  obstacleToPlaces,
  orderingPolicy,
  ownEntry,
  policiesOf,
} from '../../model/rollout-policies.ts';
import { rotationsOf } from '../../model/rotation.ts';
import type { Step } from '../../model/step.ts';
import { carrierOfGoNow, isWaitForTurn, mayGoNow, waitForTurn } from '../../model/turn.ts';
import type { World } from '../../model/world.ts';
import { isReadyToRoll, progressOf, type Progress } from './progress.ts';

/** When a cluster takes its places under the RolloutPolicies, and when it gives them up. */

/** It comes after the waits for machines, so that a wait of days hides no repair that is stuck. */
export const reportTurn = ({ rolloutBlocker }: ManagedPool): Wait | undefined =>
  isWaitForTurn(rolloutBlocker) ? rolloutBlocker : undefined;

/** Quorate can't stop a KubeadmControlPlane's rollout half way, so it waits with the change that causes one. */
export function awaitTurnOfKubeadm(pool: KubeadmPool): Wait | undefined {
  const own = progressOf(pool.world, pool.now).find((each) => each.pool.scope === 'controlPlane');
  return own?.isDue ? waitForTurn(pool) : undefined;
}

/** `others` are the decisions for the cluster's two objects. Their steps go first, unless a failure has to be noted. */
export function decideTurn(world: World, now: number, others: Decision[]): Step | undefined {
  const hasGoNow = hasAnnotation(carrierOfGoNow(world), ANNOTATION.rollOutNow);
  if ((!world.rolloutPolicies && !hasGoNow) || !world.recordMetadata || world.recordProblem !== undefined)
    return undefined;
  const progress = progressOf(world, now);
  const failure = noteFailure(world, progress);
  if (failure || others.some(isStep)) return failure;
  const change = world.rolloutPolicies?.all && (giveUpPlaces(world, progress, now) ?? takePlaces(world, progress, now));
  return change ?? (hasGoNow ? endGoNow(world, progress, now) : undefined);
}

/** A failure counts until the rollout has ended. Otherwise other clusters would start during each retry. */
export function hasRolloutFailed(world: World): boolean {
  const isListed = policiesOf(world).some((policy) => ownEntry(world, policy)?.state === 'Failed');
  return isListed || world.record.rollout?.failed === true;
}

const isBeingDeleted = ({ cluster }: World): boolean => !cluster || isDeleting(cluster);
const isOver = (progress: Progress[]): boolean => progress.every(({ isDue, isAtRest }) => !isDue && isAtRest);

function noteFailure(world: World, progress: Progress[]): Step | undefined {
  if (!hasAllPlaces(world) || isBeingDeleted(world)) return undefined;
  const isNoted = policiesOf(world).every((policy) => ownEntry(world, policy)?.state === 'Failed');
  const hasFailed = hasRolloutFailed(world) || progress.some(({ isFailing }) => isFailing);
  return hasFailed && !isNoted ? { step: 'note-failed-rollout' } : undefined;
}

function giveUpPlaces(world: World, progress: Progress[], now: number): Step | undefined {
  const noted = world.record.rollout;
  const entries = (world.rolloutPolicies?.all ?? []).flatMap((policy) => ownEntry(world, policy) ?? []);
  const hasPlace = noted?.takenAt !== undefined || entries.some(takesPlace);
  const due = progress.filter(({ isDue }) => isDue);
  const giveUp = (because: string, isDone?: true): Step => ({ step: 'give-up-places', because, isDone });
  if (!noted && entries.length === 0) return undefined;
  if (policiesOf(world).length === 0) return giveUp('no RolloutPolicy selects the cluster', true);
  if (isBeingDeleted(world)) return giveUp('the cluster is being deleted', true);
  if (hasPlace ? isOver(progress) : due.length === 0) return giveUp('no machine is left to replace', true);
  if (!hasPlace || hasRolloutFailed(world)) return undefined;
  const isPaused = ({ isPaused }: Progress): boolean => isPaused;
  if (due.every(isPaused) && progress.some(isPaused)) return giveUp('the rollout is paused');
  if (!progress.every(({ isAtRest }) => isAtRest)) return undefined;
  if (!due.some(isReadyToRoll)) return giveUp('the maintenance window has closed');
  // A cluster that kept some of its places while it waited for the rest could wait for one that does the same.
  const isBlocked = !hasAllPlaces(world) && !mayGoNow(world) && obstacleToPlaces(world, now);
  return isBlocked ? giveUp('another cluster goes first') : undefined;
}

function takePlaces(world: World, progress: Progress[], now: number): Step | undefined {
  const policies = policiesOf(world).map(({ metadata }) => metadata.name);
  if (policies.length === 0 || hasAllPlaces(world) || isBeingDeleted(world)) return undefined;
  const isReady = progress.some(isReadyToRoll);
  // These roll in any case. With a place they at least count against the limit.
  const hasBegun = progress.some((each) => each.hasBegun && !each.isPaused);
  if (hasBegun || hasRolloutFailed(world) || (isReady && mayGoNow(world)))
    return { step: 'take-places', policies, outOfTurn: true };
  if (!isReady) return undefined;
  if (orderingPolicy(world) && dueSince(world) === undefined) return { step: 'note-rollout-due' };
  const obstacle = obstacleToPlaces(world, now);
  if (!obstacle) {
    const incomplete = policiesOf(world).find((policy) => !listsAllPlaces(policy));
    return incomplete ? { step: 'find-places', policy: incomplete.metadata.name } : { step: 'take-places', policies };
  }
  const { clusters, checkedAt } = placesOf(obstacle.policy);
  const isCheckDue = obstacle.until === undefined && clusters.length > 0 && now >= checkedAt + CHECK_PLACES_MS;
  return isCheckDue ? { step: 'check-places', policy: obstacle.policy.metadata.name } : undefined;
}

/** The annotation would otherwise also cover the next renewal of certificates, which changes no spec. */
function endGoNow(world: World, progress: Progress[], now: number): Step | undefined {
  const owner = world.controlPlane;
  const isPaused = world.maintenance
    ? owner && pauseOf({ world, scope: 'controlPlane', owner, now })
    : progress.some(({ pool }) => pauseOf(pool));
  const isBusy =
    progress.some(({ isDue }) => isDue) ||
    memberBeingDefragmented(world) !== undefined ||
    rotationsOf(world).some(({ move, waitingFor }) => move !== undefined || waitingFor.length > 0) ||
    (world.maintenance !== undefined && hasAnnotation(owner, ANNOTATION.paused));
  return isPaused || (isBusy && mayGoNow(world)) ? undefined : { step: 'end-roll-out-now' };
}
