import type { EtcdRestore } from '../../lib/api/etcd-restore.ts';
import type { StatusCondition } from '../../lib/api/fields.ts';
import { isKubeadm } from '../../lib/api/kubeadm-control-plane.ts';
import { findCondition, timestamp, type KubeObject } from '../../lib/kube/objects.ts';
import { isStep, type Step, type Verdict } from '../decide/decision.ts';
import { failureDomainsOf } from '../decide/shared/placement.ts';
import { paused } from '../decide/shared/preliminaries.ts';
import { isVoter, majorityOf } from '../decide/shared/quorum.ts';
import type { Case, Owner, Roster } from '../decide/shared/roster.ts';
import { definitionOf, reasonOf } from '../steps/registry.ts';

export interface Finding {
  type: string;
  /** `undefined` when Quorate can't tell. */
  holds: boolean | undefined;
  reason: string;
  message?: string;
}

export const STEP_FAILED = 'StepFailed';
export const ENDPOINTS_AVAILABLE = 'ExternalEtcdEndpointsAvailable';

export function toConditions(owner: Owner | EtcdRestore, findings: Finding[], now: number): StatusCondition[] {
  return findings.map(({ type, holds, reason, message = '' }) => {
    const status = holds === undefined ? 'Unknown' : holds ? 'True' : 'False';
    const before = findCondition(owner, type);
    // Its reason is what the cluster waits for, and people ask since when.
    const lasts = before?.status === status && (type !== progressOf(owner) || before.reason === reason);
    const lastTransitionTime = lasts ? before.lastTransitionTime : timestamp(now);
    return { type, status, reason, message, lastTransitionTime, observedGeneration: owner.metadata.generation };
  });
}

export const failurePrefix = (step: Step): string => `${definitionOf(step).describe(step)}. This failed: `;

/** The condition that says what Quorate waits for. On a KubeadmControlPlane it is the only one that Quorate writes. */
export const progressOf = (owner: KubeObject): string => (isKubeadm(owner) ? ENDPOINTS_AVAILABLE : 'Settled');

export function settled(owner: Owner, verdict: Verdict, failure?: string): Finding {
  const type = progressOf(owner);
  const not = (reason: string, message: string): Finding => ({ type, holds: false, reason, message });
  if (!verdict) return { type, holds: true, reason: 'Settled' };
  if (!isStep(verdict)) return not(verdict.wait, verdict.message);
  if (failure !== undefined) return not(STEP_FAILED, `${failurePrefix(verdict)}${failure}`);
  // A failure stays on show while the step is tried again.
  const before = findCondition(owner, type);
  if (before?.message.startsWith(failurePrefix(verdict))) return not(STEP_FAILED, before.message);
  return not(reasonOf(verdict), `${definitionOf(verdict).describe(verdict)}.`);
}

/** A condition whose reason is its own name, or that with `Not` in front. */
export function flag(type: string, holds: boolean, message?: string): Finding {
  return { type, holds, reason: holds ? type : `Not${type}`, message };
}

export function pausedFinding(subject: Case): Finding {
  const pause = paused(subject);
  return flag('Paused', pause !== undefined, pause?.message);
}

/** Only where the Cluster offers a choice of domains. */
export function spreadFindings({ world, hosts }: Roster): Finding[] {
  const voters = hosts.filter(isVoter);
  if (failureDomainsOf(world).length < 2 || voters.length < 2) return [];
  const type = 'FailureDomainsSpread';
  // Half of an even number is as bad as a majority: the rest have no quorum either way.
  const [domain, members] =
    [...Map.groupBy(voters, (host) => host.failureDomain)].find(
      ([, { length }]) => voters.length - length < majorityOf(voters.length),
    ) ?? [];
  if (!members) return [{ type, holds: true, reason: 'Spread' }];
  const where = domain === undefined ? 'no failure domain' : `the failure domain ${domain}`;
  const message = `${members.length} of ${voters.length} voters are in ${where}. Losing it would lose quorum.`;
  return [{ type, holds: false, reason: 'MajorityInOneDomain', message }];
}
