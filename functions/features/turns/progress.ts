import { etcdEndpointsOf, isKubeadm } from '../../../lib/api/kubeadm-control-plane.ts';
import { sameEndpoints } from '../../../lib/etcd/endpoints.ts';
import { isDeleting } from '../../../lib/kube/objects.ts';
import { kubeadmPool, type KubeadmPool } from '../../model/api-server-pool.ts';
import { hasDeadline } from '../../model/drift.ts';
import { isEtcdClusterBehind } from '../../model/embedded-etcd.ts';
import { managedPools } from '../../model/etcd-pool.ts';
import { isHealthy, isNew, pauseOf, type MachineState, type ManagedPool, type Pool } from '../../model/pool.ts';
import { hasEtcdRolloutBegun, needsTurn } from '../../model/rollout-blocker.ts';
import { endpointsForApiServers } from '../../model/stable-endpoints.ts';
import { canKeepEndpoints, waitForWindow } from '../../model/turn.ts';
import type { Owner, World } from '../../model/world.ts';
import { restartKubeadmMachines } from '../rotation/rules.ts';

/** How far the rollout of one of a cluster's objects has come. */
export interface Progress {
  pool: Pool<Owner>;
  /** Healthy machines have yet to be replaced. */
  isDue: boolean;
  isPaused: boolean;
  /** It goes on whether or not it is the cluster's turn. */
  hasBegun: boolean;
  /** No machine is on its way in or out, and the new ones are healthy. */
  isAtRest: boolean;
  /** A new machine can't be created, has not come up, or has died. */
  isFailing: boolean;
}

/** There is none for a stock KubeadmControlPlane with stacked etcd, whose rollouts Quorate has no part in. */
export function progressOf(world: World, now: number): Progress[] {
  const { controlPlane, maintenance } = world;
  const kubeadm = isKubeadm(controlPlane) && !maintenance ? [ofKubeadm(kubeadmPool(world, controlPlane, now))] : [];
  return [...managedPools(world, now).map(ofManaged), ...kubeadm];
}

/** Only a place under the RolloutPolicies may still be missing. */
export const isReadyToRoll = ({ pool, isDue, isPaused }: Progress): boolean =>
  isDue && !isPaused && !waitForWindow(pool);

function ofManaged(pool: ManagedPool): Progress {
  const { world, scope, owner, machines, now } = pool;
  const isBehind = owner.kind === 'ControlPlane' && isEtcdClusterBehind({ world, scope, owner, now });
  const isDue = !isDeleting(owner) && (needsTurn(pool, machines) || (isBehind && machines.length > 0));
  const renews = machines.some(({ drift }) => hasDeadline(drift));
  const isUrgent = world.renewing?.[scope] === true;
  const hasBegun = isDue && hasEtcdRolloutBegun(pool, machines);
  const fresh = machines.filter(({ outdated }) => !outdated);
  return {
    pool,
    isDue,
    isPaused: pauseOf(pool) !== undefined || (owner.spec.rollout?.paused === true && !renews),
    hasBegun: hasBegun && !isUrgent,
    // The members that a scale-down will remove are no replacement in progress.
    isAtRest:
      !hasBegun && !isUrgent && isSteady(pool, fresh) && (scope === 'etcd' || machines.length === pool.replicas),
    isFailing: fresh.some(hasFailed) || (isDue && world.templates[scope]?.problem !== undefined),
  };
}

function ofKubeadm(pool: KubeadmPool): Progress {
  const { world, owner, machines, replicas } = pool;
  const given = etcdEndpointsOf(owner);
  const isManaged = world.etcd.mode === 'managed' && !isDeleting(owner);
  const lacksEndpoints = isManaged && !sameEndpoints(given, endpointsForApiServers(world));
  const fresh = machines.filter(
    ({ outdated, markedUpToDate, etcdEndpoints = given }) =>
      !outdated && markedUpToDate !== false && sameEndpoints(etcdEndpoints, given),
  );
  return {
    pool,
    isDue: isManaged && ((lacksEndpoints && canKeepEndpoints(world)) || restartKubeadmMachines(pool) !== undefined),
    isPaused: pauseOf(pool) !== undefined,
    hasBegun: false,
    isAtRest: isSteady(pool, fresh) && machines.length === replicas && fresh.length === replicas,
    isFailing: fresh.some(hasFailed),
  };
}

const hasFailed = (machine: MachineState): boolean =>
  !machine.deleting && (machine.dead || (machine.bootFailed && isNew(machine)));

function isSteady({ world, scope, machines, replicas }: Pool<Owner>, fresh: MachineState[]): boolean {
  return (
    !world.record[scope].pending &&
    machines.length >= replicas &&
    !machines.some((machine) => machine.deleting || isNew(machine)) &&
    fresh.every(isHealthy)
  );
}
