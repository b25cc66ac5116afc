import { isDeepStrictEqual } from 'node:util';
import type { EtcdBackup } from '../../../lib/api/etcd-backup.ts';
import type { EtcdRestore } from '../../../lib/api/etcd-restore.ts';
import { etcdEndpointsOf, isKubeadm } from '../../../lib/api/kubeadm-control-plane.ts';
import { ANNOTATION, secretName } from '../../../lib/api/names.ts';
import { readRestore, type Restore } from '../../../lib/api/record.ts';
import { sameEndpoints } from '../../../lib/etcd/endpoints.ts';
import { whyNotRenderable } from '../../../lib/kubeadm/bootstrap-data.ts';
import { whyMachineCannotRestore } from '../../../lib/kubeadm/restore-stacked.ts';
import { healthyApiServers, type ControlPlanePool } from '../../model/api-server-pool.ts';
import { backupNamed, hasFailed, isVerified, updatedAt } from '../../model/backups.ts';
import { isLogAboutToReach } from '../../model/change-log.ts';
import { namesOf, wait, type Decision, type Wait } from '../../model/decision.ts';
import { isComplete, isPublished, managedPools, memberEndpoints, type EtcdPool } from '../../model/etcd-pool.ts';
import { etcdOwnerOf, predatesRestore } from '../../model/etcd.ts';
import { hasForwarder, unacknowledgedMachines } from '../../model/forwarders.ts';
import { healthyVotersOf, isVoter } from '../../model/members.ts';
import { nodesWithoutMachine } from '../../model/nodes.ts';
import { isHealthy, isNew, pauseOf, type MachineState, type PoolContext } from '../../model/pool.ts';
import { isWaitingToStart } from '../../model/restore-trial.ts';
import { activeRestore, isCheckedFor, memberBackupName, nextRestore, sourceOf } from '../../model/restores.ts';
import { whyNoWayToMembers } from '../../model/routes.ts';
import {
  endpointsForApiServers,
  givesStableEndpoints,
  obstacleToStableEndpoints,
} from '../../model/stable-endpoints.ts';
import { undosFor } from '../../model/undo.ts';
import { isCreatedFrom, settingsHash } from '../../model/working-spec.ts';
import { ETCD_SECRETS, type World } from '../../model/world.ts';
import { publishStep } from '../handshake/endpoints.ts';
import { copyEndpoints, requireEtcdToStartOn } from '../handshake/rules.ts';
import { destroyAll } from '../machines/rules.ts';
import { revisionBump } from './initial-data.ts';
import { deleteOldNodes } from './old-nodes.ts';

/**
 * Only a person's EtcdRestore starts a restore. It goes through these phases, which are kept in the record:
 *
 * 1. `preparing`: the data is verified, and the API servers are stopped if that has to come first.
 * 2. `building`: the ordinary rules build a new etcd from the backup, while the old machines are kept.
 * 3. `switching`: the API servers are replaced, and then the old etcd is destroyed.
 *
 * If the EtcdRestore is deleted before the last of these, the phase becomes `abandoned` and the new machines are destroyed.
 * `stacked.ts` has what differs for stacked etcd.
 */

const RETRY_MS = 10_000;

export const restoring = (message: string): Wait => wait('Restoring', message, 2000);

/** A phase is acted on only once an annotation has a copy of it, so that losing the record can't undo a restore. */
export function isPhaseAnnotated(world: World): boolean {
  const { record } = world;
  const copy = etcdOwnerOf(world)?.metadata.annotations?.[ANNOTATION.restore];
  return record.etcd.restore ? isDeepStrictEqual(readRestore(copy), record.etcd.restore) : copy === undefined;
}

export function advanceRestore(pool: EtcdPool): Decision {
  const { world, machines } = pool;
  const { restore } = world.record.etcd;
  if (!isPhaseAnnotated(world)) return { step: 'copy-restore' };
  const request = activeRestore(world);
  switch (restore?.phase) {
    case undefined:
      return beginRestore(pool);
    case 'preparing':
      return request ? prepare(pool, restore, request) : { step: 'end-restore', done: false };
    case 'building':
      return request ? releaseDeletedOldMachines(pool) : { step: 'advance-restore', to: 'abandoned' };
    case 'switching':
      return beginRestore(pool) ?? releaseDeletedOldMachines(pool);
    case 'abandoned':
      if (machines.length === 0) return { step: 'end-restore', done: false };
      return destroyAll(machines) ?? restoring(`The restore was cancelled, and waits for ${namesOf(machines)} to go.`);
  }
}

/** Until the data has been verified this gives no wait, so the old etcd is still repaired and upgraded. */
export function beginRestore(pool: EtcdPool | PoolContext): Decision {
  const { world, now } = pool;
  const request = nextRestore(world);
  if (!request) return undefined;
  const { member, time: replayTo } = request.spec.from;
  const source = sourceOf(world, request);
  if (!source && replayTo !== undefined && isLogAboutToReach(world, replayTo, now)) return undefined;
  if (!source)
    return { step: 'order-backup', backup: memberBackupName(request, 'first'), trigger: 'restore', member, replayTo };
  if (!isVerified(source) || !isCheckedFor(request, source)) return undefined;
  const isDedicated = 'published' in pool;
  const stopsFirst = isDedicated && (member !== undefined || !canApiServeMeanwhile(pool));
  const endpoints = isDedicated ? pool.published : [];
  const avoids = untriedSpecs(world, now) ?? world.record.etcd.restore?.avoids;
  const undo = undosFor(world, request.spec, source);
  return { step: 'begin-restore', name: request.metadata.name, stopsFirst, endpoints, avoids, undo };
}

/** If an API server dials an address that no old member holds, a new member could get it, and both etcds would serve. */
function canApiServeMeanwhile({ world, replicas }: EtcdPool): boolean {
  const held = healthyVotersOf(world.etcd).map(({ endpoint }) => endpoint);
  const behind = unacknowledgedMachines(world);
  const dialled = world.machines.controlPlane.flatMap((machine) => {
    const listed = behind.includes(machine) ? undefined : world.forwarders?.list?.voters;
    return (hasForwarder(machine) ? listed : machine.etcdEndpoints) ?? [''];
  });
  return world.machines.etcd.length <= replicas && dialled.every((endpoint) => held.includes(endpoint));
}

/**
 * The specs that the restore should not rely on, because no machine has come up with them. The old API servers are gone
 * before a new one is tried, so any untried spec counts. New etcd machines are tried while the old ones still exist, and
 * the backup may need their version, so etcd's spec counts only if it has been tried or can't be.
 */
function untriedSpecs(world: World, now: number): Restore['avoids'] {
  const untried = managedPools(world, now).filter(({ scope, owner, machines }) => {
    const tried = machines.filter((machine) => isCreatedFrom(owner, machine));
    const isInDoubt = scope === 'controlPlane' || tried.length > 0 || world.templates[scope]?.problem;
    return world.workingSpecs[scope] && tried.every(isNew) && isInDoubt;
  });
  if (untried.length === 0) return undefined;
  return Object.fromEntries(untried.map(({ scope, owner }) => [scope, settingsHash(owner)]));
}

function prepare({ world, now }: EtcdPool, { stopsFirst }: Restore, request: EtcdRestore): Decision {
  if (stopsFirst && hasOldApiServers(world)) return restoring('The API servers are being stopped.');
  const source = request.spec.from.member === undefined ? sourceOf(world, request) : finalBackup(world, request, now);
  return advanceWith(world, 'building', request, source);
}

/** Goes on with this backup, once it is verified. If there is still something to do to get it, that is the decision. */
export function advanceWith(
  world: World,
  to: 'building' | 'switching',
  request: EtcdRestore,
  source: EtcdBackup | Decision,
): Decision {
  if (!source)
    return wait('RestoreBlocked', `The EtcdBackup is gone. Bring it back, or delete ${request.metadata.name}.`);
  if (!('spec' in source)) return source;
  const { name: backup } = source.metadata;
  const revision = source.status?.revision;
  if (revision === undefined || !isVerified(source)) return restoring(`${backup} is being verified.`);
  return { step: 'advance-restore', to, source: { backup, revision, bump: revisionBump(world, revision) } };
}

/** The backup that has all of a member's data now that the API servers are gone, or what to do to get one. */
export function finalBackup(world: World, request: EtcdRestore, now: number): EtcdBackup | Decision {
  const { member } = request.spec.from;
  const [first, final] = [sourceOf(world, request), backupNamed(world, memberBackupName(request, 'final'))];
  const reached = world.etcd.members.find(({ id }) => id === member)?.data?.revision;
  if (final && hasFailed(final)) {
    const failure = `${final.metadata.name} has failed: ${final.status?.message}`;
    const choices = `Bring the member back, or delete ${request.metadata.name} and restore ${first?.metadata.name}.`;
    if (reached === undefined) return wait('RestoreBlocked', `${failure} ${choices}`, 2000);
    // There is no API any more, so this is tried for as long as the member answers.
    if (now < updatedAt(final) + RETRY_MS) return restoring(`${failure} It is tried again.`);
    return { step: 'start-backup', backup: final.metadata.name, checkFor: request.metadata.uid };
  }
  if (final || (reached !== undefined && reached === first?.status?.revision)) return final ?? first;
  return { step: 'order-backup', backup: memberBackupName(request, 'final'), trigger: 'restore', member };
}

/** A machine whose creation is still claimed counts too. */
function hasOldApiServers(world: World): boolean {
  const claim = world.record.controlPlane.pending?.step;
  const isCreating = claim?.step === 'create-control-plane-machine' && claim['forRestore'] === undefined;
  const isUnfinished = isCreating || claim?.step === 'abandon-machine';
  return isUnfinished || world.machines.controlPlane.some((machine) => predatesRestore(world, machine));
}

/** An old etcd machine that a person has deleted stays for as long as an old API server could dial its address. */
function releaseDeletedOldMachines({ world, oldEtcdMachines }: EtcdPool): Decision {
  return hasOldApiServers(world) ? undefined : destroyAll(oldEtcdMachines.filter(({ deleting }) => deleting));
}

/** Takes over once the ordinary rules have built the new etcd. */
export function finishRestore(pool: EtcdPool): Decision {
  const { world, staying, published, oldEtcdMachines, now } = pool;
  const { phase } = world.record.etcd.restore ?? {};
  if (!phase) return undefined;
  const isBuilt = isComplete(pool) && staying.every(isHealthy) && published.length > 0;
  if (!isBuilt) return askForRoom(pool) ?? makeRoom(pool);
  if (phase === 'building') return { step: 'advance-restore', to: 'switching' };
  const isApiBack =
    !hasOldApiServers(world) && healthyApiServers(world, now).length > 0 && nodesWithoutMachine(world).length === 0;
  if (world.controlPlane && !isApiBack) return restoring('The API servers are being replaced.');
  if (oldEtcdMachines.length === 0) return { step: 'end-restore', done: true };
  return destroyAll(oldEtcdMachines) ?? restoring(`Waiting for ${namesOf(oldEtcdMachines)} to go.`);
}

/** The only new member has to be replaced, and the old machines leave no room for its replacement. */
function askForRoom({ world, machines, staying, oldEtcdMachines, hasRoom }: EtcdPool): Wait | undefined {
  if (hasRoom || machines.length !== 1 || staying.length > 0 || oldEtcdMachines.some(({ deleting }) => deleting))
    return undefined;
  const canCallOff = world.record.etcd.restore?.phase === 'building' && hasOldApiServers(world);
  const remedy = canCallOff
    ? 'Delete the EtcdRestore, and create another.'
    : `Delete one of the old Machines: ${namesOf(oldEtcdMachines)}.`;
  return wait('RestoreBlocked', `The new etcd needs room to replace ${namesOf(machines)}. ${remedy}`);
}

/** While the old machines take up the room, a new member has to be unpublished and removed before it can be replaced. */
function makeRoom(pool: EtcdPool): Decision {
  const { machines, staying, leaving, replicas, hasRoom } = pool;
  const [first] = leaving;
  const needsRoom = !hasRoom && staying.length < replicas && staying.every(isVoter);
  if (!needsRoom || !first || !leaving.every((each) => isHealthy(each) && isPublished(pool, each))) return undefined;
  const endpoints = memberEndpoints(machines.filter((each) => each !== first && isVoter(each) && isHealthy(each)));
  if (endpoints.length === 0) return undefined;
  return publishStep(endpoints, `${first.name} has to make room for its replacement`);
}

/** Every old API server is gone before a new one is created, so the two etcd clusters never serve at the same time. */
export function replaceApiServers(pool: ControlPlanePool): Decision {
  const { world, owner, machines } = pool;
  const { restore } = world.record.etcd;
  if (!restore || pool.kind === 'stacked') return undefined;
  const waiting = wait('Restoring', `etcd is being restored by ${restore.name}.`);
  const mustStop = restore.phase === 'switching' || (restore.stopsFirst && restore.phase !== 'abandoned');
  if (!mustStop || !isPhaseAnnotated(world)) return waiting;
  const old = machines.filter((machine) => predatesRestore(world, machine));
  if (old.length > 0) {
    const obstacle = old.some(({ deleting }) => !deleting) ? obstacleToFinishing(pool) : undefined;
    return obstacle ?? destroyAll(old) ?? wait('Restoring', `Waiting for the old API servers to go: ${namesOf(old)}.`);
  }
  if (restore.phase !== 'switching') return waiting;
  if (machines.length === 0 && !sameEndpoints(etcdEndpointsOf(owner), endpointsForApiServers(world)))
    return requireEtcdToStartOn(pool) ?? copyEndpoints(pool) ?? waiting;
  return deleteOldNodes(pool);
}

/** A held KubeadmControlPlane marks no Machine, so its marks hold only for the spec that it last saw. */
function isOfPresentSpec({ world, owner }: ControlPlanePool, machine: MachineState): boolean {
  if (!isKubeadm(world.controlPlane)) return isCreatedFrom(owner, machine);
  return machine.markedUpToDate !== false && owner.status?.observedGeneration === owner.metadata.generation;
}

/** Something that the rest of the restore needs and that only a person can supply. The API servers stay until it is there. */
export function obstacleToFinishing(pool: ControlPlanePool): Wait | undefined {
  const { world, owner, machines } = pool;
  const { templates, secrets, record, key } = world;
  const etcdCluster = pool.kind === 'stacked' ? undefined : world.etcdCluster;
  const pause = etcdCluster && pauseOf({ ...pool, scope: 'etcd', owner: etcdCluster });
  const pausedMachine = machines.find(({ paused }) => paused);
  // An earlier rule has checked the ControlPlane's own Secrets. Of etcd's, Quorate can issue its own derived ones again.
  const unusable = ETCD_SECRETS.find((purpose) => {
    const secret = secrets[purpose];
    if (!etcdCluster) return purpose === 'etcd' && !secret;
    return purpose === 'managed-etcd' ? !secret || secret.problem : secret?.problem && !secret.ours;
  });
  const tried = machines.filter((machine) => isOfPresentSpec(pool, machine) && !isWaitingToStart(machine));
  const failed = tried.every(isNew) && world.workload.reachable && tried.find((each) => each.bootFailed || each.dead);
  const noWay = whyNoWayToMembers(world);
  const obstacle = [
    templates.controlPlane?.problem?.message,
    failed && `${failed.name} failed to boot, and no earlier spec of the control plane can be used. Correct its spec.`,
    whyNotRenderable(owner.spec.kubeadmConfigSpec),
    pool.kind === 'stacked' && whyMachineCannotRestore(owner.spec.kubeadmConfigSpec),
    etcdCluster && record.etcd.restore?.phase !== 'switching' && templates.etcd?.problem?.message,
    unusable && `The Secret ${secretName(key.name, unusable)} is missing, or can't be used.`,
    givesStableEndpoints(world) && world.forwarders?.secretProblem && obstacleToStableEndpoints(world)?.message,
    pause && `The EtcdCluster is paused. ${pause.message}`,
    pausedMachine && `The Machine ${pausedMachine.name} is paused.`,
    noWay && `${noWay} To go on regardless, delete the Machines ${namesOf(machines)}.`,
  ].find(Boolean);
  return obstacle
    ? wait('RestoreBlocked', `The API servers stay until the restore can finish. ${obstacle}`, 2000)
    : undefined;
}
