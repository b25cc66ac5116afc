import { isDeepStrictEqual } from 'node:util';
import type { EtcdBackup } from '../../../lib/api/etcd-backup.ts';
import type { EtcdRestore } from '../../../lib/api/etcd-restore.ts';
import { ANNOTATION } from '../../../lib/api/names.ts';
import { readRestore, type Restore } from '../../../lib/api/record.ts';
import { predatesRestore } from '../../observe/succession.ts';
import type { World } from '../../observe/world.ts';
import { backupNamed, hasFailed, isVerified, updatedAt } from '../care/shelf.ts';
import { ghostNodes } from '../control-plane/nodes.ts';
import { readyServers } from '../control-plane/roster.ts';
import { listOf, wait, type Verdict, type Wait } from '../decision.ts';
import { healthyVotersOf, isVoter } from '../shared/quorum.ts';
import { isHealthy, type Host } from '../shared/roster.ts';
import { destroy } from '../shared/teardown.ts';
import { unprovenSpecs } from '../shared/working-spec.ts';
import { activeRequest, copyName, isReadBack, openRequest, sourceOf } from './restore-requests.ts';
import { endpointsOf, isComplete, type EtcdRoster } from './roster.ts';
import { bumpFor } from './seed.ts';

/**
 * A restore verifies the data, builds a new etcd by the ordinary rungs, replaces the API servers and destroys the old
 * etcd. Only a person's EtcdRestore starts one.
 */

const RETRY_MS = 10_000;

const restoring = (message: string): Wait => wait('Restoring', message, 2000);

/** Each phase is acted on only once the EtcdCluster has a copy, so that a lost record can't take a restore back. */
export function isCopied({ record, etcdCluster }: World): boolean {
  const copy = etcdCluster?.metadata.annotations?.[ANNOTATION.restore];
  return record.etcd.restore ? isDeepStrictEqual(readRestore(copy), record.etcd.restore) : copy === undefined;
}

/** All that comes before the ordinary rungs, and holds them up. */
export function restore(roster: EtcdRoster): Verdict {
  const { world } = roster;
  const state = world.record.etcd.restore;
  if (!isCopied(world)) return { step: 'copy-restore' };
  if (!state) return begin(roster);
  if (state.phase === 'switching') return begin(roster) ?? letDeletedGo(roster);
  if (state.phase === 'abandoned') return takeBack(roster);
  const request = activeRequest(world);
  if (state.phase === 'preparing')
    return request ? prepare(roster, state, request) : { step: 'end-restore', done: false };
  return request ? letDeletedGo(roster) : { step: 'advance-restore', to: 'abandoned' };
}

/** While the data is being verified, the old cluster is looked after as ever. */
function begin(roster: EtcdRoster): Verdict {
  const { world } = roster;
  const request = openRequest(world);
  if (!request) return undefined;
  const { member } = request.spec.from;
  const source = sourceOf(world, request);
  if (!source) return { step: 'order-backup', backup: copyName(request, 'first'), trigger: 'restore', member };
  if (!isVerified(source) || !isReadBack(request, source)) return undefined;
  const stopsFirst = member !== undefined || !holdsItsAddresses(roster);
  const avoids = unprovenSpecs(world, roster.now) ?? world.record.etcd.restore?.avoids;
  return { step: 'begin-restore', name: request.metadata.name, stopsFirst, endpoints: roster.published, avoids };
}

/** Otherwise a new member could be given an address that an old API server still dials, and the two would serve together. */
function holdsItsAddresses({ world, replicas }: EtcdRoster): boolean {
  const held = healthyVotersOf(world.membership).map(({ endpoint }) => endpoint);
  const dialled = world.machines.controlPlane.flatMap(({ etcdEndpoints }) => etcdEndpoints ?? ['']);
  return world.machines.etcd.length <= replicas && dialled.every((endpoint) => held.includes(endpoint));
}

function prepare({ world, now }: EtcdRoster, { stopsFirst }: Restore, request: EtcdRestore): Verdict {
  if (stopsFirst && hasOldServers(world)) return restoring('The API servers are being stopped.');
  const source = request.spec.from.member === undefined ? sourceOf(world, request) : latestCopy(world, request, now);
  if (!source)
    return wait('RestoreBlocked', `The EtcdBackup is gone. Bring it back, or delete ${request.metadata.name}.`);
  if (!('spec' in source)) return source;
  const revision = source.status?.revision;
  if (revision === undefined || !isVerified(source)) return restoring(`${source.metadata.name} is being verified.`);
  return {
    step: 'advance-restore',
    to: 'building',
    source: { backup: source.metadata.name, revision, bump: bumpFor(world, revision) },
  };
}

function latestCopy(world: World, request: EtcdRestore, now: number): EtcdBackup | Verdict {
  const { member } = request.spec.from;
  const [first, final] = [sourceOf(world, request), backupNamed(world, copyName(request, 'final'))];
  const reached = world.membership.members.find(({ id }) => id === member)?.data?.revision;
  if (final && hasFailed(final)) {
    const failure = `${final.metadata.name} has failed: ${final.status?.message}`;
    const choices = `Bring the member back, or delete ${request.metadata.name} and restore ${first?.metadata.name}.`;
    if (reached === undefined) return wait('RestoreBlocked', `${failure} ${choices}`, 2000);
    // The API servers are gone by now, so this is tried for as long as the member answers.
    if (now < updatedAt(final) + RETRY_MS) return restoring(`${failure} It is tried again.`);
    return { step: 'start-backup', backup: final.metadata.name, checkFor: request.metadata.uid };
  }
  if (final || (reached !== undefined && reached === first?.status?.revision)) return final ?? first;
  return { step: 'order-backup', backup: copyName(request, 'final'), trigger: 'restore', member };
}

function hasOldServers(world: World): boolean {
  const claim = world.record.controlPlane.pending?.step;
  const creating = claim?.step === 'create-control-plane-machine' && claim['forRestore'] === undefined;
  const unfinished = creating || claim?.step === 'abandon-machine';
  return unfinished || world.machines.controlPlane.some((machine) => predatesRestore(world, machine));
}

/** A frozen worker's Machine for the old etcd can take the room of one that was claimed for the new. */
export function isCrowdedOut({ superseded, hasRoom }: EtcdRoster): boolean {
  return superseded.length > 0 && !hasRoom;
}

/** Not while an old API server could dial the address that it frees. */
function letDeletedGo({ world, superseded }: EtcdRoster): Verdict {
  return hasOldServers(world) ? undefined : destroy(superseded.filter(({ deleting }) => deleting));
}

/** The only new member has to be handed over, and the old machines leave no room for its heir. */
function cramped({ world, hosts, staying, superseded, hasRoom }: EtcdRoster): Wait | undefined {
  if (hasRoom || hosts.length !== 1 || staying.length > 0 || superseded.some(({ deleting }) => deleting))
    return undefined;
  const callOff = world.record.etcd.restore?.phase === 'building' && hasOldServers(world);
  const remedy = callOff
    ? 'Delete the EtcdRestore, and create another.'
    : `Delete one of the old Machines: ${listOf(superseded)}.`;
  return wait('RestoreBlocked', `The new etcd needs room to replace ${listOf(hosts)}. ${remedy}`);
}

/** With the old machines kept, a new member that has to go must do so before its replacement can come. */
function giveWay({ hosts, staying, leaving, published, replicas, hasRoom }: EtcdRoster): Verdict {
  const isStuck = (host: Host): boolean => isHealthy(host) && published.includes(host.member?.endpoint ?? '');
  const [first] = leaving;
  const isCramped = !hasRoom && staying.length < replicas && staying.every(isVoter);
  if (!isCramped || !first || !leaving.every(isStuck)) return undefined;
  const endpoints = endpointsOf(hosts.filter((host) => host !== first && isVoter(host) && isHealthy(host)));
  if (endpoints.length === 0) return undefined;
  return { step: 'publish-endpoints', endpoints, because: `${first.name} has to make room for its replacement` };
}

function takeBack({ hosts }: EtcdRoster): Verdict {
  if (hosts.length === 0) return { step: 'end-restore', done: false };
  return destroy(hosts) ?? restoring(`The restore was called off, and waits for ${listOf(hosts)} to go.`);
}

/** The rung that takes a restore on, once the ordinary ones have built the new etcd. */
export function succeed(roster: EtcdRoster): Verdict {
  const { world, staying, published, superseded, now } = roster;
  const { phase } = world.record.etcd.restore ?? {};
  const isWhole = isComplete(roster) && staying.every(isHealthy) && published.length > 0;
  if (!phase) return undefined;
  if (!isWhole) return cramped(roster) ?? giveWay(roster);
  if (phase === 'building') return { step: 'advance-restore', to: 'switching' };
  const serves = !hasOldServers(world) && readyServers(world, now).length > 0 && ghostNodes(world).length === 0;
  if (world.controlPlane && !serves) return restoring('The API servers are being replaced.');
  if (superseded.length === 0) return { step: 'end-restore', done: true };
  return destroy(superseded) ?? restoring(`Waiting for ${listOf(superseded)} to go.`);
}
