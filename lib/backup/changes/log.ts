import { Readable } from 'node:stream';
import { z } from 'zod';
import { BadBackup, type SealedObjects } from '../api.ts';
import { CHANGES_FOLDER, parseRunName, parseSegmentName, runName, segmentName } from './names.ts';
import type { Point, SegmentName } from './names.ts';
import { decodeSegment, encodeSegment, type Segment } from './segment.ts';

const HEAD = 'head';
// A day has about 3,000 segments, and other backups wait for the task that removes them.
const PARALLEL_DELETIONS = 16;

const point = z.object({ time: z.int(), revision: z.int() });
const Gap = z.object({ reason: z.string(), until: z.int().optional() });
/** Why the run before this one ended, and up to which time that one can be used. */
export type Gap = z.infer<typeof Gap>;

const Head = z.object({
  /** Where the present run began. */
  run: point,
  gap: Gap.optional(),
  last: point.extend({ after: z.int() }),
  /** The time of the newest point. */
  until: z.int(),
  /** The segment that is next to be checked. */
  check: z.string().optional(),
});
/** Where the log goes on. It is the only object that is ever written again. */
export type Head = z.infer<typeof Head>;

/**
 * The log of one etcd cluster's changes. Whatever a segment says is true, whoever wrote it, and segments may overlap. So
 * workers need no lock: if two write at once, the head names the segment of one, and the other's is merely redundant.
 */
export class ChangeLog {
  readonly #objects: SealedObjects;
  readonly #root: string;
  readonly clusterId: string;

  constructor(objects: SealedObjects, clusterFolder: string, clusterId: string) {
    this.#objects = objects;
    this.#root = `${[clusterFolder, CHANGES_FOLDER].filter(Boolean).join('/')}/`;
    this.clusterId = clusterId;
  }

  async head(signal: AbortSignal): Promise<Head | undefined> {
    const content = await this.#read(HEAD, signal);
    return content && Head.parse(JSON.parse(content.toString()));
  }

  /** Starts a new run. Only a snapshot that is taken after this can be restored with it. */
  begin(run: Point, gap: Gap | undefined, signal: AbortSignal): Promise<Head> {
    const head = { run, gap, last: { ...run, after: run.revision }, until: run.time };
    return this.#store(head, { points: [run], leases: {}, revisions: [] }, signal);
  }

  /** Adds the revisions that follow the head. `now` must not be before any of the segment's points. */
  append(head: Head, segment: Segment, now: number, signal: AbortSignal): Promise<Head> {
    const { time, revision: after } = head.last;
    const last = { time: Math.max(now, time + 1), after, revision: after + segment.revisions.length };
    const until = segment.points.at(-1)?.time ?? head.until;
    return this.#store({ ...head, last, until }, { ...segment, previous: segmentName(head.last) }, signal);
  }

  /** Throws `BadBackup` if it is missing or damaged. */
  async segment(run: Point, name: SegmentName, signal: AbortSignal): Promise<Segment> {
    const path = `${runName(run)}/${segmentName(name)}`;
    const content = await this.#read(path, signal);
    if (!content) throw new BadBackup(`${this.clusterId}/${path} is missing from the log of changes`);
    return decodeSegment(content);
  }

  async runs(signal: AbortSignal): Promise<Point[]> {
    return (await this.#objects.list(this.#keyOf(''), signal)).flatMap((name) => parseRunName(name) ?? []);
  }

  /** The oldest is first. */
  async segments(run: Point, signal: AbortSignal): Promise<SegmentName[]> {
    const names = await this.#objects.list(this.#keyOf(`${runName(run)}/`), signal);
    return names.flatMap((name) => parseSegmentName(name) ?? []);
  }

  /** Removes the segments that no restore needs if it starts from this snapshot, or from a later one. */
  async removeBefore(snapshot: Point, signal: AbortSignal): Promise<void> {
    for (const run of await this.runs(signal)) {
      const segments = await this.segments(run, signal);
      const isOver = segments.every(({ time }) => time < snapshot.time);
      const old = segments.filter(
        (name) => name.time < snapshot.time && (isOver || name.revision <= snapshot.revision),
      );
      const remove = (name: SegmentName): Promise<void> =>
        this.#objects.delete(this.#keyOf(`${runName(run)}/${segmentName(name)}`));
      await Readable.from(old).forEach(remove, { concurrency: PARALLEL_DELETIONS, signal });
    }
  }

  /** The head moves only once the segment has been read back. */
  async #store(head: Head, segment: Segment, signal: AbortSignal): Promise<Head> {
    const path = `${runName(head.run)}/${segmentName(head.last)}`;
    await this.#write(path, encodeSegment(segment), signal);
    const isKept = await this.#read(path, signal).catch((error: unknown) => {
      if (!(error instanceof BadBackup)) throw error;
    });
    if (!isKept) throw new Error(`the storage did not keep ${this.#keyOf(path)}`);
    await this.#write(HEAD, Buffer.from(JSON.stringify(head)), signal);
    return head;
  }

  #keyOf(path: string): string {
    return `${this.#root}${this.clusterId}/${path}`;
  }

  #write(path: string, content: Buffer, signal: AbortSignal): Promise<void> {
    return this.#objects.write(this.#root, `${this.clusterId}/${path}`, content, signal);
  }

  #read(path: string, signal: AbortSignal): Promise<Buffer | undefined> {
    return this.#objects.read(this.#root, `${this.clusterId}/${path}`, signal);
  }
}
