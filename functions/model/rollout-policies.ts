import { formatKey } from '../../lib/api/cluster-key.ts';
import {
  DEFAULT_ORDER_DELAY_SECONDS,
  groupOf,
  placesOf,
  rankOf,
  selects,
  takesPlace,
  type Entry,
  type RolloutPolicy,
} from '../../lib/api/rollout-policy.ts';
import { timestamp } from '../../lib/kube/objects.ts';
import { wait, type Wait } from './decision.ts';
import { rolloutIdOf } from './rollout-id.ts';
import type { World } from './world.ts';

/** Whether a cluster has a place under each RolloutPolicy that selects it, and what keeps it from taking one. */

/** While a cluster waits, the policy's entries are checked this often, for clusters that can't remove their own. */
export const CHECK_PLACES_MS = 60_000;

type Seen = Pick<World, 'key' | 'cluster' | 'rolloutPolicies'>;

/** They are sorted by name. */
export function policiesOf({ cluster, rolloutPolicies }: Seen): RolloutPolicy[] {
  return rolloutPolicies?.all?.filter((policy) => cluster && selects(policy, cluster.metadata.labels)) ?? [];
}

export const ownEntry = ({ key }: Seen, policy: RolloutPolicy): Entry | undefined =>
  placesOf(policy).clusters.find(({ cluster }) => cluster === formatKey(key));

export const otherEntries = ({ key }: Seen, policy: RolloutPolicy): Entry[] =>
  placesOf(policy).clusters.filter(({ cluster }) => cluster !== formatKey(key));

/**
 * It is false if no policy selects the cluster. In a later group, places count only for the change for which they were taken,
 * because the next change has to go through the earlier groups too.
 */
export function hasAllPlaces(world: World): boolean {
  const { takenAt, takenFor } = world.record.rollout ?? {};
  const policies = policiesOf(world);
  if (takenAt === undefined || policies.length === 0) return false;
  const isListed = policies.every((each) => ownEntry(world, each)?.takenAt === takenAt);
  return isListed && (!orderingPolicy(world) || takenFor === rolloutIdOf(world));
}

/** When the cluster was first ready to roll out its present specs, if that has been noted. */
export function dueSince(world: World): number | undefined {
  const noted = world.record.rollout;
  return noted?.dueFor === rolloutIdOf(world) ? noted.dueSince : undefined;
}

/**
 * The policy under which earlier groups go before this cluster, if it is not in the first group. Only the first policy that has
 * an order counts, so that orders which contradict each other can't make clusters wait in a circle.
 */
export function orderingPolicy(world: Seen): { policy: RolloutPolicy; rank: number } | undefined {
  const policy = policiesOf(world).find(({ spec }) => spec.order);
  const rank = policy ? rankOf(policy, groupOf(policy, world.cluster?.metadata.labels)) : 0;
  return policy && rank > 0 ? { policy, rank } : undefined;
}

export interface Obstacle {
  policy: RolloutPolicy;
  /** It follows the policy's name. It names few clusters, because each change rewrites the status of all that wait. */
  why: string;
  until?: number;
}

/** What the policies' entries put in the way of this cluster. */
export function obstacleAmongEntries(world: Seen): Obstacle | undefined {
  const ordering = orderingPolicy(world);
  for (const policy of policiesOf(world)) {
    const others = otherEntries(world, policy);
    const failed = others.find(({ state }) => state === 'Failed');
    if (failed) return { policy, why: `starts no cluster until the failed rollout of ${failed.cluster} has ended` };
    const earlier = policy === ordering?.policy && others.find(({ group }) => rankOf(policy, group) < ordering.rank);
    if (earlier) return { policy, why: `lets the clusters with ${policy.spec.order?.label}=${earlier.group} go first` };
    const { maxConcurrent } = policy.spec;
    if (others.filter(takesPlace).length >= maxConcurrent)
      return { policy, why: `has no free place (spec.maxConcurrent is ${maxConcurrent})` };
    if (others.some(({ state }) => state === 'Checking'))
      return { policy, why: 'is giving a place to another cluster' };
  }
  return undefined;
}

export function obstacleToPlaces(world: World, now: number): Obstacle | undefined {
  const policy = orderingPolicy(world)?.policy;
  const obstacle = obstacleAmongEntries(world);
  if (obstacle || !policy) return obstacle;
  const delayMs = 1000 * (policy.spec.order?.delaySeconds ?? DEFAULT_ORDER_DELAY_SECONDS);
  const until = (dueSince(world) ?? now) + delayMs;
  const why = `gives a change until ${timestamp(until)} to reach the earlier groups`;
  return now < until ? { policy, why, until } : undefined;
}

export function waitForPlaces(world: World, now: number): Wait | undefined {
  const problem = world.rolloutPolicies?.problem;
  if (problem !== undefined)
    return wait(
      'RolloutPolicyUnreadable',
      `The rollout waits until the RolloutPolicies can be read: ${problem}.`,
      5000,
    );
  if (policiesOf(world).length === 0 || hasAllPlaces(world)) return undefined;
  const obstacle = obstacleToPlaces(world, now);
  if (!obstacle)
    return wait(
      'WaitingForTurn',
      "The rollout is about to take its place. If this lasts, the workers' log says why it can't.",
      1000,
    );
  const { policy, why, until = placesOf(policy).checkedAt + CHECK_PLACES_MS } = obstacle;
  const message = `The rollout waits for its turn: RolloutPolicy ${policy.metadata.name} ${why}.`;
  return wait('WaitingForTurn', message, Math.max(1000, until - now));
}
