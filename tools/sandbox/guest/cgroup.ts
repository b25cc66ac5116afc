import { spawn, type ChildProcess } from 'node:child_process';
import { once } from 'node:events';
import { mkdirSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { UserError } from '../../../lib/process/errors.ts';

/**
 * A sandbox with real machines runs in one cgroup, and each guest in a cgroup below it. Only processes hold its
 * namespaces and mounts, so removing that cgroup leaves nothing behind.
 */

const REMOVE = join(import.meta.dirname, 'scripts', 'remove-cgroup.sh');

/** The directory of this process's own cgroup, if the host has cgroup v2. */
export function ownCgroup(): string | undefined {
  const mountPoint = /^\S+ (\S+) cgroup2 rw/m.exec(readFileSync('/proc/self/mounts', 'utf8'))?.[1];
  const path = /^0::(.*)$/m.exec(readFileSync('/proc/self/cgroup', 'utf8'))?.[1];
  return mountPoint && path && join(mountPoint, path);
}

/** Moves this process into a new cgroup, which is removed when the process ends, however it ends. */
export function enterNewCgroup(cgroup: string): void {
  // The remover starts first, so that it stays outside the cgroup. It acts when this process ends and closes its input.
  remover(cgroup, 'pipe').unref();
  mkdirSync(cgroup);
  writeFileSync(join(cgroup, 'cgroup.procs'), String(process.pid));
}

/** Kills every process in the cgroup and removes it. The cgroup need not exist. */
export async function removeCgroup(cgroup: string): Promise<void> {
  const [status] = (await once(remover(cgroup, 'ignore'), 'exit')) as [number | null];
  if (status !== 0) throw new UserError(`The cgroup ${cgroup} could not be removed.`);
}

/** The processes in a cgroup and below it. */
export function processesIn(cgroup: string): number[] {
  try {
    const own = readFileSync(join(cgroup, 'cgroup.procs'), 'utf8').split('\n').filter(Boolean).map(Number);
    const below = readdirSync(cgroup, { withFileTypes: true }).filter((entry) => entry.isDirectory());
    return [...own, ...below.flatMap(({ name }) => processesIn(join(cgroup, name)))];
  } catch {
    // A cgroup may be removed at any moment.
    return [];
  }
}

/** Turns a command into one that runs in the cgroup, under the same pid. */
export function inCgroup(cgroup: string, command: string[]): string[] {
  return ['/bin/sh', '-c', 'echo $$ >"$0/cgroup.procs" && exec "$@"', cgroup, ...command];
}

function remover(cgroup: string, input: 'pipe' | 'ignore'): ChildProcess {
  return spawn('bash', [REMOVE, cgroup], { cwd: '/', detached: true, stdio: [input, 'ignore', 'ignore'] });
}
