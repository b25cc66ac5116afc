import { spawn, type ChildProcess } from 'node:child_process';
import { closeSync, openSync } from 'node:fs';
import type { Layout } from '../layout.ts';
import { writePidFile, type SandboxProcess } from './pid-files.ts';

export interface ProcessSpec extends Omit<SandboxProcess, 'pid'> {
  command: string;
  args: string[];
  env: Record<string, string>;
  cwd: string;
  logFile: string;
  ipc?: boolean;
}

/**
 * Starts a process in a session of its own, out of reach of the terminal's signals, and writes its pid file.
 * It makes no directory, or a restart would bring back a sandbox that has been removed.
 */
export function launch(paths: Layout, spec: ProcessSpec): ChildProcess {
  const { role, machine, address, command, args, env, cwd, logFile } = spec;
  const log = openSync(logFile, 'a');
  try {
    const channel = spec.ipc ? ['ipc' as const] : [];
    const child = spawn(command, args, { env, cwd, detached: true, stdio: ['ignore', log, log, ...channel] });
    if (child.pid !== undefined) record(paths, child, { role, machine, address, pid: child.pid });
    return child;
  } finally {
    closeSync(log);
  }
}

function record(paths: Layout, child: ChildProcess, started: SandboxProcess): void {
  try {
    writePidFile(paths, started);
  } catch (error) {
    // Without a pid file, `down` would never find the process.
    child.kill('SIGKILL');
    throw error;
  }
}
