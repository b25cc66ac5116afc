import type { EtcdBackup } from '../../lib/api/etcd-backup.ts';
import { isOver, type EtcdRestore } from '../../lib/api/etcd-restore.ts';
import { isDeleting } from '../../lib/kube/objects.ts';
import { backupNamed, isVerified, versionMismatch, wasUnreadable } from './backups.ts';
import { problemWithTime } from './change-log.ts';
import { annotatedClusterId } from './etcd.ts';
import type { World } from './world.ts';

/** Which EtcdRestore is carried out, and why another is refused. */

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
      request.spec.replacesClusterID === world.record.etcd.clusterId &&
      refusalOf(world, request) === undefined,
  );
}

/** A restore from a member backs it up twice: first to prove that this works, and again once no API server can write. */
export function memberBackupName({ metadata }: EtcdRestore, copy: 'first' | 'final'): string {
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
  const { etcdCluster, record } = world;
  const request = nextRestore(world);
  const isNewEtcd = record.etcd.clusterId === undefined && !record.etcd.restore && world.machines.etcd.length === 0;
  const [name, asker] = isNewEtcd
    ? [etcdCluster?.spec.initialBackup, etcdCluster]
    : [request?.spec.from.backup, request];
  const backup = backupNamed(world, name);
  // Starting the task of an EtcdBackup that holds no data would take a new snapshot under the old name.
  if (!backup?.spec.stored || !asker || backup.status?.phase === 'Expired') return undefined;
  return { backup, uid: asker.metadata.uid ?? '' };
}

/** Why no EtcdRestore can work for this kind of cluster. */
export function whyNotRestorable({ controlPlane, etcdCluster, etcd, machines }: World): string | undefined {
  if (!etcdCluster || etcd.mode !== 'managed')
    return 'This cluster has no EtcdCluster, and an EtcdRestore works only on one. Restore its etcd by hand.';
  if (!controlPlane && machines.controlPlane.length > 0)
    return "The Cluster's API servers are not Quorate's, so it can't replace them. Restore by hand.";
  return undefined;
}

/** Why a restore that has not begun is refused. */
export function refusalOf(world: World, request: EtcdRestore): string | undefined {
  const { etcdCluster, record } = world;
  const obstacle = whyNotRestorable(world);
  if (obstacle !== undefined || !etcdCluster) return obstacle;
  const { restore } = record.etcd;
  if (restore && restore.phase !== 'switching') return `The restore ${restore.name} is in progress.`;
  const present = record.etcd.clusterId ?? annotatedClusterId(world);
  if (present !== request.spec.replacesClusterID)
    return `spec.replacesClusterID is ${request.spec.replacesClusterID}, but etcd has ${present ? `the ID ${present}` : 'not started'}.`;
  return problemWithSource(world, request, etcdCluster.spec.version);
}

function problemWithSource(world: World, request: EtcdRestore, version: string): string | undefined {
  const { backup: name } = request.spec.from;
  const backup = sourceOf(world, request);
  if (!backup && name !== undefined) return `The EtcdBackup ${name} does not exist.`;
  if (!backup && request.spec.from.time !== undefined) return problemWithTime(request, request.spec.from.time);
  if (!backup)
    return world.etcd.backup
      ? undefined
      : 'A restore from a member copies its data to spec.backup.storage, which is not set.';
  if (backup.status?.phase === 'Expired') return `Retention is removing ${name}.`;
  if (backup.spec.stored && !isCheckedFor(request, backup)) return undefined;
  if (wasUnreadable(backup)) return `${backup.metadata.name} has failed: ${backup.status?.message}`;
  return isVerified(backup) ? versionMismatch(backup, version) : undefined;
}
