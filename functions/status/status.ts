import semver from 'semver';
import type { ControlPlaneStatus } from '../../lib/api/control-plane.ts';
import type { EtcdClusterStatus, MemberStatus } from '../../lib/api/etcd-cluster.ts';
import type { EtcdMaintenanceStatus } from '../../lib/api/etcd-maintenance.ts';
import type { StatusCondition } from '../../lib/api/fields.ts';
import { etcdEndpointsOf } from '../../lib/api/kubeadm-control-plane.ts';
import { timestamp } from '../../lib/kube/objects.ts';
import { changeLogStatus } from '../features/backup/change-log.ts';
import { backupsComplete, backupsHealthy } from '../features/backup/status.ts';
import { caKeyProtected } from '../features/certificates/exposed-key.ts';
import { certificatesOf, certificatesValid } from '../features/certificates/status.ts';
import { spaceAvailable } from '../features/defragmentation/status.ts';
import { isEtcdUpgrading } from '../features/handshake/rules.ts';
import { whyStackedEtcdIsUnfit } from '../features/membership/quorum.ts';
import { recoveryChoices } from '../features/restore/recovery-choices.ts';
import { rotationStatuses } from '../features/rotation/status.ts';
import { rolloutStatus } from '../features/turns/status.ts';
import type { ApiServerPool, ControlPlanePool, KubeadmPool } from '../model/api-server-pool.ts';
import { lastVerified, takenAt } from '../model/backups.ts';
import { hasChangeLog } from '../model/change-log.ts';
import { ENDPOINTS_AVAILABLE, simpleCondition, type ConditionState } from '../model/conditions.ts';
import { namesOf } from '../model/decision.ts';
import type { EtcdPool } from '../model/etcd-pool.ts';
import { runsMembers } from '../model/etcd.ts';
import { unacknowledgedMachines } from '../model/forwarders.ts';
import { selectorLabels } from '../model/machine-metadata.ts';
import { isQuorumLost } from '../model/outage.ts';
import { isHealthy, isNew, isReady, type ManagedPool, type Pool } from '../model/pool.ts';
import { presentClusterId } from '../model/restores.ts';
import { lacksEtcdCa, waitForEtcdCa } from '../model/workload-ca.ts';
import { reporterOf, type MachineFacts, type Owner } from '../model/world.ts';
import { apiAvailable, etcdAvailable } from './availability.ts';
import { pausedCondition, spreadConditions, toConditions } from './conditions.ts';
import { lastRemediation, lifecycleConditions } from './lifecycle.ts';

/** Status is computed afresh from each observation. No decision needs it, so it can be wiped at any time. */

export function etcdClusterStatus(pool: EtcdPool, progress: ConditionState): EtcdClusterStatus {
  const conditions = [etcdAvailable(pool.world), progress, pausedCondition(pool), caKeyProtected(pool)];
  const unacknowledged = unacknowledgedMachines(pool.world).map(({ name }) => name);
  return {
    ...commonStatus(pool, conditions),
    readyReplicas: pool.machines.filter(isHealthy).length,
    upToDateReplicas: pool.machines.filter((machine) => !machine.outdated && !isNew(machine)).length,
    ...identityOf(pool),
    unacknowledgedMachines: unacknowledged.length > 0 ? unacknowledged : undefined,
    access: accessOf(pool),
    members: membersOf(pool),
    recovery: recoveryChoices(pool),
  };
}

/** It is not known before a member has answered. */
function accessOf({ world: { etcd }, owner }: EtcdPool): EtcdClusterStatus['access'] {
  return etcd.members.length > 0 || etcd.access === 'PortForward' ? etcd.access : owner.status?.access;
}

/** During a restore, these stay the old etcd's until the API servers are to be switched. */
function identityOf({ world, owner, published }: EtcdPool): Pick<EtcdClusterStatus, 'clusterID' | 'endpoints'> {
  const { clusterId, restore } = world.record.etcd;
  if (restore && restore.phase !== 'switching')
    return { clusterID: restore.replaces.clusterId, endpoints: restore.replaces.endpoints };
  // A first member may still be replaced while it serves its boot certificate, so its etcd has not started yet.
  const isBooting = world.etcd.members.some(({ booting }) => booting);
  return {
    clusterID: clusterId ?? (isBooting ? undefined : world.etcd.clusterId),
    endpoints: published.length === 0 ? owner.status?.endpoints : published,
  };
}

export function controlPlaneStatus(pool: ControlPlanePool, progress: ConditionState): ControlPlaneStatus {
  const { machines } = pool;
  const conditions: ConditionState[] = [
    apiAvailable(pool),
    progress,
    pausedCondition(pool),
    ...machineSummaries(pool),
    ...lifecycleConditions(pool),
    runsMembers(pool) ? membersManaged(pool) : endpointsAvailable(pool),
  ];
  const versions = [...Map.groupBy(machines, ({ version }) => version)]
    .flatMap(([version, { length }]) => (version && semver.valid(version) ? { version, replicas: length } : []))
    .sort((a, b) => semver.compareBuild(a.version, b.version));
  return {
    ...commonStatus(pool, conditions),
    // Cluster API's contract defines these by the conditions of the Machines.
    readyReplicas: machines.filter(isReady).length,
    availableReplicas: machines.filter((machine) => isReady(machine) && !machine.reportedUnavailable).length,
    upToDateReplicas: machines.filter((machine) => !machine.outdated).length,
    lastRemediation: lastRemediation(pool),
    initialization: pool.initialized ? { controlPlaneInitialized: true } : undefined,
    version: versions[0]?.version,
    versions,
    ...(runsMembers(pool) && {
      clusterID: presentClusterId(pool.world),
      etcdMembers: membersOf(pool),
      recovery: recoveryChoices(pool),
    }),
  };
}

/** Cluster API recounts a Cluster's Machines when its control plane changes, but not when they do. These make it change. */
function machineSummaries({ world, machines }: ControlPlanePool): ConditionState[] {
  const summary = (type: string, pending: MachineFacts[]): ConditionState =>
    simpleCondition(type, pending.length === 0, pending.length === 0 ? undefined : `Waiting for ${namesOf(pending)}.`);
  const unready = machines.filter((machine) => machine.reportedUnready || machine.nodeName === undefined);
  const unmarked = world.machines.etcd.filter((machine) => !machine.markedUpToDate);
  return [
    summary('MachinesReady', unready),
    ...(world.etcd.mode === 'managed' ? [summary('EtcdMachinesUpToDate', unmarked)] : []),
  ];
}

export function maintenanceStatus(pool: KubeadmPool, progress: ConditionState): EtcdMaintenanceStatus {
  const { world, now } = pool;
  const reporter = reporterOf(pool);
  const { fields, conditions } = backupsAndSpace(pool);
  const states = [etcdAvailable(world), progress, pausedCondition(pool), ...spreadConditions(pool), ...conditions];
  return {
    observedGeneration: reporter.metadata.generation,
    replicas: pool.machines.length,
    upToDateReplicas: pool.machines.filter(({ outdated, markedUpToDate }) => !outdated && markedUpToDate !== false)
      .length,
    clusterID: presentClusterId(world),
    members: membersOf(pool),
    recovery: recoveryChoices(pool),
    ...fields,
    conditions: toConditions(reporter, states, now),
  };
}

/** The conditions that its own controller has written, with Quorate's one among them. */
export function kubeadmConditions(pool: KubeadmPool, progress: ConditionState): StatusCondition[] {
  const { world, owner, now } = pool;
  const state = progress.holds || isEtcdUpgrading(world) ? { ...progress, ...endpointsAvailable(pool) } : progress;
  const ours = toConditions(owner, [state], now);
  const stored = owner.status?.conditions ?? [];
  const index = stored.findIndex(({ type }) => type === state.type);
  return index < 0 ? [...stored, ...ours] : stored.toSpliced(index, 1, ...ours);
}

function endpointsAvailable({ world, owner }: ApiServerPool): ConditionState {
  const type = ENDPOINTS_AVAILABLE;
  if (isEtcdUpgrading(world)) return { type, holds: false, reason: 'ExternalEtcdUndergoingUpgrade' };
  const holds = etcdEndpointsOf(owner).length > 0;
  return { type, holds, reason: holds ? 'Available' : 'WaitingForEndpoints' };
}

function membersManaged(pool: ControlPlanePool): ConditionState {
  const type = 'EtcdMembersManaged';
  const { world } = pool;
  if (lacksEtcdCa(world)) {
    const { wait: reason, message } = waitForEtcdCa(world);
    return { type, holds: false, reason, message };
  }
  const isInReach = world.workload.reachable || world.etcd.access === 'Direct';
  if (world.etcd.hasQuorum && isInReach) return { type, holds: true, reason: 'Managed' };
  return { type, holds: false, reason: whyStackedEtcdIsUnfit(pool)?.wait ?? 'NoQuorum', message: world.etcd.problem };
}

/** What an EtcdCluster and a ControlPlane both report. Whichever runs the members also reports on etcd. */
function commonStatus(pool: ManagedPool, own: ConditionState[]): EtcdClusterStatus {
  const { world, owner, machines, now } = pool;
  const labels = Object.entries(selectorLabels(owner, world.key.name));
  const certificates = certificatesOf(pool);
  const expiries = certificates.map(({ name, expiresAt }) => ({ name, expiresAt: timestamp(expiresAt) }));
  const ofEtcd = runsMembers(pool) ? backupsAndSpace(pool) : undefined;
  const conditions = [
    ...own,
    ...spreadConditions(pool),
    ...(ofEtcd?.conditions ?? []),
    certificatesValid(pool, certificates),
  ];
  return {
    observedGeneration: owner.metadata.generation,
    selector: labels.map(([key, value]) => (value === '' ? key : `${key}=${value}`)).join(','),
    replicas: machines.length,
    ...ofEtcd?.fields,
    unhealthyMachines: machines.flatMap((each) => (each.deleting || isHealthy(each) || isNew(each) ? [] : each.name)),
    nextCertificate: expiries[0],
    certificates: expiries,
    rotations: rotationStatuses(pool),
    rollout: rolloutStatus(pool),
    conditions: toConditions(owner, conditions, now),
  };
}

function backupsAndSpace(pool: Pool<Owner>): { fields: EtcdMaintenanceStatus; conditions: ConditionState[] } {
  const { world } = pool;
  const backup = lastVerified(world);
  const log = hasChangeLog(world) ? changeLogStatus(pool) : undefined;
  return {
    fields: {
      lastBackup: backup && { name: backup.metadata.name, takenAt: timestamp(takenAt(backup)) },
      restorable: log?.restorable,
      quotaBytes: world.etcd.quotaBytes,
    },
    conditions: [
      ...(world.etcd.backup ? [backupsHealthy(pool), backupsComplete(pool)] : []),
      ...(log ? [log.condition] : []),
      spaceAvailable(pool),
    ],
  };
}

function membersOf({ world, machines }: Pool<Owner>): MemberStatus[] {
  const isOutOfReach = !world.etcd.hasQuorum && !isQuorumLost(world);
  return world.etcd.members.map((member) => {
    const { id, endpoint, healthy, version, lag, data } = member;
    const machine = machines.find((each) => each.member === member);
    const role = member.learner ? 'Learner' : member.leader ? 'Leader' : 'Follower';
    const retiring = machine?.retiring || machine?.deleting || undefined;
    const place = { machine: machine?.name, failureDomain: machine?.failureDomain };
    const unknown = member.unknown || (isOutOfReach && !healthy && !member.expired) || undefined;
    return { id, ...place, endpoint, role, healthy, unknown, retiring, version, lag, sizeBytes: data?.sizeBytes };
  });
}
