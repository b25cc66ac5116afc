import type { ControlPlane } from '../../lib/api/control-plane.ts';
import { etcdClusterNameOf, isKubeadm, type KubeadmControlPlane } from '../../lib/api/kubeadm-control-plane.ts';
import { nameFromTemplate } from '../../lib/api/machine-names.ts';
import { ANNOTATION, HOLD } from '../../lib/api/names.ts';
import { memoizeByIdentity } from '../../lib/cache/memoize.ts';
import { hasAnnotation, isDeleting } from '../../lib/kube/objects.ts';
import { etcdOwnerOf } from './etcd.ts';
import { isWaitingToStart } from './restore-trial.ts';
import { hasListForUnreachedEtcd } from './unseen-etcd.ts';
import type { MachineFacts, World } from './world.ts';

/**
 * A KubeadmControlPlane's controller can start a cluster only on an empty etcd, and can add a machine only while the API
 * serves. So to start one on existing data, Quorate holds it, and stands in for that controller until one machine serves.
 */

/** The KubeadmControlPlane as the ControlPlane that has the same machines. Only rules see this: it is never stored. */
export const asControlPlane = memoizeByIdentity((kubeadm: KubeadmControlPlane): ControlPlane => {
  const name = etcdClusterNameOf(kubeadm);
  const { machineNaming, ...spec } = kubeadm.spec;
  // Quorate runs no Go template functions. A template that has some gives way to Quorate's own names.
  const canName = !nameFromTemplate(machineNaming?.template ?? '{', { name: 'a' }, 'a', 1).includes('{');
  return {
    ...kubeadm,
    kind: 'ControlPlane',
    spec: { ...spec, ...(canName && { machineNaming }), ...(name !== undefined && { etcdClusterRef: { name } }) },
  };
});

export const heldKubeadmControlPlane = ({
  controlPlane,
}: Pick<World, 'controlPlane'>): KubeadmControlPlane | undefined =>
  isKubeadm(controlPlane) && controlPlane.metadata.annotations?.[ANNOTATION.paused] === HOLD ? controlPlane : undefined;

/** The controller puts its hook on each of its Machines as soon as it runs. */
export const hasKubeadmHook = ({ annotations }: MachineFacts): boolean => ANNOTATION.kubeadmHook in annotations;

/** The annotation's copy of a restore outlasts the record's by one step. */
export const isRestoring = (world: World): boolean =>
  world.record.etcd.restore !== undefined || hasAnnotation(etcdOwnerOf(world), ANNOTATION.restore);

/** Left to itself, the controller would create a machine that starts an empty cluster, or one that can never join. */
export function needsFirstMachine(world: World): boolean {
  const { record, cluster, etcd, machines } = world;
  if (machines.controlPlane.some(({ deleting }) => !deleting)) return false;
  // If the first member fails before Quorate has reached it, the first API server has to go with it.
  if (hasListForUnreachedEtcd(world)) return true;
  // Once the Cluster is initialised, the controller starts no empty cluster. Stacked etcd has then gone with its machines.
  if (cluster?.status?.initialization?.controlPlaneInitialized) return etcd.mode === 'managed';
  return etcd.initialBackup !== undefined || (etcd.mode === 'managed' && record.controlPlane.initialized);
}

export function isStandingIn(world: World): boolean {
  const held = heldKubeadmControlPlane(world);
  if (!held || isDeleting(held)) return false;
  const active = world.machines.controlPlane.filter(({ deleting }) => !deleting);
  const hasOnlyQuorates = active.length > 0 && active.every((each) => each.isFirst && !hasKubeadmHook(each));
  return isRestoring(world) || needsFirstMachine(world) || hasOnlyQuorates;
}

/**
 * If a person takes the hold away during a restore, the controller may add machines to the restored stacked etcd. They
 * must not be taken for old ones, and destroyed with their members. No old one is left once the first new one may start.
 */
export function withJoinedMachines(machines: World['machines'], { etcd }: World['record']): World['machines'] {
  const madeForRestore = etcd.restore?.number;
  const mayServe = (each: MachineFacts): boolean => each.madeForRestore === madeForRestore && !isWaitingToStart(each);
  if (!madeForRestore || !machines.controlPlane.some(mayServe)) return machines;
  return { ...machines, controlPlane: machines.controlPlane.map((machine) => ({ ...machine, madeForRestore })) };
}
