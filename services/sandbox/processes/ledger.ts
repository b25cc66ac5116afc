import { existsSync, readdirSync, readFileSync, realpathSync, renameSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { UserError } from '../../../lib/errors.ts';
import type { Layout } from '../layout.ts';
import { bootId, inspectProcess, livingProcesses, worksIn, type ProcessFacts } from './proc.ts';

/** A file for each process that a sandbox started, so that `ps` and `down` need no supervisor. */

export interface SandboxProcess {
  role: string;
  /** The Machine's name, or null for a process of the management cluster. */
  machine: string | null;
  pid: number;
  /** The IP address that it has to itself or shares with the management cluster. The supervisor has none. */
  address: string | null;
}

interface Entry extends SandboxProcess {
  boot: string;
  startedAt: number;
}

const KILL_DEADLINE_MS = 30_000;

export function recordProcess(paths: Layout, started: SandboxProcess): void {
  const startedAt = inspectProcess(started.pid)?.startedAt;
  if (startedAt === undefined) return;
  const entry: Entry = { ...started, boot: bootId(), startedAt };
  const file = join(paths.processes, `${started.pid}-${startedAt}`);
  writeFileSync(file, JSON.stringify(entry));
  renameSync(file, `${file}.json`);
}

export function runningProcesses(paths: Layout): SandboxProcess[] {
  return entries(paths)
    .filter((entry) => isSame(entry, inspectProcess(entry.pid)))
    .map(({ role, machine, pid, address }) => ({ role, machine, pid, address }));
}

/** Kills the chosen processes and all that they started, and waits until they have gone. */
export async function killProcesses(paths: Layout, chosen: (one: SandboxProcess) => boolean): Promise<void> {
  const deadline = Date.now() + KILL_DEADLINE_MS;
  for (let left = survivors(paths, chosen); left.length > 0; left = survivors(paths, chosen)) {
    if (Date.now() > deadline) throw new UserError(`These processes outlived SIGKILL: ${left.join(', ')}.`);
    for (const pid of left) kill(pid);
    await sleep(20);
  }
}

function entries(paths: Layout): Entry[] {
  if (!existsSync(paths.processes)) return [];
  const boot = bootId();
  return readdirSync(paths.processes)
    .filter((name) => name.endsWith('.json'))
    .map((name) => JSON.parse(readFileSync(join(paths.processes, name), 'utf8')) as Entry)
    .filter((entry) => entry.boot === boot)
    .sort((a, b) => a.startedAt - b.startedAt || a.pid - b.pid);
}

function isSame(entry: Entry, facts: ProcessFacts | undefined): boolean {
  return facts !== undefined && facts.alive && facts.pid === entry.pid && facts.startedAt === entry.startedAt;
}

/** Each entry leads a session. Once the leader has gone its number proves nothing, so the others must be in our directory. */
function survivors(paths: Layout, chosen: (one: SandboxProcess) => boolean): number[] {
  const living = livingProcesses();
  const home = realpathSync(paths.dir);
  return entries(paths)
    .filter(chosen)
    .flatMap((entry) => {
      const session = living.filter((facts) => facts.session === entry.pid);
      const leader = session.find((facts) => facts.pid === entry.pid);
      if (leader) return isSame(entry, leader) ? session : [];
      return session.filter((facts) => worksIn(facts.pid, home));
    })
    .map(({ pid }) => pid)
    .filter((pid) => pid !== process.pid);
}

function kill(pid: number): void {
  try {
    process.kill(pid, 'SIGKILL');
  } catch (error) {
    if ((error as NodeJS.ErrnoException).code !== 'ESRCH') throw error;
  }
}
