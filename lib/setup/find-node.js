import { spawnSync } from 'node:child_process';
import { join, resolve } from 'node:path';
import { binOf } from './cache.js';
import { findOnPath } from './executables.js';
import { install } from './install.js';
import { PINS } from './pins.js';
import { SetupError } from './setup-error.js';

const OLDEST_MAJOR = 24;

/** @type {(version: string) => boolean} */
const isNewEnough = (version) => Number(/^v(\d+)\./.exec(version)?.[1]) >= OLDEST_MAJOR;

/**
 * The path of a Node that can run Quorate: the one a person chose, this one, or the pinned one.
 *
 * @type {() => Promise<string>}
 */
export async function findNode() {
  if (process.env.QUORATE_NODE) return checked(process.env.QUORATE_NODE);
  if (isNewEnough(process.version)) return process.execPath;
  await install(
    PINS.node,
    `install Node ${OLDEST_MAJOR} or later, and put it on PATH or in QUORATE_NODE. ` +
      'The sandbox then also needs etcd, kube-apiserver, kubectl and Redis: see docs/reference/setup.md.',
  );
  return join(...PINS.node.slice(-1).map(binOf), 'node');
}

/** @type {(choice: string) => string} */
function checked(choice) {
  const path = choice.includes('/') ? resolve(choice) : (findOnPath(choice) ?? choice);
  const { error, stdout } = spawnSync(path, ['--version'], { encoding: 'utf8', timeout: 30_000 });
  if (!error && isNewEnough(stdout)) return path;
  const problem = error ? `can't be run (${error.message})` : `reports version "${stdout.trim()}"`;
  throw new SetupError(`QUORATE_NODE=${choice} ${problem}. Set it to the program of Node ${OLDEST_MAJOR} or later.`);
}
