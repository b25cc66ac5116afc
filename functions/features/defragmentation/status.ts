import { findCondition } from '../../../lib/kube/objects.ts';
import type { ConditionState } from '../../model/conditions.ts';
import { isOutOfSpace } from '../../model/etcd.ts';
import type { PoolContext } from '../../model/pool.ts';
import { reporterOf } from '../../model/world.ts';
import { NEAR_QUOTA } from './rules.ts';

export function spaceAvailable(context: PoolContext): ConditionState {
  const { world } = context;
  const type = 'SpaceAvailable';
  const { members, quotaBytes } = world.etcd;
  const known = findCondition(reporterOf(context), type);
  if (known && !members.some(({ data }) => data))
    return { type, holds: known.status === 'True', reason: known.reason, message: known.message };
  if (isOutOfSpace(world))
    return { type, holds: false, reason: 'NoSpace', message: 'etcd has raised NOSPACE, and takes no writes.' };
  if (members.every(({ data }) => (data?.sizeBytes ?? 0) < NEAR_QUOTA * quotaBytes))
    return { type, holds: true, reason: 'BelowQuota' };
  const message = `A database has passed ${100 * NEAR_QUOTA}% of the quota of ${quotaBytes} bytes. Delete data, or raise quota-backend-bytes while etcd still takes writes.`;
  return { type, holds: false, reason: 'NearQuota', message };
}
