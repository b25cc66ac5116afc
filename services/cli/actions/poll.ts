import { setTimeout as sleep } from 'node:timers/promises';
import { explain, UserError } from '../../../lib/process/errors.ts';
import { KubeError } from '../../../lib/kube/api.ts';
import { remark } from '../output/terminal.ts';

export interface Waiting {
  wait: boolean;
  /** In milliseconds. 0 is no limit. */
  timeout?: number;
}

/**
 * Gives what `read` gives, again and again, and ends when the time is up.
 * Once the API server has answered, an outage is reported and outwaited: a rollout may be of that very server.
 */
export async function* poll<T>(read: () => Promise<T>, timeoutMs = 0, intervalMs = 1000): AsyncGenerator<T> {
  const deadline = timeoutMs === 0 ? Infinity : Date.now() + timeoutMs;
  yield await read();
  let lost = false;
  while (Date.now() < deadline) {
    await sleep(Math.max(0, Math.min(intervalMs, deadline - Date.now())));
    try {
      const value = await read();
      if (lost) remark(['The API server answers again.']);
      lost = false;
      yield value;
    } catch (error) {
      if (!mayPass(error)) throw error;
      if (!lost) remark([{ text: `Lost contact, and trying on: ${explain(error)}`, colour: 'yellow' }]);
      lost = true;
    }
  }
}

function mayPass(error: unknown): boolean {
  return error instanceof KubeError ? error.status === 429 || error.status >= 500 : !(error instanceof UserError);
}

/** Passes on only what differs from the last. */
export function whenChanged(tell: (text: string) => void): (text: string) => void {
  let last: string | undefined;
  return (text) => {
    if (text !== last) tell(text);
    last = text;
  };
}
