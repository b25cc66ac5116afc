import type { Step } from '../steps/registry.ts';

export type { Step };

/** These become the reason of the `Settled` condition. `docs/reference/conditions.md` says what to do about each. */
export const WAIT_REASONS = [
  'Paused',
  'MachinePaused',
  'RecordUnreadable',
  'ClusterNotFound',
  'Arriving',
  'WaitingForInfrastructure',
  'ForeignMachines',
  'AwaitingConfirmation',
  'Unused',
  'EtcdClusterNotFound',
  'TemplateNotFound',
  'SecretNotFound',
  'SecretInvalid',
  'SecretNameTaken',
  'StepInFlight',
  'MachineBooting',
  'MachineJoining',
  'WaitingForProviderID',
  'MachineDeleting',
  'MachineUnhealthy',
  'MachineLimitReached',
  'Soaking',
  'RolloutPaused',
  'WaitingForBackup',
  'Restoring',
  'RestoreBlocked',
  'Defragmenting',
  'CertificatesExpired',
  'RepairDisabled',
  'RepairBackingOff',
  'RepairGaveUp',
  'NoQuorum',
  'EtcdUnreachable',
  'EtcdAccessDenied',
  'MemberUnreachable',
  'QuorumAtRisk',
  'LeaderUnreachable',
  'MembersUnmatched',
  'EtcdAlarm',
  'EtcdAuthorityNotFound',
  'WaitingForEtcd',
  'WaitingForControlPlane',
  'WaitingForWorkers',
  'ApiUnreachable',
  'UnknownApiServer',
  'KubeadmConfigUnusable',
  'Deleting',
] as const;
export type WaitReason = (typeof WAIT_REASONS)[number];

export interface Wait {
  wait: WaitReason;
  /** For a person. It stays the same for as long as the wait does, so that status is not rewritten. */
  message: string;
  /** When to look again, if no event will tell. */
  afterMs?: number;
}

/** `undefined` says that there is nothing to do. */
export type Verdict = Step | Wait | undefined;

export function isStep<V extends Verdict>(verdict: V): verdict is Exclude<V, Wait | undefined> {
  return verdict !== undefined && !('wait' in verdict);
}

export function wait(reason: WaitReason, message: string, afterMs?: number): Wait {
  return { wait: reason, message, afterMs };
}

/** A wait doesn't hold up the rungs below it, so each rung guards itself. The first step wins, else the first wait. */
export function firstOf(verdicts: readonly Verdict[]): Verdict {
  const step = verdicts.find(isStep);
  if (step) return step;
  const waits = verdicts.filter((verdict): verdict is Wait => verdict !== undefined);
  const delays = waits.flatMap(({ afterMs }) => afterMs ?? []);
  return waits[0] && { ...waits[0], afterMs: delays.length === 0 ? undefined : Math.min(...delays) };
}

/** For news that no event brings: look often while it is fresh, and waste at most a twentieth of the time it takes. */
export function pollAfter(since: number, now: number): number {
  return Math.round(Math.min(5000, Math.max(200, (now - since) / 20)));
}

export function listOf(items: readonly { name: string }[]): string {
  return items.map(({ name }) => name).join(', ');
}
