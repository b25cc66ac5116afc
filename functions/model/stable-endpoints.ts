import { etcdEndpointsOf } from '../../lib/api/kubeadm-control-plane.ts';
import { forwarderSecretName } from '../../lib/api/names.ts';
import { STABLE_ENDPOINTS } from '../../lib/etcd/member-list.ts';
import { wait, type Wait } from './decision.ts';
import { isOfOldEtcd, type Member } from './etcd.ts';
import {
  hasForwarder,
  hasStableSpec,
  isListSent,
  needsMemberList,
  unacknowledgedMachines,
  wantsStableEndpoints,
} from './forwarders.ts';
import { canForwardTo, isListCurrent, listsWantedVoters } from './member-list.ts';
import type { World } from './world.ts';

/** When API servers get the stable endpoints, and which members they may then use. */

/** Why forwarders can't be given the published members. */
export function obstacleToStableEndpoints(world: World): Wait | undefined {
  const { key, forwarders, record, etcd } = world;
  const secret = `The stable endpoints need the Secret ${forwarderSecretName(key.name)}`;
  if (forwarders?.secretProblem === 'taken')
    return wait('SecretNameTaken', `${secret}, and Quorate did not create that for this Cluster. Rename it.`, 5000);
  if (forwarders?.secretProblem === 'immutable')
    return wait('SecretInvalid', `${secret}, which is immutable. Delete it, and Quorate writes it again.`, 5000);
  const unsupported = (why: string): Wait =>
    wait(
      'StableEndpointsUnsupported',
      `The stable endpoints can't lead to ${why}, or set spec.endpointMode to Direct.`,
    );
  const other = record.etcd.endpoints.find((url) => !canForwardTo(url));
  if (other) return unsupported(`${other}, which has no IPv4 address. Set spec.memberNetwork to an IPv4 network`);
  const member = etcd.members.find(
    (each) => record.etcd.endpoints.includes(each.endpoint) && lacksLoopback(world, each),
  );
  const remedy = 'Replace the members by setting spec.rollout.after';
  return member && unsupported(`${member.endpoint}, which has shown no certificate for 127.0.0.1. ${remedy}`);
}

/** API servers verify a member as 127.0.0.1. An adopted one has to show that it can be, before they first rely on that. */
function lacksLoopback(world: World, { certificate }: Member): boolean {
  if (certificate) return !certificate.hosts.includes('127.0.0.1');
  return world.etcdCluster?.spec.adopt !== undefined && !hasStableSpec(world);
}

/** A control plane that has the members' own addresses goes on following those, until it can change over. */
export function givesStableEndpoints(world: World): boolean {
  if (!wantsStableEndpoints(world)) return false;
  return hasStableSpec(world) || etcdEndpointsOf(world.controlPlane).length === 0 || !obstacleToStableEndpoints(world);
}

/** The endpoints that the control plane's spec is to have. */
export const endpointsForApiServers = (world: World): string[] =>
  givesStableEndpoints(world) ? [...STABLE_ENDPOINTS] : world.record.etcd.endpoints;

/** A wait for as long as a new machine's forwarder would not find the published members. */
export function awaitMemberList(world: World): Wait | undefined {
  const name = forwarderSecretName(world.key.name);
  const unwritten = wait('WaitingForEtcd', `The Secret ${name} does not list etcd's published members yet.`, 1000);
  return obstacleToStableEndpoints(world) ?? (listsWantedVoters(world) ? undefined : unwritten);
}

/**
 * Names all that may lead a stable endpoint to an unpublished member. It goes by what etcd holds now, and never by the
 * record. A machine is given the Secret's list only once its Machine exists, and the Secret is read before the Machines
 * are. So a Machine that was not seen gets this list or a later one, unless Quorate is rendering its bootstrap data now.
 */
export function usersOfStableEndpoints(world: World): string[] {
  const { forwarders, record, machines, key } = world;
  const running = machines.controlPlane.filter((machine) => hasForwarder(machine) && !isOfOldEtcd(world, machine));
  // In a restore the list may still be the old etcd's, and then no forwarder knows the new members.
  const isForOldEtcd = !!record.etcd.restore && forwarders?.list?.clusterId !== record.etcd.clusterId;
  if (!needsMemberList(world) || (isForOldEtcd && running.length === 0)) return [];
  const { pending } = record.controlPlane;
  const isGiven = running.length > 0 || hasStableSpec(world) || pending?.step.step === 'copy-endpoints';
  if (!isGiven) return [];
  if (!isListCurrent(world)) return [`the list in the Secret ${forwarderSecretName(key.name)}`];
  const behind = isListSent(world) ? unacknowledgedMachines(world).filter((each) => running.includes(each)) : running;
  const created = pending?.step.step === 'create-control-plane-machine' ? [String(pending.step['machine'])] : [];
  return [...new Set([...behind.map(({ name }) => name), ...created])];
}
