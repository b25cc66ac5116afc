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
  const deadline = Date.now() + DEADLINE_MS;
  for (;;) {
    try {
      return await unlessAborted(host.signal, attempt);
    } catch (error) {
      if (needs?.running === false) throw new Error(needs.epitaph());
      if (Date.now() > deadline) throw new Error(`could not ${to}: ${explain(error)}`);
      await host.sleep(everyMs);
    }
  }
}

async function unlessAborted<T>(signal: AbortSignal, work: () => Promise<T>): Promise<T> {
  signal.throwIfAborted();
  const aborted = Promise.withResolvers<never>();
  const abort = (): void => aborted.reject(signal.reason);
  signal.addEventListener('abort', abort);
  try {
    return await Promise.race([work(), aborted.promise]);
  } finally {
    signal.removeEventListener('abort', abort);
  }
}
