import { hash } from 'node:crypto';
import semver from 'semver';
import type { EtcdBackup } from '../../lib/api/etcd-backup.ts';
import { isOver } from '../../lib/api/etcd-restore.ts';
import { etcdModeOf } from '../../lib/api/kubeadm-control-plane.ts';
import { DEFAULT_BACKUPS_KEPT, type BackupStorage } from '../../lib/api/maintenance.ts';
import { LABEL } from '../../lib/api/names.ts';
import { canFollow } from '../../lib/api/versions.ts';
import { parseTime } from '../../lib/kube/objects.ts';
import { defaultStackedEtcd } from '../../lib/kubeadm/etcd-versions.ts';
import { ownerOf, type World } from './world.ts';

/** Questions about a cluster's backups. */

export const ownBackups = ({ backups, key }: World): EtcdBackup[] =>
  backups.filter(({ spec }) => spec.clusterName === key.name);

export const backupNamed = ({ backups }: World, name: string | undefined): EtcdBackup | undefined =>
  backups.find(({ metadata }) => metadata.name === name);

export const isVerified = ({ spec, status }: EtcdBackup): boolean =>
  status?.phase === 'Verified' && spec.stored !== undefined;
export const hasFailed = ({ status }: EtcdBackup): boolean => status?.phase === 'Failed';
/** The last attempt to read it failed. It may still be whole, if only the storage was out of reach. */
export const wasUnreadable = (backup: EtcdBackup): boolean =>
  hasFailed(backup) || (isVerified(backup) && backup.status?.message !== undefined);
export const isUnfinished = ({ status }: EtcdBackup): boolean => (status?.phase ?? 'Running') === 'Running';
/** It names data in a storage, and that has not been read yet. */
export const awaitsVerification = (backup: EtcdBackup): boolean =>
  backup.spec.stored !== undefined && isUnfinished(backup);

export const triggerOf = ({ metadata }: EtcdBackup): string | undefined => metadata.labels?.[LABEL.trigger];
export const createdAt = ({ metadata }: EtcdBackup): number => parseTime(metadata.creationTimestamp);
export const updatedAt = ({ status }: EtcdBackup): number => parseTime(status?.updatedAt) || 0;

/** The age of its data. A move resets the time at which the object was created. */
export const takenAt = (backup: EtcdBackup): number => parseTime(backup.status?.takenAt) || createdAt(backup);
export const byAge = (backups: EtcdBackup[]): EtcdBackup[] => backups.toSorted((a, b) => takenAt(a) - takenAt(b));

export const lastVerified = (world: World): EtcdBackup | undefined =>
  byAge(ownBackups(world).filter(isVerified)).at(-1);

type Specs = Pick<World, 'etcdCluster' | 'controlPlane'>;

/** Why the etcd or the API server that a new machine would get can't read the backup. */
export const versionMismatch = (specs: Specs, backup: EtcdBackup): string | undefined =>
  etcdMismatch(specs, backup) ?? kubernetesMismatch(specs.controlPlane?.spec.version, backup);

/** An API server can read what those of the previous and the next minor version have stored, and no more is promised. */
function kubernetesMismatch(version: string | undefined, { metadata, status }: EtcdBackup): string | undefined {
  const [stored, reader] = [status?.kubernetesVersion, version].map((each) => semver.coerce(each)?.minor);
  if (stored === undefined || reader === undefined || Math.abs(stored - reader) <= 1) return undefined;
  return `${metadata.name} was taken from Kubernetes ${status?.kubernetesVersion}, which is more than one minor version from ${version}. Run it on its own version.`;
}

function etcdMismatch({ etcdCluster, controlPlane }: Specs, { metadata, status }: EtcdBackup): string | undefined {
  const taken = status?.etcdVersion ?? '';
  const mismatch = (version: string): string =>
    `${metadata.name} was taken from etcd ${taken}, which etcd ${version} can't open.`;
  const tag = controlPlane?.spec.kubeadmConfigSpec?.clusterConfiguration?.etcd?.local?.imageTag;
  const isStacked = controlPlane && etcdModeOf(controlPlane) === 'stacked';
  const version = isStacked ? semver.coerce(tag)?.version : etcdCluster?.spec.version;
  if (version !== undefined) return canFollow(taken, version) ? undefined : mismatch(version);
  // kubeadm chooses the version, and an image's own kubeadm may choose an older one than expected.
  const newest = defaultStackedEtcd(controlPlane?.spec.version ?? '');
  return newest !== undefined && semver.satisfies(taken, `>${newest}`) ? mismatch(newest) : undefined;
}

export const storageHash = (storage: BackupStorage): string => hash('sha256', JSON.stringify(storage)).slice(0, 16);

const FAILURES_KEPT = 3;

/** Backups from before this time are those of an earlier cluster of the same name, and may be all that is left of it. */
export function backupsSince(world: World): number {
  const { scope } = world.etcd;
  const { metadata } = world.maintenance ?? ownerOf(world, scope) ?? {};
  return world.record[scope].backupsSince ?? parseTime(metadata?.creationTimestamp);
}

/** The backups that are subject to retention, oldest first. */
export function automaticBackups(world: World): EtcdBackup[] {
  const since = backupsSince(world);
  const isOwn = (backup: EtcdBackup): boolean => Math.min(takenAt(backup), createdAt(backup)) >= since;
  const isAutomatic = (backup: EtcdBackup): boolean =>
    ['schedule', 'upgrade', 'changes', 'rotation'].includes(triggerOf(backup) ?? '');
  return byAge(ownBackups(world).filter((each) => isAutomatic(each) && isOwn(each)));
}

export const oldestKeptAmong = ({ etcd }: World, backups: EtcdBackup[]): EtcdBackup | undefined =>
  backups.filter(isVerified).at(-(etcd.backup?.keep ?? DEFAULT_BACKUPS_KEPT));

/** The backups that retention removes. One that holds data goes only when `keep` verified ones are newer. */
export function expiredBackups(world: World): EtcdBackup[] {
  if (!world.etcd.backup) return [];
  const automatic = automaticBackups(world);
  // Snapshots for the log of changes come unasked, so they must not push out those that the policy asks for.
  const isAskedFor = (backup: EtcdBackup): boolean => triggerOf(backup) !== 'changes';
  const [ofAll, ofAskedFor] = [oldestKeptAmong(world, automatic), oldestKeptAmong(world, automatic.filter(isAskedFor))];
  const isOld = (backup: EtcdBackup): boolean => {
    const oldestKept = isAskedFor(backup) ? ofAskedFor : ofAll;
    return oldestKept !== undefined && takenAt(backup) < takenAt(oldestKept);
  };
  const empty = automatic.filter((backup) => hasFailed(backup) && !backup.spec.stored).slice(0, -FAILURES_KEPT);
  // A restore gives etcd a new cluster ID. The last backup with each ID stays, so that a restore can be undone.
  const lastOfEach = new Map(
    automatic.filter(isVerified).map(({ metadata, status }) => [status?.clusterID, metadata.name]),
  );
  const replayed = ownBackups(world).flatMap((each) =>
    each.spec.replayTo && !hasFailed(each) ? (each.spec.stored?.path ?? []) : [],
  );
  const inUse = [
    ...automatic.flatMap(({ metadata, spec }) => (replayed.includes(spec.stored?.path ?? '') ? metadata.name : [])),
    ...lastOfEach.values(),
    ...(world.neededBackups ?? []),
    world.record.etcd.restore?.source?.backup,
    ...world.restores.map((restore) => (isOver(restore) ? undefined : restore.spec.from.backup)),
  ];
  return automatic.filter(
    (backup) =>
      backup.status?.phase === 'Expired' ||
      empty.includes(backup) ||
      (isOld(backup) && (isVerified(backup) || hasFailed(backup)) && !inUse.includes(backup.metadata.name)),
  );
}
