import { hasQuorum, memberOn, reach, serves } from '../../model/etcd.ts';
import { controlPlaneIn } from '../../model/machine-controller.ts';
import { all, find } from '../../model/objects.ts';
import type { State } from '../../model/state.ts';
import { isListening } from '../../model/workload.ts';
import { CLUSTERS, MACHINES } from '../../../lib/api/cluster-api.ts';
import { CONTROL_PLANES } from '../../../lib/api/control-plane.ts';
import { ETCD_CLUSTERS } from '../../../lib/api/etcd-cluster.ts';
import { ANNOTATION, LABEL, recordName } from '../../../lib/api/names.ts';
import { RECORD_KEY } from '../../../lib/api/record.ts';
import { isDeleting } from '../../../lib/kube/objects.ts';
import { CONFIG_MAPS } from '../../../lib/kube/resources.ts';
import { memoizeByIdentity } from '../../../lib/cache/memoize.ts';
import { plainNames } from '../../../test/support/objects/machine-names.ts';
import { KEY } from './manifests.ts';

/** Questions about the model's state. Nothing here uses `observe` or `decide`, which are what is being judged. */

export type Role = 'etcd' | 'cp';
export const ROLES: Role[] = ['etcd', 'cp'];
export const KINDS = { etcd: ETCD_CLUSTERS, cp: CONTROL_PLANES, cluster: CLUSTERS };

export const objectOf = (state: State, role: Role | 'cluster') =>
  role === 'cp' ? controlPlaneIn(state) : all(state, KINDS[role])[0];
export const hasKubeadm = (state: State) => objectOf(state, 'cp')?.kind === 'KubeadmControlPlane';
/** As a person last wrote it. */
export const wantedSpec = (state: State, role: Role) =>
  (role === 'etcd' && objectOf(state, 'cp')?.spec.etcdClusterTemplate?.spec) || objectOf(state, role)?.spec;
export const annotationOf = (object, name: string) => object?.metadata.annotations?.[name];
export const machineNamed = (state: State, name?: string) => find(state, MACHINES, name ?? '');
/** As scenarios name it: `etcd-2` for `demo-3fa9c1d2-etcd-2`. */
export const shortName = (name: string) => plainNames(name).replace(`${KEY.name}-`, '');
export const serversOf = (state: State, role: Role) => state.servers.filter((server) => server.role === role);

export function roleOf({ metadata: { labels = {}, ownerReferences = [] } }): Role | undefined {
  const owner = { EtcdCluster: 'etcd', ControlPlane: 'cp' }[ownerReferences[0]?.kind];
  if (owner) return owner;
  return LABEL.etcdCluster in labels ? 'etcd' : LABEL.controlPlane in labels ? 'cp' : undefined;
}

export const machinesOf = (state: State, role: Role) => all(state, MACHINES).filter((each) => roleOf(each) === role);

export const parseRecord = memoizeByIdentity((data: object) => JSON.parse(data[RECORD_KEY]));

export function recordIn(state: State) {
  const data = find(state, CONFIG_MAPS, recordName(KEY.name))?.data;
  return data && parseRecord(data);
}

export const recordedEndpoints = (state: State): string[] => recordIn(state)?.etcd.endpoints ?? [];
export const reportedEndpoints = (state: State): string[] => objectOf(state, 'etcd')?.status?.endpoints ?? [];
export const specEndpoints = (state: State): string[] =>
  objectOf(state, 'cp')?.spec.kubeadmConfigSpec?.clusterConfiguration?.etcd?.external?.endpoints ?? [];
export const listedEndpoints = (machine): string[] => annotationOf(machine, ANNOTATION.etcdEndpoints)?.split(',') ?? [];

export function isTearingDown(state: State): boolean {
  const cluster = objectOf(state, 'cluster');
  return !cluster || isDeleting(cluster);
}

/** The etcd that holds the cluster's data: the one that has been used, else the latest that still has a server. */
export function etcdOf({ state, memory }) {
  const hasServer = ({ id }) => state.servers.some((server) => server.member?.cluster === id);
  return memory.used ? state.etcds.find(({ id }) => id === memory.used) : state.etcds.findLast(hasServer);
}

export function hasLostQuorum(simulation): boolean {
  const etcd = etcdOf(simulation);
  return etcd !== undefined && !hasQuorum(simulation.state, etcd);
}

/** Nothing can keep it from being destroyed any more. */
export function isReleased(state: State, server): boolean {
  const machine = machineNamed(state, server.machine);
  return isDeleting(machine) && annotationOf(machine, ANNOTATION.memberHook) === undefined;
}

export function isOutdated(state: State, server): boolean {
  const spec = objectOf(state, server.role)?.spec;
  return server.version !== spec?.version || server.template !== spec.machineTemplate.spec.infrastructureRef.name;
}

/** A person has asked for its replacement. */
export const isCondemned = (machine, spec): boolean =>
  ANNOTATION.remediateMachine in machine.metadata.annotations ||
  Date.parse(machine.metadata.creationTimestamp) + 1000 <= Date.parse(spec.rollout?.after);

/** It is in good order, is seen to be, and nothing speaks for replacing it. */
export function willStay(state: State, server): boolean {
  const machine = machineNamed(state, server.machine);
  const isUp = !server.outage && machine?.status?.addresses && (server.role === 'etcd' || machine.status.nodeRef);
  if (!isUp || isDeleting(machine) || isOutdated(state, server)) return false;
  const isPicked = ANNOTATION.deleteMachine in machine.metadata.annotations;
  return !isPicked && !isCondemned(machine, objectOf(state, server.role).spec);
}

export function isLeader(state: State, server): boolean {
  const contact = memberOn(state, server);
  return contact !== undefined && contact.etcd.leader === contact.self.id;
}

export function restoreIn(state: State) {
  const copy = annotationOf(objectOf(state, 'etcd'), ANNOTATION.restore);
  return recordIn(state)?.etcd.restore ?? (copy && JSON.parse(copy));
}

/** The etcd clusters that an API server which is up could answer from. */
export function servingEtcds(state: State) {
  const contacts = state.servers
    .filter(isListening)
    .flatMap(({ endpoints = [] }) => endpoints.map((endpoint) => reach(state, endpoint)));
  return [...new Set(contacts.filter(serves).map(({ etcd }) => etcd))];
}

/** Quorate takes the hook off before it destroys a machine, so one that is deleted and still has it is not its doing. */
export function deletedByOthers(state: State, known: string[] = []): string[] {
  const held = machinesOf(state, 'etcd').filter(
    (each) => isDeleting(each) && annotationOf(each, ANNOTATION.memberHook) !== undefined,
  );
  return [...new Set([...known, ...held.map(({ metadata }) => metadata.name)])];
}

/** `leader`, a name such as `etcd-2`, or `etcd:2` for the third server of that role, counting round and round. */
export function serverFor(state: State, target: string) {
  if (target === 'leader') return state.servers.find((server) => isLeader(state, server));
  const [role, index] = target.split(':');
  if (index === undefined) return state.servers.find(({ machine }) => shortName(machine) === target);
  const servers = serversOf(state, objectOf(state, 'etcd') ? role : 'cp');
  return servers.at(Number(index) % servers.length);
}
