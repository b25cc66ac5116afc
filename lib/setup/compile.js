// npm's `prepare` script. Node won't run TypeScript from under node_modules, so a package gets dist/, a copy in
// JavaScript. It has the checkout's layout, so that paths relative to a module still work.
import { execFileSync } from 'node:child_process';
import {
  copyFileSync,
  existsSync,
  mkdirSync,
  readdirSync,
  readFileSync,
  realpathSync,
  rmSync,
  statSync,
  writeFileSync,
} from 'node:fs';
import { basename, dirname, join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { ensureDependencies } from './dependencies.js';
import { SetupError } from './setup-error.js';

const ROOT = realpathSync(fileURLToPath(new URL('../..', import.meta.url)));
const DIST = join(ROOT, 'dist');
const SOURCES = ['lib', 'functions', 'services', 'tools'];
const TSC = join(ROOT, 'node_modules', 'typescript', 'bin', 'tsc');

/**
 * npm also runs `prepare` when it installs a checkout's own dependencies, and a checkout runs from source.
 *
 * @type {() => boolean}
 */
function isSettingUpCheckout() {
  const { npm_command: command = '', npm_config_local_prefix: project } = process.env;
  return !['pack', 'run', 'run-script'].includes(command) && project !== undefined && realpathSync(project) === ROOT;
}

/**
 * npm passes `--global` on to the nested install that prepares a git clone. That install links the package to the
 * temporary clone, so the package is broken once npm deletes the clone.
 *
 * @type {() => void}
 */
function refuseGlobalClone() {
  const { _PACOTE_NO_PREPARE_: preparingClone, npm_config_global: global, npm_config_location: location } = process.env;
  if (!preparingClone || (global !== 'true' && location !== 'global')) return;
  throw new SetupError(
    "npm can't build a package from a git URL during a global install. " +
      'Run `npm pack URL`, and then `npm install --global` on the tarball. Or leave out --global.',
  );
}

/** @type {(directory: string) => string[]} */
const filesIn = (directory) => readdirSync(directory, { recursive: true, encoding: 'utf8' });

/** @type {() => Promise<void>} */
async function compile() {
  if (!existsSync(TSC)) await ensureDependencies(ROOT, { development: true });
  execFileSync(process.execPath, [TSC, '--project', join(ROOT, 'tsconfig.build.json')], {
    // The standard output of `npm pack` is the tarball's name.
    stdio: ['ignore', process.stderr, process.stderr],
    timeout: 300_000,
  });
}

/**
 * tsc rewrites imports, but not the file name of a module that is run as a program, so this does. It also changes
 * `bin/quorate` in messages to the installed command.
 *
 * @type {() => void}
 */
function renamePrograms() {
  const modules = new Set(SOURCES.flatMap((part) => filesIn(join(ROOT, part))).map((path) => basename(path)));
  for (const path of filesIn(DIST).filter((name) => name.endsWith('.js'))) {
    const code = readFileSync(join(DIST, path), 'utf8')
      .replace(/(['"`])([\w./-]+)\.ts\1/g, (literal, quote, stem) =>
        modules.has(`${basename(stem)}.ts`) ? `${quote}${stem}.js${quote}` : literal,
      )
      .replace(/(?<![\w/])bin\/quorate /g, 'quorate ');
    writeFileSync(join(DIST, path), code);
  }
}

/**
 * Copies everything that tsc doesn't compile, including a web page's scripts. It follows symbolic links, which npm
 * would leave out of a tarball.
 *
 * @type {(path: string) => void}
 */
function copyAssets(path) {
  if (statSync(join(ROOT, path)).isDirectory()) {
    mkdirSync(join(DIST, path), { recursive: true });
    for (const name of readdirSync(join(ROOT, path))) copyAssets(join(path, name));
  } else if (!/\.[jt]s$/.test(path) || existsSync(join(ROOT, dirname(path), 'index.html'))) {
    copyFileSync(join(ROOT, path), join(DIST, path));
  }
}

try {
  refuseGlobalClone();
  if (!isSettingUpCheckout()) {
    rmSync(DIST, { recursive: true, force: true });
    await compile();
    renamePrograms();
    for (const part of [...SOURCES, 'deploy']) copyAssets(part);
  }
} catch (error) {
  if (!(error instanceof SetupError)) throw error;
  process.stderr.write(`quorate: ${error.message}\n`);
  process.exitCode = 1;
}
