import { existsSync, readdirSync, readFileSync, realpathSync, renameSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { UserError } from '../../../lib/process/errors.ts';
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

type Choice = (one: SandboxProcess) => boolean;

const KILL_DEADLINE_MS = 30_000;
const own: Entry[] = [];

export function writePidFile(paths: Layout, started: SandboxProcess): void {
  const startedAt = inspectProcess(started.pid)?.startedAt;
  if (startedAt === undefined) return;
  const entry: Entry = { ...started, boot: bootId(), startedAt };
  own.push(entry);
  const file = fileOf(paths, started.pid, startedAt);
  writeFileSync(file, JSON.stringify(entry));
  renameSync(file, `${file}.json`);
}

export function runningProcesses(paths: Layout): SandboxProcess[] {
  return entries(paths)
    .filter((entry) => isSame(entry, inspectProcess(entry.pid)))
    .map(({ role, machine, pid, address }) => ({ role, machine, pid, address }));
}

export function hasPidFile(paths: Layout, pid: number): boolean {
  return existsSync(`${fileOf(paths, pid, inspectProcess(pid)?.startedAt ?? 0)}.json`);
}

/** Kills the chosen processes and all that they started, and waits until they have gone. */
export function killProcesses(paths: Layout, chosen: Choice): Promise<void> {
  return killAll(paths, () => entries(paths).filter(chosen));
}

/** Like `killProcesses`, for the children of this process. It works even after the directory was removed. */
export function killOwnProcesses(paths: Layout, chosen: Choice): Promise<void> {
  return killAll(paths, () => own.filter(chosen));
}

async function killAll(paths: Layout, targets: () => Entry[]): Promise<void> {
  const deadline = Date.now() + KILL_DEADLINE_MS;
  for (let left = survivors(paths, targets()); left.length > 0; left = survivors(paths, targets())) {
    if (Date.now() > deadline) throw new UserError(`These processes outlived SIGKILL: ${left.join(', ')}.`);
    for (const pid of left) kill(pid);
    await sleep(20);
  }
}

function fileOf(paths: Layout, pid: number, startedAt: number): string {
  return join(paths.processes, `${pid}-${startedAt}`);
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

/**
 * Each entry is a session leader. Once it has exited its pid may be reused, so then only processes in the sandbox
 * count.
 */
function survivors({ dir }: Layout, targets: Entry[]): number[] {
  const living = livingProcesses();
  const home = existsSync(dir) ? realpathSync(dir) : dir;
  return targets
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
