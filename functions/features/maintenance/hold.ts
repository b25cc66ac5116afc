import { DEFRAGMENTATION_HOLD } from '../../../lib/api/etcd-maintenance.ts';
import { isKubeadm } from '../../../lib/api/kubeadm-control-plane.ts';
import { ANNOTATION } from '../../../lib/api/names.ts';
import { findCondition, hasAnnotation, isDeleting } from '../../../lib/kube/objects.ts';
import type { KubeadmPool } from '../../model/api-server-pool.ts';
import { isStep, wait, type Decision } from '../../model/decision.ts';
import { memberBeingDefragmented } from '../../model/etcd.ts';
import type { Owner } from '../../model/world.ts';
import { isHeld } from '../handshake/rules.ts';

/**
 * A KubeadmControlPlane must not change machines or members while a member is being defragmented, and only its paused
 * annotation stops it. Its controller may be in the middle of a reconcile when the annotation arrives. But it sets the
 * condition `Paused` at the start of a later one, and then does nothing more. Machines and members are read after the
 * control plane, so an observation that has that condition shows all that the controller has begun.
 */

export const isHeldForDefragmentation = ({ metadata }: Owner): boolean =>
  metadata.annotations?.[ANNOTATION.paused] === DEFRAGMENTATION_HOLD;

const reportsPause = (owner: Owner): boolean => findCondition(owner, 'Paused')?.status === 'True';

/** Whether another controller could change the members while this object's etcd is being defragmented. */
export const mayChangeMembers = (owner: Owner): boolean =>
  isKubeadm(owner) && !(isHeldForDefragmentation(owner) && reportsPause(owner));

/** A namespace that is being deleted loses its record and takes no new one, so this step must not need one. */
export function liftHoldInDeletedNamespace(pool: KubeadmPool): Decision {
  const { world, owner } = pool;
  if (!isDeleting(owner) || world.recordMetadata) return undefined;
  return isHeld(pool) || isHeldForDefragmentation(owner) ? { step: 'lift-hold' } : undefined;
}

/** Keeps the control plane on hold for exactly as long as the lines below defragment. */
export function holdWhileDefragmenting({ world, owner }: KubeadmPool, below: () => Decision): Decision {
  const next = below();
  const isDue = isStep(next) && (next.step === 'move-leader' || next.step === 'start-defragmentation');
  // A control plane that is on hold would never finish its deletion.
  const isNeeded = (isDue || memberBeingDefragmented(world) !== undefined) && !isDeleting(owner);
  if (!isNeeded) return isHeldForDefragmentation(owner) ? { step: 'end-defragmentation-hold' } : next;
  // A condition that is left from an earlier pause would be taken for the answer to this one.
  if (!hasAnnotation(owner, ANNOTATION.paused) && !reportsPause(owner)) return { step: 'hold-for-defragmentation' };
  if (!isDue || !mayChangeMembers(owner)) return next;
  const message = `A defragmentation is due, and waits for the controller of KubeadmControlPlane ${owner.metadata.name} to update its condition Paused.`;
  return wait('WaitingForControlPlane', message, 1000);
}
