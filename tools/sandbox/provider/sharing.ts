import { mkdirSync, readdirSync, readlinkSync, symlinkSync, unlinkSync } from 'node:fs';
import { join } from 'node:path';
import { explain } from '../../../lib/process/errors.ts';
import type { Logger } from '../../../lib/process/log.ts';
import { layout, type Layout } from '../layout.ts';
import { runningProcesses } from '../processes/ledger.ts';

/**
 * Two management clusters share a cloud when one sandbox also runs the provider for another. The second asks with a
 * link to its directory, named for its supervisor's process. Only the first one's user can make such a link.
 */

const LOOK_MS = 500;

const linksOf = ({ state }: Layout): string => join(state, 'sharing');

export function askToShare(own: Layout, provider: Layout): void {
  symlinkSync(own.dir, join(linksOf(provider), String(process.pid)));
}

/** Calls `serve` once for each sandbox that asks, with a signal that aborts when either sandbox stops. */
export function serveOtherSandboxes(
  { paths, log, signal }: { paths: Layout; log: Logger; signal: AbortSignal },
  serve: (other: Layout, until: AbortSignal) => Promise<void>,
): void {
  const stays = new Map<string, AbortController>();
  const complain = (error: unknown): void => log.warn({ error: explain(error) }, 'could not serve another sandbox');
  const lookAt = (pid: string): void => {
    const other = layout(readlinkSync(join(linksOf(paths), pid)));
    if (!runningProcesses(other).some((one) => String(one.pid) === pid)) {
      stays.get(pid)?.abort();
      stays.delete(pid);
      unlinkSync(join(linksOf(paths), pid));
    } else if (!stays.has(pid)) {
      const stay = new AbortController();
      stays.set(pid, stay);
      serve(other, AbortSignal.any([signal, stay.signal])).catch(complain);
    }
  };
  mkdirSync(linksOf(paths), { mode: 0o700 });
  // Either directory may be removed at any moment.
  setInterval(() => void Promise.try(() => readdirSync(linksOf(paths)).forEach(lookAt)).catch(complain), LOOK_MS);
}
