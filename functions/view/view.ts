import type { Machine } from '../../lib/api/cluster-api.ts';
import { formatKey, parseKey, type ClusterKey } from '../../lib/api/cluster-key.ts';
import type { EtcdCluster } from '../../lib/api/etcd-cluster.ts';
import { isMaintenance, type EtcdMaintenance } from '../../lib/api/etcd-maintenance.ts';
import { etcdClusterNameOf, etcdModeOf, isKubeadm, type AnyControlPlane } from '../../lib/api/kubeadm-control-plane.ts';
import type { CertificateStatus } from '../../lib/api/maintenance.ts';
import { FINALIZER, LABEL } from '../../lib/api/names.ts';
import { findCondition, isDeleting } from '../../lib/kube/objects.ts';
import { clusterNameOf, type Owner, type Reporter } from '../model/world.ts';
import { STALE, type Staleness } from '../status/staleness.ts';
import { STATES, type ApiServerView, type ClusterView, type MaintenanceView, type OwnerView } from './cluster-view.ts';
import { apiServerView, etcdMachineView, memberView } from './machines.ts';
import { quorumOf } from './quorum.ts';
import { rotationView } from './rotations.ts';
import { overallState } from './state.ts';
import { waitsOf, warningsOf } from './waits.ts';

/** A ControlPlane, a KubeadmControlPlane, an EtcdCluster, an EtcdMaintenance or a Machine, as it is stored. */
export type Viewed = Reporter | Machine;

const isMachine = (object: Viewed): object is Machine => object.kind === 'Machine';
const byName = new Intl.Collator('en', { numeric: true }).compare;
const byExpiry = (certificates: CertificateStatus[]): CertificateStatus[] =>
  certificates.toSorted((a, b) => Date.parse(a.expiresAt) - Date.parse(b.expiresAt));

export function keyOf(object: Viewed): ClusterKey {
  const name = 'clusterName' in object.spec ? object.spec.clusterName : clusterNameOf(object);
  return { namespace: object.metadata.namespace ?? '', name };
}

/** A view of each cluster among these objects, sorted by state, worst first. */
export function viewsOf(objects: Viewed[], overdue?: Staleness): ClusterView[] {
  return [...Map.groupBy(objects, (object) => formatKey(keyOf(object)))]
    .flatMap(([key, own]) => viewOf(parseKey(key), own, overdue) ?? [])
    .sort((a, b) => a.rank - b.rank || byName(a.namespace, b.namespace) || byName(a.name, b.name));
}

/**
 * The view of one cluster, from its objects. It is `undefined` if Quorate manages no part of that cluster. `overdue` is
 * for a caller that knows the status to be stale, although the objects may not say so.
 */
export function viewOf(
  { namespace, name }: ClusterKey,
  objects: Viewed[],
  overdue?: Staleness,
): ClusterView | undefined {
  const { controlPlane, etcd, maintenance, unused } = ownersAmong(objects);
  const owners = [etcd, maintenance ?? controlPlane].filter((owner) => owner !== undefined);
  if (owners.length + unused.length === 0) return undefined;
  const certified = [etcd, controlPlane].flatMap((owner) => owner?.status ?? []);
  const machines = objects.filter(isMachine).sort(oldestFirst);
  const labelled = (label: string): Machine[] => machines.filter(({ metadata }) => label in (metadata.labels ?? {}));
  const stale = markedStale(owners) ?? overdue;
  const members = ((etcd ?? maintenance)?.status?.members ?? controlPlane?.status?.etcdMembers ?? [])
    .map((member) => memberView(stale ? { ...member, healthy: false, unknown: true } : member, machines))
    .sort((a, b) => byName(a.name, b.name));
  const { lastBackup, restorable, quotaBytes } = (etcd ?? maintenance ?? controlPlane)?.status ?? {};
  const recovery = (etcd ?? maintenance ?? controlPlane)?.status?.recovery;
  const apiServers = controlPlane
    ? labelled(LABEL.controlPlane).map((machine) => apiServerView(machine, controlPlane, etcd, members))
    : [];
  const details = {
    stale,
    mode: controlPlane ? etcdModeOf(controlPlane) : etcd ? 'managed' : 'stacked',
    endpointMode: etcd && (etcd.spec.endpointMode ?? 'Direct'),
    access: etcd?.status?.access,
    controlPlane: controlPlane && controlPlaneView(controlPlane, apiServers),
    etcd: etcd && ownerView(etcd),
    maintenance: maintenance && maintenanceView(maintenance),
    apiServers,
    members,
    machinesWithoutMember: labelled(LABEL.etcdCluster)
      .filter(({ metadata }) => !members.some(({ machine }) => machine === metadata.name))
      .map((machine) => etcdMachineView(machine, etcd)),
    quorum: quorumOf(members),
    lastBackup,
    restorable,
    quotaBytes,
    nextCertificate: byExpiry(certified.flatMap((status) => status.nextCertificate ?? []))[0],
    certificates: byExpiry(certified.flatMap((status) => status.certificates ?? [])),
    rotations: certified.flatMap((status) => status.rotations ?? []).map(rotationView),
    recovery: recovery && { since: recovery.since, choices: recovery.choices ?? [] },
    waits: waitsOf([...owners, ...unused]),
    warnings: [...(stale ? [{ kind: 'Cluster', name, condition: STALE, ...stale }] : []), ...warningsOf(owners)],
  };
  const overall = overallState({ namespace, name, ...details });
  return { namespace, name, ...overall, rank: STATES.indexOf(overall.state), ...details };
}

function markedStale(owners: Reporter[]): Staleness | undefined {
  const [mark] = owners.flatMap((owner) => findCondition(owner, STALE) ?? []);
  return mark && { reason: mark.reason, message: mark.message, since: mark.lastTransitionTime };
}

interface Owners {
  controlPlane?: AnyControlPlane;
  etcd?: EtcdCluster;
  maintenance?: EtcdMaintenance;
  unused: Reporter[];
}

function ownersAmong(objects: Viewed[]): Owners {
  const sorted = objects.toSorted(oldestFirst);
  const owners = sorted.filter((object): object is Owner => !isMachine(object) && !isMaintenance(object));
  const maintenances = sorted.filter(isMaintenance);
  // Workers report on etcd only in the EtcdMaintenance that is in charge.
  const maintenance = maintenances.find((each) => findCondition(each, 'Available'));
  const idle = maintenances.filter((each) => each !== maintenance);
  if (!maintenance) {
    const found = machineOwnersAmong(owners);
    return { ...found, unused: [...found.unused, ...idle] };
  }
  const etcdClusters = owners.filter(({ kind }) => kind === 'EtcdCluster');
  return { controlPlane: owners.find(isKubeadm), maintenance, unused: [...etcdClusters, ...idle] };
}

function machineOwnersAmong(owners: Owner[]): Owners {
  // Without an EtcdMaintenance, a KubeadmControlPlane counts only if it uses an EtcdCluster.
  const controlPlane = owners
    .filter((owner) => owner.kind !== 'EtcdCluster')
    .find((owner) => owner.kind === 'ControlPlane' || etcdModeOf(owner) === 'managed');
  const all = owners.filter((owner) => owner.kind === 'EtcdCluster');
  if (controlPlane && etcdModeOf(controlPlane) !== 'managed') return { controlPlane, unused: all };
  const etcd =
    all.find(({ metadata }) => metadata.finalizers?.includes(FINALIZER)) ??
    all.find(({ metadata }) => metadata.name === etcdClusterNameOf(controlPlane)) ??
    all[0];
  return { controlPlane, etcd, unused: all.filter((other) => other !== etcd) };
}

function oldestFirst({ metadata: a }: Viewed, { metadata: b }: Viewed): number {
  return byName(a.creationTimestamp ?? '', b.creationTimestamp ?? '') || byName(a.name, b.name);
}

/** Cluster API's contract counts a Machine as up to date from its creation. To a person, it counts once it serves. */
function controlPlaneView(controlPlane: AnyControlPlane, apiServers: ApiServerView[]): OwnerView {
  const view = ownerView(controlPlane);
  const starting = apiServers.filter(({ phase, outdated }) => phase === 'Starting' && !outdated);
  return { ...view, upToDate: Math.max(0, view.upToDate - starting.length) };
}

function maintenanceView(maintenance: EtcdMaintenance): MaintenanceView {
  const { kind, metadata, status } = maintenance;
  const available = findCondition(maintenance, 'Available')?.status;
  return {
    kind,
    name: metadata.name,
    uid: metadata.uid,
    available: available === 'True',
    unreachable: available === 'Unknown',
    started: status?.clusterID !== undefined,
    deleting: isDeleting(maintenance),
  };
}

function ownerView(owner: Owner): OwnerView {
  const { kind, metadata, spec, status } = owner;
  const started =
    owner.kind === 'EtcdCluster'
      ? (owner.status?.endpoints ?? []).length > 0
      : owner.status?.initialization?.controlPlaneInitialized === true;
  return {
    kind,
    name: metadata.name,
    uid: metadata.uid,
    version: spec.version,
    desired: spec.replicas ?? 1,
    existing: status?.replicas ?? 0,
    ready: status?.readyReplicas ?? 0,
    upToDate: status?.upToDateReplicas ?? 0,
    available: findCondition(owner, 'Available')?.status === 'True',
    unreachable: findCondition(owner, 'Available')?.status === 'Unknown',
    started,
    rolloutPaused: spec.rollout?.paused === true,
    deleting: isDeleting(owner),
  };
}
