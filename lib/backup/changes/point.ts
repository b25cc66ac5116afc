import { UserError } from '../../process/errors.ts';
import { BadBackup, type BackupStore, type VerifiedBackup } from '../api.ts';
import { ChangeLog } from './log.ts';
import { clusterFolderOf, parseSegmentName, runName, segmentName, type Point, type SegmentName } from './names.ts';
import type { Segment } from './segment.ts';

/** A restore is refused if it would have to go back further than this beyond the time that was asked for. */
export const MAX_SHORTFALL_MS = 60_000;

export type Snapshot = Pick<VerifiedBackup, 'revision' | 'takenAt' | 'maxRevision' | 'maxTime'>;

type LoggedPoint = Point & Pick<Segment, 'kubernetesVersion'>;

/** The way from a snapshot to a point. */
export interface Chain {
  /** The snapshot has every write up to this revision, and perhaps a few more. Applying those again does no harm. */
  after: number;
  point: LoggedPoint;
  /** The segments to apply, in order. There are none if the snapshot is at that point already. */
  segments: { run: Point; name: SegmentName }[];
}

const iso = (time: number): string => new Date(time).toISOString();

/** The log that may follow the snapshot at `path`. */
export const logOf = (store: Pick<BackupStore, 'objects'>, path: string, clusterId: string): ChangeLog =>
  new ChangeLog(store.objects, clusterFolderOf(path), clusterId);

/** Finds the last point that is not after `target`, in epoch milliseconds. `Infinity` asks for the end of the log. */
export async function findChain(
  log: ChangeLog,
  snapshot: Snapshot,
  target: number,
  signal: AbortSignal,
): Promise<Chain> {
  const { revision: after, maxRevision, maxTime } = snapshot;
  if (maxRevision === undefined || maxTime === undefined) {
    if (target === Infinity)
      return { after, point: { time: Date.parse(snapshot.takenAt), revision: after }, segments: [] };
    throw new UserError('The snapshot is of format 1, which has no log of changes.');
  }
  const start = { time: Date.parse(maxTime), revision: maxRevision };
  if (target < start.time) throw new UserError(`The snapshot may hold writes from as late as ${maxTime}.`);
  const found = await findRun(log, after, start, signal);
  const logged = found && (await lastPoint(log, found.run, found.names, start, target, signal));
  const point = logged ?? (found ? start : { ...start, revision: after });
  if (target !== Infinity && target - point.time > MAX_SHORTFALL_MS) {
    const nearest = `The last time before it that can be restored is ${iso(point.time)}.`;
    throw new UserError(`The log of changes does not cover ${iso(target)}. ${nearest}`);
  }
  return { after, point, segments: found ? cover(found.run, found.names, after, point.revision) : [] };
}

/** The run that began before the snapshot and went on after it. If two workers each began one, the longer is taken. */
async function findRun(
  log: ChangeLog,
  after: number,
  start: Point,
  signal: AbortSignal,
): Promise<{ run: Point; names: SegmentName[] } | undefined> {
  const head = await log.head(signal).catch((error: unknown) => {
    if (!(error instanceof BadBackup)) throw error;
  });
  let best: { run: Point; names: SegmentName[]; end: number } | undefined;
  for (const run of [...(await log.runs(signal)), ...(head ? [head.run] : [])]) {
    if (run.revision > after || run.time > start.time || (best && runName(run) === runName(best.run))) continue;
    const names = await log.segments(run, signal);
    // Only the head shows that the newest segments are missing.
    if (head && runName(head.run) === runName(run) && head.last.time > (names.at(-1)?.time ?? 0)) names.push(head.last);
    const { time: end = 0, revision = 0 } = names.at(-1) ?? {};
    if (end >= start.time && revision >= start.revision && end > (best?.end ?? 0)) best = { run, names, end };
  }
  return best;
}

/** It follows the segments' own links, so that a missing one is an error, and not a reason to go further back. */
async function lastPoint(
  log: ChangeLog,
  run: Point,
  names: SegmentName[],
  start: Point,
  target: number,
  signal: AbortSignal,
): Promise<LoggedPoint | undefined> {
  let name = names.find(({ time }) => time >= target) ?? names.at(-1);
  while (name && name.time >= start.time) {
    const {
      points,
      kubernetesVersion,
      previous = '',
    } = await log.segment(run, name, signal).catch(withAdvice(names, name));
    const point = points.findLast(({ time }) => time <= target);
    if (point)
      return point.time >= start.time && point.revision >= start.revision ? { ...point, kubernetesVersion } : undefined;
    name = parseSegmentName(previous);
  }
  return undefined;
}

/** Segments that together have every revision above `after`, up to `last`. */
function cover(run: Point, names: SegmentName[], after: number, last: number): Chain['segments'] {
  const chosen: SegmentName[] = [];
  let reached = after;
  for (const name of names.toSorted((a, b) => a.after - b.after || b.revision - a.revision)) {
    if (reached >= last || name.after > reached) break;
    if (name.revision <= reached) continue;
    chosen.push(name);
    reached = name.revision;
  }
  if (reached >= last) return chosen.map((name) => ({ run, name }));
  const missing = `the segment with revision ${reached + 1} is missing from the log of changes`;
  throw new BadBackup(`${missing}${adviceAfter(chosen.at(-1))}`);
}

export const adviceAfter = (intact: SegmentName | undefined): string =>
  intact ? `. Choose a time up to ${iso(intact.time)}` : '. Restore the snapshot alone';

const withAdvice =
  (names: SegmentName[], damaged: SegmentName) =>
  (error: unknown): never => {
    const intact = names.findLast((name) => segmentName(name) < segmentName(damaged));
    throw error instanceof BadBackup ? new BadBackup(`${error.message}${adviceAfter(intact)}`) : error;
  };
