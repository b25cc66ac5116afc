import { kubeadmConfigIn, settingsIn } from '../../model/boot.ts';
import { memberOn, serves } from '../../model/etcd.ts';
import { all } from '../../model/objects.ts';
import { endpointAt, type State } from '../../model/state.ts';
import { isApiUp, storageOf } from '../../model/workload.ts';
import { ANNOTATION, LABEL } from '../../../lib/api/names.ts';
import { findCondition, isDeleting } from '../../../lib/kube/objects.ts';
import * as truth from '../cluster/queries.ts';

/** Invariant 9: what it means to have reached the spec, and when that can't be expected. */

/** The first way in which the cluster differs from its spec. */
export function shortfall(simulation): string | undefined {
  const { state } = simulation;
  if (truth.isTearingDown(state)) return leftOver(state);
  for (const role of truth.ROLES) {
    const problem = truth.objectOf(state, role) && (machineShortfall(state, role) ?? reportShortfall(state, role));
    if (problem) return problem;
  }
  return memberShortfall(simulation) ?? careShortfall(simulation);
}

function careShortfall(simulation): string | undefined {
  const { state } = simulation;
  const ENDINGS = ['Verified', 'Failed', 'Completed', 'Refused'];
  const open = [...all(state, { kind: 'EtcdBackup' }), ...all(state, { kind: 'EtcdRestore' })].find(
    ({ status }) => !ENDINGS.includes(status?.phase),
  );
  if (open) return `${open.kind} ${open.metadata.name} is ${open.status?.phase}`;
  if (truth.restoreIn(state)) return 'the restore has not ended';
  if (simulation.defragmenting) return 'a member is being defragmented';
  const [alarm] = truth.etcdOf(simulation).alarms ?? [];
  return alarm && `${alarm.type} is raised`;
}

/** Why no operator could get there. */
export function excuse(simulation): string | undefined {
  const { state, memory } = simulation;
  if (truth.isTearingDown(state)) return undefined;
  const { reason } = findCondition(truth.objectOf(state, 'etcd'), 'Settled') ?? {};
  if (reason === 'RestoreBlocked') return 'a restore waits for a person';
  const stacked = !truth.objectOf(state, 'etcd');
  const holders = truth.serversOf(state, stacked ? 'cp' : 'etcd');
  const seen = memory.used !== undefined || holders.some((server) => server.member && server.booted);
  if (seen && truth.hasLostQuorum(simulation)) return 'quorum is lost';
  // A stacked machine can only join, and a join goes through an API server.
  if (stacked && seen && !isApiUp(state)) return 'no stacked API server is left';
  const stranded = truth.hasKubeadm(state) && kubeadmConfigIn(state) !== undefined && !isApiUp(state);
  return stranded ? 'a KubeadmControlPlane has no API server left' : undefined;
}

function leftOver(state: State): string | undefined {
  const kept = ['CustomResourceDefinition', 'ModelMachineTemplate', 'EtcdBackup', 'EtcdRestore'];
  const [object] = Object.entries(state.management).flatMap(([kind, objects]) => (kept.includes(kind) ? [] : objects));
  // One that Quorate had not yet tied to its Cluster is still its author's.
  if (object && (object.kind !== 'EtcdCluster' || object.metadata.ownerReferences))
    return `${object.kind} ${object.metadata.name} is left`;
  return state.servers[0] && `the server of ${state.servers[0].machine} is left`;
}

function machineShortfall(state: State, role: truth.Role): string | undefined {
  const spec = truth.wantedSpec(state, role);
  if (spec.version !== truth.objectOf(state, role).spec.version) return 'the EtcdCluster lags its template';
  const [machines, servers] = [truth.machinesOf(state, role), truth.serversOf(state, role)];
  if (machines.length !== spec.replicas || servers.length !== spec.replicas) {
    return `${role} has ${machines.length} Machines and ${servers.length} servers, for ${spec.replicas} replicas`;
  }
  const leaving = machines.find(
    (machine) => isDeleting(machine) || LABEL.retiring in machine.metadata.labels || truth.isCondemned(machine, spec),
  );
  if (leaving) return `${leaving.metadata.name} should have gone`;
  const unmarked = machines.find((machine) => findCondition(machine, 'UpToDate')?.status !== 'True');
  if (unmarked && (role === 'etcd' || !truth.hasKubeadm(state)))
    return `${unmarked.metadata.name} is not marked as up to date`;
  for (const server of servers) {
    // A KubeadmControlPlane goes by its Machine's version. A server that runs another was counted when it booted.
    const byMachine = role === 'cp' && truth.hasKubeadm(state);
    const { version } = byMachine ? truth.machineNamed(state, server.machine).spec : server;
    if (truth.isOutdated(state, { ...server, version })) return `${server.machine} is outdated`;
    const works = serves(role === 'etcd' ? memberOn(state, server) : storageOf(state, server));
    if (!works || server.outage) return `${server.machine} does not serve`;
  }
  return undefined;
}

function reportShortfall(state: State, role: truth.Role): string | undefined {
  const owner = truth.objectOf(state, role);
  const mark = [ANNOTATION.upgrading, ANNOTATION.upgradeComplete, ANNOTATION.paused].find((name) =>
    truth.annotationOf(owner, name),
  );
  if (mark) return `the ${owner.kind} still has ${mark}`;
  const settled = findCondition(
    owner,
    owner.kind === 'KubeadmControlPlane' ? 'ExternalEtcdEndpointsAvailable' : 'Settled',
  );
  if (settled?.status === 'True' && settled.observedGeneration === owner.metadata.generation) return undefined;
  return `the ${owner.kind} is not Settled`;
}

function memberShortfall(simulation): string | undefined {
  const { state } = simulation;
  const managed = truth.objectOf(state, 'etcd') !== undefined;
  const endpointsOf = (items) =>
    items
      .map(({ address }) => endpointAt(address))
      .sort()
      .join();
  const members = endpointsOf(truth.etcdOf(simulation)?.members ?? []);
  if (members !== endpointsOf(truth.serversOf(state, managed ? 'etcd' : 'cp'))) return `the members are ${members}`;
  const { status } = truth.objectOf(state, managed ? 'etcd' : 'cp');
  const idsOf = (items) =>
    items
      .map(({ id }) => id)
      .sort()
      .join();
  const reported = idsOf(status.members ?? status.etcdMembers ?? []);
  if (reported !== idsOf(truth.etcdOf(simulation).members)) return `status has the member IDs ${reported}`;
  const configured = settingsIn(kubeadmConfigIn(state));
  if (configured.version !== truth.objectOf(state, 'cp').spec.version) return 'kubeadm-config has another version';
  const lists = [
    truth.recordedEndpoints(state),
    truth.reportedEndpoints(state),
    truth.specEndpoints(state),
    configured.endpoints,
    ...truth.serversOf(state, 'cp').map((server) => server.endpoints),
  ];
  const wrong = lists.find((list) => list.join() !== (managed ? members : ''));
  return wrong && `[${wrong.join()}] is in use, and the members are ${members}`;
}
