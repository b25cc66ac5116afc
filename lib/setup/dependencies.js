import { existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { findOnPath } from './executables.js';
import { withLock } from './lock.js';
import { withProgress } from './progress.js';
import { run } from './run.js';
import { SetupError } from './setup-error.js';

/** @typedef {Record<string, { version?: string, integrity?: string, optional?: boolean, dev?: boolean }>} Packages */

/**
 * Runs `npm ci` in `root` unless node_modules already holds what package-lock.json lists.
 *
 * @type {(root: string, needs: { development: boolean }) => Promise<void>}
 */
export async function ensureDependencies(root, needs) {
  // An installed package has no lock file: whatever installed it has brought its dependencies too.
  if (!existsSync(join(root, 'package-lock.json')) || isFresh(root, needs)) return;
  const npm = findOnPath('npm');
  if (npm === undefined) throw new SetupError(`Quorate needs npm on PATH to install its dependencies in ${root}.`);
  await withLock(root, async (lock) => {
    if (isFresh(root, needs)) return;
    const what = 'Installing dependencies with npm ci';
    // npm may itself be running on an older Node than the one that will load these packages.
    const args = ['ci', '--include=dev', '--no-engine-strict', '--no-audit', '--no-fund', '--no-update-notifier'];
    await withProgress(what, () => run(npm, [...args, '--loglevel=error'], { what, minutes: 15, lock, cwd: root }));
  });
}

/**
 * npm writes its own list of what it installed, and writes it last. Comparing with that accepts a tree
 * that a person installed, and refuses one whose install was interrupted.
 *
 * @type {(root: string, needs: { development: boolean }) => boolean}
 */
export function isFresh(root, { development }) {
  const locked = readPackages(join(root, 'package-lock.json'));
  if (locked === undefined) throw new SetupError(`${join(root, 'package-lock.json')} is not a valid lock file.`);
  const installed = readPackages(join(root, 'node_modules', '.package-lock.json'));
  if (installed === undefined) return false;
  return Object.entries(locked).every(([path, wanted]) => {
    if (path === '') return true;
    const found = installed[path];
    // Optional packages are mostly other platforms' binaries.
    if (found === undefined) return wanted.optional === true || (wanted.dev === true && !development);
    return found.version === wanted.version && found.integrity === wanted.integrity && existsSync(join(root, path));
  });
}

/** @type {(path: string) => Packages | undefined} */
function readPackages(path) {
  try {
    return JSON.parse(readFileSync(path, 'utf8')).packages;
  } catch {
    return undefined;
  }
}
