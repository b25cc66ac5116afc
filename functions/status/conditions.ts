import type { StatusCondition } from '../../lib/api/fields.ts';
import { findCondition, timestamp, type Condition } from '../../lib/kube/objects.ts';
import { progressTypeOf, simpleCondition, STEP_FAILED, type ConditionState } from '../model/conditions.ts';
import { isStep, type Decision, type WaitReason } from '../model/decision.ts';
import { isVoter, majorityOf } from '../model/members.ts';
import { failureDomainsOf } from '../model/placement.ts';
import { pauseOf, type Pool, type PoolContext } from '../model/pool.ts';
import type { Step, StepName } from '../model/step.ts';
import type { Owner, Reporter } from '../model/world.ts';
import { describeStep, reasonOf } from '../steps.ts';

type Reporting = { kind: string; metadata: { generation?: number }; status?: { conditions?: Condition[] } };

export function toConditions(owner: Reporting, states: ConditionState[], now: number): StatusCondition[] {
  return states.map(({ type, holds, reason, message = '' }) => {
    const status = holds === undefined ? 'Unknown' : holds ? 'True' : 'False';
    const before = findCondition(owner, type);
    // People want to know since when a cluster has been waiting for something, so there a new reason is a transition too.
    const lasts = before?.status === status && (type !== progressTypeOf(owner) || before.reason === reason);
    const lastTransitionTime = lasts ? (before.lastTransitionTime ?? timestamp(now)) : timestamp(now);
    return { type, status, reason, message, lastTransitionTime, observedGeneration: owner.metadata.generation };
  });
}

export const failurePrefix = (step: Step): string => `${describeStep(step)}. This failed: `;

/** Whether status shows that this step has failed. A machine that could not be created is tried again under a new name. */
export function showsFailureOf(owner: Reporter, step: Step): boolean {
  const unnamed = (text: string): string => (step.step.startsWith('create-') ? text.replace(/^Create \S+/, '') : text);
  return unnamed(findCondition(owner, progressTypeOf(owner))?.message ?? '').startsWith(unnamed(failurePrefix(step)));
}

/** These come between two attempts at a step, and say nothing about whether the next will succeed. */
const BETWEEN_ATTEMPTS: (StepName | WaitReason)[] = ['StepInFlight', 'abandon-machine', 'record-facts'];

/**
 * The condition that says what Quorate does or waits for. `failure` is the error of the step that was decided, and
 * `refused` is the step that etcd is putting off.
 */
export function progressCondition(
  owner: Reporter,
  decision: Decision,
  failure?: string,
  refused?: string,
): ConditionState {
  const type = progressTypeOf(owner);
  const not = (reason: string, message: string): ConditionState => ({ type, holds: false, reason, message });
  if (!decision) return { type, holds: true, reason: 'Settled' };
  if (isStep(decision) && failure !== undefined) return not(STEP_FAILED, `${failurePrefix(decision)}${failure}`);
  // A failure stays in status for as long as the step is being tried again.
  const before = findCondition(owner, type);
  const isSameSpec = before?.observedGeneration === owner.metadata.generation;
  const isBetween = isSameSpec && BETWEEN_ATTEMPTS.includes(isStep(decision) ? decision.step : decision.wait);
  if (before?.reason === STEP_FAILED && (isBetween || (isStep(decision) && showsFailureOf(owner, decision))))
    return not(STEP_FAILED, before.message);
  if (!isStep(decision)) return not(decision.wait, decision.message);
  // Status is written before a step begins and read after it has ended, so it names only a step that lasts.
  return decision.step === refused
    ? not(reasonOf(decision), `${describeStep(decision)}. etcd is not ready for this yet.`)
    : not('Reconciling', 'Quorate is making changes.');
}

export function pausedCondition(pool: PoolContext): ConditionState {
  const pause = pauseOf(pool);
  return simpleCondition('Paused', pause !== undefined, pause?.message);
}

/** There is such a condition only if the Cluster offers a choice of domains. */
export function spreadConditions({ world, machines }: Pool<Owner>): ConditionState[] {
  const voters = machines.filter(isVoter);
  if (failureDomainsOf(world).length < 2 || voters.length < 2) return [];
  const type = 'FailureDomainsSpread';
  // Exactly half is as bad as a majority: either way, the rest have no quorum.
  const [domain, members] =
    [...Map.groupBy(voters, ({ failureDomain }) => failureDomain)].find(
      ([, { length }]) => voters.length - length < majorityOf(voters.length),
    ) ?? [];
  if (!members) return [{ type, holds: true, reason: 'Spread' }];
  const where = domain === undefined ? 'no failure domain' : `the failure domain ${domain}`;
  const message = `${members.length} of ${voters.length} voters are in ${where}. Losing it would lose quorum.`;
  return [{ type, holds: false, reason: 'MajorityInOneDomain', message }];
}
