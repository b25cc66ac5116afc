import { etcdClusterNameOf, etcdEndpointsOf, isKubeadm } from '../../../lib/api/kubeadm-control-plane.ts';
import { ANNOTATION, HOLD, LABEL } from '../../../lib/api/names.ts';
import { isOlder, kubernetesVersion } from '../../../lib/api/versions.ts';
import { sameEndpoints } from '../../../lib/etcd/endpoints.ts';
import { hasAnnotation, isDeleting } from '../../../lib/kube/objects.ts';
import { minimumExternalEtcd } from '../../../lib/kubeadm/etcd-versions.ts';
import type { ApiServerPool, ControlPlanePool } from '../../model/api-server-pool.ts';
import { wait, type Decision, type Wait } from '../../model/decision.ts';
import { isComplete, isInUse, isPublished, type EtcdPool } from '../../model/etcd-pool.ts';
import { isInherited } from '../../model/etcd.ts';
import { hasStableSpec } from '../../model/forwarders.ts';
import { isVoter } from '../../model/members.ts';
import { describeIsolatedMembers, isQuorumLost } from '../../model/outage.ts';
import { awaitMemberList, endpointsForApiServers, givesStableEndpoints } from '../../model/stable-endpoints.ts';
import { isWaitForTurn } from '../../model/turn.ts';
import { needsApiServerToSeeEtcd } from '../../model/unseen-etcd.ts';
import type { World } from '../../model/world.ts';
import { isWorkloadInSync } from '../workload/rules.ts';
import { hasPublishedAll, publishesOutdated } from './endpoints.ts';

/**
 * The handshake makes an upgrade of external etcd cost one rollout of the control plane. The EtcdCluster says with
 * annotations when its endpoints are about to change, and the control plane is put on hold until they have.
 */

// The EtcdCluster's side.

export function announceUpgrading(pool: EtcdPool): Decision {
  const isAnnounced = hasAnnotation(pool.owner, ANNOTATION.upgrading);
  return !isAnnounced && areNewEndpointsComing(pool) ? { step: 'announce-upgrading' } : undefined;
}

export function clearUpgrading(pool: EtcdPool): Decision {
  const isAnnounced = hasAnnotation(pool.owner, ANNOTATION.upgrading);
  return isAnnounced && !areNewEndpointsComing(pool) ? { step: 'clear-upgrading' } : undefined;
}

function areNewEndpointsComing(pool: EtcdPool): boolean {
  if (pool.published.length === 0 || hasPublishedAll(pool) || awaitsEarlierRollout(pool)) return false;
  if (isWaitForTurn(pool.rolloutBlocker)) return needsHoldOutOfTurn(pool);
  return givesStableEndpoints(pool.world) ? mustEtcdGoFirst(pool) : !mustLetControlPlaneRoll(pool);
}

/** A hold stops a KubeadmControlPlane's repairs, so it never lasts until etcd's turn. It does last through a repair of etcd. */
function needsHoldOutOfTurn(pool: EtcdPool): boolean {
  const { world, published, replicas } = pool;
  if (published.length < replicas && !givesStableEndpoints(world)) return true;
  return !isKubeadm(world.controlPlane) && !world.renewing?.controlPlane && needsNewerEtcd(pool);
}

/**
 * With stable endpoints, the control plane waits for only two things. A KubeadmControlPlane knows nothing of the backup
 * before an upgrade. And a new version of Kubernetes may need the version of etcd that is on its way.
 */
function mustEtcdGoFirst(pool: EtcdPool): boolean {
  const { world, rolloutBlocker } = pool;
  if (!hasStableSpec(world) || world.renewing?.controlPlane) return false;
  return (rolloutBlocker?.wait === 'WaitingForBackup' && isKubeadm(world.controlPlane)) || needsNewerEtcd(pool);
}

function needsNewerEtcd({ world: { controlPlane, etcd, machines }, owner, published }: EtcdPool): boolean {
  if (!controlPlane) return false;
  const minimum = minimumExternalEtcd(controlPlane.spec.version);
  const isTooOld = (version: string | undefined): boolean => version !== undefined && isOlder(version, minimum);
  const wanted = kubernetesVersion(controlPlane.spec.version);
  return (
    machines.controlPlane.some(({ version }) => version !== wanted) &&
    !isTooOld(owner.spec.version) &&
    etcd.members.some(({ endpoint, version }) => published.includes(endpoint) && isTooOld(version))
  );
}

/** The control plane has yet to leave the members of an earlier upgrade. Holding it now would stop both upgrades. */
function awaitsEarlierRollout(pool: EtcdPool): boolean {
  const { leaving, staying, replicas, hasRoom } = pool;
  const isOldOneInUse = leaving.some((each) => !each.dead && isInUse(pool, each.member) && !isPublished(pool, each));
  return isOldOneInUse && !isComplete(pool) && (publishesOutdated(pool) || (!hasRoom && staying.length < replicas));
}

/** While etcd's own rollout is stopped, the control plane still has to follow its repairs and renew certificates. */
function mustLetControlPlaneRoll({ rolloutBlocker, world: { controlPlane, renewing }, published }: EtcdPool): boolean {
  if (!rolloutBlocker || etcdClusterNameOf(controlPlane) === undefined) return false;
  return renewing?.controlPlane ?? !sameEndpoints(published, etcdEndpointsOf(controlPlane));
}

/** The annotation stays until the last old machine has gone. It is for others to read: no rule depends on it. */
export function announceComplete(pool: EtcdPool): Decision {
  const { leaving, membersWithoutMachine, world, owner } = pool;
  const inherited = membersWithoutMachine.filter(({ member }) => isInherited(world, member));
  const present = hasAnnotation(owner, ANNOTATION.upgradeComplete);
  const areUnused = hasPublishedAll(pool) && ![...leaving, ...inherited].some(({ member }) => isInUse(pool, member));
  const wanted = areUnused && (inherited.length > 0 || leaving.some((machine) => present || isVoter(machine)));
  if (wanted === present) return undefined;
  return { step: wanted ? 'announce-upgrade-complete' : 'clear-upgrade-complete' };
}

// The control plane's side.

export const isEtcdUpgrading = ({ etcd, etcdCluster }: World): boolean =>
  etcd.mode === 'managed' && hasAnnotation(etcdCluster, ANNOTATION.upgrading);

export const isHeld = ({ owner }: ApiServerPool): boolean => owner.metadata.annotations?.[ANNOTATION.paused] === HOLD;

/** A person or another tool decides when the control plane rolls, so Quorate puts no hold on it. */
export const isManual = ({ owner }: ApiServerPool): boolean => hasAnnotation(owner, ANNOTATION.manualOrchestration);

export function requireEtcdCluster({ world, owner }: ApiServerPool): Wait | undefined {
  const { etcdCluster, key } = world;
  const name = etcdClusterNameOf(owner);
  if (name === undefined) return undefined;
  if (etcdCluster?.metadata.name !== name) {
    const what = `No EtcdCluster "${name}" with spec.clusterName "${key.name}" is in use in namespace ${key.namespace}`;
    const reference = isKubeadm(owner) ? `the label ${LABEL.usesEtcd}` : 'spec.etcdClusterRef';
    return wait('EtcdClusterNotFound', `${what}. Create it, or correct ${reference}.`);
  }
  return isDeleting(etcdCluster) ? wait('WaitingForEtcd', `EtcdCluster ${name} is being deleted.`) : undefined;
}

/** While its EtcdCluster does not serve, no API server can start, and none can be blamed for being unhealthy. */
export function requireEtcdEndpoints({ world, owner }: ApiServerPool): Wait | undefined {
  const hasPublished = world.record.etcd.endpoints.length > 0;
  if (world.etcd.mode !== 'managed' || (world.etcd.hasQuorum && hasPublished)) return undefined;
  const silence = isQuorumLost(world) ? 'has no quorum' : "can't be asked, and its status says why";
  const why = hasPublished ? silence : 'has published no endpoints yet';
  return wait('WaitingForEtcd', `EtcdCluster ${etcdClusterNameOf(owner)} ${why}.`);
}

/** The first API server may start on an etcd that Quorate can see only through it, once the member list leads there. */
export function requireEtcdToStartOn(pool: ApiServerPool): Wait | undefined {
  const { world, now } = pool;
  return needsApiServerToSeeEtcd(world, now) ? awaitMemberList(world) : requireEtcdEndpoints(pool);
}

/** Its priority puts it before the waits that would blame the load balancer or the API servers. */
export function reportIsolatedMember({ world }: ApiServerPool): Wait | undefined {
  const isolated = describeIsolatedMembers(world);
  return isolated === undefined ? undefined : wait('WaitingForEtcd', `The API is impaired: ${isolated}.`, 2000);
}

export function holdControlPlane(pool: ApiServerPool): Decision {
  return isEtcdUpgrading(pool.world) && !isManual(pool) && !isHeld(pool) ? { step: 'hold-control-plane' } : undefined;
}

export function copyEndpoints({ world, owner }: ApiServerPool): Decision {
  if (world.etcd.mode !== 'managed' || isEtcdUpgrading(world)) return undefined;
  const endpoints = endpointsForApiServers(world);
  if (sameEndpoints(endpoints, etcdEndpointsOf(owner))) return undefined;
  return (givesStableEndpoints(world) ? awaitMemberList(world) : undefined) ?? { step: 'copy-endpoints', endpoints };
}

export function liftHold(pool: ControlPlanePool): Decision {
  const waiting = wait(
    'WaitingForEtcd',
    'etcd is replacing its members. Healthy machines are replaced once it has new endpoints.',
  );
  const isUpgrading = isEtcdUpgrading(pool.world);
  if (!isHeld(pool)) return isUpgrading && !pool.active.some(({ outdated }) => outdated) ? waiting : undefined;
  if (isManual(pool)) return { step: 'lift-hold' };
  if (isUpgrading) return waiting;
  return isWorkloadInSync(pool) ? { step: 'lift-hold' } : undefined;
}
