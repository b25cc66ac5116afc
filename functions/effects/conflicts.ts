import { ConstantBackoff, handleWhen, retry } from 'cockatiel';
import { hasReason } from '../../lib/kube/api.ts';

/** Someone else wrote first. Nothing is wrong: the cluster only has to be read again. */
export function isConflict(error: unknown): boolean {
  return hasReason(error, 'Conflict') || hasReason(error, 'AlreadyExists');
}

const policy = retry(handleWhen(isConflict), { maxAttempts: 9, backoff: new ConstantBackoff(0) });

/** For a task's read and compare-and-swap, between which a reconcile may write the same object. */
export const retryOnConflict = <T>(change: () => Promise<T>): Promise<T> => policy.execute(change);
