import { isDeepStrictEqual } from 'node:util';
import type { MemberStatus } from '../../lib/api/etcd-cluster.ts';

type Status = { members?: MemberStatus[]; etcdMembers?: MemberStatus[] } & Record<string, unknown>;

const LAG_ENTRIES = 1000;
const SIZE_BYTES = 8 * 1024 ** 2;

/** A member's lag and size change with every write to etcd. They ride along with other news, unless they move far. */
export function isNews(next: Status | undefined, stored: Status | undefined): boolean {
  const field = next?.members ? 'members' : 'etcdMembers';
  const members = next?.[field]?.map((member, index) => steadied(member, stored?.[field]?.[index]));
  return !isDeepStrictEqual(members ? { ...next, [field]: members } : next, stored);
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
