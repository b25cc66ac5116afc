import { placesOf, ROLLOUT_POLICIES, type RolloutPolicy } from '../../lib/api/rollout-policy.ts';
import { WatchCache, type Change } from '../../lib/kube/watch-cache.ts';

interface Summary {
  generation?: number;
  clusters: string[];
}

/** Calls `onRoom` when a change to a RolloutPolicy may let a waiting cluster start. Taking a place is no such change. */
export function watchRolloutPolicies(onRoom: () => void): WatchCache<RolloutPolicy, Summary> {
  return new WatchCache({
    resource: ROLLOUT_POLICIES,
    optional: true,
    transform: (policy): Summary => ({
      generation: policy.metadata.generation,
      clusters: placesOf(policy).clusters.map(({ cluster }) => cluster),
    }),
    onChange(changes) {
      if (changes.some(mayMakeRoom)) onRoom();
    },
  });
}

function mayMakeRoom({ before, after }: Change<Summary>): boolean {
  if (!before || !after) return before !== undefined;
  return before.generation !== after.generation || before.clusters.some((each) => !after.clusters.includes(each));
}
