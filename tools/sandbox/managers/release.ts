import { existsSync, readFileSync, statSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { UserError } from '../../../lib/process/errors.ts';
import { isExecutable } from '../../../lib/setup/executables.js';

/** A directory with Cluster API's own programs and its release manifests. */

/** A manager's program has the name of its role. */
export const MANAGERS = [
  { role: 'core-manager', manifest: 'core-components.yaml' },
  { role: 'kubeadm-bootstrap-manager', manifest: 'bootstrap-components.yaml' },
  { role: 'kubeadm-control-plane-manager', manifest: 'control-plane-components.yaml' },
] as const;

const PROGRAMS = [...MANAGERS.map(({ role }) => role), 'clusterctl'];
const MANIFESTS = MANAGERS.map(({ manifest }) => manifest);
const VARIABLES: Record<string, string> = { CLUSTER_TOPOLOGY: 'true' };

/** Checks that the directory has every program and manifest, and returns its absolute path. */
export function checkRelease(given: string): string {
  const directory = resolve(given);
  const refuse = (problem: string): UserError =>
    new UserError(
      `Cluster API's directory "${given}" ${problem}. It must hold ${[...PROGRAMS, ...MANIFESTS].join(', ')}.`,
    );
  if (given === '' || !existsSync(directory)) throw refuse('does not exist');
  if (!statSync(directory).isDirectory()) throw refuse('is a file');
  const missing = [
    ...PROGRAMS.filter((name) => !isExecutable(join(directory, name))).map((name) => `executable ${name}`),
    ...MANIFESTS.filter((name) => !existsSync(join(directory, name))),
  ];
  if (missing.length > 0) throw refuse(`has no ${missing.join(', no ')}`);
  return directory;
}

/** The manifest, with clusterctl's `${NAME:=default}` filled in. */
export function readManifest(file: string): string {
  return readFileSync(file, 'utf8').replace(
    /\$\{(\w+)(?::?[=-]([^}]*))?\}/g,
    (_, name: string, fallback: string | undefined) => {
      const value = VARIABLES[name] ?? fallback;
      if (value === undefined) throw new UserError(`${file} has no default for the variable ${name}.`);
      return value;
    },
  );
}

/** Left to itself, clusterctl asks the internet for a newer version after each command. */
export function clusterctlScript(directory: string): string {
  const program = join(directory, 'clusterctl').replaceAll("'", String.raw`'\''`);
  return `#!/bin/sh\nCLUSTERCTL_DISABLE_VERSIONCHECK=true exec '${program}' "$@"\n`;
}
