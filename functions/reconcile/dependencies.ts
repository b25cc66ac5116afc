import { ROLLOUT_POLICIES } from '../../lib/api/rollout-policy.ts';
import { CRDS } from '../../lib/kube/resources.ts';
import { SCOPES, type Decisions } from '../decide.ts';
import { isStep, type WaitReason } from '../model/decision.ts';
import { KUBEADM_CONFIG } from '../observe/workload.ts';
import type { Dependencies, Recalled } from './cached-reads.ts';

/**
 * A write depends on every cached answer. A wait writes nothing, but it would go on for minutes if it rested on an old
 * answer that the watcher does not see. So it depends on those, apart from the ones whose change would not end it.
 */
export function dependenciesOfWaits(decisions: Decisions): Dependencies {
  const reasons = SCOPES.map((scope) => decisions[scope]).flatMap((each) => (each && !isStep(each) ? each.wait : []));
  if (reasons.length === 0) return () => false;
  return (recalled) =>
    recalled.read.workload === undefined
      ? !recalled.isWatched && !findsTemplate(recalled) && !findsNoPolicy(recalled)
      : findsNoKubeadmConfig(recalled) || reasons.some((reason) => WAITS_FOR_WORKLOAD.includes(reason));
}

/** The waits that a change to one of the workload cluster's cached objects can end. */
const WAITS_FOR_WORKLOAD: WaitReason[] = [
  'KubeadmConfigUnusable',
  'CoreDNSUpdateBlocked',
  'EtcdAuthorityNotFound',
  'WaitingForWorkload',
];

/** The first machine uploads it while it joins. */
const findsNoKubeadmConfig = ({ read, answer }: Recalled): boolean =>
  answer.length === 0 && read.verb === 'get' && read.name.name === KUBEADM_CONFIG.name;

/** A new RolloutPolicy ends no wait. */
const findsNoPolicy = ({ read, answer }: Recalled): boolean =>
  answer.length === 0 && read.resource.kind === ROLLOUT_POLICIES.kind;

/** Cluster API's templates are immutable, so one that exists can only be deleted. The same is assumed of its CRD. */
const findsTemplate = ({ read: { resource }, answer }: Recalled): boolean =>
  answer.length > 0 && (resource.kind.endsWith('Template') || resource.kind === CRDS.kind);
