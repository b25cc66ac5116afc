import { ConstantBackoff, handleWhen, retry, timeout, TimeoutStrategy, wrap } from 'cockatiel';
import { explain } from '../../../lib/process/errors.ts';
import type { MachineRuntime } from './runtime.ts';
import type { MachineProcess } from './process.ts';

export interface RetryOptions {
  /** What is being tried. It completes the error message "could not …". */
  to: string;
  /** The retries stop as soon as this process has ended. */
  needs?: MachineProcess;
  everyMs?: number;
}

// As long as kubeadm waits for a control plane.
const DEADLINE_MS = 4 * 60_000;

/** Repeats an attempt until it succeeds. Stopping the machine ends the wait at once, even in mid-attempt. */
export async function keepTrying<T>(
  machine: MachineRuntime,
  options: RetryOptions,
  attempt: () => Promise<T>,
): Promise<T> {
  const { to, needs, everyMs = 100 } = options;
  const canSucceed = (): boolean => needs?.running !== false;
  const retries = retry(handleWhen(canSucceed), { backoff: new ConstantBackoff(everyMs) });
  let lastError: unknown;
  retries.onRetry((failure) => (lastError = 'error' in failure ? failure.error : undefined));
  try {
    return await wrap(timeout(DEADLINE_MS, TimeoutStrategy.Aggressive), retries).execute(({ signal }) => {
      signal.throwIfAborted();
      return attempt();
    }, machine.signal);
  } catch (error) {
    if (needs?.running === false) throw new Error(needs.exitReason());
    machine.signal.throwIfAborted();
    throw new Error(`could not ${to}: ${explain(lastError ?? error)}`);
  }
}
