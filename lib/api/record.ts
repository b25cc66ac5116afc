import { z } from 'zod';
import type { ConfigMap } from '../kube/objects.ts';
import { memoizeByIdentity } from '../memoize.ts';

/**
 * The per-cluster record: what can't be observed. It is a stored format, described in `docs/stored-data.md`.
 * Unknown fields are kept, so that a later release may add some without a new version. Times are epoch milliseconds.
 */
export const RECORD_VERSION = 1;
export const RECORD_KEY = 'record.json';

const Claim = z.looseObject({
  step: z.looseObject({ step: z.string() }),
  at: z.number(),
  /** When it was first claimed, if this is a later try. */
  firstAt: z.number().optional(),
});
export type Claim = z.infer<typeof Claim>;

const Timer = z.looseObject({
  state: z.enum(['joining', 'learning', 'healthy', 'sick', 'unknown']),
  since: z.number(),
});
export type Timer = z.infer<typeof Timer>;

const LastRepair = z.looseObject({
  at: z.number(),
  /** Machines from this number on were made after the repair. */
  nextMachine: z.number(),
  retries: z.number(),
});
export type LastRepair = z.infer<typeof LastRepair>;

/** The step that etcd has been putting off. */
const Refused = z.looseObject({ step: z.string(), since: z.number() });

const section = {
  pending: Claim.optional(),
  refused: Refused.optional(),
  timers: z.record(z.string(), Timer),
  lastRepair: LastRepair.optional(),
};

const ClusterRecord = z.looseObject({
  version: z.literal(RECORD_VERSION),
  nextMachine: z.int().min(1),
  etcd: z.looseObject({
    ...section,
    founder: z.string().optional(),
    clusterId: z.string().optional(),
    endpoints: z.array(z.string()),
  }),
  controlPlane: z.looseObject({ ...section, initialized: z.boolean(), clusterId: z.string().optional() }),
});
export type ClusterRecord = z.infer<typeof ClusterRecord>;

export function emptyRecord(): ClusterRecord {
  return {
    version: RECORD_VERSION,
    nextMachine: 1,
    etcd: { timers: {}, endpoints: [] },
    controlPlane: { timers: {}, initialized: false },
  };
}

interface Reading {
  record: ClusterRecord;
  problem?: string;
}

export const readRecord = (stored: ConfigMap | undefined): Reading =>
  stored ? parseOnce(stored) : { record: emptyRecord() };

const parseOnce = memoizeByIdentity(parseRecord);

function parseRecord(stored: ConfigMap): Reading {
  const data = parseJson(stored.data?.[RECORD_KEY] ?? '');
  const parsed = ClusterRecord.safeParse(data);
  if (parsed.success) return { record: parsed.data };
  const version = z.object({ version: z.number() }).safeParse(data).data?.version ?? RECORD_VERSION;
  const problem =
    version > RECORD_VERSION
      ? `has format ${version}, and this release reads only ${RECORD_VERSION}. Run a newer Quorate.`
      : 'is damaged. Delete it, and Quorate rebuilds it from what is running.';
  return { record: emptyRecord(), problem: `The ConfigMap ${stored.metadata.name} ${problem}` };
}

function parseJson(text: string): unknown {
  try {
    return JSON.parse(text);
  } catch {
    return undefined;
  }
}
