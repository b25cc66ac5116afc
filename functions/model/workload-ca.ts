import type { ControlPlane } from '../../lib/api/control-plane.ts';
import { wait, type Decision, type Wait } from './decision.ts';
import type { PoolContext } from './pool.ts';
import type { MachineFacts, World } from './world.ts';

/**
 * With `stackedEtcd.certificateAuthority: Workload`, the first machine creates etcd's CA itself, and the machines publish
 * it in the workload cluster. Until Quorate has fetched it from there, it can't ask etcd anything. Rules ask
 * `lacksEtcdCa` for that state, in which:
 *
 * - A machine is judged by its Node alone, since its member can't be seen.
 * - No machine that may run a member is deleted, since that member could not be removed.
 * - Machines are still added, even beyond `maxSurge: 0`, because a new one may be the one that publishes the CA.
 */

export const lacksEtcdCa = ({ etcd, secrets }: World): boolean => etcd.caSecret === 'etcd' && !secrets.etcd;

/** Fetches the CA if the workload cluster publishes it. Otherwise it issues one, unless one may be in use or the machines make it. */
export function obtainEtcdCa({ world, owner }: PoolContext<ControlPlane>, mayBeInUse: boolean): Decision {
  if (world.workload.reachable && world.workload.publishesEtcdCa) return { step: 'fetch-etcd-authority' };
  const comesFromMachines = owner.spec.stackedEtcd?.certificateAuthority === 'Workload';
  return mayBeInUse || comesFromMachines ? undefined : { step: 'issue-secret', purposes: ['etcd'] };
}

export function waitForEtcdCa({ key }: World): Wait {
  const where = `neither in the Secret ${key.name}-etcd nor in the workload's kube-system/cluster-etcd`;
  return wait('EtcdAuthorityNotFound', `etcd's CA is ${where}, so no member and no machine is removed.`, 2000);
}

/** A machine that has booted may run a member. */
export function keepWithoutEtcdCa(world: World, machine: MachineFacts): Wait | undefined {
  return lacksEtcdCa(world) && machine.providerId !== undefined ? waitForEtcdCa(world) : undefined;
}

/** Whether a machine that has not come up is known to have no member, although etcd can't be asked. */
export const neverBooted = (machine: MachineFacts): boolean => machine.providerId === undefined && machine.bootFailed;
