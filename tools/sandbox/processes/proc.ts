import { readdirSync, readFileSync, readlinkSync } from 'node:fs';

/** What Linux tells about processes. Any of them may vanish between two reads. */

export interface ProcessFacts {
  pid: number;
  session: number;
  /** Clock ticks since boot. With the boot's ID, it tells a process from a later one that has its pid. */
  startedAt: number;
  alive: boolean;
}

export function bootId(): string {
  return readFileSync('/proc/sys/kernel/random/boot_id', 'utf8').trim();
}

export function readProcessFile(pid: number, name: string): string | undefined {
  try {
    return readFileSync(`/proc/${pid}/${name}`, 'utf8');
  } catch {
    return undefined;
  }
}

export function inspectProcess(pid: number): ProcessFacts | undefined {
  const stat = readProcessFile(pid, 'stat');
  if (stat === undefined) return undefined;
  // The command's name comes before these, and may hold spaces and brackets.
  const fields = stat.slice(stat.lastIndexOf(')') + 2).split(' ');
  // A zombie's other threads may still be closing its sockets.
  const alive = !['Z', 'X'].includes(fields[0] ?? '') || Number(fields[17]) > 1;
  return { pid, session: Number(fields[3]), startedAt: Number(fields[19]), alive };
}

export function livingProcesses(): ProcessFacts[] {
  return readdirSync('/proc')
    .filter((name) => /^\d+$/.test(name))
    .flatMap((name) => inspectProcess(Number(name)) ?? [])
    .filter(({ alive }) => alive);
}

export function worksIn(pid: number, directory: string): boolean {
  try {
    return `${readlinkSync(`/proc/${pid}/cwd`)}/`.startsWith(`${directory}/`);
  } catch {
    return false;
  }
}
