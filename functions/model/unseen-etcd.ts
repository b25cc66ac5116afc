import { chooseAddress, preferredNetworks } from '../../lib/api/member-network.ts';
import { clientUrl } from '../../lib/etcd/endpoints.ts';
import { isOfOldEtcd, knownClusterId } from './etcd.ts';
import { hasForwarder, wantsStableEndpoints } from './forwarders.ts';
import { isQuorumLost } from './outage.ts';
import type { MachineFacts, World } from './world.ts';

/**
 * On a private network Quorate sees etcd only through an API server. Where there is none, it starts one on an etcd that it
 * can't see. If it has never seen that etcd, the forwarders' list has no cluster ID, and names the first machine.
 */

/** Neither the API nor any member answers, and nothing shows that etcd is down. */
export function isEtcdUnseen(world: World): boolean {
  const { etcd, workload } = world;
  if (!wantsStableEndpoints(world) || workload.reachable || etcd.members.length > 0) return false;
  return knownClusterId(world) === undefined || !isQuorumLost(world);
}

/** The machine that was created to start the present etcd. */
export function firstEtcdMachine(world: World): MachineFacts | undefined {
  const { founder } = world.record.etcd;
  return world.machines.etcd.find(
    (machine) => machine.isFirst && machine.name === (founder ?? machine.name) && !isOfOldEtcd(world, machine),
  );
}

/** Every client URL at which a machine's member may listen. Its forwarders find out which one answers. */
export function possibleUrlsOf({ etcdCluster }: World, { addresses }: MachineFacts): string[] {
  const networks = preferredNetworks(etcdCluster?.spec.memberNetwork, []);
  return addresses.filter((address) => chooseAddress([address], networks) !== undefined).map(clientUrl);
}

/** The list was written for a first member, and Quorate has reached neither that one nor a later one. */
export function hasListForUnreachedEtcd(world: World): boolean {
  const list = world.forwarders?.list;
  return list !== undefined && list.clusterId === undefined && knownClusterId(world) === undefined;
}

/**
 * API servers may use a first member that Quorate has not reached, so it may hold data. For a new cluster this follows
 * from the Secret and the Machines alone, and so outlasts the record. The list of an earlier attempt counts for nothing.
 */
export function startsThroughApi(world: World): boolean {
  const { record, machines, forwarders } = world;
  if (world.etcd.mode !== 'managed' || knownClusterId(world) !== undefined) return false;
  if (record.etcd.restore) return record.etcd.restore.phase === 'switching';
  const first = firstEtcdMachine(world);
  if (!forwarders?.list) return first !== undefined && machines.controlPlane.some(hasForwarder);
  if (!hasListForUnreachedEtcd(world)) return false;
  const urls = first?.addresses.map(clientUrl) ?? [];
  const isListed = urls.some((url) => forwarders.list?.voters.includes(url));
  return isListed || machines.controlPlane.length > 0 || hasServedNewCluster(world);
}

/** The API of a cluster that is not being restored has served. Its data is then in no other place. */
export function hasServedNewCluster({ record, cluster }: World): boolean {
  const isInitialized = record.controlPlane.initialized || cluster?.status?.initialization?.controlPlaneInitialized;
  return !record.etcd.restore && isInitialized === true;
}

/** The Machine of an unreached first member has been deleted, and another may take its place. */
export function isFirstMemberGivenUp(world: World): boolean {
  return startsThroughApi(world) && (firstEtcdMachine(world)?.deleting ?? true) && !hasServedNewCluster(world);
}

/** Whether an API server could still start on the unreached first member, and Quorate then sign its certificate. */
export function isFirstMemberUsable(world: World, now: number): boolean {
  const first = firstEtcdMachine(world);
  if (!first || !startsThroughApi(world) || isFirstMemberGivenUp(world)) return false;
  return (first.hasHook || !first.deleting) && now < (first.bootExpiresAt ?? Infinity);
}

/** The URLs that API servers are to use while nothing is published, because they have to start before Quorate sees etcd. */
export function unpublishedVoters(world: World): string[] {
  const { restore, timers, clusterId } = world.record.etcd;
  const list = world.forwarders?.list;
  if (clusterId !== undefined && list && (list.clusterId ?? clusterId) === clusterId) return list.voters;
  if (restore?.phase !== 'switching' && !startsThroughApi(world)) return [];
  const first = firstEtcdMachine(world);
  const hasVoted = ({ name }: MachineFacts): boolean => ['healthy', 'unknown'].includes(timers[name]?.state ?? '');
  return world.machines.etcd
    .filter((machine) => !isOfOldEtcd(world, machine) && (machine === first || hasVoted(machine)))
    .flatMap((machine) => possibleUrlsOf(world, machine));
}

/** Whether it takes an API server for Quorate to see etcd, and one may be started without having seen it. */
export function needsApiServerToSeeEtcd(world: World, now: number): boolean {
  if (knownClusterId(world) !== undefined) return isEtcdUnseen(world);
  return wantsStableEndpoints(world) && isFirstMemberUsable(world, now);
}
