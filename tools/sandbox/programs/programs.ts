import { join } from 'node:path';
import semver from 'semver';
import { UserError } from '../../../lib/process/errors.ts';
import { binOf, isCached } from '../../../lib/setup/cache.js';
import { install } from '../../../lib/setup/install.js';
import { PINS } from '../../../lib/setup/pins.js';
import { SetupError } from '../../../lib/setup/setup-error.js';
import { inspect, type Installation } from './inspect.ts';
import { howToGive, givenDirectories, type Kind, type ProgramOptions } from './options.ts';

export type { ProgramOptions } from './options.ts';

/** Where the sandbox's programs are. Plain JSON, so that it can be handed to another process. */
export interface Programs {
  /** `3.4.16` → the directory that holds etcd and etcdctl. */
  etcd: Record<string, string>;
  /** `v1.34.3` → the directory that holds kube-apiserver. */
  kubernetes: Record<string, string>;
  /** Absolute paths, for the management cluster and for PATH. */
  tools: {
    etcd: string;
    etcdctl: string;
    kubeApiserver: string;
    kubeControllerManager: string;
    kubectl: string;
    redisServer: string;
    redisCli: string;
  };
}

const KINDS: readonly Kind[] = ['etcd', 'kubernetes', 'kubectl', 'redis'];

/** Finds the programs that were pointed to, and installs the pinned ones for every other kind. */
export async function ensurePrograms(options: ProgramOptions = {}): Promise<Programs> {
  // A wrong directory is reported before anything is downloaded.
  const given = new Map<Kind, Installation[]>();
  for (const kind of KINDS) {
    const directories = givenDirectories(kind, options);
    if (directories.length > 0) given.set(kind, await Promise.all(directories.map((given) => inspect(kind, given))));
  }
  await installPinned(KINDS.filter((kind) => !given.has(kind)));

  // Cached pinned versions stay available beside the given ones, so that an example can be upgraded to those.
  const offered = (kind: Kind, prefix: string): Record<string, string> =>
    Object.fromEntries(
      oldestFirst([...cached(kind), ...(given.get(kind) ?? [])]).map((one) => [prefix + one.version, one.directory]),
    );
  const tool = (kind: Kind, program: string): string => {
    const newest = oldestFirst(given.get(kind) ?? cached(kind)).at(-1);
    if (newest === undefined) throw new UserError(`${program} was removed from the cache during set-up. Try again.`);
    return join(newest.directory, program);
  };
  return {
    etcd: offered('etcd', ''),
    kubernetes: offered('kubernetes', 'v'),
    tools: {
      etcd: tool('etcd', 'etcd'),
      etcdctl: tool('etcd', 'etcdctl'),
      kubeApiserver: tool('kubernetes', 'kube-apiserver'),
      kubeControllerManager: tool('kubernetes', 'kube-controller-manager'),
      kubectl: tool('kubectl', 'kubectl'),
      redisServer: tool('redis', 'redis-server'),
      redisCli: tool('redis', 'redis-cli'),
    },
  };
}

async function installPinned(kinds: Kind[]): Promise<void> {
  const lacking = kinds.filter((kind) => !PINS[kind].every(isCached));
  await install(
    lacking.flatMap((kind) => PINS[kind]),
    `point to programs that you have installed: ${lacking.map(howToGive).join(', ')}.`,
  ).catch(throwForUser);
}

export function throwForUser(error: unknown): never {
  throw error instanceof SetupError ? new UserError(error.message, { cause: error.cause }) : error;
}

function cached(kind: Kind): Installation[] {
  return PINS[kind].filter(isCached).map((pin) => ({ directory: binOf(pin), version: pin.version }));
}

function oldestFirst(installations: Installation[]): Installation[] {
  return installations.toSorted((a, b) => semver.compare(a.version, b.version));
}
