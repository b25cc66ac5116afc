import type { EtcdBackup } from '../../lib/api/etcd-backup.ts';
import { isOver, type EtcdRestore } from '../../lib/api/etcd-restore.ts';
import { isDeleting } from '../../lib/kube/objects.ts';
import { whyMachineCannotRestore } from '../../lib/kubeadm/restore-stacked.ts';
import { backupNamed, isVerified, wasUnreadable } from './backups.ts';
import { problemWithTime } from './change-log.ts';
import { hasRestoredEtcd, isReachedThroughApi, knownClusterId, predatesRestore } from './etcd.ts';
import { isStandingIn } from './stand-in.ts';
import { problemWithVersions } from './undo.ts';
import { lacksEtcdCa } from './workload-ca.ts';
import { howToIgnoreKeys, keyMismatch } from './keys.ts';
import { ownerOf, type World } from './world.ts';

/** Which EtcdRestore is carried out, and why another is refused. */

/** The ID that an EtcdRestore has to name. If a restore never starts its stacked etcd, another can name the old ID again. */
export function presentClusterId(world: World): string | undefined {
  const replaced = world.etcd.mode === 'stacked' ? world.record.etcd.restore?.replaces.clusterId : undefined;
  return knownClusterId(world) ?? replaced;
}

export function isUnderWay({ record }: World, { metadata, spec }: EtcdRestore): boolean {
  const { restore } = record.etcd;
  return restore?.name === metadata.name && restore.replaces.clusterId === spec.replacesClusterID;
}

/** The one that is under way, unless a person has called it off by deleting it. */
export function activeRestore(world: World): EtcdRestore | undefined {
  return world.restores.find((request) => isUnderWay(world, request) && !isDeleting(request) && !isOver(request));
}

/** The one that is to begin once its data has been verified. */
export function nextRestore(world: World): EtcdRestore | undefined {
  return world.restores.find(
    (request) =>
      !isOver(request) &&
      !isDeleting(request) &&
      !isUnderWay(world, request) &&
      request.spec.replacesClusterID === presentClusterId(world) &&
      refusalOf(world, request) === undefined,
  );
}

/**
 * A restore from a member backs it up twice: first to prove that this works, and again once no API server can write.
 * `before` is the backup of a stacked etcd that still has a quorum.
 */
export function memberBackupName({ metadata }: EtcdRestore, copy: 'first' | 'final' | 'before'): string {
  return `${metadata.name.slice(0, 200).replace(/\W+$/, '')}-${metadata.uid?.slice(-8)}-${copy}`;
}

export function sourceOf(world: World, request: EtcdRestore): EtcdBackup | undefined {
  return backupNamed(world, request.spec.from.backup ?? memberBackupName(request, 'first'));
}

/** The backup has been read from its storage since the restore was asked for. */
export function isCheckedFor({ spec, metadata }: EtcdRestore, { status }: EtcdBackup): boolean {
  return spec.from.backup === undefined || status?.checkedFor === metadata.uid;
}

/** The backup that has to be read from its storage before an etcd starts from it, and the UID of the object that asks. */
export function backupToCheck(world: World): { backup: EtcdBackup; uid: string } | undefined {
  const { etcd, record } = world;
  const request = nextRestore(world);
  const isNewEtcd =
    !request &&
    record[etcd.scope].clusterId === undefined &&
    !record.etcd.restore &&
    world.machines[etcd.scope].length === 0;
  const [name, asker] = isNewEtcd
    ? [etcd.initialBackup, ownerOf(world, etcd.scope)]
    : [request?.spec.from.backup, request];
  const backup = backupNamed(world, name);
  // Starting the task of an EtcdBackup that holds no data would take a new snapshot under the old name.
  if (!backup?.spec.stored || !asker || backup.status?.phase === 'Expired') return undefined;
  return { backup, uid: asker.metadata.uid ?? '' };
}

/** Why no EtcdRestore can work for this kind of cluster. */
export function whyNotRestorable({ controlPlane, etcdCluster, etcd, machines }: World): string | undefined {
  if (etcd.mode === 'stacked') return whyMachineCannotRestore(controlPlane?.spec.kubeadmConfigSpec);
  if (!etcdCluster || etcd.mode !== 'managed') return "Quorate does not run this cluster's etcd. Restore it by hand.";
  if (!controlPlane && machines.controlPlane.length > 0)
    return "The Cluster's API servers are not Quorate's, so it can't replace them. Restore by hand.";
  return undefined;
}

export function storageField({ etcd, controlPlane }: World): string {
  return etcd.mode === 'stacked' && controlPlane?.kind === 'ControlPlane'
    ? 'spec.stackedEtcd.backup.storage'
    : 'spec.backup.storage';
}

/** Why a restore that has not begun is refused. */
export function refusalOf(world: World, request: EtcdRestore): string | undefined {
  const obstacle = whyNotRestorable(world);
  if (obstacle !== undefined) return obstacle;
  if (request.spec.destroyFirst && world.etcd.mode !== 'stacked')
    return "spec.destroyFirst is for stacked etcd. An EtcdCluster's old machines always stay until the new ones serve.";
  const { restore } = world.record.etcd;
  if (restore?.interrupted?.name === request.metadata.name) return `The restore ${restore.name} has taken its place.`;
  if (restore && restore.phase !== 'switching') return `The restore ${restore.name} is in progress.`;
  const present = presentClusterId(world);
  if (present !== request.spec.replacesClusterID)
    return `spec.replacesClusterID is ${request.spec.replacesClusterID}, but etcd has ${present ? `the ID ${present}` : 'not started'}.`;
  if (request.spec.from.member !== undefined && isReachedThroughApi(world))
    return 'A member is copied once the API servers have stopped, and Quorate reaches this etcd only through them. Restore a backup. Or give its workers a route to port 2379 of the member, and try again once status.access is Direct.';
  return (
    (world.etcd.mode === 'stacked' ? problemWithStackedEtcd(world, request) : undefined) ??
    problemWithSource(world, request)
  );
}

function problemWithStackedEtcd(world: World, request: EtcdRestore): string | undefined {
  const { record, machines, etcd, key, maintenance } = world;
  if (maintenance && isDeleting(maintenance) && !isStandingIn(world))
    return `The EtcdMaintenance ${maintenance.metadata.name} is being deleted.`;
  if (hasRestoredEtcd(world) && machines.controlPlane.some((machine) => predatesRestore(world, machine)))
    return `The restore ${record.etcd.restore?.name} is in progress.`;
  if (lacksEtcdCa(world))
    return `The new machine needs etcd's CA. Put its certificate and key in the Secret ${key.name}-etcd.`;
  const { member } = request.spec.from;
  if (member === undefined) return undefined;
  if (etcd.hasQuorum)
    return 'etcd has a quorum, so it would take more writes after the member had been copied. Take a backup, and restore that.';
  if (etcd.members.some(({ id, data }) => id === member && data) || sourceOf(world, request)) return undefined;
  return `Without a quorum, a member can be read only at port 2379 of its machine, and ${member} does not answer there. Open that port to Quorate's workers, or restore a backup.`;
}

function problemWithSource(world: World, request: EtcdRestore): string | undefined {
  const { backup: name } = request.spec.from;
  const backup = sourceOf(world, request);
  if (!backup && name !== undefined) return `The EtcdBackup ${name} does not exist.`;
  if (!backup && request.spec.from.time !== undefined) return problemWithTime(request, request.spec.from.time);
  if (!backup)
    return world.etcd.backup
      ? undefined
      : `A restore from a member copies its data to ${storageField(world)}, which is not set.`;
  if (backup.status?.phase === 'Expired') return `Retention is removing ${name}.`;
  if (backup.spec.stored && !isCheckedFor(request, backup)) return undefined;
  if (wasUnreadable(backup)) return `${backup.metadata.name} has failed: ${backup.status?.message}`;
  return isVerified(backup)
    ? (problemWithVersions(world, request.spec, backup) ?? problemWithKeys(world, backup))
    : undefined;
}

function problemWithKeys(world: World, backup: EtcdBackup): string | undefined {
  const mismatch = keyMismatch(world, backup);
  const choices = `To bring a cluster back with its own keys, use \`quorate recover\`. To restore only the data, first ${howToIgnoreKeys(world, backup.metadata.name)}`;
  return mismatch && `${mismatch} ${choices}`;
}
