import type { Step } from './step.ts';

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
  'ControlPlaneNotFound',
  'TemplateNotFound',
  'SecretNotFound',
  'SecretInvalid',
  'SecretNameTaken',
  'StepInFlight',
  'MachineBooting',
  'MachineBootFailed',
  'MachineJoining',
  'MachineNotReady',
  'WaitingForProviderID',
  'MachineDeleting',
  'MachineUnhealthy',
  'MachineLimitReached',
  'Soaking',
  'RolloutPaused',
  'WaitingForWindow',
  'WindowInvalid',
  'WaitingForTurn',
  'RolloutPolicyUnreadable',
  'WaitingForBackup',
  'Restoring',
  'RestoreBlocked',
  'UpgradeUndone',
  'Defragmenting',
  'CertificatesExpired',
  'Rotating',
  'RotationBlocked',
  'WaitingForWorkload',
  'RepairDisabled',
  'RepairBackingOff',
  'RepairGaveUp',
  'NoQuorum',
  'EtcdUnreachable',
  'EtcdAccessDenied',
  'MemberUnreachable',
  'NoRoute',
  'QuorumAtRisk',
  'LeaderUnreachable',
  'MembersUnmatched',
  'EtcdAlarm',
  'EtcdAuthorityNotFound',
  'WaitingForEtcd',
  'WaitingForControlPlane',
  'WaitingForAcknowledgement',
  'StableEndpointsUnsupported',
  'WaitingForWorkers',
  'ApiUnreachable',
  'UnknownApiServer',
  'KubeadmConfigUnusable',
  'CoreDNSUpdateBlocked',
  'Deleting',
] as const;
export type WaitReason = (typeof WAIT_REASONS)[number];

export interface Wait {
  wait: WaitReason;
  /** It is for a person to read. It stays the same for as long as the wait lasts, so that status is not rewritten. */
  message: string;
  /** When to look again, if no watch event will tell. */
  afterMs?: number;
}

/** What a rule says: run this step, wait for this reason, or `undefined` if it has nothing to do. */
export type Decision = Step | Wait | undefined;

export function isStep<D extends Decision>(decision: D): decision is Exclude<D, Wait | undefined> {
  return decision !== undefined && !('wait' in decision);
}

export function wait(reason: WaitReason, message: string, afterMs?: number): Wait {
  return { wait: reason, message, afterMs };
}

/** The first step. If there is none, the first wait, with the shortest delay of all the waits. */
export function firstOf(decisions: readonly Decision[]): Decision {
  const step = decisions.find(isStep);
  if (step) return step;
  const waits = decisions.filter((decision): decision is Wait => decision !== undefined);
  const delays = waits.flatMap(({ afterMs }) => afterMs ?? []);
  return waits[0] && { ...waits[0], afterMs: delays.length === 0 ? undefined : Math.min(...delays) };
}

/** The delay when polling: short at first, and then a twentieth of the time that the wait has lasted. */
export function pollAfter(since: number, now: number): number {
  return Math.round(Math.min(5000, Math.max(200, (now - since) / 20)));
}

export function namesOf(items: readonly { name: string }[]): string {
  return items.map(({ name }) => name).join(', ');
}
