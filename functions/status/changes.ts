import type { MemberStatus } from '../../lib/api/etcd-cluster.ts';
import { samePruned } from '../../lib/kube/prune.ts';

type Status = { members?: MemberStatus[]; etcdMembers?: MemberStatus[]; conditions?: { type: string }[] } & Record<
  string,
  unknown
>;

const LAG_ENTRIES = 1000;
const SIZE_BYTES = 8 * 1024 ** 2;

// These count or list machines, and so change with nearly every step. No step needs them to have been written.
const COUNTING_FIELDS = [
  'replicas',
  'readyReplicas',
  'availableReplicas',
  'upToDateReplicas',
  'versions',
  'etcdMembers',
  'certificates',
  'nextCertificate',
];
const COUNTING_CONDITIONS = ['MachinesReady', 'EtcdMachinesUpToDate', 'ScalingUp', 'ScalingDown'];

/**
 * A member's lag and size change with every write to etcd. They count as a change only if they move far.
 * `progress` is given between two steps, and is the type of the condition that says what Quorate does. That condition, the
 * counts of machines and all messages are then left for the reconcile that follows at once.
 */
export function hasChanged(next: Status | undefined, stored: Status | undefined, progress?: string): boolean {
  if (progress !== undefined)
    return hasNewVoter(next, stored) || hasChanged(urgentPart(next, progress), urgentPart(stored, progress));
  const field = next?.members ? 'members' : 'etcdMembers';
  const members = next?.[field]?.map((member, index) => steadied(member, stored?.[field]?.[index]));
  return !samePruned(members ? { ...next, [field]: members } : next, stored);
}

/** `quorate plan` would take a healthy machine for broken if status lacked its member. */
function hasNewVoter(next: Status | undefined, stored: Status | undefined): boolean {
  const votersIn = (status?: Status): Set<string> =>
    new Set(status?.etcdMembers?.flatMap(({ id, healthy, role }) => (healthy && role !== 'Learner' ? id : [])));
  return !votersIn(next).isSubsetOf(votersIn(stored));
}

function urgentPart(status: Status = {}, progress: string): Status {
  const fields = Object.entries(status).filter(([field]) => !COUNTING_FIELDS.includes(field));
  const conditions = status.conditions
    ?.filter(({ type }) => type !== progress && !COUNTING_CONDITIONS.includes(type))
    .map((condition) => ({ ...condition, message: '' }));
  return { ...Object.fromEntries(fields), conditions };
}

function steadied(member: MemberStatus, before: MemberStatus | undefined): MemberStatus {
  const steady = { ...member };
  const margins = { lag: LAG_ENTRIES, sizeBytes: Math.max(SIZE_BYTES, (before?.sizeBytes ?? 0) / 10) };
  for (const gauge of ['lag', 'sizeBytes'] as const) {
    const [now, then] = [member[gauge], before?.[gauge]];
    if (now !== undefined && then !== undefined && Math.abs(now - then) < margins[gauge]) steady[gauge] = then;
  }
  return steady;
}
