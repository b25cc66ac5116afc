import type { EtcdBackup } from '../../lib/api/etcd-backup.ts';
import type { EtcdRestore } from '../../lib/api/etcd-restore.ts';
import { LATEST } from '../../lib/api/fields.ts';
import type { RestorableRange } from '../../lib/api/maintenance.ts';
import type { LogRun } from '../../lib/api/record.ts';
import { parseTime, timestamp } from '../../lib/kube/objects.ts';
import { automaticBackups, byAge, isVerified, oldestKeptAmong, ownBackups, storageHash, takenAt } from './backups.ts';
import type { World } from './world.ts';

/** Questions about the log of etcd's changes. A run is a stretch of it without a gap. */

/** The log is behind if more than this much of etcd's writes is not in storage. */
export const MAX_LAG_MS = 60_000;

export const hasChangeLog = ({ etcd: { backup } }: Pick<World, 'etcd'>): boolean =>
  backup !== undefined && backup.continuous !== false;

/** A time that a restore is to go back to, in epoch milliseconds. */
export const targetOf = (time: string): number => (time === LATEST ? Infinity : parseTime(time));

/** The snapshot holds no write that was made after this time. */
export const maxTimeOf = ({ status }: EtcdBackup): number => parseTime(status?.maxTime);

/** The snapshots that changes can be applied to, oldest first. */
export const snapshotsOf = (world: World): EtcdBackup[] =>
  byAge(ownBackups(world).filter((each) => isVerified(each) && !each.spec.replayTo && each.status?.maxTime));

/** Retention keeps an etcd's changes from this snapshot on. Without one, it keeps them all. */
export function firstSnapshotWithChanges(world: World, clusterId: string | undefined): EtcdBackup | undefined {
  const automatic = automaticBackups(world).filter(isVerified);
  const oldestKept = oldestKeptAmong(world, automatic);
  if (!oldestKept) return undefined;
  const ofEtcd = automatic.filter(({ status }) => status?.clusterID === clusterId);
  return ofEtcd.find((each) => takenAt(each) >= takenAt(oldestKept)) ?? ofEtcd.at(-1);
}

/** The snapshots that were taken during a run, and whose changes have not been removed. The oldest is first. */
export function snapshotsDuring(world: World, run: LogRun): EtcdBackup[] {
  const first = firstSnapshotWithChanges(world, run.clusterId);
  return snapshotsOf(world).filter((backup) => {
    const { spec, status: { clusterID, revision = 0 } = {} } = backup;
    const isOfRun = clusterID === run.clusterId && spec.stored && storageHash(spec.stored.storage) === run.storage;
    const isInTime =
      revision >= run.revision && maxTimeOf(backup) >= run.from && maxTimeOf(backup) <= (run.until ?? Infinity);
    return isOfRun && isInTime && takenAt(backup) >= (first ? takenAt(first) : 0);
  });
}

/** The snapshot that a restore to this time starts from. One that the log goes with comes before any other. */
export function snapshotBefore(world: World, time: number): EtcdBackup | undefined {
  const run = world.record.changeLog?.findLast(({ from }) => from <= time);
  const lastOf = (snapshots: EtcdBackup[]): EtcdBackup | undefined =>
    snapshots.findLast((each) => maxTimeOf(each) <= time);
  const reachesTime = run && (run === currentRun(world) || time <= (run.until ?? 0));
  return lastOf(reachesTime ? snapshotsDuring(world, run) : []) ?? lastOf(snapshotsOf(world));
}

/** The run that is being written, unless etcd or the storage has changed since it began. */
export function currentRun({ record, etcd }: World): LogRun | undefined {
  const run = record.changeLog?.at(-1);
  const isCurrent = etcd.backup && run?.storage === storageHash(etcd.backup.storage);
  return isCurrent && run.clusterId === record[etcd.scope].clusterId ? run : undefined;
}

/** How far a run that has not ended is known to reach. */
export function copiedOf({ changeProgress }: World, run: LogRun): { until: number; revision: number } | undefined {
  return changeProgress?.copied?.run === run.from ? changeProgress.copied : undefined;
}

export function isLogBehind({ changeProgress }: Pick<World, 'changeProgress'>, now: number): boolean {
  return changeProgress !== undefined && now - (changeProgress.copied?.until ?? changeProgress.since) > MAX_LAG_MS;
}

/** A restore to a time in the last minute first waits for the segment that has it. */
export function isLogAboutToReach(world: World, time: string, now: number): boolean {
  const run = currentRun(world);
  const until = run && copiedOf(world, run)?.until;
  return time !== LATEST && until !== undefined && until < targetOf(time) && now <= until + MAX_LAG_MS;
}

/** What is wrong with a restore's time, as far as that is known without reading the log. */
export function problemWithTime({ metadata }: EtcdRestore, time: string): string | undefined {
  if (time === LATEST) return undefined;
  const date = time.slice(0, 10);
  if (!timestamp(parseTime(date) || 0).startsWith(date)) return `spec.from.time is ${time}, and there is no such day.`;
  // The clock of whoever asked may be a little ahead.
  if (targetOf(time) > parseTime(metadata.creationTimestamp) + 5000)
    return `spec.from.time is ${time}, which is in the future.`;
  return undefined;
}

/** The times that can be restored, oldest first. With `isGrowing`, the last range has no end. */
export function restorableRanges(world: World, isGrowing: boolean): RestorableRange[] {
  const runs = world.record.changeLog ?? [];
  return runs.flatMap((run, index): RestorableRange | [] => {
    const times = snapshotsDuring(world, run).map(maxTimeOf);
    if (times.length === 0) return [];
    const isOpen = isGrowing && run === currentRun(world);
    const until = Math.max(run.until ?? copiedOf(world, run)?.until ?? 0, ...times);
    return {
      from: toSecondAfter(Math.min(...times)),
      until: isOpen ? undefined : toSecondAfter(until),
      endedBecause: runs[index + 1]?.afterGap,
    };
  });
}

/** It rounds up, so that a restore to the time shown has the point that is meant. */
export const toSecondAfter = (time: number): string => timestamp(Math.ceil(time / 1000) * 1000);
