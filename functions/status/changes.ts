import type { MemberStatus } from '../../lib/api/etcd-cluster.ts';
import { samePruned } from '../../lib/kube/prune.ts';

type Status = { members?: MemberStatus[]; etcdMembers?: MemberStatus[]; conditions?: { type: string }[] } & Record<
  string,
  unknown
>;

const LAG_ENTRIES = 1000;
const SIZE_BYTES = 8 * 1024 ** 2;

/**
 * A member's lag and size change with every write to etcd. They count as a change only if they move far.
 * A change to the condition `ignored` doesn't count at all.
 */
export function hasChanged(next: Status | undefined, stored: Status | undefined, ignored?: string): boolean {
  if (ignored !== undefined) return hasChanged(without(next, ignored), without(stored, ignored));
  const field = next?.members ? 'members' : 'etcdMembers';
  const members = next?.[field]?.map((member, index) => steadied(member, stored?.[field]?.[index]));
  return !samePruned(members ? { ...next, [field]: members } : next, stored);
}

function without(status: Status | undefined, condition: string): Status {
  return { ...status, conditions: status?.conditions?.filter(({ type }) => type !== condition) };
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
