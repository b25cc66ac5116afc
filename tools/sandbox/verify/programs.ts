import { dirname } from 'node:path';
import semver from 'semver';
import { canFollow } from '../../../lib/api/versions.ts';
import { UserError } from '../../../lib/process/errors.ts';
import { binOf } from '../../../lib/setup/cache.js';
import { findOnPath } from '../../../lib/setup/executables.js';
import { install } from '../../../lib/setup/install.js';
import { PINS } from '../../../lib/setup/pins.js';
import { inspect, type Installation } from '../programs/inspect.ts';
import { givenDirectories, howToGive, type ProgramOptions } from '../programs/options.ts';
import { throwForUser } from '../programs/programs.ts';

const PROGRAMS = { etcd: 'etcd', kubernetes: 'kube-apiserver' };

/**
 * The version that is best at reading data which `writer` wrote: that one, else the newest of its minor version, else
 * the newest of the next. If the writer is unknown, it is the newest of all.
 */
export function bestFor<T extends { version: string }>(writer: string | undefined, offered: T[]): T | undefined {
  const own = semver.coerce(writer);
  const fitting = offered
    .filter(({ version }) => canFollow(writer ?? '', version))
    .toSorted((a, b) => semver.rcompare(a.version, b.version));
  return (
    fitting.find(({ version }) => version === own?.version) ??
    fitting.find(({ version }) => semver.minor(version) === own?.minor) ??
    fitting[0]
  );
}

/** It takes the first that fits of the directories that were given, the program on PATH, and the pinned ones. */
export async function findProgram(
  kind: keyof typeof PROGRAMS,
  writer: string | undefined,
  options: ProgramOptions,
): Promise<Installation> {
  const program = PROGRAMS[kind];
  const given = await Promise.all(givenDirectories(kind, options).map((each) => inspect(kind, each, [program])));
  const onPath = findOnPath(program);
  const others = onPath
    ? [await inspect(kind, { directory: dirname(onPath), source: 'PATH' }, [program]).catch(() => [])].flat()
    : [];
  const installed = bestFor(writer, given) ?? bestFor(writer, others);
  if (installed) return installed;

  const pin = bestFor(writer, PINS[kind]);
  const remedy = `give the directory that holds it with ${howToGive(kind)}.`;
  if (pin) {
    await install([pin], remedy).catch(throwForUser);
    return { directory: binOf(pin), version: pin.version };
  }
  const { major = 0, minor = 0 } = semver.coerce(writer) ?? {};
  const found = [...new Set([...given, ...others, ...PINS[kind]].map(({ version }) => version))].join(', ');
  throw new UserError(
    `This backup needs ${program} ${major}.${minor} or ${major}.${minor + 1}, and there is only ${found}. Install one, and ${remedy}`,
  );
}
