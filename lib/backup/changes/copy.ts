import { HistoryLost, type EtcdApi } from '../../etcd/api.ts';
import { collectYoungGarbage } from '../../process/garbage.ts';
import { BadBackup } from '../api.ts';
import type { ChangeLog, Gap, Head } from './log.ts';
import { parseSegmentName, segmentName, type Point, type SegmentName } from './names.ts';
import type { Segment } from './segment.ts';

const SEGMENT_BYTES = 2 ** 20;
// What a change takes in memory besides its key and value.
const CHANGE_BYTES = 200;
const CHECKS_PER_SEGMENT = 2;
const CLOCK_SKEW_MS = 60_000;

export interface Source {
  etcd: Pick<EtcdApi, 'latestRevision' | 'revisionsAfter' | 'leaseTtl'>;
  now(): number;
}

export interface CopyOptions {
  /** Waits until it is time for the next point, and gives whether there is to be one. */
  next(): Promise<boolean>;
  /** The newest snapshot. The segments after it are read again, a few at a time. */
  snapshot?: Point;
  kubernetesVersion?: string;
}

/** The head to go on from. If there is none that can be read, a new run starts. */
export async function openRun(log: ChangeLog, source: Source, signal: AbortSignal): Promise<Head> {
  let gap: Gap | undefined;
  try {
    const head = await log.head(signal);
    if (head) return head;
  } catch (error) {
    if (!(error instanceof BadBackup)) throw error;
    gap = { reason: error.message };
  }
  return log.begin(await readPoint(log, source), gap, signal);
}

/** Copies what etcd has changed since `head`, and gives the new head. After a gap, that is the head of a new run. */
export async function copyChanges(
  log: ChangeLog,
  head: Head,
  source: Source,
  options: CopyOptions,
  signal: AbortSignal,
): Promise<Head> {
  const writer = new SegmentWriter(log, head, source, options, signal);
  try {
    await follow(log, writer, source, options, signal);
    return writer.head;
  } catch (error) {
    if (!(error instanceof HistoryLost || error instanceof BadBackup)) throw error;
    const gap = { reason: error.message, until: writer.damagedAfter ?? writer.head.until };
    return log.begin(await readPoint(log, source), gap, signal);
  }
}

/**
 * etcd's events carry no time. So this asks etcd for its revision, and reads the clock once the answer is here: no write
 * up to that revision can have been made later.
 */
async function readPoint(log: ChangeLog, source: Source): Promise<Point> {
  const { clusterId, revision } = await source.etcd.latestRevision();
  if (clusterId !== log.clusterId) throw new Error(`the member belongs to the etcd ${clusterId}, not ${log.clusterId}`);
  return { time: source.now(), revision };
}

async function follow(
  log: ChangeLog,
  writer: SegmentWriter,
  source: Source,
  options: CopyOptions,
  signal: AbortSignal,
): Promise<void> {
  const watch = source.etcd.revisionsAfter(writer.revision, signal)[Symbol.asyncIterator]();
  try {
    do {
      const { time, revision } = await readPoint(log, source);
      if (revision < writer.revision)
        throw new HistoryLost(`etcd went back from revision ${writer.revision} to ${revision}`);
      if (time < writer.head.last.time - CLOCK_SKEW_MS)
        throw new HistoryLost("the workers' clocks differ, or went back");
      while (writer.revision < revision) {
        const next = await watch.next();
        if (next.done) throw new Error('the watch has ended');
        await writer.addRevision(next.value.changes);
      }
      writer.addPoint({ time, revision });
    } while (await options.next());
  } finally {
    await watch.return?.();
    // What was read before a failure is as good as the rest, and etcd may be gone for good.
    await writer.flush();
  }
}

const emptySegment = (): Segment => ({ points: [], leases: {}, revisions: [] });

class SegmentWriter {
  head: Head;
  /** If a check has failed, a time up to which the log does not need the damaged segment. */
  damagedAfter: number | undefined;
  readonly #log: ChangeLog;
  readonly #source: Source;
  readonly #options: CopyOptions;
  readonly #signal: AbortSignal;
  #segment = emptySegment();
  #bytes = 0;

  constructor(log: ChangeLog, head: Head, source: Source, options: CopyOptions, signal: AbortSignal) {
    this.head = head;
    this.#log = log;
    this.#source = source;
    this.#options = options;
    this.#signal = signal;
  }

  get revision(): number {
    return this.head.last.revision + this.#segment.revisions.length;
  }

  /** A time is never before an earlier one, although the clock of the worker that wrote that may be ahead. */
  addPoint({ time, revision }: Point): void {
    const { points } = this.#segment;
    points.push({ time: Math.max(time, points.at(-1)?.time ?? this.head.until), revision });
  }

  async addRevision(changes: Segment['revisions'][number]): Promise<void> {
    if (this.#bytes >= SEGMENT_BYTES) {
      await this.flush();
      collectYoungGarbage();
    }
    const { leases, revisions } = this.#segment;
    for (const id of new Set(changes.flatMap(({ lease }) => lease ?? []))) {
      const ttl = leases[id] ?? (await this.#source.etcd.leaseTtl(id));
      if (ttl !== undefined) leases[id] = ttl;
    }
    revisions.push(changes);
    for (const { key, value } of changes) this.#bytes += key.length + (value?.length ?? 0) + CHANGE_BYTES;
  }

  async flush(): Promise<void> {
    const segment = { ...this.#segment, kubernetesVersion: this.#options.kubernetesVersion };
    if (segment.points.length + segment.revisions.length === 0) return;
    [this.#segment, this.#bytes] = [emptySegment(), 0];
    const check = await this.#checkSome();
    const now = Math.max(this.#source.now(), segment.points.at(-1)?.time ?? 0);
    this.head = await this.#log.append({ ...this.head, check }, segment, now, this.#signal);
  }

  /** Walks back from the head to the newest snapshot, over and over. It gives the segment at which to go on. */
  async #checkSome(): Promise<string | undefined> {
    const { snapshot } = this.#options;
    if (!snapshot) return undefined;
    const isNeeded = (name?: SegmentName): name is SegmentName => name !== undefined && name.time > snapshot.time;
    const resumed = parseSegmentName(this.head.check ?? '');
    let name: SegmentName | undefined = isNeeded(resumed) ? resumed : this.head.last;
    for (let count = 0; count < CHECKS_PER_SEGMENT && isNeeded(name); count++) {
      const { previous = '' }: Segment = await this.#log
        .segment(this.head.run, name, this.#signal)
        .catch((error: unknown) => {
          this.damagedAfter = snapshot.time;
          throw error;
        });
      name = parseSegmentName(previous);
    }
    return name && segmentName(name);
  }
}
