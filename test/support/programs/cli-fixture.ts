import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { Command } from 'commander';
import { afterAll, afterEach, beforeEach, expect, vi } from 'vitest';
import { stringify } from 'yaml';
import { controlPlaneIn } from '../../../tools/model/machine-controller.ts';
import { all, amend, store } from '../../../tools/model/objects.ts';
import { ETCD_CLUSTERS } from '../../../lib/api/etcd-cluster.ts';
import { COMMAND_EXITS } from '../../../services/cli/actions/exit-codes.ts';
import { addUserCommands, withCommandFirst } from '../../../services/cli/commands/user-commands.ts';
import { converge } from '../../../tools/simulator/engine/clock.ts';
import { begin, fork } from '../../../tools/simulator/engine/simulation.ts';
import { KEY, manifests } from '../../../tools/simulator/cluster/manifests.ts';
import { serveModel } from './model-server.ts';

/** The users' commands, run against the model behind a real HTTP server. Importing this sets up a test file. */

export const ROOT = join(import.meta.dirname, '../../..');
export const ESCAPES = '\u001b]0;title\u0007\u009b31m\u202e\r';
export const STORAGE = { s3: { bucket: 'backups', credentialsSecretRef: { name: 's3' } } };
export const MANUAL = readFileSync(join(ROOT, 'docs/reference/cli.md'), 'utf8');
export const EXIT_ROWS = [...MANUAL.matchAll(/^\| `(.+?)` +\| (\d) +\| (.+?) +\|$/gm)].map((match) => match.slice(1));
export const api = await serveModel();
const built = new Map();
const exitsSeen = new Set<string>();

afterAll(api.close);
beforeEach(() => {
  Object.assign(api, { before: undefined, requests: [] });
  vi.stubEnv('KUBECONFIG', api.kubeconfig).stubEnv('HOME', api.dir).stubEnv('KUBERNETES_SERVICE_HOST', '');
});
afterEach(() => void vi.unstubAllEnvs().restoreAllMocks());

export async function serve(words = 'etcd=3 cp=2 zones') {
  if (!built.has(words)) {
    built.set(words, begin(manifests(words.split(' '))));
    expect(await converge(built.get(words))).toBe('converged');
  }
  const simulation = fork(built.get(words));
  api.state = simulation.state;
  return simulation;
}

export const etcd = () => all(api.state, ETCD_CLUSTERS)[0];
export const controlPlane = () => controlPlaneIn(api.state);
export const change = (object, patch) => amend(api.state, object, patch);
export const put = ({ apiVersion, kind }, name, rest) =>
  store(api.state, { apiVersion, kind, metadata: { ...KEY, name }, ...rest });
export const writes = () => api.requests.filter((request) => !request.startsWith('GET'));

export function program() {
  const root = new Command('quorate').exitOverride().enablePositionalOptions();
  addUserCommands(root);
  return root;
}

/** Runs a command in this process, which saves a second of start-up each time. */
export async function quorate(line) {
  const result = { code: 0, stdout: '', stderr: '' };
  const spies = ['stdout', 'stderr'].map((name) =>
    vi.spyOn(process[name], 'write').mockImplementation((chunk) => Boolean((result[name] += chunk))),
  );
  try {
    await program().parseAsync(withCommandFirst(line.split(' ')), { from: 'user' });
    result.code = Number(process.exitCode);
  } catch (error) {
    Object.assign(result, { code: 1, stderr: result.stderr + error.message });
  }
  process.exitCode = undefined;
  process.stdout.removeAllListeners('error');
  for (const spy of spies) spy.mockRestore();
  exitsSeen.add(`${Object.keys(COMMAND_EXITS).find((name) => line.startsWith(name))} ${result.code}`);
  return result;
}

export const failure = (message) => ({ code: 1, stdout: '', stderr: expect.stringMatching(message) });

export function file(name, ...objects) {
  writeFileSync(join(api.dir, name), objects.map((object) => stringify(object)).join('---\n'));
  return join(api.dir, name);
}

export const manifestOf = ({ apiVersion, kind, metadata: { name } }, spec) => ({
  apiVersion,
  kind,
  metadata: { name },
  spec,
});

/** For the end of a file: its commands have given just those codes above 1 that the manual lists for them. */
export function expectListedExits(isOfThisFile) {
  const given = [...exitsSeen].filter((exit) => isOfThisFile(exit) && !/ [01]$/.test(exit));
  const listed = EXIT_ROWS.filter(([name]) => isOfThisFile(name)).map(([name, code]) => `${name} ${code}`);
  expect(given.sort()).toEqual(listed.sort());
}

export const isRequest = (name) => /^(rollout|rotate|backup(?! verify)|restore)/.test(name);
