import type { Machine } from '../../lib/api/cluster-api.ts';
import { etcdMode } from '../../lib/api/control-plane.ts';
import { isKubeadm } from '../../lib/api/kubeadm-control-plane.ts';
import { isDeleting } from '../../lib/kube/objects.ts';
import { changeEtcd, isMajority, isRunning, votersIn } from './etcd.ts';
import { controlPlaneIn } from './machine-controller.ts';
import { serverOf, type Etcd, type EtcdMember, type State } from './state.ts';
import { etcdBehind } from './workload.ts';

/** What a KubeadmControlPlane's controller does for stacked etcd. */

export type Action = [what: string, run: () => unknown, ms?: number];

export function hasStackedKubeadm(state: State): boolean {
  const owner = controlPlaneIn(state);
  return isKubeadm(owner) && etcdMode(owner.spec) === 'stacked';
}

/** It reaches etcd through the API. */
const etcdIn = (state: State): Etcd | undefined =>
  state.servers.flatMap((server) => etcdBehind(state, server)?.etcd ?? [])[0];

const memberOf = (state: State, etcd: Etcd, { metadata }: Machine): EtcdMember | undefined =>
  etcd.members.find(({ address }) => address === serverOf(state, metadata.name)?.address);

function canSpare(state: State, etcd: Etcd, member: EtcdMember | undefined): boolean {
  const rest = votersIn(etcd).filter((voter) => voter !== member);
  return isMajority(rest.filter((voter) => isRunning(state, voter)).length, rest.length);
}

/** It remediates one machine at a time, and only if etcd keeps its quorum. */
export function mayRemediate(state: State, machines: Machine[], machine: Machine): boolean {
  const etcd = etcdIn(state);
  return etcd !== undefined && !machines.some(isDeleting) && canSpare(state, etcd, memberOf(state, etcd, machine));
}

/** Removes the member of the Machine that is `drained`, which stays until then, or else one that has no Machine. */
export function removeMember(state: State, machines: Machine[], drained?: Machine): Action | 'blocked' | undefined {
  const etcd = etcdIn(state);
  if (!etcd) return drained && 'blocked';
  const member = drained
    ? memberOf(state, etcd, drained)
    : etcd.members.find((each) => !machines.some((machine) => memberOf(state, etcd, machine) === each));
  if (!member) return undefined;
  if (!canSpare(state, etcd, member)) return 'blocked';
  const members = etcd.members.filter((each) => each !== member);
  const successor = members.findLast((each) => !each.learner && isRunning(state, each));
  const leader = etcd.leader === member.id ? successor?.id : etcd.leader;
  return [`removes the member at ${member.address}`, () => changeEtcd(state, etcd, { members, leader })];
}
