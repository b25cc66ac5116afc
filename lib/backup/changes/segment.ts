import { z } from 'zod';
import type { Change } from '../../etcd/api.ts';
import type { Point } from './names.ts';

/** A few whole revisions of etcd, with the times at which it had reached some of them. */
export interface Segment {
  /** The name of the segment before it. The first of a run has none. */
  previous?: string;
  /** The version of the newest API server that may have written these changes. */
  kubernetesVersion?: string;
  points: Point[];
  /** The TTL in seconds of each lease that the changes name, unless it had ended before it could be looked up. */
  leases: Record<string, number>;
  /** The changes of each revision, in order. */
  revisions: Change[][];
}

const size = z.int().min(0);
// Lease IDs end up in the lines that a machine's shell reads.
const leaseId = z.string().regex(/^-?\d+$/);
const Index = z.object({
  previous: z.string().optional(),
  kubernetesVersion: z.string().optional(),
  points: z.array(z.object({ time: size, revision: size })),
  leases: z.record(leaseId, size),
  revisions: z.array(z.array(z.object({ key: size, value: size.optional(), lease: leaseId.optional() }))),
});

/** A line of JSON that gives the length of each key and value, followed by those. */
export function encodeSegment(segment: Segment): Buffer {
  const revisions = segment.revisions.map((changes) =>
    changes.map(({ key, value, lease }) => ({ key: key.length, value: value?.length, lease })),
  );
  const bytes = segment.revisions.flat().flatMap(({ key, value }) => (value ? [key, value] : [key]));
  return Buffer.concat([Buffer.from(`${JSON.stringify({ ...segment, revisions })}\n`), ...bytes]);
}

export function decodeSegment(encoded: Buffer): Segment {
  let offset = encoded.indexOf('\n') + 1;
  const index = Index.parse(JSON.parse(encoded.toString('utf8', 0, offset)));
  const take = (length: number): Buffer => encoded.subarray(offset, (offset += length));
  const revisions = index.revisions.map((changes) =>
    changes.map(({ key, value, lease }) => ({
      key: take(key),
      value: value === undefined ? value : take(value),
      lease,
    })),
  );
  return { ...index, revisions };
}
