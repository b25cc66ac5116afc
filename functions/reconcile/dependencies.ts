import { ROLLOUT_POLICIES } from '../../lib/api/rollout-policy.ts';
import { CRDS } from '../../lib/kube/resources.ts';
import type { Dependencies, Recalled } from './cached-reads.ts';

/**
 * A write depends on every cached answer. A wait writes nothing, but it would go on for minutes if it rested on an old
 * answer that the watcher does not see. So it depends on those, apart from the ones whose change would not end it.
 */
export const dependenciesOfWait: Dependencies = (recalled) =>
  !recalled.isWatched && !findsTemplate(recalled) && !findsNoPolicy(recalled);

/** A new RolloutPolicy ends no wait. */
const findsNoPolicy = ({ read, answer }: Recalled): boolean =>
  answer.length === 0 && read.resource.kind === ROLLOUT_POLICIES.kind;

/** Cluster API's templates are immutable, so one that exists can only be deleted. The same is assumed of its CRD. */
const findsTemplate = ({ read: { resource }, answer }: Recalled): boolean =>
  answer.length > 0 && (resource.kind.endsWith('Template') || resource.kind === CRDS.kind);
