import { etcdEndpointsOf } from '../../../lib/api/kubeadm-control-plane.ts';
import { FINALIZER, LABEL } from '../../../lib/api/names.ts';
import { isOwnedBy } from '../../../lib/kube/objects.ts';
import { isKnownDown, type ControlPlanePool } from '../../model/api-server-pool.ts';
import { isStep, wait, type Decision, type Wait } from '../../model/decision.ts';
import { isEtcdClusterBehind } from '../../model/embedded-etcd.ts';
import { etcdMayExist, type EtcdPool } from '../../model/etcd-pool.ts';
import { hasRestoredEtcd, knownClusterId, runsMembers } from '../../model/etcd.ts';
import { pauseOf, type MachineState, type Pool, type PoolContext } from '../../model/pool.ts';
import { firstAllowed } from '../../model/rule-list.ts';
import { controlPlaneNamedBy } from '../../model/world.ts';
import { signFirstCertificate } from '../certificates/signing.ts';
import { copyEndpoints, isEtcdUpgrading, requireEtcdToStartOn } from '../handshake/rules.ts';
import { createApiServer, deleteStep, describeProblem, planMachine, reportMachines } from '../machines/rules.ts';
import { needsRepair, repairMachine } from '../repair/policy.ts';
import { initialDataOf } from '../restore/initial-data.ts';

/** What has to be in place before anything is created, and the first machine of each pool. */

export function rejectUnusedEtcdCluster(pool: EtcdPool): Wait | undefined {
  if (runsMembers(pool)) return undefined;
  const name = pool.world.controlPlane?.metadata.name;
  return wait('Unused', `ControlPlane ${name} has stacked etcd: it lacks spec.etcdClusterRef.`);
}

export function requireReferenceFromCluster({ world, owner }: ControlPlanePool): Wait | undefined {
  if (controlPlaneNamedBy(world.cluster) === owner.metadata.name) return undefined;
  return wait('ClusterNotFound', 'No Cluster names this ControlPlane in its spec.controlPlaneRef.');
}

export function requireCluster({ world: { cluster, key, recordProblem } }: PoolContext): Wait | undefined {
  if (!cluster) return wait('ClusterNotFound', `Cluster "${key.name}" does not exist in namespace ${key.namespace}.`);
  return recordProblem === undefined ? undefined : wait('RecordUnreadable', recordProblem);
}

/** Gives the object its finalizer, its Cluster's label and its owner reference. */
export function attachToCluster({ world: { cluster, key }, scope, owner }: Pool): Decision {
  const { finalizers, labels } = owner.metadata;
  // Cluster API makes the Cluster the owner of a control plane, but knows nothing of an EtcdCluster.
  const isOwned = scope === 'controlPlane' || (cluster && isOwnedBy(owner, cluster));
  const isAttached = isOwned && finalizers?.includes(FINALIZER) && labels?.[LABEL.clusterName] === key.name;
  return isAttached ? undefined : { step: 'adopt' };
}

export function awaitInfrastructure({ world: { cluster, key } }: Pool): Wait | undefined {
  if (cluster?.status?.initialization?.infrastructureProvisioned) return undefined;
  return wait('WaitingForInfrastructure', `The infrastructure of Cluster ${key.name} is not provisioned yet.`);
}

export function awaitControlPlaneEndpoint({ world: { cluster, key } }: ControlPlanePool): Wait | undefined {
  const { host, port } = cluster?.spec?.controlPlaneEndpoint ?? {};
  if (host && port) return undefined;
  return wait('WaitingForInfrastructure', `Cluster ${key.name} has no spec.controlPlaneEndpoint yet.`);
}

/** Creates the EtcdCluster that `spec.etcdClusterTemplate` describes. */
export function createEtcdCluster({ world, owner, initialized }: ControlPlanePool): Decision {
  const name = owner.spec.etcdClusterRef?.name;
  // Once the API has served, a new etcd would replace the cluster's data with nothing. Only a person may ask for that.
  if (name === undefined || !owner.spec.etcdClusterTemplate || world.etcdCluster || initialized) return undefined;
  // In a move, the Machines may arrive before their EtcdCluster.
  if (world.machines.etcd.length > 0 || world.machines.controlPlane.length > 0) return undefined;
  return { step: 'apply-etcd-cluster', name };
}

/**
 * Passes a change of `spec.etcdClusterTemplate` on. Other steps go first, so that an update that is refused holds up no
 * repair. It doesn't yield to a wait, because the change may be what etcd needs to recover.
 */
export function updateEtcdClusterIfNoOtherStep(pool: EtcdPool | ControlPlanePool, below: () => Decision): Decision {
  const other = below();
  const { etcdCluster } = pool.world;
  if (isStep(other) || pool.kind === 'dedicated' || !etcdCluster || !isEtcdClusterBehind(pool)) return other;
  const { name } = etcdCluster.metadata;
  if (!pauseOf({ ...pool, scope: 'etcd', owner: etcdCluster })) return { step: 'apply-etcd-cluster', name };
  return wait('WaitingForEtcd', `EtcdCluster ${name} is paused, so it does not follow spec.etcdClusterTemplate.`);
}

/**
 * One machine starts etcd. Another gets to try only when that one has been destroyed without ever having answered with a
 * certificate of its own. Until then it is not published, so it holds nothing that a backup doesn't.
 */
export function bootstrapEtcd(pool: EtcdPool): Decision {
  if (etcdMayExist(pool)) return undefined;
  if (pool.machines.length > 0)
    return superviseFirstMachine(pool, (machine) =>
      machine.isFirst ? (signFirstCertificate(pool, machine) ?? replaceIfFailed(pool, machine)) : undefined,
    );
  const seed = initialDataOf(pool);
  if (seed && 'wait' in seed) return seed;
  return planMachine(pool, (plan) => ({ step: 'create-etcd-machine', ...plan, start: 'found', seed }));
}

/**
 * Creates the machine that runs `kubeadm init`: the first ever, the first of a restore, or with external etcd the first
 * after all have been lost.
 */
export function bootstrapControlPlane(pool: ControlPlanePool): Decision {
  const { world, owner, machines, initialized, kind } = pool;
  const isRestoring = kind === 'stacked' && hasRestoredEtcd(world) && knownClusterId(world) === undefined;
  if (initialized && !isRestoring && machines.length > 0) return undefined;
  if (initialized && !isRestoring && kind === 'stacked') {
    const choices = 'Restore a backup with an EtcdRestore, or delete the Cluster and create it anew.';
    return wait('NoQuorum', `Every machine is gone, and stacked etcd with them. ${choices}`);
  }
  const endpoints = requireEtcdToStartOn(pool) ?? copyEndpoints(pool);
  if (endpoints) return endpoints;
  if (machines.length > 0) return superviseFirstMachine(pool, (machine) => replaceFirstApiServer(pool, machine));
  if ((kind === 'external' && etcdEndpointsOf(owner).length === 0) || (isEtcdUpgrading(world) && !initialized))
    return wait('WaitingForEtcd', 'The first machine waits for the endpoints of etcd.');
  const seed = kind === 'stacked' ? initialDataOf(pool) : undefined;
  return seed && 'wait' in seed ? seed : createApiServer(pool, initialized ? 'reinit' : 'init', seed);
}

export function replaceFirstApiServer(pool: ControlPlanePool, machine: MachineState): Decision {
  // A stacked machine that has booted may be serving out of Quorate's sight, and its etcd would be destroyed with it.
  const mayHoldData = pool.kind === 'stacked' && machine.providerId !== undefined;
  const isUnwanted = machine.remediationRequested || (machine.outdated && isKnownDown(pool.world, machine));
  if (!mayHoldData || isUnwanted) return replaceIfFailed(pool, machine);
  const advice = 'It may hold an etcd cluster, so it stays. Delete its Machine to start again.';
  const isOverdue = machine.dead || machine.outdated;
  return isOverdue ? wait('MachineUnhealthy', `${describeProblem(machine)}. ${advice}`, 2000) : undefined;
}

export function replaceIfFailed(pool: Pool, machine: MachineState): Decision {
  if (machine.outdated) return deleteStep(machine, 'it is outdated and never came up');
  return needsRepair(machine) ? repairMachine(pool, machine) : undefined;
}

/** Nothing has run on these machines yet, so one that is being deleted has no member to remove. */
export function superviseFirstMachine(pool: Pool, replace: (machine: MachineState) => Decision): Decision {
  const decide = (machine: MachineState): Decision => {
    if (!machine.deleting) return replace(machine);
    return machine.hasHook ? { step: 'release-machine', machine: machine.name } : undefined;
  };
  return firstAllowed(pool, [({ machines }) => machines.map(decide), reportMachines]);
}
