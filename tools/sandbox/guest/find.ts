import { existsSync, globSync } from 'node:fs';
import { basename, dirname, join, relative } from 'node:path';
import { UserError } from '../../../lib/process/errors.ts';
import { layout, type Layout } from '../layout.ts';
import { readSettings, runningSupervisor } from '../settings.ts';
import { Guest, GUEST_FILE } from './guest.ts';

export function guestsOf(paths: Layout): Guest[] {
  return guestDirectories(paths).map((dir) => new Guest(paths, dir));
}

/** `name` is a Machine's name, or `NAMESPACE/NAME`. */
export function findGuest(dir: string, name: string): Guest {
  const { guests, machinesIn = dir } = readSettings(layout(dir));
  if (!guests) throw new UserError(`The sandbox in ${dir} was not started with --machines real.`);
  const paths = layout(machinesIn);
  runningSupervisor(paths);
  const all = guestDirectories(paths).map((path) => relative(paths.machines, path));
  const [found, ...others] = all.filter((path) => path === name || basename(path) === name);
  if (!found) throw new UserError(`There is no machine ${name}. The sandbox has: ${all.join(', ') || 'none'}.`);
  if (others.length > 0) throw new UserError(`${name} could be ${[found, ...others].join(' or ')}. Give one of those.`);
  return new Guest(paths, join(paths.machines, found));
}

/** A machine that has been deleted has no disk. */
function guestDirectories({ machines }: Layout): string[] {
  return globSync(`*/*/${GUEST_FILE}`, { cwd: machines })
    .sort()
    .map((file) => join(machines, dirname(file)))
    .filter((dir) => existsSync(join(dir, 'disk')));
}
