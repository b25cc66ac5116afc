import { specEndpoints } from '../../../lib/api/control-plane.ts';
import { ANNOTATION } from '../../../lib/api/names.ts';
import { normalizeEndpoints, sameEndpoints } from '../../../lib/etcd/endpoints.ts';
import { isAdopting } from '../../observe/adoption.ts';
import type { Member } from '../../observe/world.ts';
import { readyServers } from '../control-plane/roster.ts';
import type { Verdict } from '../decision.ts';
import { blocksJoins, healthyVotersOf, isVoter, votersOf } from '../shared/quorum.ts';
import { isHealthy, isInherited } from '../shared/roster.ts';
import { endpointsOf, isComplete, isProtected, soaking, soakLeft, type EtcdRoster } from './roster.ts';

const has = ({ owner }: EtcdRoster, annotation: string): boolean => annotation in (owner.metadata.annotations ?? {});

function isSwitched(roster: EtcdRoster): boolean {
  return isComplete(roster) && sameEndpoints(roster.published, endpointsOf(roster.staying));
}

function publishesOutdated({ hosts, published }: EtcdRoster): boolean {
  return hosts.some((host) => host.outdated && published.includes(host.member?.endpoint ?? ''));
}

/** An earlier handover has to finish before the next can: holding the control plane now would stop both. */
function awaitsControlPlane(roster: EtcdRoster): boolean {
  const { leaving, staying, replicas, published, hasRoom } = roster;
  const lingering = leaving.some(
    (host) => !host.dead && isProtected(roster, host.member) && !published.includes(host.member?.endpoint ?? ''),
  );
  return lingering && !isComplete(roster) && (publishesOutdated(roster) || (!hasRoom && staying.length < replicas));
}

/** A frozen rollout may last, and the control plane has to learn of repairs and renew its certificates meanwhile. */
function owesRepair({ frozen, world: { controlPlane, renewing }, published }: EtcdRoster): boolean {
  if (!frozen || !controlPlane?.spec.etcdClusterRef) return false;
  return renewing?.controlPlane ?? !sameEndpoints(published, specEndpoints(controlPlane.spec));
}

export function announceUpgrading(roster: EtcdRoster): Verdict {
  const wanted =
    roster.published.length > 0 && !isSwitched(roster) && !awaitsControlPlane(roster) && !owesRepair(roster);
  if (wanted === has(roster, ANNOTATION.upgrading)) return undefined;
  return { step: wanted ? 'announce-upgrading' : 'clear-upgrading' };
}

/** It stays until the last old machine has gone. Nothing here acts on it: it is for others to read. */
export function announceComplete(roster: EtcdRoster): Verdict {
  const { leaving, strays, world } = roster;
  const inherited = strays.filter(({ member }) => isInherited(world, member));
  const present = has(roster, ANNOTATION.upgradeComplete);
  const released = isSwitched(roster) && ![...leaving, ...inherited].some(({ member }) => isProtected(roster, member));
  const wanted = released && (inherited.length > 0 || leaving.some((host) => present || isVoter(host)));
  if (wanted === present) return undefined;
  return { step: wanted ? 'announce-upgrade-complete' : 'clear-upgrade-complete' };
}

/** Voters, without those that are dead and on their way out. */
function usableVoters({ world, hosts, strays }: EtcdRoster): string[] {
  const lost = [...hosts.filter((host) => host.deleting), ...strays].filter(({ dead }) => dead);
  const isLost = (voter: Member): boolean => lost.some(({ member }) => member === voter);
  return votersOf(world.membership).flatMap((voter) => (isLost(voter) ? [] : voter.endpoint));
}

/** Healthy voters, those in use first. In a handover there are more than a cluster's worth, and some must stay free to go. */
function standIns(roster: EtcdRoster): string[] {
  const { world, hosts, replicas, published } = roster;
  const healthy = healthyVotersOf(world.membership);
  // One that has moved could not go while it is published, and none can join until it has gone.
  const steady = healthy.filter(
    (voter) => !hosts.some((host) => host.member === voter && blocksJoins(world.membership, host)),
  );
  return (steady.length > 0 ? steady : healthy)
    .toSorted((a, b) => Number(isProtected(roster, b)) - Number(isProtected(roster, a)))
    .slice(0, Math.max(replicas, published.length))
    .map(({ endpoint }) => endpoint);
}

/** The record was lost, and status names only members that have gone since. */
function hasForgotten({ world, owner, published }: EtcdRoster): boolean {
  const isOrdinary = !world.record.etcd.restore && !isAdopting(world) && world.membership.quorate;
  return isOrdinary && published.length === 0 && (owner.status?.endpoints ?? []).length > 0;
}

export function unpublishDead(roster: EtcdRoster): Verdict {
  const usable = usableVoters(roster);
  const left = roster.published.filter((endpoint) => usable.includes(endpoint));
  if (left.length === roster.published.length && !hasForgotten(roster)) return undefined;
  const endpoints = left.length > 0 ? left : standIns(roster);
  return { step: 'publish-endpoints', endpoints: normalizeEndpoints(endpoints), because: 'a member is gone' };
}

export function rewind(roster: EtcdRoster): Verdict {
  if (!publishesOutdated(roster) || isComplete(roster)) return undefined;
  const { world, published, now } = roster;
  const inUse = readyServers(world, now).map((server) => server.etcdEndpoints ?? published);
  if (inUse.flat().some((endpoint) => published.includes(endpoint))) return undefined;
  const usable = usableVoters(roster);
  const endpoints = (inUse.at(-1) ?? []).filter((endpoint) => usable.includes(endpoint));
  if (endpoints.length === 0) return undefined;
  return { step: 'publish-endpoints', endpoints, because: 'the spec changed before any API server took the new ones' };
}

export function publish(roster: EtcdRoster): Verdict {
  if (!isComplete(roster) || isSwitched(roster) || !roster.staying.every(isHealthy)) return undefined;
  const soak = soakLeft(roster);
  if (soak > 0) return soaking('The endpoints switch once the newest voter has met spec.minReadySeconds.', soak);
  return { step: 'publish-endpoints', endpoints: endpointsOf(roster.staying), because: 'all members vote' };
}

export function fillEndpoints(roster: EtcdRoster): Verdict {
  const { frozen, published, replicas } = roster;
  if (!frozen || published.length >= replicas || isComplete(roster)) return undefined;
  const endpoints = normalizeEndpoints(standIns(roster));
  if (endpoints.length <= published.length) return undefined;
  return { step: 'publish-endpoints', endpoints, because: 'a member was replaced while the rollout waits' };
}

export function markRetiring({ staying, leaving }: EtcdRoster): Verdict {
  const old = leaving.filter((host) => !host.retiring && !host.paused && !host.deleting && isVoter(host));
  if (old.length > 0) return { step: 'mark-retiring', machines: old.map(({ name }) => name), retiring: true };
  const back = staying.filter((host) => host.retiring && !host.paused);
  if (back.length > 0) return { step: 'mark-retiring', machines: back.map(({ name }) => name), retiring: false };
  return undefined;
}
