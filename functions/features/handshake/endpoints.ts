import { normalizeEndpoints, sameEndpoints } from '../../../lib/etcd/endpoints.ts';
import { healthyApiServers } from '../../model/api-server-pool.ts';
import type { Decision } from '../../model/decision.ts';
import {
  isComplete,
  isInUse,
  isPublished,
  memberEndpoints,
  waitForMinReady,
  type EtcdPool,
} from '../../model/etcd-pool.ts';
import { isAdopting } from '../../model/etcd.ts';
import { blocksJoins, healthyVotersOf, votersOf } from '../../model/members.ts';
import { isHealthy } from '../../model/pool.ts';
import { givesStableEndpoints } from '../../model/stable-endpoints.ts';
import type { Step } from '../../model/step.ts';

/** Which members an EtcdCluster publishes as its endpoints. */

export const publishStep = (endpoints: string[], because: string): Step => ({
  step: 'publish-endpoints',
  endpoints,
  because,
});

/** The endpoints are those of exactly the members that the spec wants. */
export function hasPublishedAll(pool: EtcdPool): boolean {
  return isComplete(pool) && sameEndpoints(pool.published, memberEndpoints(pool.staying));
}

export function publishesOutdated(pool: EtcdPool): boolean {
  return pool.machines.some((machine) => machine.outdated && isPublished(pool, machine));
}

export function publishNewMembers(pool: EtcdPool): Decision {
  if (!isComplete(pool)) return publishRepairs(pool);
  if (hasPublishedAll(pool) || !pool.staying.every(isHealthy)) return undefined;
  const notYet = waitForMinReady(pool, 'The endpoints switch once the newest voter has met spec.minReadySeconds.');
  return notYet ?? publishStep(memberEndpoints(pool.staying), 'all the new members are voters');
}

/** A rollout that is stopped may not end for a long time, so the replacement of a dead member is published at once. */
function publishRepairs(pool: EtcdPool): Decision {
  const { rolloutBlocker, published, replicas } = pool;
  if (!rolloutBlocker || published.length >= replicas) return undefined;
  const endpoints = interimEndpoints(pool);
  if (endpoints.length <= published.length) return undefined;
  return publishStep(endpoints, 'a member was replaced while the rollout waits');
}

export function unpublishDeadMembers(pool: EtcdPool): Decision {
  const usable = usableEndpoints(pool);
  const left = pool.published.filter((endpoint) => usable.includes(endpoint));
  if (left.length === pool.published.length && !hasLostEndpoints(pool)) return undefined;
  return publishStep(left.length > 0 ? normalizeEndpoints(left) : interimEndpoints(pool), 'a member is gone');
}

/** If the spec changes again before any API server has the new endpoints, going back to theirs saves a rollout. */
export function revertUnusedEndpoints(pool: EtcdPool): Decision {
  if (!publishesOutdated(pool) || isComplete(pool) || givesStableEndpoints(pool.world)) return undefined;
  const { world, published, now } = pool;
  const inUse = healthyApiServers(world, now).map((server) => server.etcdEndpoints ?? published);
  if (inUse.flat().some((endpoint) => published.includes(endpoint))) return undefined;
  const usable = usableEndpoints(pool);
  const endpoints = (inUse.at(-1) ?? []).filter((endpoint) => usable.includes(endpoint));
  if (endpoints.length === 0) return undefined;
  return publishStep(endpoints, 'the spec changed before any API server took the new ones');
}

/** Those of all voters, except the ones that are dead and about to be removed. */
function usableEndpoints({ world, machines, membersWithoutMachine }: EtcdPool): string[] {
  const lost = [...machines.filter(({ deleting }) => deleting), ...membersWithoutMachine].filter(({ dead }) => dead);
  return votersOf(world.etcd).flatMap((voter) => (lost.some(({ member }) => member === voter) ? [] : voter.endpoint));
}

/** Those of healthy voters, preferring the ones in use. Not all are taken, because a published member can't be removed. */
function interimEndpoints(pool: EtcdPool): string[] {
  const { world, machines, replicas, published } = pool;
  const healthy = healthyVotersOf(world.etcd);
  // A member that has moved has to be removed before any can join, so it is published only if there is no other.
  const unmoved = healthy.filter(
    (voter) => !machines.some((machine) => machine.member === voter && blocksJoins(world.etcd, machine)),
  );
  const chosen = (unmoved.length > 0 ? unmoved : healthy)
    .toSorted((a, b) => Number(isInUse(pool, b)) - Number(isInUse(pool, a)))
    .slice(0, Math.max(replicas, published.length));
  return normalizeEndpoints(chosen.map(({ endpoint }) => endpoint));
}

/** The record was lost, and status names only members that have gone since. */
function hasLostEndpoints({ world, owner, published }: EtcdPool): boolean {
  const isRunning = !world.record.etcd.restore && !isAdopting(world) && world.etcd.hasQuorum;
  return isRunning && published.length === 0 && (owner.status?.endpoints ?? []).length > 0;
}
