import { readlinkSync } from 'node:fs';
import type { Layout } from '../layout.ts';
import { runningSupervisor, readSettings } from '../settings.ts';
import { inCgroup } from './cgroup.ts';

/** Turns a command into one that reaches the sandbox. With real machines it then ends with the sandbox, too. */
export function inSandbox(paths: Layout, command: string[]): string[] {
  const { guests } = readSettings(paths);
  if (!guests) return command;
  return inCgroup(guests.cgroup, ['nsenter', `--net=/proc/${runningSupervisor(paths)}/ns/net`, '--', ...command]);
}

export function sharesNamespace(pid: number, kind: string): boolean {
  return readlinkSync(`/proc/${pid}/ns/${kind}`) === readlinkSync(`/proc/self/ns/${kind}`);
}
