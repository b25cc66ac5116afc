import { execFile } from 'node:child_process';
import { existsSync, statSync } from 'node:fs';
import { dirname, join, resolve } from 'node:path';
import { promisify } from 'node:util';
import semver from 'semver';
import { explain, UserError } from '../../../lib/process/errors.ts';
import { isExecutable } from '../../../lib/setup/executables.js';
import { PINS } from '../../../lib/setup/pins.js';
import type { Kind, GivenDirectory } from './options.ts';

/** A directory of working programs. The version has no leading `v`. */
export interface Installation {
  directory: string;
  version: string;
}

const VERSION_PROBES: Record<Kind, { program: string; args: string[]; pattern: RegExp }> = {
  etcd: { program: 'etcd', args: ['--version'], pattern: /^etcd Version: v?(\S+)/m },
  kubernetes: { program: 'kube-apiserver', args: ['--version'], pattern: /^Kubernetes v(\S+)/m },
  kubectl: { program: 'kubectl', args: ['version', '--client'], pattern: /^Client Version: .*?v(\d[^\s"]*)/m },
  redis: { program: 'redis-server', args: ['--version'], pattern: / v=(\S+)/ },
};

/** Checks a directory that a person pointed to, and asks its program for the version. */
export async function inspect(
  kind: Kind,
  given: GivenDirectory,
  programs = [...new Set(PINS[kind].flatMap((pin) => pin.programs))],
): Promise<Installation> {
  const directory = resolve(given.directory);
  const refuse = (problem: string): UserError => new UserError(`${given.source} ${given.directory}: ${problem}`);
  const problem = problemWith(directory, programs);
  if (problem !== undefined) throw refuse(problem);

  const { program, args, pattern } = VERSION_PROBES[kind];
  const command = [program, ...args].join(' ');
  const { stdout } = await promisify(execFile)(join(directory, program), args, {
    timeout: 30_000,
    killSignal: 'SIGKILL',
  }).catch((error: unknown) => {
    throw refuse(`\`${command}\` failed: ${explain(error)}`);
  });
  const version = pattern.exec(stdout)?.[1];
  if (version === undefined || semver.valid(version) === null) {
    throw refuse(`found no version in the output of \`${command}\`: "${explain(stdout.trim())}"`);
  }
  return { directory, version };
}

function problemWith(directory: string, programs: string[]): string | undefined {
  const wanted = `Give the directory that holds ${programs.join(' and ')}`;
  if (!existsSync(directory)) return `no such directory. ${wanted}.`;
  const missing = programs.filter((name) => !isExecutable(join(directory, name)));
  if (missing.length === 0) return undefined;

  const problem = statSync(directory).isDirectory()
    ? `it has no executable ${missing.join(' or ')}`
    : 'not a directory';
  const meant = [join(directory, 'bin'), dirname(directory)].find((near) =>
    programs.every((name) => isExecutable(join(near, name))),
  );
  return `${problem}. ${wanted}${meant === undefined ? '' : `, such as ${meant}`}.`;
}
