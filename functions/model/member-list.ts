import { chooseAddress, preferredNetworks } from '../../lib/api/member-network.ts';
import { clientUrl, isIpv4, normalizeEndpoints, sameEndpoints, socketAddress } from '../../lib/etcd/endpoints.ts';
import { ROUTE_PORTS, type MemberList } from '../../lib/etcd/member-list.ts';
import { hasRestoredEtcd, isOfOldEtcd } from './etcd.ts';
import { isSameList, needsMemberList } from './forwarders.ts';
import { unpublishedVoters } from './unseen-etcd.ts';
import type { World } from './world.ts';

/** Which list the forwarders are to follow. */

export type ListContent = Omit<MemberList, 'number'>;

/** A forwarder's rules take nothing but an IPv4 address. */
export const canForwardTo = (url: string): boolean => isIpv4(socketAddress(url).host);

/** It is `undefined` if the list in the Secret, if there is one, is to stay as it is. */
export function wantedList(world: World): ListContent | undefined {
  if (!needsMemberList(world)) return undefined;
  const { clusterId, endpoints } = listedEtcd(world);
  return endpoints.length > 0 && endpoints.every(canForwardTo) ? listOf(world, endpoints, clusterId) : undefined;
}

export function listOf(world: World, voters: string[], clusterId?: string): ListContent {
  return { clusterId, voters: normalizeEndpoints(voters), routes: routesFor(world, voters) };
}

/**
 * A machine is given the list only some time after it has been created. So in a restore the list names the old etcd until
 * the last old API server is gone, and the two etcd clusters never serve at the same time.
 */
function listedEtcd(world: World): { clusterId?: string; endpoints: string[] } {
  const { etcd } = world.record;
  const hasOldApiServer = world.machines.controlPlane.some((machine) => isOfOldEtcd(world, machine));
  if (etcd.restore && hasRestoredEtcd(world) && (etcd.restore.phase !== 'switching' || hasOldApiServer))
    return etcd.restore.replaces;
  if (etcd.endpoints.length > 0) return etcd;
  return { clusterId: etcd.clusterId, endpoints: unpublishedVoters(world).filter(canForwardTo) };
}

/** A URL keeps its port, and a new one gets the lowest that is free. The voters come first, in case the ports run out. */
function routesFor(world: World, voters: string[]): MemberList['routes'] {
  const { first, last } = ROUTE_PORTS;
  const ports = Array.from({ length: last - first + 1 }, (_, index) => first + index);
  const urls = [...new Set([...voters, ...possibleMemberUrls(world)])].filter(canForwardTo).slice(0, ports.length);
  const given = world.forwarders?.list?.routes ?? {};
  const free = ports.filter((port) => !urls.some((url) => given[url] === port));
  return Object.fromEntries(urls.map((url) => [url, given[url] ?? free.shift() ?? last]));
}

/** The client URLs of the known members, and those at which the other etcd machines will probably listen. */
function possibleMemberUrls({ record, etcd, etcdCluster, machines }: World): string[] {
  const published = [...record.etcd.endpoints, ...(record.etcd.restore?.replaces.endpoints ?? [])];
  const known = [...published, ...etcd.members.map(({ endpoint }) => endpoint)];
  const networks = preferredNetworks(etcdCluster?.spec.memberNetwork, published);
  const likely = machines.etcd.flatMap(({ addresses, isFirst }) => {
    if (addresses.some((address) => known.includes(clientUrl(address)))) return [];
    // A first machine chooses its own address, so it could be any.
    return isFirst ? addresses : (chooseAddress(addresses, networks) ?? []);
  });
  return [...known, ...likely.map(clientUrl).filter((url) => URL.canParse(url))];
}

/** Whether the Secret's list names the voters that are wanted. */
export function listsWantedVoters(world: World): boolean {
  const [list, wanted] = [world.forwarders?.list, wantedList(world)];
  return !!list && !!wanted && list.clusterId === wanted.clusterId && sameEndpoints(list.voters, wanted.voters);
}

/**
 * Whether the Secret's list needs no change. A route that is no longer needed stays until the next change, because every
 * new list has to be acknowledged before another member can go.
 */
export function isListCurrent(world: World): boolean {
  const given = world.forwarders?.list?.routes ?? {};
  const hasRoutes = Object.keys(wantedList(world)?.routes ?? {}).every((url) => url in given);
  return listsWantedVoters(world) && hasRoutes && !isListSuperseded(world);
}

// Any client of etcd can leave a message. A number near the format's limit must not leave Quorate without a next one.
const MAX_FOLLOWED_NUMBER = 1e14;

const listsInEtcd = ({ forwarders }: World): MemberList[] =>
  (forwarders?.messages ?? forwarders?.oldEtcd?.messages ?? []).flatMap(({ list }) =>
    list && list.number <= MAX_FOLLOWED_NUMBER ? list : [],
  );

/** A forwarder may have a list that it prefers to the Secret's, as when the management cluster is an older copy. */
function isListSuperseded(world: World): boolean {
  const own = world.forwarders?.list;
  return listsInEtcd(world).some((list) => list.number >= (own?.number ?? 0) && !isSameList(list, own));
}

/** It is higher than that of any list that a forwarder is known to have. */
export function nextListNumber(world: World): number {
  const known = Math.max(world.forwarders?.list?.number ?? 0, world.record.etcd.listDelivery?.number ?? 0);
  return 1 + listsInEtcd(world).reduce((highest, { number }) => Math.max(highest, number), known);
}
