import { isDeepStrictEqual } from 'node:util';
import { etcdSettingsOf, flagProblems } from '../../functions/admission/warnings/etcd-flags.ts';
import { isArriving, managedControlPlane } from '../../functions/model/world.ts';
import { waitsOf, warningsOf } from '../../functions/view/waits.ts';
import { CLUSTERS, type Cluster, type Machine } from '../../lib/api/cluster-api.ts';
import { ETCD_CLUSTERS, type EtcdCluster } from '../../lib/api/etcd-cluster.ts';
import { isMaintenance, type EtcdMaintenance } from '../../lib/api/etcd-maintenance.ts';
import { isOver } from '../../lib/api/etcd-restore.ts';
import { etcdClusterNameOf, isKubeadm, type AnyControlPlane } from '../../lib/api/kubeadm-control-plane.ts';
import { ANNOTATION, LABEL } from '../../lib/api/names.ts';
import { readRecord } from '../../lib/api/record.ts';
import { KEY_TITLES, type RotationPhase } from '../../lib/api/rotation.ts';
import { findCondition } from '../../lib/kube/objects.ts';
import type { State } from '../model/state.ts';
import { hasUnmanagedEtcd, isEtcdMachine, type Live } from './live.ts';
import type { Figures } from './recorder.ts';
import type { Ending } from './run-model.ts';
import { rotationStatusesOf } from './load-rotations.ts';
import { hasServed, isStacked, recordedClusterId, reportedMembers } from './load-servers.ts';
import { isControlPlane, type Change } from './load.ts';

/** What a plan can't predict, and what it assumes. */

export interface After {
  cluster?: Cluster;
  controlPlane?: AnyControlPlane;
  etcdCluster?: EtcdCluster;
  maintenance?: EtcdMaintenance;
}

export function afterChange(live: Live, { objects }: Change): After {
  const written = (kind: string): unknown => objects.findLast((object) => object.kind === kind);
  return {
    cluster: (written(CLUSTERS.kind) as Cluster | undefined) ?? live.cluster,
    controlPlane: objects.findLast(isControlPlane) ?? live.controlPlane,
    etcdCluster: (written(ETCD_CLUSTERS.kind) as EtcdCluster | undefined) ?? live.etcdCluster,
    maintenance:
      objects.filter(isMaintenance).findLast(({ metadata }) => metadata.name === live.maintenance?.metadata.name) ??
      live.maintenance,
  };
}

/** Returns the reason, if no plan can be made at all. */
export function whyNoPlan(live: Live, { cluster, controlPlane, etcdCluster }: After): string | undefined {
  if (!isDeepStrictEqual(live.cluster?.spec?.topology, cluster?.spec?.topology)) {
    return 'Cluster API works out what spec.topology means. Plan the ControlPlane that it would write.';
  }
  if (isKubeadm(controlPlane) && etcdClusterNameOf(controlPlane) === undefined && !live.maintenance) {
    const [unused] = live.unusedMaintenances ?? [];
    return (
      unused?.why.message ??
      `The KubeadmControlPlane lacks the label ${LABEL.usesEtcd} and has no EtcdMaintenance, so Quorate has no part in it.`
    );
  }
  if (!controlPlane && !etcdCluster)
    return live.unusedMaintenances?.[0]?.why.message ?? 'The Cluster has neither a ControlPlane nor an EtcdCluster.';
  if (takesMachinesOver(live, controlPlane)) return "A plan doesn't cover the take-over of machines that already run.";
  const restore = live.restores.find((each) => !isOver(each))?.metadata ?? readRecord(live.record).record.etcd.restore;
  if (restore) return `The restore ${restore.name} is under way. Plan again once it has ended.`;
  if ([live.controlPlane, live.etcdCluster].some(isArriving))
    return 'The cluster is being moved here. Plan again once the move has ended.';
  // Status does not say whether the old key signs again, until a machine has to be replaced for that.
  const isReplacing = (names: string[] = []): boolean =>
    live.machines.some(({ metadata }) => names.includes(metadata.name));
  if (rotationStatusesOf(live).some(({ phase, waitingFor }) => phase === 'SignWithOld' && !isReplacing(waitingFor)))
    return 'A rotation is being taken back, and waits. Plan again once it has gone on.';
  if (managedControlPlane({ controlPlane })?.spec.stackedEtcd?.initialBackup !== undefined && !hasServed(live))
    return "A plan doesn't cover a start from spec.stackedEtcd.initialBackup.";
  if (live.maintenance?.spec.initialBackup !== undefined && !hasServed(live))
    return "A plan doesn't cover a start from spec.initialBackup.";
  return (
    uncoveredData(live, managedControlPlane({ controlPlane })?.spec.etcdClusterTemplate?.spec ?? etcdCluster?.spec) ??
    unknownMembers(live)
  );
}

function takesMachinesOver({ machines, controlPlane: stored }: Live, controlPlane?: AnyControlPlane): boolean {
  const isFree = ({ metadata }: Machine): boolean => !metadata.ownerReferences?.some(({ controller }) => controller);
  return machines.some(isFree) || (controlPlane?.kind !== stored?.kind && !machines.every(isEtcdMachine));
}

function uncoveredData(
  live: Live,
  spec: Pick<EtcdCluster['spec'], 'adopt' | 'initialBackup'> = {},
): string | undefined {
  const { adopt, initialBackup } = spec;
  const members = reportedMembers(live);
  if (adopt && (members.length === 0 || members.some(({ machine }) => machine === undefined))) {
    return "A plan doesn't cover the take-over of an etcd that already runs.";
  }
  const fresh = !(ANNOTATION.etcdClusterId in (live.etcdCluster?.metadata.annotations ?? {}));
  return initialBackup !== undefined && fresh ? "A plan doesn't cover a start from spec.initialBackup." : undefined;
}

function unknownMembers(live: Live): string | undefined {
  const exists = isStacked(live) ? hasServed(live) : recordedClusterId(live) !== undefined;
  if (!exists || reportedMembers(live).length > 0) return undefined;
  const settled = findCondition(
    isStacked(live) ? (live.maintenance ?? live.controlPlane) : live.etcdCluster,
    'Settled',
  );
  return `Status lists no etcd members to start from. ${settled?.message ?? 'Is a worker running?'}`.trim();
}

/** Why etcd would not start on the machines that the plan creates. In the model, it starts with any flags. */
export function bootProblems(live: Live, after: After, machines: Figures['machines']): string[] {
  const controlPlane = managedControlPlane(after);
  const dedicated = controlPlane?.spec.etcdClusterTemplate ? controlPlane : after.etcdCluster;
  const [owner, { created }] = dedicated ? [dedicated, machines.etcd] : [controlPlane, machines.controlPlane];
  return owner && created > 0 ? flagProblems(etcdSettingsOf(owner, managedControlPlane(live))) : [];
}

/** What the plan takes for granted, beyond what every plan does. */
export function assumptions(after: After, state: State, trusted: string[]): string[] {
  const { cluster, controlPlane, etcdCluster } = after;
  const down = state.servers.filter(({ outage, flaw }) => outage ?? flaw).map(({ machine }) => machine);
  const later = [etcdCluster, controlPlane].filter((owner) => Date.parse(owner?.spec.rollout?.after ?? '') > state.now);
  const silent = etcdCluster?.status?.unacknowledgedMachines?.filter((name) => !down.includes(name)) ?? [];
  const notes = [
    down.length > 0 && `What is down stays down: ${down.join(', ')}.`,
    silent.length > 0 && `These machines acknowledge etcd's present endpoints: ${silent.join(', ')}.`,
    etcdCluster?.spec.adopt !== undefined &&
      etcdCluster.spec.endpointMode === 'Stable' &&
      "The adopted members' certificates are valid for 127.0.0.1.",
    state.provider.balancerDown === true && "The workload's API stays out of reach.",
    state.provider.privateNetwork !== undefined && "Quorate goes on reaching etcd's members only through the API.",
    trusted.length > 0 && `These Secrets exist and are right: ${trusted.join(', ')}.`,
    cluster &&
      !cluster.status?.initialization?.infrastructureProvisioned &&
      "The Cluster's infrastructure gets provisioned. Its failure domains are not known yet.",
    hasUnmanagedEtcd(controlPlane) && 'The etcd that Quorate does not manage answers at each of its endpoints.',
    after.maintenance &&
      !after.maintenance.status &&
      'Each control-plane machine runs a healthy etcd member, which Quorate can reach.',
    isKubeadm(controlPlane) &&
      "The KubeadmControlPlane's controller adds a machine before it deletes one, oldest first, and broken ones get deleted.",
    ...later.map((owner) => `The ${owner?.kind}'s rollout after ${owner?.spec.rollout?.after} comes later.`),
  ];
  return notes.filter((note) => typeof note === 'string');
}

/** The model has no worker nodes and no Pods, so a rotation never waits for them there. */
export function workLeftToPerson(live: Live, { controlPlane }: After): string[] {
  const requests = managedControlPlane({ controlPlane })?.spec.rotation;
  const waits = (key: 'ca' | 'sa'): RotationPhase[] => {
    const { phase, generation = 0 } = rotationStatusesOf(live).find((each) => each.key === key) ?? {};
    const hasNewSigned = phase === 'SignWithNew' || phase === 'SignWithOld';
    if ((requests?.[key]?.generation ?? 0) <= generation) return hasNewSigned ? ['SignWithOld'] : [];
    return key === 'ca' && phase !== 'SignWithNew' ? ['TrustBoth', 'SignWithNew'] : ['SignWithNew'];
  };
  const tasks = { ca: 'replace the worker nodes', sa: 'restart the Pods and create token Secrets again' };
  return (['ca', 'sa'] as const)
    .filter((key) => hasServed(live) && waits(key).length > 0)
    .map((key) => `You ${tasks[key]} at the end of ${waits(key).join(' and of ')}, for ${KEY_TITLES[key]}.`);
}

/** The problems that status reports now, and that the model doesn't end with. The model may just not see them. */
export function problemsAssumedToEnd({ etcdCluster, controlPlane, maintenance }: Live, ending: Ending): string[] {
  const owners = [etcdCluster, maintenance ?? controlPlane].filter((owner) => owner !== undefined);
  const foreseen = ending.kind === 'waiting' ? ending.waits.map(({ reason }) => reason) : [];
  return [
    ...waitsOf(owners).filter(({ needs, reason }) => needs === 'person' && !foreseen.includes(reason)),
    ...warningsOf(owners).filter(({ condition }) => ['BackupsHealthy', 'SpaceAvailable'].includes(condition)),
  ].map(({ kind, reason, message }) => `This problem of the ${kind} is fixed first. ${reason}: ${message}`);
}
