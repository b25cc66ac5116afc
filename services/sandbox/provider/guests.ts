import { mkdirSync, readdirSync, readlinkSync, symlinkSync, unlinkSync } from 'node:fs';
import { join } from 'node:path';
import { explain } from '../../../lib/errors.ts';
import type { Logger } from '../../../lib/log.ts';
import { layout, type Layout } from '../layout.ts';
import { runningProcesses } from '../processes/ledger.ts';

/**
 * Two management clusters share a cloud when one sandbox, the host, also runs the provider for another, its guest.
 * A guest asks with a link to its directory, named for its supervisor's process. Only the host's user can make one.
 */

const LOOK_MS = 500;

const linksOf = ({ state }: Layout): string => join(state, 'guests');

export function becomeGuest(own: Layout, host: Layout): void {
  symlinkSync(own.dir, join(linksOf(host), String(process.pid)));
}

/** Calls `serve` once for each guest, with a signal that aborts when either sandbox stops. */
export function serveGuests(
  { paths, log, signal }: { paths: Layout; log: Logger; signal: AbortSignal },
  serve: (guest: Layout, until: AbortSignal) => Promise<void>,
): void {
  const stays = new Map<string, AbortController>();
  const complain = (error: unknown): void => log.warn({ error: explain(error) }, 'could not serve another sandbox');
  const lookAt = (pid: string): void => {
    const guest = layout(readlinkSync(join(linksOf(paths), pid)));
    if (!runningProcesses(guest).some((one) => String(one.pid) === pid)) {
      stays.get(pid)?.abort();
      stays.delete(pid);
      unlinkSync(join(linksOf(paths), pid));
    } else if (!stays.has(pid)) {
      const stay = new AbortController();
      stays.set(pid, stay);
      serve(guest, AbortSignal.any([signal, stay.signal])).catch(complain);
    }
  };
  mkdirSync(linksOf(paths), { mode: 0o700 });
  // Either directory may be removed at any moment.
  setInterval(() => void Promise.try(() => readdirSync(linksOf(paths)).forEach(lookAt)).catch(complain), LOOK_MS);
}
