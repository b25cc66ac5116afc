import { setTimeout as sleep } from 'node:timers/promises';
import { explain, UserError } from '../../../lib/process/errors.ts';
import { KubeError } from '../../../lib/kube/api.ts';
import { printNote } from '../output/terminal.ts';

export interface Waiting {
  wait: boolean;
  /** In milliseconds. 0 is no limit. */
  timeout?: number;
}

/**
 * Yields the result of `read` at each interval until the timeout.
 * After the first result, it reports an outage and keeps trying, because a rollout may be replacing that API server.
 */
export async function* poll<T>(read: () => Promise<T>, timeoutMs = 0, intervalMs = 1000): AsyncGenerator<T> {
  const deadline = timeoutMs === 0 ? Infinity : Date.now() + timeoutMs;
  yield await read();
  let lost = false;
  while (Date.now() < deadline) {
    await sleep(Math.max(0, Math.min(intervalMs, deadline - Date.now())));
    try {
      const value = await read();
      if (lost) printNote(['The API server answers again.']);
      lost = false;
      yield value;
    } catch (error) {
      if (!isTransient(error)) throw error;
      if (!lost)
        printNote([{ text: `Lost contact with the API server, and retrying: ${explain(error)}`, colour: 'yellow' }]);
      lost = true;
    }
  }
}

function isTransient(error: unknown): boolean {
  return error instanceof KubeError ? error.status === 429 || error.status >= 500 : !(error instanceof UserError);
}

/** Calls `show` only with a text that differs from the previous one. */
export function skipRepeats(show: (text: string) => void): (text: string) => void {
  let last: string | undefined;
  return (text) => {
    if (text !== last) show(text);
    last = text;
  };
}
