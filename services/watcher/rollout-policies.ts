import { placesOf, ROLLOUT_POLICIES, takesPlace, type RolloutPolicy } from '../../lib/api/rollout-policy.ts';
import { WatchCache, type Change } from '../../lib/kube/watch-cache.ts';

interface Summary {
  generation?: number;
  /** Each is a cluster and its state. */
  entries: string[];
  hasRoom: boolean;
}

/** Calls `onRoom` when a change to a RolloutPolicy may let a waiting cluster start. */
export function watchRolloutPolicies(onRoom: () => void): WatchCache<RolloutPolicy, Summary> {
  return new WatchCache({
    resource: ROLLOUT_POLICIES,
    optional: true,
    transform(policy): Summary {
      const { clusters } = placesOf(policy);
      return {
        generation: policy.metadata.generation,
        entries: clusters.map(({ cluster, state }) => `${cluster} ${state}`),
        hasRoom: clusters.filter(takesPlace).length < policy.spec.maxConcurrent,
      };
    },
    onChange(changes) {
      if (changes.some(mayMakeRoom)) onRoom();
    },
  });
}

function mayMakeRoom({ before, after }: Change<Summary>): boolean {
  if (!before || !after) return before !== undefined;
  const hasLostEntry = before.entries.some((each) => !after.entries.includes(each));
  return before.generation !== after.generation || (hasLostEntry && after.hasRoom);
}
