import { ETCD_BACKUPS, type EtcdBackup } from '../../../lib/api/etcd-backup.ts';
import { ETCD_CLUSTERS } from '../../../lib/api/etcd-cluster.ts';
import { ETCD_MAINTENANCES } from '../../../lib/api/etcd-maintenance.ts';
import { ETCD_RESTORES, type RestorePhase } from '../../../lib/api/etcd-restore.ts';
import { ANNOTATION, LABEL } from '../../../lib/api/names.ts';
import { ROLLOUT_POLICIES } from '../../../lib/api/rollout-policy.ts';
import { STABLE_ENDPOINTS } from '../../../lib/etcd/member-list.ts';
import { findCondition, isDeleting } from '../../../lib/kube/objects.ts';
import { CRDS } from '../../../lib/kube/resources.ts';
import { kubeadmConfigIn, settingsIn } from '../../model/boot.ts';
import { memberOn, serves } from '../../model/etcd.ts';
import { hasStackedKubeadm } from '../../model/kubeadm-stacked-etcd.ts';
import { all } from '../../model/objects.ts';
import { endpointAt, type State } from '../../model/state.ts';
import { isApiUp, etcdBehind } from '../../model/workload.ts';
import { TEMPLATES } from '../cluster/manifests.ts';
import * as query from '../cluster/queries.ts';
import { recordedEndpoints, restoreIn } from '../cluster/record.ts';
import { inForwarders } from './forwarders.ts';
import { traceOfMaintenance } from './kubeadm.ts';
import { unfinishedRotation } from './trust.ts';

/** Invariant 9: what it means to have reached the spec, and when no operator could reach it. */

type Phase = RestorePhase | NonNullable<EtcdBackup['status']>['phase'];

const FINAL_PHASES: Phase[] = ['Verified', 'Failed', 'Completed', 'Refused'];
const KEPT_KINDS = [CRDS, TEMPLATES, ETCD_BACKUPS, ETCD_RESTORES, ROLLOUT_POLICIES].map(({ kind }) => kind);

/** The first way in which the cluster differs from its spec. */
export function differenceFromSpec(simulation: query.StateInUse & { defragmenting?: object }): string | undefined {
  const { state } = simulation;
  if (query.isTearingDown(state)) return leftOver(state);
  if (hasStackedKubeadm(state) && !query.maintenanceIn(state))
    return inMachines(state, 'cp') ?? traceOfMaintenance(state);
  for (const role of query.ROLES) {
    const difference = query.objectOf(state, role) && (inMachines(state, role) ?? inStatus(state, role));
    if (difference) return difference;
  }
  return (
    inMembers(simulation) ??
    inData(simulation) ??
    unfinishedRotation(state, simulation.memory) ??
    (simulation.defragmenting && 'a member is being defragmented')
  );
}

const isFailedImport = ({ spec, status }: EtcdBackup): boolean =>
  spec.stored !== undefined && status?.phase === 'Failed' && status.message === 'the storage does not answer';

export function whyCannotConverge(simulation: query.StateInUse): string | undefined {
  const { state, memory } = simulation;
  if (query.isTearingDown(state)) return undefined;
  const { reason, message } = findCondition(query.objectOf(state, 'etcd'), 'Settled') ?? {};
  if (message?.includes('Delete the Cluster, and create it anew'))
    return 'the first member of a private cluster was lost before Quorate reached it';
  if (reason === 'RestoreBlocked') return 'a restore waits for a person';
  if (all(state, ETCD_BACKUPS).some(isFailedImport) && memory.used === undefined)
    return 'the backup to start from has failed, and waits for a retry';
  const isUndone = (each: query.Role): boolean =>
    findCondition(query.objectOf(state, each), 'Settled')?.reason === 'UpgradeUndone';
  if (query.ROLES.some(isUndone)) return 'an undone upgrade waits for a person';
  const role = query.memberRole(state);
  if (role === 'cp' && findCondition(query.reporterOf(state, 'cp'), 'Settled')?.reason === 'RestoreBlocked')
    return 'a restore waits for a person';
  // A stacked restore needs nothing of the etcd that it replaces.
  const restore = restoreIn(state);
  if (role === 'cp' && restore && restore.replaces.clusterId === memory.used) return undefined;
  const hasRun = memory.used !== undefined || query.serversOf(state, role).some((each) => each.member && each.booted);
  if (hasRun && query.hasLostQuorum(simulation)) return 'quorum is lost';
  // Forwarders learn a member's new address from etcd, so nothing leads to it any more.
  const voters = query.etcdOf(simulation)?.members.filter(({ learner }) => !learner) ?? [];
  const haveAllMoved = voters.length > 0 && voters.every(({ formerAddress }) => formerAddress !== undefined);
  if (haveAllMoved && state.provider.privateNetwork && !isApiUp(state))
    return 'every voter on a private network has changed its address';
  // A new stacked machine can only join, and a join goes through an API server.
  if (role === 'cp' && hasRun && !isApiUp(state)) return 'no stacked API server is left';
  // Nothing but its own controller replaces the machines of a KubeadmControlPlane with stacked etcd.
  const isLeftAlone = hasStackedKubeadm(state) && !query.annotationOf(query.objectOf(state, 'cp'), ANNOTATION.paused);
  if (isLeftAlone && inMachines(state, 'cp')) return "a KubeadmControlPlane can't finish its own work";
  // In a restore, and once all its Machines are deleted, it is for Quorate to start one.
  const hasOwnMachines = !restore && query.machinesOf(state, 'cp').some((machine) => !isDeleting(machine));
  const isStuck = query.hasKubeadm(state) && hasOwnMachines && kubeadmConfigIn(state) !== undefined && !isApiUp(state);
  return isStuck ? 'a KubeadmControlPlane has no API server left' : undefined;
}

function leftOver(state: State): string | undefined {
  const object = Object.values(state.management)
    .flat()
    .find(({ kind }) => !KEPT_KINDS.includes(kind));
  // An object that Quorate had not yet given an owner still belongs to the person who created it.
  if (
    object &&
    (![ETCD_CLUSTERS.kind, ETCD_MAINTENANCES.kind].includes(object.kind) || object.metadata.ownerReferences)
  )
    return `${object.kind} ${object.metadata.name} is left`;
  return state.servers[0] && `the server of ${state.servers[0].machine} is left`;
}

function inMachines(state: State, role: query.Role): string | undefined {
  const spec = query.present(query.wantedSpec(state, role), `the ${role} spec`);
  if (spec.version !== query.objectOf(state, role)?.spec.version) return 'the EtcdCluster lags its template';
  const [machines, servers] = [query.machinesOf(state, role), query.serversOf(state, role)];
  if (machines.length !== spec.replicas || servers.length !== spec.replicas) {
    return `${role} has ${machines.length} Machines and ${servers.length} servers, for ${spec.replicas} replicas`;
  }
  const leaving = machines.find(
    (machine) =>
      isDeleting(machine) ||
      machine.metadata.labels?.[LABEL.retiring] !== undefined ||
      query.isReplacementRequested(machine, spec),
  );
  if (leaving) return `${leaving.metadata.name} should have gone`;
  const underKubeadm = role === 'cp' && query.hasKubeadm(state);
  const unmarked = machines.find((machine) => findCondition(machine, 'UpToDate')?.status !== 'True');
  if (unmarked && !underKubeadm) return `${unmarked.metadata.name} is not marked as up to date`;
  for (const server of servers) {
    // A KubeadmControlPlane goes by its Machine's version. A server that runs another was reported when it booted.
    const { version } = underKubeadm ? query.machineOf(state, server).spec : server;
    if (query.isOutdated(state, { ...server, version })) return `${server.machine} is outdated`;
    const works = serves(role === 'etcd' ? memberOn(state, server) : etcdBehind(state, server));
    if (!works || server.outage) return `${server.machine} does not serve`;
  }
  return undefined;
}

function inStatus(state: State, role: query.Role): string | undefined {
  const owner = query.present(query.objectOf(state, role), `the ${role} object`);
  const annotation = [ANNOTATION.upgrading, ANNOTATION.upgradeComplete, ANNOTATION.paused].find((name) =>
    query.annotationOf(owner, name),
  );
  if (annotation) return `the ${owner.kind} still has ${annotation}`;
  const reporter = query.reporterOf(state, role) ?? owner;
  const isHandshakeOnly = role === 'cp' && query.hasKubeadm(state) && reporter === owner;
  const settled = findCondition(reporter, isHandshakeOnly ? 'ExternalEtcdEndpointsAvailable' : 'Settled');
  if (isDeleting(reporter)) return `the ${reporter.kind} is still being deleted`;
  if (settled?.status === 'True' && settled.observedGeneration === reporter.metadata.generation) return undefined;
  return `the ${reporter.kind} is not Settled`;
}

const idsOf = (items: readonly { id: string }[] = []): string =>
  items
    .map(({ id }) => id)
    .sort()
    .join();
const endpointsOf = (items: readonly { address: string }[] = []): string =>
  items
    .map(({ address }) => endpointAt(address))
    .sort()
    .join();

function inMembers(simulation: query.StateInUse): string | undefined {
  const { state } = simulation;
  const [etcdCluster, controlPlane] = [query.objectOf(state, 'etcd'), query.objectOf(state, 'cp')];
  const members = query.etcdOf(simulation)?.members;
  const endpoints = endpointsOf(members);
  if (endpoints !== endpointsOf(query.serversOf(state, query.memberRole(state)))) return `the members are ${endpoints}`;
  const reported = idsOf(
    (etcdCluster ?? query.maintenanceIn(state))?.status?.members ?? controlPlane?.status?.etcdMembers,
  );
  if (reported !== idsOf(members)) return `status has the member IDs ${reported}`;
  const configured = settingsIn(query.present(kubeadmConfigIn(state), 'kubeadm-config'));
  // A KubeadmControlPlane's controller misses a return to the earlier version. Quorate sets it only after a restore.
  const isQuorates = !query.hasKubeadm(state) || query.etcdOf(simulation)?.restoredFrom !== undefined;
  if (isQuorates && configured.version !== controlPlane?.spec.version) return 'kubeadm-config has another version';
  const published = [recordedEndpoints(state), query.reportedEndpoints(state)];
  const given = [
    query.specEndpoints(state),
    configured.endpoints,
    ...query.serversOf(state, 'cp').map((server) => server.endpoints ?? []),
  ];
  const isStable = etcdCluster?.spec.endpointMode === 'Stable';
  const direct = etcdCluster ? endpoints : '';
  const wrong =
    published.find((list) => list.join() !== direct) ??
    given.find((list) => list.join() !== (isStable ? STABLE_ENDPOINTS.join() : direct));
  if (wrong) return `[${wrong.join()}] is in use, and the members are ${endpoints}`;
  return isStable ? inForwarders(state, query.present(query.etcdOf(simulation), 'etcd'), endpoints) : undefined;
}

function inData(simulation: query.StateInUse): string | undefined {
  const { state } = simulation;
  const requests = [...all(state, ETCD_BACKUPS), ...all(state, ETCD_RESTORES)];
  const open = requests.find(({ status }) => !FINAL_PHASES.includes(status?.phase));
  if (open) return `${open.kind} ${open.metadata.name} is ${open.status?.phase}`;
  if (restoreIn(state)) return 'the restore has not ended';
  const [alarm] = query.etcdOf(simulation)?.alarms ?? [];
  return alarm && `${alarm.type} is raised`;
}
