import { existsSync, writeFileSync } from 'node:fs';
import { homedir } from 'node:os';
import { isAbsolute, join, resolve } from 'node:path';
import { isExecutable } from './executables.js';

/** @import { Pin } from './pins.js' */

// A conda prefix has its own path written into its files, so it can't be built elsewhere and renamed. This file is
// written last, and distinguishes a complete install from an interrupted one.
const COMPLETE = '.complete';

/** @type {() => string} */
export function cacheDirectory() {
  const { QUORATE_CACHE_DIR: own, XDG_CACHE_HOME: shared } = process.env;
  if (own) return resolve(own);
  return join(shared && isAbsolute(shared) ? shared : join(homedir(), '.cache'), 'quorate');
}

/** @type {(pin: Pin) => string} */
export const prefixOf = (pin) => join(cacheDirectory(), `${pin.name}-${pin.version}`);

/** @type {(pin: Pin) => string} */
export const binOf = (pin) => join(prefixOf(pin), 'bin');

/** @type {(pin: Pin) => string[]} */
export const missingPrograms = (pin) => pin.programs.filter((name) => !isExecutable(join(binOf(pin), name)));

/** @type {(pin: Pin) => boolean} */
export const isCached = (pin) => existsSync(join(prefixOf(pin), COMPLETE)) && missingPrograms(pin).length === 0;

/** @type {(pin: Pin) => void} */
export const markCached = (pin) => writeFileSync(join(prefixOf(pin), COMPLETE), '');
