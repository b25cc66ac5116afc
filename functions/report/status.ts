import semver from 'semver';
import { specEndpoints, type ControlPlane, type ControlPlaneStatus } from '../../lib/api/control-plane.ts';
import type { EtcdCluster, EtcdClusterStatus, MemberStatus } from '../../lib/api/etcd-cluster.ts';
import type { StatusCondition } from '../../lib/api/fields.ts';
import { memoize } from '../../lib/cache/memoize.ts';
import { isUpgrading, membersOutOfSight } from '../decide/control-plane/handshake.ts';
import { withoutAuthority } from '../decide/control-plane/members.ts';
import { controlPlaneRoster, type ControlPlaneRoster } from '../decide/control-plane/roster.ts';
import { listOf } from '../decide/decision.ts';
import { etcdRoster, type EtcdRoster } from '../decide/etcd/roster.ts';
import { isQuorumLost } from '../decide/shared/outage.ts';
import { membershipInDoubt } from '../decide/shared/quorum.ts';
import { isHealthy, isNew, type Case, type Host, type Roster } from '../decide/shared/roster.ts';
import { selectorLabels } from '../build/machine-metadata.ts';
import type { MachineFacts } from '../observe/world.ts';
import { apiAvailable, etcdAvailable } from './availability.ts';
import { careFindings, careReport } from './care.ts';
import { ENDPOINTS_AVAILABLE, flag, pausedFinding, spreadFindings, toConditions, type Finding } from './conditions.ts';
import { recoveryOf } from './recovery.ts';

/** Status is a report, made afresh from each observation. */

const isVersion = memoize((text): boolean => semver.valid(text) !== null);

export function etcdStatus(subject: Case<EtcdCluster>, settled: Finding): EtcdClusterStatus {
  const roster = etcdRoster(subject);
  const { world, owner, now } = subject;
  const available = etcdAvailable(world);
  const findings = [available, settled, pausedFinding(roster), ...spreadFindings(roster), ...careFindings(roster)];
  return {
    ...counts(roster),
    ...identity(roster),
    members: members(roster),
    ...careReport(roster),
    recovery: recoveryOf(roster),
    conditions: toConditions(owner, findings, now),
  };
}

/** In a restore, it is the old etcd's until the API servers are to be switched. */
function identity({ world, owner, published }: EtcdRoster): Pick<EtcdClusterStatus, 'clusterID' | 'endpoints'> {
  const { clusterId, restore } = world.record.etcd;
  if (restore && restore.phase !== 'switching')
    return { clusterID: restore.replaces.clusterId, endpoints: restore.replaces.endpoints };
  return {
    clusterID: clusterId ?? world.membership.clusterId,
    endpoints: published.length === 0 ? owner.status?.endpoints : published,
  };
}

export function controlPlaneStatus(subject: Case<ControlPlane>, settled: Finding): ControlPlaneStatus {
  const roster = controlPlaneRoster(subject);
  const { owner, now, hosts, live, replicas, mode } = roster;
  const outdated = hosts.filter((host) => host.outdated);
  const rolling = outdated.length > 0 ? `Outdated: ${listOf(outdated)}.` : undefined;
  const findings: Finding[] = [
    apiAvailable(roster),
    settled,
    pausedFinding(roster),
    {
      type: 'MachinesSpecUpToDate',
      holds: !rolling,
      reason: rolling ? 'RollingUpdateInProgress' : 'UpToDate',
      message: rolling,
    },
    ...machineSummaries(roster),
    flag('RollingOut', rolling !== undefined, rolling),
    flag('ScalingUp', hosts.length < replicas),
    flag('ScalingDown', hosts.length > replicas),
    ...(mode === 'stacked' ? [membersManaged(roster), ...spreadFindings(roster)] : [endpointsAvailable(roster)]),
    ...careFindings(roster),
  ];
  const versions = [...Map.groupBy(hosts, (host) => host.version)]
    .flatMap(([version, { length }]) => (version && isVersion(version) ? { version, replicas: length } : []))
    .sort((a, b) => semver.compareBuild(a.version, b.version));
  return {
    ...counts(roster),
    availableReplicas: live.filter(isHealthy).length,
    unhealthyMachines: live.flatMap((host) => (isHealthy(host) || isNew(host) ? [] : host.name)),
    initialization: roster.initialized ? { controlPlaneInitialized: true } : undefined,
    version: versions[0]?.version,
    versions,
    etcdMembers: mode === 'stacked' ? members(roster) : undefined,
    ...careReport(roster),
    conditions: toConditions(owner, findings, now),
  };
}

/** Cluster API adds up a Cluster's Machines when its control plane changes, and not when they do. These make it change. */
function machineSummaries({ world, hosts, mode }: ControlPlaneRoster): Finding[] {
  const summary = (type: string, exceptions: MachineFacts[]): Finding =>
    flag(type, exceptions.length === 0, exceptions.length === 0 ? undefined : `Waiting for ${listOf(exceptions)}.`);
  const unready = hosts.filter((host) => host.reportedUnready);
  const unmarked = world.machines.etcd.filter((machine) => !machine.markedUpToDate);
  return [
    summary('MachinesReady', unready),
    ...(mode === 'managed' ? [summary('EtcdMachinesUpToDate', unmarked)] : []),
  ];
}

/** Those of a KubeadmControlPlane, with Quorate's one among them. */
export function kubeadmConditions(subject: Case<ControlPlane>, progress: Finding): StatusCondition[] {
  const { owner, now } = subject;
  const roster = controlPlaneRoster(subject);
  const finding = progress.holds || isUpgrading(roster) ? { ...progress, ...endpointsAvailable(roster) } : progress;
  const ours = toConditions(owner, [finding], now);
  const stored = owner.status?.conditions ?? [];
  const index = stored.findIndex(({ type }) => type === finding.type);
  return index < 0 ? [...stored, ...ours] : stored.toSpliced(index, 1, ...ours);
}

function endpointsAvailable(roster: ControlPlaneRoster): Finding {
  const type = ENDPOINTS_AVAILABLE;
  if (isUpgrading(roster)) return { type, holds: false, reason: 'ExternalEtcdUndergoingUpgrade' };
  const holds = specEndpoints(roster.owner.spec).length > 0;
  return { type, holds, reason: holds ? 'Available' : 'WaitingForEndpoints' };
}

function membersManaged(roster: ControlPlaneRoster): Finding {
  const type = 'EtcdMembersManaged';
  const { quorate, trouble } = roster.world.membership;
  const { wait: reason, message } = withoutAuthority(roster);
  if (roster.blind) return { type, holds: false, reason, message };
  return quorate
    ? { type, holds: true, reason: 'Managed' }
    : {
        type,
        holds: false,
        reason: (membersOutOfSight(roster) ?? membershipInDoubt(roster))?.wait ?? 'NoQuorum',
        message: trouble,
      };
}

function counts({ world, owner, hosts }: Roster): Omit<EtcdClusterStatus, 'conditions'> {
  const labels = Object.entries(selectorLabels(owner, world.key.name));
  return {
    observedGeneration: owner.metadata.generation,
    selector: labels.map(([key, value]) => (value === '' ? key : `${key}=${value}`)).join(','),
    replicas: hosts.length,
    readyReplicas: hosts.filter(isHealthy).length,
    upToDateReplicas: hosts.filter((host) => !host.outdated).length,
  };
}

function members({ world, hosts }: Roster): MemberStatus[] {
  const unasked = !world.membership.quorate && !isQuorumLost(world);
  return world.membership.members.map((member) => {
    const { id, endpoint, healthy, version, lag, data } = member;
    const host: Host | undefined = hosts.find((each) => each.member === member);
    const role = member.learner ? 'Learner' : member.leader ? 'Leader' : 'Follower';
    const retiring = host?.retiring || host?.deleting || undefined;
    const place = { machine: host?.name, failureDomain: host?.failureDomain };
    const unknown = member.seenByPeers || (unasked && !healthy && !member.expired) || undefined;
    return { id, ...place, endpoint, role, healthy, unknown, retiring, version, lag, sizeBytes: data?.sizeBytes };
  });
}
