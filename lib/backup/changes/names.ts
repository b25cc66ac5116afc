/**
 * Where the log of changes is in a bucket: `<cluster's folder>/changes/<cluster ID>/<run>/<segment>`. A run is a stretch
 * of the log without a gap. Names sort by time, and say enough to find a chain by listing. See
 * docs/reference/change-log-format.md.
 */

export const CHANGES_FOLDER = 'changes';

/** At this time, in epoch milliseconds, etcd had reached this revision. No write up to it was made later. */
export interface Point {
  time: number;
  revision: number;
}

/** A segment has the revisions above `after`, up to `revision`. It was finished at `time`. */
export interface SegmentName extends Point {
  after: number;
}

const compact = (time: number): string => new Date(time).toISOString().replace(/[-:.]/g, '');
const expand = (text = ''): number =>
  Date.parse(text.replace(/^(....)(..)(..)T(..)(..)(..)(...)Z$/, '$1-$2-$3T$4:$5:$6.$7Z'));

export const runName = ({ time, revision }: Point): string => `${compact(time)}-${revision}`;
export const segmentName = ({ time, after, revision }: SegmentName): string => `${compact(time)}-${after}-${revision}`;

export function parseRunName(name: string): Point | undefined {
  const [, time, revision] = /^(\d{8}T\d{9}Z)-(\d+)$/.exec(name) ?? [];
  return expand(time) ? { time: expand(time), revision: Number(revision) } : undefined;
}

export function parseSegmentName(name: string): SegmentName | undefined {
  const [, time, after, revision] = /^(\d{8}T\d{9}Z)-(\d+)-(\d+)$/.exec(name) ?? [];
  return expand(time) ? { time: expand(time), after: Number(after), revision: Number(revision) } : undefined;
}

/** If this is the key of a segment, a key that comes after all of that etcd's log, and before anything else. */
export const keyAfterLog = (key: string): string | undefined =>
  /(^|\/)changes\/[0-9a-f]+\/\d{8}T\d{9}Z-\d+\/[^/]+$/.test(key) ? key.replace(/[^/]+\/[^/]+$/, '~') : undefined;

/** A snapshot is in `<cluster's folder>/<backup>/<attempt>`. */
export const clusterFolderOf = (snapshotPath: string): string =>
  snapshotPath.replace(/\/$/, '').split('/').slice(0, -2).join('/');
