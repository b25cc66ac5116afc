import { ConstantBackoff, handleWhen, retry, timeout, TimeoutStrategy, wrap } from 'cockatiel';
import { explain } from '../../../lib/process/errors.ts';
import type { Host } from './host.ts';
import type { MachineProcess } from './process.ts';

export interface Patience {
  /** Completes "could not …". */
  to: string;
  /** There is no point in trying on once this process has ended. */
  needs?: MachineProcess;
  everyMs?: number;
}

// As long as kubeadm waits for a control plane.
const DEADLINE_MS = 4 * 60_000;

/** Repeats an attempt until it succeeds. Stopping the machine ends the wait at once, even in mid-attempt. */
export async function keepTrying<T>(host: Host, patience: Patience, attempt: () => Promise<T>): Promise<T> {
  const { to, needs, everyMs = 100 } = patience;
  const canSucceed = (): boolean => needs?.running !== false;
  const retries = retry(handleWhen(canSucceed), { backoff: new ConstantBackoff(everyMs) });
  let lastError: unknown;
  retries.onRetry((failure) => (lastError = 'error' in failure ? failure.error : undefined));
  try {
    return await wrap(timeout(DEADLINE_MS, TimeoutStrategy.Aggressive), retries).execute(({ signal }) => {
      signal.throwIfAborted();
      return attempt();
    }, host.signal);
  } catch (error) {
    if (needs?.running === false) throw new Error(needs.epitaph());
    host.signal.throwIfAborted();
    throw new Error(`could not ${to}: ${explain(lastError ?? error)}`);
  }
}
