import { ANNOTATION } from '../../../../lib/api/names.ts';
import { placesOf, ROLLOUT_POLICIES, type Places, type RolloutPolicy } from '../../../../lib/api/rollout-policy.ts';
import { emptyIfNotInstalled, type KubeApi } from '../../../../lib/kube/api.ts';
import { explain } from '../../../../lib/process/errors.ts';
import type { World } from '../../../model/world.ts';
import { isReadyToRoll, progressOf } from '../progress.ts';

/**
 * Adds the RolloutPolicies, but only for a cluster that could roll now or has something to give up. They are read after the
 * record, so a claim in that record proves that no place has been given up since. A failure to read them stops no repair.
 */
export async function withRolloutPolicies(kube: KubeApi, world: World, now: number): Promise<World> {
  const matters = world.record.rollout || progressOf(world, now).some((each) => each.hasBegun || isReadyToRoll(each));
  return matters ? { ...world, rolloutPolicies: await observeRolloutPolicies(kube) } : world;
}

export async function observeRolloutPolicies(kube: KubeApi): Promise<World['rolloutPolicies']> {
  try {
    const all = await kube.list(ROLLOUT_POLICIES).catch(emptyIfNotInstalled);
    return { all: all.toSorted((a, b) => (a.metadata.name < b.metadata.name ? -1 : 1)) };
  } catch (error) {
    return { problem: explain(error) };
  }
}

/** It fails with a conflict if the policy has changed since it was read. */
export function writePlaces(kube: KubeApi, policy: RolloutPolicy, change: Partial<Places>): Promise<RolloutPolicy> {
  const annotations = { [ANNOTATION.places]: JSON.stringify({ ...placesOf(policy), ...change }) };
  const { name, resourceVersion } = policy.metadata;
  return kube.patch(ROLLOUT_POLICIES, { name }, { metadata: { resourceVersion, annotations } });
}
