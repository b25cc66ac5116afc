import { ANNOTATION } from '../../../lib/api/names.ts';
import { isDeleting } from '../../../lib/kube/objects.ts';
import { controlPlanePool, type ControlPlanePool, type KubeadmPool } from '../../model/api-server-pool.ts';
import { wait, type Decision, type Wait } from '../../model/decision.ts';
import { knownClusterId } from '../../model/etcd.ts';
import { isHealthy } from '../../model/pool.ts';
import { applyRules, type Entry } from '../../model/rule-list.ts';
import { asControlPlane, isRestoring, isStandingIn, needsFirstMachine } from '../../model/stand-in.ts';
import { reporterOf } from '../../model/world.ts';
import { replaceFirstApiServer, superviseFirstMachine } from '../bootstrap/rules.ts';
import { isHeld, isManual } from '../handshake/rules.ts';
import { destroyAll } from '../machines/rules.ts';

/** Starting a KubeadmControlPlane on existing data. `model/stand-in.ts` says why its controller can't do that. */

export function holdForFirstMachine(pool: KubeadmPool): Decision {
  const { world, owner } = pool;
  const isNeeded = isRestoring(world) || (needsFirstMachine(world) && !isManual(pool) && !isDeleting(reporterOf(pool)));
  return isNeeded && !isHeld(pool) && !isDeleting(owner) ? { step: 'hold-for-first-machine' } : undefined;
}

/** While Quorate stands in for the controller, these rules for a ControlPlane come before the lines below. */
export function whileStandingIn(rules: readonly Entry<ControlPlanePool>[]): Entry<KubeadmPool> {
  return ({ world, owner, now }, below) =>
    isStandingIn(world) ? applyRules([...rules, below], controlPlanePool(world, asControlPlane(owner), now)) : below();
}

/** With stacked etcd there is no handshake, so the hold has no other use. */
export function liftHold(pool: KubeadmPool): Decision {
  const { world, owner, active } = pool;
  if (!isHeld(pool)) return undefined;
  if (active.length > 0 || isDeleting(owner) || world.cluster?.status?.initialization?.controlPlaneInitialized)
    return { step: 'lift-hold' };
  // It was created with the hold, to start from a backup. Only a person may let it start an empty etcd instead.
  const choices = `Set spec.initialBackup, or remove its annotation ${ANNOTATION.paused} to start an empty cluster.`;
  const message = `KubeadmControlPlane ${owner.metadata.name} is held for a start from a backup. ${choices}`;
  return isDeleting(reporterOf(pool)) ? undefined : wait('WaitingForBackup', message);
}

export function createNothingInDeletedCluster({ world: { cluster, key } }: ControlPlanePool): Wait | undefined {
  return cluster && isDeleting(cluster) ? wait('Deleting', `Cluster ${key.name} is being deleted.`) : undefined;
}

/** The controller is paused, so it doesn't take its hook off the Machines that were deleted before. */
export function releaseDeletedMachines({ machines }: ControlPlanePool): Decision {
  return destroyAll(machines.filter(({ deleting }) => deleting));
}

/** After a restore of the management cluster, an EtcdMaintenance may be there before the Machines and the record are. */
export function useInitialBackupOnce({ world, kind, initialized, machines }: ControlPlanePool): Wait | undefined {
  if (kind !== 'stacked' || initialized || machines.length > 0 || knownClusterId(world) === undefined) return undefined;
  const choices = 'If its Machines will not come back, restore a backup with an EtcdRestore.';
  return wait('WaitingForControlPlane', `etcd has run before, so spec.initialBackup is not used again. ${choices}`);
}

export function awaitFirstMachine(pool: ControlPlanePool): Decision {
  return superviseFirstMachine(pool, (each) => (isHealthy(each) ? undefined : replaceFirstApiServer(pool, each)));
}

/** Until the Cluster says that it is initialised, the bootstrap provider would have the second machine run `kubeadm init`. */
export function reportInitialized({ world: { cluster, key }, owner }: ControlPlanePool): Decision {
  if (!owner.status?.initialization?.controlPlaneInitialized) return { step: 'mark-initialized' };
  if (cluster?.status?.initialization?.controlPlaneInitialized) return undefined;
  return wait('WaitingForControlPlane', `Cluster ${key.name} does not report an initialised control plane yet.`, 1000);
}

/** A restore takes every Machine that it has not made for one of the old cluster. */
export function awaitEndOfRestore({ world }: ControlPlanePool): Wait | undefined {
  return isRestoring(world) ? wait('Restoring', 'More machines are added once the restore has ended.') : undefined;
}
