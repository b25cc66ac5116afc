import { hash } from 'node:crypto';
import type { RestorableRange } from '../../../lib/api/maintenance.ts';
import type { LogRun } from '../../../lib/api/record.ts';
import { createdAt, hasFailed, ownBackups, takenAt, triggerOf, updatedAt } from '../../model/backups.ts';
import { copiedOf, currentRun, hasChangeLog, isLogBehind, restorableRanges } from '../../model/change-log.ts';
import { maxTimeOf, snapshotsDuring, toSecondAfter } from '../../model/change-log.ts';
import type { ConditionState } from '../../model/conditions.ts';
import { wait, type Decision } from '../../model/decision.ts';
import { pauseOf, type PoolContext } from '../../model/pool.ts';
import type { World } from '../../model/world.ts';

/** The rules of the log of changes. Copying them is no step: `effects/log-changes.ts` runs beside the reconciles. */

const RETRY_MS = 120_000;
// This bounds the changes that a restore has to replay. It is more than a day, so that a daily schedule is enough.
const MAX_SNAPSHOT_AGE_MS = 25 * 3_600_000;
// If gaps keep coming, snapshots must not.
const MOST_SNAPSHOTS = 3;
const MOST_SNAPSHOTS_WITHIN_MS = 30 * 60_000;
const RUNS_KEPT = 20;

/** Once a restore builds a new etcd, Quorate no longer talks to the old one. The new one is logged when the restore ends. */
export function isLogging({ world }: PoolContext): boolean {
  const { record, etcd } = world;
  const isRestoring = (record.etcd.restore?.phase ?? 'preparing') !== 'preparing';
  return hasChangeLog(world) && record[etcd.scope].clusterId !== undefined && !isRestoring;
}

/** Changes are of use only with a snapshot that was taken after their run began. */
export function orderForChangeLog(context: PoolContext): Decision {
  const { world, now } = context;
  const run = currentRun(world);
  if (!run || !isLogging(context) || world.record.etcd.restore || !world.etcd.hasQuorum) return undefined;
  // An EtcdCluster starts first, and a snapshot from before its control plane would lack that one's keys and version.
  const hasServed = world.workload.reachable || world.machines.controlPlane.some(({ nodeName }) => nodeName);
  if (world.controlPlane && !hasServed) return undefined;
  const newest = snapshotsDuring(world, run).at(-1);
  if (newest && now < takenAt(newest) + MAX_SNAPSHOT_AGE_MS) return undefined;
  // If the storage is down, the snapshot would fail too.
  if (isLogBehind(world, now) || !copiedOf(world, run)) return undefined;
  const ordered = ownBackups(world).filter((backup) => triggerOf(backup) === 'changes');
  const [last, earlier] = [ordered.at(-1), ordered.at(-MOST_SNAPSHOTS)];
  const due = Math.max(
    last && hasFailed(last) ? updatedAt(last) + RETRY_MS : 0,
    earlier ? createdAt(earlier) + MOST_SNAPSHOTS_WITHIN_MS : 0,
  );
  if (now < due) return wait('WaitingForBackup', 'The next snapshot for the log of changes is not due yet.', due - now);
  // Two workers that see the same backups choose the same name.
  const id = hash('sha256', [run.from, ...ordered.map(({ metadata }) => metadata.uid)].join()).slice(0, 8);
  return { step: 'order-backup', backup: `${world.key.name}-changes-${id}`, trigger: 'changes' };
}

const isSameRun = (a: LogRun, b: LogRun): boolean =>
  a.clusterId === b.clusterId && a.storage === b.storage && a.from === b.from;

/** The record's runs with this one as the last, or `undefined` if it is the last already. */
export function withRun(
  world: World,
  runs: LogRun[],
  run: LogRun,
  gap?: { reason: string; until?: number },
): LogRun[] | undefined {
  const last = runs.at(-1);
  if (!last) return [{ ...run, afterGap: gap?.reason }];
  if (isSameRun(last, run)) return undefined;
  const change =
    last.clusterId !== run.clusterId
      ? 'etcd has a new cluster ID, as after a restore'
      : last.storage !== run.storage
        ? 'the storage or its key was changed'
        : undefined;
  const known = copiedOf(world, last)?.until ?? Math.max(last.from, ...snapshotsDuring(world, last).map(maxTimeOf));
  const until = (change === undefined ? gap?.until : undefined) ?? known;
  const afterGap = change ?? gap?.reason ?? 'the head of the log was removed from the storage';
  const earlier = [...runs.slice(0, -1), { ...last, until }].filter((each) => !isSameRun(each, run));
  return [...earlier, { ...run, afterGap }].slice(-RUNS_KEPT);
}

/** Nothing in this changes while the log keeps up, so copying changes causes no write to status. */
export function changeLogStatus(context: PoolContext): { condition: ConditionState; restorable?: RestorableRange[] } {
  const condition = changesBackedUp(context);
  const ranges = restorableRanges(context.world, condition.holds === true);
  return { condition, restorable: ranges.length > 0 ? ranges : undefined };
}

function changesBackedUp(context: PoolContext): ConditionState {
  const { world, now } = context;
  const type = 'ChangesBackedUp';
  const not = (reason: string, message: string): ConditionState => ({ type, holds: false, reason, message });
  if (pauseOf(context)) return not('Paused', "etcd's changes are not copied while the cluster is paused.");
  if (world.record.etcd.restore && !isLogging(context))
    return not('Restoring', "etcd's changes are copied again once the restore has ended.");
  const run = currentRun(world);
  if (isLogging(context) && isLogBehind(world, now)) {
    const { error = 'No worker has run the job. Look at the queue "changes".' } = world.changeProgress ?? {};
    const until = run && copiedOf(world, run)?.until;
    const reach =
      until === undefined
        ? "etcd's changes are not being copied."
        : `etcd's changes are copied only up to ${toSecondAfter(until)}.`;
    return not('Behind', `${reach} ${error}`);
  }
  const isCovered = run && snapshotsDuring(world, run).length > 0;
  // Redis has lost how far the log reaches, and no job has found that out since.
  const { error, copied } = world.changeProgress ?? {};
  if (isCovered && error !== undefined && !copied)
    return { type, holds: undefined, reason: 'Starting', message: `The end of the log is not known. ${error}` };
  if (isCovered) return { type, holds: true, reason: 'Current' };
  if (run?.afterGap !== undefined)
    return not('Gap', `The log of changes has a gap, because ${run.afterGap}. It needs a new snapshot.`);
  return { type, holds: undefined, reason: 'Starting', message: 'The log of changes has no snapshot yet.' };
}
