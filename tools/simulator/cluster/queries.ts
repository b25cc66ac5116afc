import assert from 'node:assert/strict';
import { CLUSTERS, MACHINES, type Cluster, type Machine } from '../../../lib/api/cluster-api.ts';
import { CONTROL_PLANES, type ControlPlane } from '../../../lib/api/control-plane.ts';
import { ETCD_CLUSTERS, type EtcdCluster } from '../../../lib/api/etcd-cluster.ts';
import { ETCD_MAINTENANCES, type EtcdMaintenance } from '../../../lib/api/etcd-maintenance.ts';
import { KUBEADM_CONTROL_PLANES } from '../../../lib/api/kubeadm-control-plane.ts';
import { ANNOTATION, LABEL, secretName, type SecretPurpose } from '../../../lib/api/names.ts';
import { hasAnnotation, isDeleting, type KubeObject, type ObjectMeta, type Secret } from '../../../lib/kube/objects.ts';
import { SECRETS } from '../../../lib/kube/resources.ts';
import { plainNames } from './plain-names.ts';
import { hasQuorum, memberOn, reach, serves } from '../../model/etcd.ts';
import { controlPlaneIn } from '../../model/machine-controller.ts';
import { all, find } from '../../model/objects.ts';
import { showsAddress } from '../../model/provisioning.ts';
import { etcdUrlsOf, type Etcd, type Server, type State } from '../../model/state.ts';
import { isListening } from '../../model/workload.ts';
import { KEY } from './manifests.ts';

/** Questions about the model's state. Nothing here uses `observe` or `decide`, because those are under test. */

export const ROLES = ['etcd', 'cp'] as const;
export type Role = (typeof ROLES)[number];

export const KINDS = { etcd: ETCD_CLUSTERS, cp: CONTROL_PLANES, cluster: CLUSTERS };

interface ObjectByRole {
  etcd: EtcdCluster;
  cp: ControlPlane;
  cluster: Cluster;
}

/** The fields that an EtcdCluster's spec and a ControlPlane's have in common. */
type PoolSpec = Pick<
  (EtcdCluster | ControlPlane)['spec'],
  'version' | 'replicas' | 'machineTemplate' | 'rollout' | 'maintenanceWindow'
>;

/** Fails the run if the value is missing, so that no check passes because it found nothing to check. */
export function present<T>(value: T | undefined, what: string): T {
  assert(value !== undefined, `${what} is missing`);
  return value;
}

export function objectOf<R extends keyof ObjectByRole>(state: State, role: R): ObjectByRole[R] | undefined {
  const object = role === 'cp' ? controlPlaneIn(state) : all<KubeObject>(state, KINDS[role])[0];
  return object as ObjectByRole[R] | undefined;
}

/** The role of the machines that run etcd's members. */
export const memberRole = (state: State): Role => (objectOf(state, 'etcd') ? 'etcd' : 'cp');
export const hasKubeadm = (state: State): boolean => objectOf(state, 'cp')?.kind === KUBEADM_CONTROL_PLANES.kind;

export const maintenanceIn = (state: State): EtcdMaintenance | undefined => all(state, ETCD_MAINTENANCES)[0];

/** The object that has Quorate's status for this role. */
export const reporterOf = (state: State, role: Role): EtcdCluster | ControlPlane | EtcdMaintenance | undefined =>
  (role === 'cp' && hasKubeadm(state) && maintenanceIn(state)) || objectOf(state, role);

/** The spec as a person last wrote it. An embedded EtcdCluster's own spec may lag behind its template. */
export function wantedSpec(state: State, role: Role): PoolSpec | undefined {
  // The simulator's templates always have a `machineTemplate`.
  const template = objectOf(state, 'cp')?.spec.etcdClusterTemplate?.spec as PoolSpec | undefined;
  return (role === 'etcd' && template) || objectOf(state, role)?.spec;
}

export const annotationOf = (object: KubeObject | undefined, name: string): string | undefined =>
  object?.metadata.annotations?.[name];
export const secretFor = (state: State, purpose: SecretPurpose): Secret | undefined =>
  find(state, SECRETS, secretName(KEY.name, purpose));
export const machineNamed = (state: State, name: string): Machine | undefined => find(state, MACHINES, name);
export const machineOf = (state: State, { machine }: Server): Machine => present(machineNamed(state, machine), machine);

/** The name that scenarios use: `etcd-2` for `demo-3fa9c1d2-etcd-2`. */
export const shortName = (name: string): string => plainNames(name).replace(`${KEY.name}-`, '');

export function roleOf({ labels = {}, ownerReferences }: Omit<ObjectMeta, 'name'>): Role | undefined {
  const owner = ownerReferences?.[0]?.kind;
  if (owner === ETCD_CLUSTERS.kind) return 'etcd';
  if (owner === CONTROL_PLANES.kind) return 'cp';
  return LABEL.etcdCluster in labels ? 'etcd' : LABEL.controlPlane in labels ? 'cp' : undefined;
}

export const serversOf = (state: State, role: Role): Server[] => state.servers.filter((server) => server.role === role);
export const machinesOf = (state: State, role: Role): Machine[] =>
  all(state, MACHINES).filter(({ metadata }) => roleOf(metadata) === role);

export const reportedEndpoints = (state: State): string[] => objectOf(state, 'etcd')?.status?.endpoints ?? [];
export const specEndpoints = (state: State): string[] =>
  objectOf(state, 'cp')?.spec.kubeadmConfigSpec?.clusterConfiguration?.etcd?.external?.endpoints ?? [];
export const listedEndpoints = (machine: Machine): string[] =>
  annotationOf(machine, ANNOTATION.etcdEndpoints)?.split(',') ?? [];

export function isTearingDown(state: State): boolean {
  const cluster = objectOf(state, 'cluster');
  return !cluster || isDeleting(cluster);
}

/** A state, and the ID of the etcd cluster that has been in use, if any has. */
export interface StateInUse {
  state: State;
  memory: { used?: string };
}

export const hasServer = (state: State, { id }: Etcd): boolean =>
  state.servers.some((server) => server.member?.cluster === id);

/** The etcd that holds the cluster's data: the one that has been used, or else the latest that still has a server. */
export function etcdOf({ state, memory: { used } }: StateInUse): Etcd | undefined {
  return used ? state.etcds.find(({ id }) => id === used) : state.etcds.findLast((etcd) => hasServer(state, etcd));
}

export function hasLostQuorum(simulation: StateInUse): boolean {
  const etcd = etcdOf(simulation);
  return etcd !== undefined && !hasQuorum(simulation.state, etcd);
}

/** Its Machine is deleted and has lost Quorate's hook, so Quorate can no longer keep it from being destroyed. */
export function isReleased(state: State, server: Server): boolean {
  const machine = machineOf(state, server);
  return isDeleting(machine) && !hasAnnotation(machine, ANNOTATION.memberHook);
}

export function isOutdated(state: State, { role, version, template }: Server): boolean {
  const spec = objectOf(state, role)?.spec;
  return !spec || version !== spec.version || template !== spec.machineTemplate.spec.infrastructureRef.name;
}

/** A person has marked it for remediation, or has asked for a rollout since it was created. */
export const isReplacementRequested = (machine: Machine, spec: PoolSpec | undefined): boolean =>
  hasAnnotation(machine, ANNOTATION.remediateMachine) ||
  Date.parse(machine.metadata.creationTimestamp ?? '') + 1000 <= Date.parse(spec?.rollout?.after ?? '');

/** The server works, its Machine shows that, and there is no reason to replace it. */
export function willStay(state: State, server: Server): boolean {
  const machine = machineNamed(state, server.machine);
  const isUp =
    !server.outage && machine && showsAddress(state, machine) && (server.role === 'etcd' || machine.status?.nodeRef);
  if (!isUp || isDeleting(machine) || isOutdated(state, server)) return false;
  const isMarked = hasAnnotation(machine, ANNOTATION.deleteMachine);
  return !isMarked && !isReplacementRequested(machine, objectOf(state, server.role)?.spec);
}

export function isLeader(state: State, server: Server): boolean {
  const contact = memberOn(state, server);
  return contact !== undefined && contact.etcd.leader === contact.self.id;
}

/** The etcd clusters that a running API server could answer from. */
export function servingEtcds(state: State): Etcd[] {
  const contacts = state.servers
    .filter(isListening)
    .flatMap((server) =>
      server.endpoints?.length
        ? etcdUrlsOf(server).map((endpoint) => reach(state, endpoint))
        : [memberOn(state, server)],
    );
  return [...new Set(contacts.filter(serves).map(({ etcd }) => etcd))];
}

/**
 * `target` is `leader`, a name such as `etcd-2`, or a position such as `etcd:2`: the third server that runs etcd, be it
 * stacked or not. Positions wrap around, and negative ones count from the end.
 */
export function serverFor(state: State, target: string): Server | undefined {
  if (target === 'leader') return state.servers.find((server) => isLeader(state, server));
  const [, role, index] = /^(etcd|cp):(-?\d+)$/.exec(target) ?? [];
  if (index === undefined) return state.servers.find(({ machine }) => shortName(machine) === target);
  const servers = serversOf(state, role === 'etcd' ? memberRole(state) : 'cp');
  return servers.at(Number(index) % servers.length);
}
