import { isKubeadm } from '../../lib/api/kubeadm-control-plane.ts';

/** A status condition, before it has been given its time and generation. */
export interface ConditionState {
  type: string;
  /** It is `undefined` when Quorate can't tell. */
  holds: boolean | undefined;
  reason: string;
  message?: string;
}

export const STEP_FAILED = 'StepFailed';
export const ENDPOINTS_AVAILABLE = 'ExternalEtcdEndpointsAvailable';

/** The type of the condition that says what Quorate waits for. On a KubeadmControlPlane, Quorate writes no other. */
export const progressTypeOf = (owner: { kind: string }): string => (isKubeadm(owner) ? ENDPOINTS_AVAILABLE : 'Settled');

/** A condition whose reason is its own type, or that with `Not` in front. */
export function simpleCondition(type: string, holds: boolean, message?: string): ConditionState {
  return { type, holds, reason: holds ? type : `Not${type}`, message };
}
