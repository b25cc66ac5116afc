import { specEndpoints } from '../../../lib/api/control-plane.ts';
import { isKubeadm } from '../../../lib/api/kubeadm-control-plane.ts';
import { ANNOTATION } from '../../../lib/api/names.ts';
import type { Restore } from '../../../lib/api/record.ts';
import { isBuiltFrom, settingsHash, workingSpecText } from '../../build/working-spec.ts';
import type { Scope, WorkingSpec, World } from '../../observe/world.ts';
import { isDueForRenewal } from '../care/certificates.ts';
import { controlPlaneRoster } from '../control-plane/roster.ts';
import type { Verdict } from '../decision.ts';
import { etcdRoster } from '../etcd/roster.ts';
import { paused } from './preliminaries.ts';
import { isHealthy, isNew, type Host, type Roster } from './roster.ts';

/**
 * Twice, machines are built from the last spec that worked: to renew certificates while a rollout is on hold, and in a
 * restore that follows a failed rollout. The rules know nothing of that. They are shown a world that has that spec.
 */

// With no spec that all machines share, the change that is on hold is still better than certificates that run out.
const LAST_RESORT = 0.9;

export function noteWorkingSpec({ owner, hosts, revision }: Roster): Verdict {
  if (owner.metadata.annotations?.[ANNOTATION.workingSpec] === workingSpecText(owner)) return undefined;
  return hosts.some((host) => isHealthy(host) && host.revision === revision)
    ? { step: 'note-working-spec' }
    : undefined;
}

function rostersOf(world: World, now: number): Roster[] {
  const { etcdCluster, controlPlane } = world;
  return [
    ...(etcdCluster ? [etcdRoster({ world, scope: 'etcd', owner: etcdCluster, now })] : []),
    ...(controlPlane && !isKubeadm(controlPlane)
      ? [controlPlaneRoster({ world, scope: 'controlPlane', owner: controlPlane, now })]
      : []),
  ];
}

/** The world to decide on. Nearly always it is the one that was observed. */
export function withSpecsInForce(world: World, now: number): World {
  const rosters = rostersOf(world, now);
  const { restore } = world.record.etcd;
  return rosters.reduce((next, roster) => {
    const { scope, owner } = roster;
    const working = world.workingSpecs[scope];
    // A person who changes the spec during the restore means that one to be used.
    if (restore)
      return working && restore.avoids?.[scope] === settingsHash(owner) ? substitute(next, scope, working) : next;
    const renewal = renewalOnHold(roster, rosters);
    return renewal ? { ...substitute(next, scope, renewal), renewing: { ...next.renewing, [scope]: true } } : next;
  }, world);
}

function substitute(world: World, scope: Scope, { owner, blueprint }: WorkingSpec): World {
  const { controlPlane, etcdCluster, stored = { controlPlane, etcdCluster }, blueprints } = world;
  const field = scope === 'etcd' ? 'etcdCluster' : 'controlPlane';
  return { ...world, stored, [field]: owner, blueprints: { ...blueprints, [scope]: blueprint } };
}

export const dueForRenewal = (roster: Roster, share?: number): Host[] =>
  roster.hosts.filter((host) => isDueForRenewal(roster, host, host.expiresAt, share));

/** The spec to renew with, if a renewal is due and would otherwise wait. A control plane also waits for etcd's rollout. */
function renewalOnHold(roster: Roster, all: Roster[]): WorkingSpec | undefined {
  const { world, scope, owner, hosts } = roster;
  const etcd = all.find((each) => each.scope === 'etcd');
  const blueprint = world.blueprints[scope];
  if ((!roster.frozen && !etcd?.frozen) || paused(roster) || !blueprint) return undefined;
  const isDue = (share?: number): boolean =>
    dueForRenewal(roster, share).length > 0 || (etcd !== undefined && usesRenewedMember(roster, etcd));
  if (!isDue()) return undefined;
  const present = { owner, blueprint };
  const running = hosts.filter((host) => !isNew(host) && !host.deleting);
  const shared = [present, world.workingSpecs[scope]].find(
    (each) => each && running.every((host) => isBuiltFrom(each.owner, host)),
  );
  if (!shared) return isDue(LAST_RESORT) ? present : undefined;
  // A restart that was asked for is on hold like any other change.
  const spec = { ...shared.owner.spec, rollout: { ...shared.owner.spec.rollout, after: undefined } };
  return { ...shared, owner: { ...shared.owner, spec } as WorkingSpec['owner'] };
}

/** A member that is being renewed can't go while an API server still uses it, so that API server has to be replaced too. */
function usesRenewedMember({ world: { controlPlane }, hosts }: Roster, etcd: Roster): boolean {
  const taken = controlPlane ? specEndpoints(controlPlane.spec) : [];
  const replaced = dueForRenewal(etcd).flatMap(({ member }) =>
    member && !taken.includes(member.endpoint) ? member.endpoint : [],
  );
  return hosts.some(({ etcdEndpoints = [] }) => etcdEndpoints.some((endpoint) => replaced.includes(endpoint)));
}

/**
 * For a restore that is about to begin: the specs from which no machine has come up. The old API servers go before a new
 * one is tried. New etcd machines are tried first, and the backup may need their version, so that spec gets its chance.
 */
export function unprovenSpecs(world: World, now: number): Restore['avoids'] {
  const unproven = rostersOf(world, now).filter(({ scope, owner, hosts }) => {
    const tried = hosts.filter((host) => isBuiltFrom(owner, host));
    const isInDoubt = scope === 'controlPlane' || tried.length > 0 || world.blueprints[scope]?.problem;
    return world.workingSpecs[scope] && tried.every(isNew) && isInDoubt;
  });
  return unproven.length === 0
    ? undefined
    : Object.fromEntries(unproven.map(({ scope, owner }) => [scope, settingsHash(owner)]));
}
