import { FINALIZER, LABEL, secretName } from '../../../lib/api/names.ts';
import { findCondition, isDeleting, isOwnedBy } from '../../../lib/kube/objects.ts';
import type { KubeadmPool } from '../../model/api-server-pool.ts';
import { wait, type Decision, type Wait } from '../../model/decision.ts';
import { isHealthy, isNew, pauseOf, pauseOfMaintained } from '../../model/pool.ts';
import { describeProblem } from '../machines/rules.ts';
import { isHeldForDefragmentation } from './hold.ts';

/** An EtcdMaintenance looks after the stacked etcd of a KubeadmControlPlane, whose own controller manages the machines. */

// The watcher ignores most changes to a KubeadmControlPlane's status.
const POLL_MS = 5000;

/** A pause of the EtcdMaintenance alone does not cover the control plane, so a hold on that is still brought to its end. */
export function stopIfPaused(pool: KubeadmPool): Wait | undefined {
  const { world, owner } = pool;
  return isHeldForDefragmentation(owner) ? pauseOfMaintained(world, owner) : pauseOf(pool);
}

/** The finalizer comes before anything that would have to be cleaned up. `clusterctl move` follows the owner reference. */
export function attachToCluster({ world: { maintenance, cluster, key } }: KubeadmPool): Decision {
  if (!maintenance || !cluster || isDeleting(maintenance)) return undefined;
  const { finalizers, labels } = maintenance.metadata;
  const isAttached =
    isOwnedBy(maintenance, cluster) && finalizers?.includes(FINALIZER) && labels?.[LABEL.clusterName] === key.name;
  return isAttached ? undefined : { step: 'start-maintenance' };
}

export function endIfDeleted({ world: { maintenance } }: KubeadmPool): Decision {
  return maintenance && isDeleting(maintenance) ? { step: 'end-maintenance' } : undefined;
}

export function awaitRunningControlPlane({ owner, initialized }: KubeadmPool): Wait | undefined {
  const name = `KubeadmControlPlane ${owner.metadata.name}`;
  if (isDeleting(owner)) return wait('Deleting', `${name} is being deleted.`, POLL_MS);
  return initialized ? undefined : wait('WaitingForControlPlane', `${name} has not started its API yet.`, POLL_MS);
}

export function requireEtcdCa({ world: { secrets, key } }: KubeadmPool): Wait | undefined {
  const name = secretName(key.name, 'etcd');
  if (!secrets.etcd)
    return wait('SecretNotFound', `The Secret ${name}, with etcd's CA, does not exist, so Quorate can't ask etcd.`);
  const { problem } = secrets.etcd;
  return problem === undefined ? undefined : wait('SecretInvalid', `The Secret ${name} can't be used: ${problem}.`);
}

/**
 * Waits while the control plane's controller has work to do. Its conditions stand still during a hold, so the spec and
 * the Machines are looked at too.
 */
export function awaitSettledControlPlane(pool: KubeadmPool): Wait | undefined {
  const { owner, machines, replicas, membersWithoutMachine } = pool;
  const waitFor = (what: string): Wait =>
    wait('WaitingForControlPlane', `KubeadmControlPlane ${owner.metadata.name} ${what}.`, POLL_MS);
  const sick = machines.find((machine) => !machine.deleting && !isHealthy(machine) && !isNew(machine));
  if (sick) return wait('MachineUnhealthy', `${describeProblem(sick)}.`, POLL_MS);
  const rollingOut = findCondition(owner, 'RollingOut');
  if (rollingOut?.observedGeneration !== owner.metadata.generation)
    return waitFor('has not reported on its latest spec');
  if (rollingOut?.status === 'True' || machines.some((machine) => machine.outdated || machine.markedUpToDate === false))
    return waitFor('is updating its machines');
  const isChanging =
    machines.length !== replicas ||
    membersWithoutMachine.length > 0 ||
    machines.some((machine) => machine.deleting || machine.remediationRequested || isNew(machine));
  return isChanging ? waitFor('is adding or removing machines') : undefined;
}
