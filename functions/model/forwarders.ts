import { isDeepStrictEqual } from 'node:util';
import { etcdEndpointsOf } from '../../lib/api/kubeadm-control-plane.ts';
import type { ListDelivery } from '../../lib/api/record.ts';
import type { Message } from '../../lib/etcd/api.ts';
import { sameEndpoints } from '../../lib/etcd/endpoints.ts';
import { formatMemberList, STABLE_ENDPOINTS, type MemberList } from '../../lib/etcd/member-list.ts';
import { isReachedThroughApi, type EtcdLayout, type Route } from './etcd.ts';
import { nodeOf } from './nodes.ts';
import type { MachineFacts, World } from './world.ts';

/** What is known about the forwarders, which lead the stable endpoints of each control-plane machine to etcd's members. */
export interface Forwarders {
  /** The list in the forwarders' Secret. New machines boot with it, and running ones get a copy through etcd. */
  list?: MemberList;
  /** The Secret has this release's script, and the Cluster as its owner. */
  isSecretCurrent?: boolean;
  /** Why Quorate can't write the Secret. */
  secretProblem?: 'taken' | 'immutable';
  /** The lists and acknowledgements in etcd. They are absent if they were not needed, or could not be read. */
  messages?: ListMessage[];
  /** While a restore builds a new etcd, the forwarders still read the old one. These are its messages, and the way to it. */
  oldEtcd?: { route: Route; messages: ListMessage[] };
}

/** `list` is absent if the message is malformed. */
export interface ListMessage {
  message: Message;
  list?: MemberList;
}

/**
 * Whether the EtcdCluster's spec asks for the stable endpoints, or Quorate would be cut off from etcd without them.
 * `stable-endpoints.ts` says when API servers get them.
 */
export function wantsStableEndpoints({ etcd, etcdCluster }: Pick<World, 'etcdCluster'> & HasMode): boolean {
  return etcd.mode === 'managed' && (etcdCluster?.spec.endpointMode === 'Stable' || isReachedThroughApi({ etcd }));
}

type HasMode = { etcd: EtcdLayout };

export function hasForwarder({ etcdEndpoints }: Pick<MachineFacts, 'etcdEndpoints'>): boolean {
  return etcdEndpoints !== undefined && sameEndpoints(etcdEndpoints, STABLE_ENDPOINTS);
}

export const hasStableSpec = ({ controlPlane }: Pick<World, 'controlPlane'>): boolean =>
  hasForwarder({ etcdEndpoints: etcdEndpointsOf(controlPlane) });

/** Whether a forwarder runs or may be started, so that the list has to follow the members. */
export function needsMemberList(world: Pick<World, 'etcdCluster' | 'controlPlane' | 'machines'> & HasMode): boolean {
  return wantsStableEndpoints(world) || hasStableSpec(world) || world.machines.controlPlane.some(hasForwarder);
}

export const isSameList = (a: MemberList | undefined, b: MemberList | undefined): boolean =>
  a !== undefined && b !== undefined && formatMemberList(a) === formatMemberList(b);

/** Whether etcd is known to hold the Secret's list. */
export function isListSent({ forwarders }: World): boolean {
  const { list, messages = [] } = forwarders ?? {};
  return messages.some((each) => each.message.kind === 'members' && isSameList(each.list, list));
}

const nodeNameOf = (world: World, machine: MachineFacts): string | undefined =>
  machine.nodeName ?? nodeOf(world, machine)?.name;

/** The newest list that a machine has acknowledged. It is known only while etcd's messages are read. */
export function lastAcknowledgedList(world: World, machine: MachineFacts): MemberList | undefined {
  return lastListOfNode(world, nodeNameOf(world, machine));
}

function lastListOfNode({ forwarders }: World, node: string | undefined): MemberList | undefined {
  const { list: present, messages = [] } = forwarders ?? {};
  // A restore brings back acknowledgements of the etcd that it replaced, whose Nodes may have had the same names.
  const isOfThisEtcd = ({ clusterId }: MemberList): boolean => (clusterId ?? present?.clusterId) === present?.clusterId;
  const lists = messages.flatMap(({ message, list }) =>
    message.kind === 'acknowledged' && message.name === node && list && isOfThisEtcd(list) ? list : [],
  );
  return lists.find((list) => isSameList(list, present)) ?? lists.toSorted((a, b) => b.number - a.number)[0];
}

/** The machines with a forwarder that have not confirmed the Secret's list. While etcd is not asked, the record tells. */
export function unacknowledgedMachines(world: World): MachineFacts[] {
  const { list, messages } = world.forwarders ?? {};
  const recorded = world.record.etcd.listDelivery;
  const hasAcknowledged = (machine: MachineFacts): boolean =>
    messages
      ? isSameList(lastAcknowledgedList(world, machine), list)
      : list !== undefined && recorded?.number === list.number && recorded.acknowledgedBy.includes(machine.name);
  return world.machines.controlPlane.filter((machine) => hasForwarder(machine) && !hasAcknowledged(machine));
}

/**
 * The messages that nothing needs any more. The present list stays, for machines that boot or come back. So does each
 * Node's last acknowledgement, which tells whether a machine that is off can still find a member.
 */
export function oldListMessages(world: World): Message[] {
  const { forwarders, machines, workload } = world;
  const { list: present, messages = [] } = forwarders ?? {};
  if (!needsMemberList(world)) return messages.map(({ message }) => message);
  if (!isListSent(world)) return [];
  const owned = machines.controlPlane.filter(hasForwarder).map((machine) => nodeNameOf(world, machine));
  const nodes = [...owned, ...(workload.reachable ? workload.nodes.map(({ name }) => name) : [])];
  // A machine acknowledges before its Node is known, and would only do so again.
  const mayExist = (node: string): boolean => nodes.includes(node) || owned.includes(undefined);
  const isNeeded = ({ message: { kind, name }, list }: ListMessage): boolean =>
    kind === 'members' ? isSameList(list, present) : mayExist(name) && isSameList(list, lastListOfNode(world, name));
  return messages.flatMap((each) => (isNeeded(each) ? [] : each.message));
}

const machinesWithForwarder = ({ machines }: World): string[] =>
  machines.controlPlane.flatMap((machine) => (hasForwarder(machine) ? machine.name : [])).toSorted();

/** What the record is to say about the list, so that etcd need not be asked again once every machine has confirmed it. */
export function listDeliveryOf(world: World): ListDelivery | undefined {
  const { list, messages } = world.forwarders ?? {};
  if (!messages) return world.record.etcd.listDelivery;
  if (!needsMemberList(world)) return messages.length > 0 ? { acknowledgedBy: [] } : undefined;
  if (!list || !isListSent(world)) return { acknowledgedBy: [] };
  const behind = unacknowledgedMachines(world).map(({ name }) => name);
  const acknowledgedBy = machinesWithForwarder(world).filter((name) => !behind.includes(name));
  return { number: list.number, acknowledgedBy, ...(oldListMessages(world).length > 0 && { hasOldMessages: true }) };
}

/** The record says that etcd has the list and nothing older, and that exactly the present machines have confirmed it. */
export function isListDelivered(world: World): boolean {
  const done = { number: world.forwarders?.list?.number, acknowledgedBy: machinesWithForwarder(world) };
  return needsMemberList(world) && isDeepStrictEqual(world.record.etcd.listDelivery, done);
}
