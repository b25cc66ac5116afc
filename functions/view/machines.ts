import { UP_TO_DATE, type Machine } from '../../lib/api/cluster-api.ts';
import type { EtcdCluster, MemberStatus } from '../../lib/api/etcd-cluster.ts';
import { etcdEndpointsOf, etcdModeOf, isKubeadm, type AnyControlPlane } from '../../lib/api/kubeadm-control-plane.ts';
import { ANNOTATION } from '../../lib/api/names.ts';
import { normalizeEndpoint, normalizeEndpoints } from '../../lib/etcd/endpoints.ts';
import { findCondition, isDeleting } from '../../lib/kube/objects.ts';
import { hasForwarder } from '../model/forwarders.ts';
import type { ApiServerView, MachineView, MemberView } from './cluster-view.ts';

const isOutdated = (machine: Machine | undefined): boolean => findCondition(machine, UP_TO_DATE)?.status === 'False';

function machineView(machine: Machine): MachineView {
  const { metadata, spec } = machine;
  return { name: metadata.name, phase: phaseOf(machine), zone: spec.failureDomain, outdated: isOutdated(machine) };
}

function phaseOf(machine: Machine): MachineView['phase'] {
  if (isDeleting(machine)) return 'Deleting';
  if (!machine.status?.nodeRef) return 'Starting';
  return (findCondition(machine, 'Ready')?.status ?? 'True') === 'True' ? 'Ready' : 'Unready';
}

/** A Machine that is not in the member list has yet to join, unless it has been healthy before. */
export function etcdMachineView(machine: Machine, etcd: EtcdCluster | undefined): MachineView {
  const own = machineView(machine);
  if (own.phase === 'Deleting') return own;
  if (!etcd?.status?.unhealthyMachines?.includes(own.name)) return { ...own, phase: 'Starting' };
  return { ...own, phase: findCondition(etcd, 'Available')?.status === 'Unknown' ? 'Unknown' : 'Unready' };
}

export function memberView({ failureDomain, retiring = false, ...member }: MemberStatus, all: Machine[]): MemberView {
  const machine = all.find(({ metadata }) => metadata.name === member.machine);
  const zone = failureDomain ?? machine?.spec.failureDomain;
  return { ...member, name: member.machine ?? member.endpoint, zone, retiring, outdated: isOutdated(machine) };
}

export function apiServerView(
  machine: Machine,
  controlPlane: AnyControlPlane,
  etcd: EtcdCluster | undefined,
  members: MemberView[],
): ApiServerView {
  const own = machineView(machine);
  // A Node can be Ready while its API server is dead.
  const isUnhealthy = own.phase === 'Ready' && controlPlane.status?.unhealthyMachines?.includes(own.name);
  const server = { ...own, phase: isUnhealthy ? 'Unready' : own.phase, version: machine.spec.version };
  const idsOf = (isUsed: (member: MemberView) => boolean): string[] => members.filter(isUsed).map(({ id }) => id);
  if (etcdModeOf(controlPlane) === 'stacked')
    return { ...server, uses: idsOf((member) => member.machine === server.name) };
  const endpoints = endpointsOf(machine, controlPlane);
  const isAmong = (urls: string[], { endpoint }: MemberView): boolean => urls.includes(normalizeEndpoint(endpoint));
  const { endpoints: published = [], unacknowledgedMachines = [] } = etcd?.status ?? {};
  const acknowledged = !unacknowledgedMachines.includes(server.name);
  if (!hasForwarder({ etcdEndpoints: endpoints }) && (endpoints || acknowledged))
    return { ...server, endpoints, uses: endpoints && idsOf((member) => isAmong(endpoints, member)) };
  const uses = idsOf((member) => isAmong(published, member) || (member.retiring && !acknowledged));
  return { ...server, endpoints, uses, forwarder: { acknowledged } };
}

function endpointsOf(machine: Machine, controlPlane: AnyControlPlane): string[] | undefined {
  const recorded = machine.metadata.annotations?.[ANNOTATION.etcdEndpoints];
  if (recorded) return normalizeEndpoints(recorded.split(','));
  // A KubeadmControlPlane records the endpoints only in its KubeadmConfigs, which are not read because they may hold
  // secrets. An up-to-date Machine has those of the spec.
  const matchesSpec = isKubeadm(controlPlane) && findCondition(machine, UP_TO_DATE)?.status === 'True';
  return matchesSpec ? etcdEndpointsOf(controlPlane) : undefined;
}
