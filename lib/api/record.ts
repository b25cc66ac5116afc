import { z } from 'zod';
import type { ConfigMap } from '../kube/objects.ts';
import { memoizeByIdentity } from '../cache/memoize.ts';

/**
 * The per-cluster record: what can't be observed. It is a stored format, described in `docs/reference/stored-data.md`.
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
  /** When the Machine was created. A move or a copy resets its `creationTimestamp`. */
  createdAt: z.number().optional(),
  /** The earliest end of the CAs' certificates when the machine was first seen, which are those that it was given. */
  caExpiresAt: z.number().optional(),
  /** The end of the certificates that the machine last served. */
  expiresAt: z.number().optional(),
  /** Since when its member has answered clients while cut off from its peers. */
  isolatedSince: z.number().optional(),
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

const Space = z.looseObject({
  /** The member that is being defragmented. No machine or member changes meanwhile. */
  busy: z.looseObject({ member: z.string(), since: z.number(), compactTo: z.number().optional() }).optional(),
  /** Each member's last defragmentation, whatever came of it. */
  last: z.record(z.string(), z.looseObject({ at: z.number(), revision: z.number() })),
  disarmedAt: z.number().optional(),
});
export type Space = z.infer<typeof Space>;

const OneRestore = z.looseObject({
  /** Of the EtcdRestore. */
  name: z.string(),
  /** The machines that are made for it carry this. */
  number: z.int(),
  phase: z.enum(['preparing', 'building', 'switching', 'abandoned']),
  /** The API servers go before the new etcd is built, rather than after. */
  stopsFirst: z.boolean(),
  source: z.looseObject({ backup: z.string(), revision: z.number(), bump: z.number() }).optional(),
  /** The hashes of specs from which no machine had come up. While a spec stays so, the last that worked is used. */
  avoids: z.looseObject({ etcd: z.string().optional(), controlPlane: z.string().optional() }).optional(),
  /** The old etcd, to go back to. */
  replaces: z.looseObject({
    clusterId: z.string(),
    endpoints: z.array(z.string()),
    founder: z.string().optional(),
  }),
});
/** `interrupted` was switching when this one began, and goes on if this one is called off. */
const Restore = OneRestore.extend({ interrupted: OneRestore.optional() });
export type Restore = z.infer<typeof Restore>;

const section = {
  pending: Claim.optional(),
  refused: Refused.optional(),
  timers: z.record(z.string(), Timer),
  lastRepair: LastRepair.optional(),
  space: Space.optional(),
  /** When this cluster was first created, which a move would hide. Earlier backups are another cluster's of the same name. */
  backupsSince: z.number().optional(),
};

const ClusterRecord = z.looseObject({
  version: z.literal(RECORD_VERSION),
  nextMachine: z.int().min(1),
  /** Raised before a new CA or signing key is stored, so that issuing one and claiming a machine exclude each other. */
  keysIssued: z.int().optional(),
  etcd: z.looseObject({
    ...section,
    founder: z.string().optional(),
    clusterId: z.string().optional(),
    endpoints: z.array(z.string()),
    /** The members that an adopted etcd had on no Machine, for as long as they are members. */
    inherited: z.array(z.string()).optional(),
    noQuorumSince: z.number().optional(),
    restore: Restore.optional(),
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

/** `restoreCopy` is the EtcdCluster's annotation. It is the one part of a lost record that can't be observed. */
export function readRecord(stored: ConfigMap | undefined, restoreCopy?: string): Reading {
  if (stored) return parseOnce(stored);
  const record = emptyRecord();
  const restore = readRestore(restoreCopy);
  return { record: restore ? { ...record, etcd: { ...record.etcd, restore } } : record };
}

export const readRestore = (text: string | undefined): Restore | undefined =>
  text === undefined ? undefined : Restore.safeParse(parseJson(text)).data;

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
