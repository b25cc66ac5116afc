import { accessSync, constants, mkdirSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { cacheDirectory, isCached, markCached, missingPrograms, prefixOf } from './cache.js';
import { findOnPath, isExecutable } from './executables.js';
import { withLock } from './lock.js';
import { withProgress } from './progress.js';
import { run } from './run.js';
import { SetupError } from './setup-error.js';

/** @import { Pin } from './pins.js' */

/**
 * Installs the `pins` that are not in the cache yet. If all are cached, it only reads the disk. `otherwise` is the
 * advice for someone who has no conda tool.
 *
 * @type {(pins: readonly Pin[], otherwise: string) => Promise<void>}
 */
export async function install(pins, otherwise) {
  const wanted = pins.filter((pin) => !isCached(pin));
  if (wanted.length === 0) return;
  const tool = findCondaTool();
  if (tool === undefined) {
    throw new SetupError(
      `Quorate needs ${wanted.map(({ name, version }) => `${name} ${version}`).join(', ')}.\n` +
        `Install micromamba, mamba or conda and run this again, to get that from conda-forge.\nOr ${otherwise}`,
    );
  }
  await withLock(writableCache(), async (lock) => {
    // Packages that an interrupted run left half unpacked must not be linked into a prefix.
    remove(downloads());
    try {
      // Whoever held the lock before may have done the work.
      for (const pin of wanted) if (!isCached(pin)) await installOne(pin, tool, lock);
    } finally {
      remove(downloads());
    }
  });
}

/** @type {(pin: Pin, tool: string, lock: number) => Promise<void>} */
async function installOne(pin, tool, lock) {
  const what = `Installing ${pin.name} ${pin.version} from conda-forge`;
  const channel = ['--override-channels', '--channel', 'conda-forge'];
  const args = ['create', '--yes', '--quiet', '--prefix', prefixOf(pin), ...channel, `${pin.name}==${pin.version}`];
  const env = {
    ...process.env,
    CONDA_PKGS_DIRS: downloads(),
    // The downloads are deleted afterwards, so nothing may be a symbolic link into them.
    CONDA_ALLOW_SOFTLINKS: 'false',
    CONDA_REGISTER_ENVS: 'false',
    CONDA_NOTIFY_OUTDATED_CONDA: 'false',
    CONDA_NUMBER_CHANNEL_NOTICES: '0',
    CONDA_REPORT_ERRORS: 'false',
  };
  remove(prefixOf(pin));
  await withProgress(what, () => run(tool, args, { what, minutes: 15, lock, env }));
  const missing = missingPrograms(pin);
  if (missing.length > 0) throw new SetupError(`${what} left no ${missing.join(' or ')} in ${prefixOf(pin)}.`);
  markCached(pin);
}

/**
 * The tools' shell hooks make them functions, not programs on PATH, and export these variables.
 *
 * @type {() => string | undefined}
 */
function findCondaTool() {
  const { MAMBA_EXE, CONDA_EXE } = process.env;
  const candidates = [findOnPath('micromamba'), findOnPath('mamba'), MAMBA_EXE, findOnPath('conda'), CONDA_EXE];
  return candidates.find((path) => path !== undefined && isExecutable(path));
}

/** @type {() => string} */
function writableCache() {
  const cache = cacheDirectory();
  try {
    mkdirSync(cache, { recursive: true });
    accessSync(cache, constants.W_OK);
    return cache;
  } catch (cause) {
    throw new SetupError(`Can't write to ${cache}. Set QUORATE_CACHE_DIR to a directory of yours.`, { cause });
  }
}

/** @type {() => string} */
const downloads = () => join(cacheDirectory(), '.quorate-downloads');

/** @type {(path: string) => void} */
const remove = (path) => rmSync(path, { recursive: true, force: true });
