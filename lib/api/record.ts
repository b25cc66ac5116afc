import { z } from 'zod';
import type { ConfigMap } from '../kube/objects.ts';
import { memoizeByIdentity } from '../cache/memoize.ts';
import type { BackupStorage } from './storage.ts';
import { Undos, Versions } from './undo.ts';

/**
 * The per-cluster record: a ConfigMap with what Quorate must remember because it can't be observed. It is a stored
 * format, described in `docs/reference/stored-data.md`. Unknown fields are kept, so that a later release may add some
 * without a new version. Times are epoch milliseconds.
 */
export const RECORD_VERSION = 1;
export const RECORD_KEY = 'record.json';

const Claim = z.looseObject({
  step: z.looseObject({ step: z.string() }),
  at: z.number(),
  /** When the step was first claimed, if this is a retry. */
  firstAt: z.number().optional(),
});
export type Claim = z.infer<typeof Claim>;

const Timer = z.looseObject({
  state: z.enum(['joining', 'learning', 'healthy', 'sick', 'unknown']),
  since: z.number(),
  /** When the Machine was created. A move or a copy resets its `creationTimestamp`. */
  createdAt: z.number().optional(),
  /**
   * When the first of the CA certificates that the machine was given expires. It is noted when the machine is first
   * seen.
   */
  caExpiresAt: z.number().optional(),
  /** When the certificates that the machine last served expire. */
  expiresAt: z.number().optional(),
  /** When its member's certificate is to be renewed in place, and since when Quorate has been trying to. */
  renewAt: z.number().optional(),
  renewingSince: z.number().optional(),
  /** When its API server's client certificate for external etcd expires. */
  etcdClientExpiresAt: z.number().optional(),
  /** Since when its member has answered clients while cut off from its peers. */
  isolatedSince: z.number().optional(),
});
export type Timer = z.infer<typeof Timer>;

const LastRepair = z.looseObject({
  at: z.number(),
  /** Machines from this number on were made after the repair. */
  nextMachine: z.number(),
  retries: z.number(),
  /** The Machine that was deleted. */
  machine: z.string().optional(),
});
export type LastRepair = z.infer<typeof LastRepair>;

/** The step that etcd keeps refusing for now, and since when. */
const Refused = z.looseObject({ step: z.string(), since: z.number() });

const Space = z.looseObject({
  /** The member that is being defragmented. No machine or member changes meanwhile. */
  busy: z.looseObject({ member: z.string(), since: z.number(), compactTo: z.number().optional() }).optional(),
  /** Each member's last defragmentation, with its error if it failed. */
  last: z.record(z.string(), z.looseObject({ at: z.number(), revision: z.number(), error: z.string().optional() })),
  disarmedAt: z.number().optional(),
});
export type Space = z.infer<typeof Space>;

/** The last check of the backup storage. `of` is the hash of its settings. */
const StorageCheck = z.looseObject({ of: z.string(), at: z.number(), error: z.string().optional() });
export type StorageCheck = z.infer<typeof StorageCheck>;

/** A stretch of the log of changes without a gap. */
const LogRun = z.looseObject({
  clusterId: z.string(),
  /** The hash of the storage's settings. */
  storage: z.string(),
  /** The time and the revision at which it began. */
  from: z.number(),
  revision: z.number(),
  /** It is set when the next run begins. */
  until: z.number().optional(),
  /** Why the run before it ended. */
  afterGap: z.string().optional(),
});
export type LogRun = z.infer<typeof LogRun>;

const OneRestore = z.looseObject({
  /** The name of the EtcdRestore. */
  name: z.string(),
  /** The machines that are created for this restore have this number in an annotation. */
  number: z.int(),
  phase: z.enum(['preparing', 'building', 'switching', 'abandoned']),
  /** Whether the API servers are deleted before the new etcd is built, instead of after. */
  stopsFirst: z.boolean(),
  source: z.looseObject({ backup: z.string(), revision: z.number(), bump: z.number() }).optional(),
  /**
   * The hashes of specs that never produced a healthy machine. While a spec has that hash, the restore uses the last
   * spec that worked.
   */
  avoids: z.looseObject({ etcd: z.string().optional(), controlPlane: z.string().optional() }).optional(),
  /** The versions that go back with the data. */
  undo: Undos.optional(),
  /** The old etcd, which is used again if the restore is cancelled. */
  replaces: z.looseObject({
    clusterId: z.string(),
    endpoints: z.array(z.string()),
    founder: z.string().optional(),
  }),
});
/** `interrupted` is a restore that was switching when this one began. It resumes if this one is cancelled. */
const Restore = OneRestore.extend({ interrupted: OneRestore.optional() });
export type Restore = z.infer<typeof Restore>;

/** The folder in a storage that holds the script of a machine that restores a backup, until Quorate has deleted it. */
const RestoreScript = z.looseObject({
  machine: z.string(),
  storage: z.custom<BackupStorage>((value) => typeof value === 'object' && value !== null),
  path: z.string(),
  expiresAt: z.number(),
  /** When its deletion last failed. */
  failedAt: z.number().optional(),
});
export type RestoreScript = z.infer<typeof RestoreScript>;

/** How far the forwarders' list of members has come. No member is removed on the strength of this. */
const ListDelivery = z.looseObject({
  /** The number of the list, once etcd has it. */
  number: z.number().optional(),
  /** The control-plane Machines that have acknowledged it. */
  acknowledgedBy: z.array(z.string()),
  hasOldMessages: z.boolean().optional(),
});
export type ListDelivery = z.infer<typeof ListDelivery>;

const section = {
  pending: Claim.optional(),
  refused: Refused.optional(),
  timers: z.record(z.string(), Timer),
  lastRepair: LastRepair.optional(),
  space: Space.optional(),
  noQuorumSince: z.number().optional(),
  /**
   * When this cluster was first created; a move resets `creationTimestamp`. Older backups belong to another cluster of
   * the same name.
   */
  backupsSince: z.number().optional(),
  storageCheck: StorageCheck.optional(),
};

const ClusterRecord = z.looseObject({
  version: z.literal(RECORD_VERSION),
  nextMachine: z.int().min(1),
  /**
   * Incremented before a new CA or signing key is stored, so that the write conflicts with a concurrent claim to create
   * a machine.
   */
  keysIssued: z.int().optional(),
  /** The oldest is first. Status is made from this, but a restore reads only the bucket. */
  changeLog: z.array(LogRun).optional(),
  restoreScripts: z.array(RestoreScript).optional(),
  /** It is kept only under a RolloutPolicy. `dueFor` and `takenFor` are hashes of the specs at those two times. */
  rollout: z
    .looseObject({
      dueSince: z.number(),
      dueFor: z.string().optional(),
      /** When the cluster took its places. */
      takenAt: z.number().optional(),
      takenFor: z.string().optional(),
      failed: z.boolean().optional(),
    })
    .optional(),
  etcd: z.looseObject({
    ...section,
    founder: z.string().optional(),
    clusterId: z.string().optional(),
    endpoints: z.array(z.string()),
    /** The members of an adopted etcd that have no Machine, for as long as they remain members. */
    inherited: z.array(z.string()).optional(),
    /** It is set while the members have last answered through the API, and not at their own addresses. */
    access: z.literal('PortForward').optional(),
    /** Since when a new or restored etcd has had a machine, and neither it nor the API has answered. */
    silentSince: z.number().optional(),
    /** etcd held messages when it was last asked, so it is asked again. */
    hasMessages: z.boolean().optional(),
    listDelivery: ListDelivery.optional(),
    /** When Quorate last refused messages. It does that at most once a minute. */
    messagesRefusedAt: z.number().optional(),
    /** The restore that is under way, of stacked etcd too. */
    restore: Restore.optional(),
  }),
  controlPlane: z.looseObject({
    ...section,
    initialized: z.boolean(),
    /** The last two sets of versions that worked for a KubeadmControlPlane. The newer is first. */
    kubeadmVersions: z.array(Versions).optional(),
    clusterId: z.string().optional(),
  }),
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

/**
 * `restoreCopy` is an annotation's copy of the restore in progress, the only part of a lost record that can't be
 * rebuilt by observing.
 */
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
