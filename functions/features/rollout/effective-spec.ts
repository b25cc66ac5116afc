import { etcdEndpointsOf } from '../../../lib/api/kubeadm-control-plane.ts';
import { isDueForRenewal, oldCaExpiry } from '../../model/certificates.ts';
import { clientLifeStart, renewableExpiry } from '../../model/client-certificate.ts';
import { hasDeadline, isImmediate } from '../../model/drift.ts';
import { managedPools } from '../../model/etcd-pool.ts';
import { etcdLayout } from '../../model/etcd.ts';
import { isNew, pauseOf, type MachineState, type ManagedPool, type Pool } from '../../model/pool.ts';
import { waitForTurnOf } from '../../model/rollout-blocker.ts';
import { isWaitForTurn, usesReplacedMember } from '../../model/turn.ts';
import { isCreatedFrom, settingsHash } from '../../model/working-spec.ts';
import type { MachineOwner, Owner, Scope, WorkingSpec, World } from '../../model/world.ts';

/**
 * In two cases, machines are created from the last spec that worked rather than from the present one: for what can't wait
 * while a rollout is stopped, such as a renewal of certificates, and in a restore that follows a failed rollout. To undo an
 * upgrade, they are created from the spec before it. The rules don't know about this. They are
 * given a world in which the object has that spec.
 */

// If the machines share no spec, the change that is stopped goes on once this much of a certificate's life has passed.
const LAST_RESORT = 0.9;

/** The world to decide on. Nearly always it is the one that was observed. */
export function withEffectiveSpecs(world: World, now: number): World {
  const pools = managedPools(world, now);
  const { restore } = world.record.etcd;
  const undone = Object.entries(world.earlierSpecs).reduce(
    (next, [scope, spec]) => substitute(next, scope as Scope, spec),
    world,
  );
  return pools.reduce((next, pool) => {
    const { scope, owner } = pool;
    if (world.earlierSpecs[scope] || restore?.undo?.[scope]) return next;
    const working = world.workingSpecs[scope];
    // A person who changes the spec during the restore wants the new one to be used, and its hash then differs.
    if (restore)
      return working && restore.avoids?.[scope] === settingsHash(owner) ? substitute(next, scope, working) : next;
    const renewal = specToRenewWith(pool, pools);
    return renewal ? { ...substitute(next, scope, renewal), renewing: { ...next.renewing, [scope]: true } } : next;
  }, undone);
}

function substitute(world: World, scope: Scope, { owner, template }: WorkingSpec<Owner>): World {
  const { controlPlane, etcdCluster, stored = { controlPlane, etcdCluster }, templates } = world;
  const field = scope === 'etcd' ? 'etcdCluster' : 'controlPlane';
  const next = { ...world, stored, [field]: owner, templates: { ...templates, [scope]: template } };
  return { ...next, etcd: { ...world.etcd, ...etcdLayout(next), access: world.etcd.access } };
}

export const dueForRenewal = ({ machines }: Pool): MachineState[] => machines.filter(({ drift }) => hasDeadline(drift));

function isRenewalOverdue(pool: Pool, machine: MachineState): boolean {
  const { world, scope } = pool;
  const expiries = [machine.expiresAt, oldCaExpiry(world, scope, machine.name)];
  return (
    expiries.some((expiresAt) => isDueForRenewal(pool, machine, expiresAt, LAST_RESORT)) ||
    isDueForRenewal(pool, { createdAt: clientLifeStart(world, machine) }, renewableExpiry(world, machine), LAST_RESORT)
  );
}

/** It gives a spec only if a renewal is due and would otherwise wait. A control plane also waits for etcd's rollout. */
function specToRenewWith(pool: ManagedPool, all: ManagedPool[]): WorkingSpec | undefined {
  const { world, scope, owner, machines } = pool;
  const etcd = all.find((each) => each.scope === 'etcd');
  const template = world.templates[scope];
  if ((!pool.rolloutBlocker && !etcd?.rolloutBlocker) || pauseOf(pool) || !template) return undefined;
  const isUrgent = (etcd !== undefined && usesRenewedMember(pool, etcd)) || needsRepairOutOfTurn(pool);
  const isOverdue = machines.some((each) => isRenewalOverdue(pool, each));
  const renews = dueForRenewal(pool).length > 0 && (isOverdue || !waitForTurnOf(pool, machines));
  if (!renews && !isUrgent) return undefined;
  const present = { owner, template };
  const running = machines.filter((machine) => !isNew(machine) && !machine.deleting);
  const shared = [present, world.workingSpecs[scope]].find(
    (each) => each && running.every((machine) => isCreatedFrom(each.owner, machine)),
  );
  if (!shared) return isUrgent || isOverdue ? present : undefined;
  // A restart that a person asked for stays stopped like any other change.
  const spec = { ...shared.owner.spec, rollout: { ...shared.owner.spec.rollout, after: undefined } };
  return { ...shared, owner: { ...shared.owner, spec } as MachineOwner };
}

/** A pause stops these replacements too, but they don't wait for the cluster's turn. */
function needsRepairOutOfTurn({ world, machines, rolloutBlocker }: ManagedPool): boolean {
  const needsRepair = ({ deleting, drift, etcdEndpoints }: MachineState): boolean =>
    !deleting && (isImmediate(drift) || usesReplacedMember(world, etcdEndpoints));
  return isWaitForTurn(rolloutBlocker) && machines.some(needsRepair);
}

/** A member that is being renewed can't go while an API server uses it, so that API server has to be replaced too. */
function usesRenewedMember({ world, machines }: Pool, etcd: ManagedPool): boolean {
  // While etcd's own renewal waits for its turn, the API servers can wait too.
  const isOverdue = etcd.machines.some((each) => isRenewalOverdue(etcd, each));
  if (isWaitForTurn(etcd.rolloutBlocker) && !isOverdue) return false;
  const inSpec = etcdEndpointsOf(world.controlPlane);
  const replaced = dueForRenewal(etcd).flatMap(({ member }) =>
    member && !inSpec.includes(member.endpoint) ? member.endpoint : [],
  );
  return machines.some(({ etcdEndpoints = [] }) => etcdEndpoints.some((endpoint) => replaced.includes(endpoint)));
}
