import type { ControlPlane } from '../../lib/api/control-plane.ts';
import { etcdClusterNameOf, isKubeadm, type KubeadmControlPlane } from '../../lib/api/kubeadm-control-plane.ts';
import { nameFromTemplate } from '../../lib/api/machine-names.ts';
import { ANNOTATION, HOLD } from '../../lib/api/names.ts';
import { memoizeByIdentity } from '../../lib/cache/memoize.ts';
import { hasAnnotation } from '../../lib/kube/objects.ts';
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
export const isRestoring = ({ record, etcdCluster }: World): boolean =>
  record.etcd.restore !== undefined || hasAnnotation(etcdCluster, ANNOTATION.restore);

/** There is data for a first machine to start on, so `kubeadm init` must not be run in the ordinary way. */
function hasData({ record, cluster, controlPlane, etcdCluster }: World): boolean {
  return (
    record.controlPlane.initialized ||
    [cluster, controlPlane].some((object) => object?.status?.initialization?.controlPlaneInitialized) ||
    etcdCluster?.spec.initialBackup !== undefined
  );
}

/** Left to itself, the controller would create a machine that starts an empty cluster, or one that can never join. */
export const needsFirstMachine = (world: World): boolean =>
  hasData(world) && world.machines.controlPlane.every(({ deleting }) => deleting);

export function isStandingIn(world: World): boolean {
  if (!heldKubeadmControlPlane(world)) return false;
  const isOnlyQuorates = world.machines.controlPlane.every(
    (machine) => machine.deleting || (machine.isFirst && !hasKubeadmHook(machine)),
  );
  return isRestoring(world) || (hasData(world) && isOnlyQuorates);
}
