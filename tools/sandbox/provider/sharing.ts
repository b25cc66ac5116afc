import { mkdirSync, readdirSync, readlinkSync, symlinkSync, unlinkSync } from 'node:fs';
import { join } from 'node:path';
import { explain } from '../../../lib/process/errors.ts';
import type { Logger } from '../../../lib/process/log.ts';
import { layout, type Layout } from '../layout.ts';
import { runningProcesses } from '../processes/pid-files.ts';

/**
 * Two management clusters share a cloud when one sandbox also runs the provider for another. The second asks with a
 * link to its directory, named for its supervisor's process. Only the first one's user can make such a link.
 */

const POLL_MS = 500;

const linksOf = ({ state }: Layout): string => join(state, 'sharing');

export function askToShare(own: Layout, provider: Layout): void {
  symlinkSync(own.dir, join(linksOf(provider), String(process.pid)));
}

/** Calls `serve` once for each sandbox that asks, with a signal that aborts when either sandbox stops. */
export function serveOtherSandboxes(
  { paths, log, signal }: { paths: Layout; log: Logger; signal: AbortSignal },
  serve: (other: Layout, until: AbortSignal) => Promise<void>,
): void {
  const serving = new Map<string, AbortController>();
  const warn = (error: unknown): void => log.warn({ error: explain(error) }, 'could not serve another sandbox');
  const lookAt = (pid: string): void => {
    const other = layout(readlinkSync(join(linksOf(paths), pid)));
    if (!runningProcesses(other).some((one) => String(one.pid) === pid)) {
      serving.get(pid)?.abort();
      serving.delete(pid);
      unlinkSync(join(linksOf(paths), pid));
    } else if (!serving.has(pid)) {
      const stopServing = new AbortController();
      serving.set(pid, stopServing);
      serve(other, AbortSignal.any([signal, stopServing.signal])).catch(warn);
    }
  };
  mkdirSync(linksOf(paths), { mode: 0o700 });
  // Either directory may be removed at any moment.
  setInterval(() => void Promise.try(() => readdirSync(linksOf(paths)).forEach(lookAt)).catch(warn), POLL_MS);
}
