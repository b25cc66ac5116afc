import { execFile } from 'node:child_process';
import { cpSync, existsSync, mkdtempSync, readdirSync, readFileSync, rmSync, symlinkSync } from 'node:fs';
import { isBuiltin } from 'node:module';
import { tmpdir } from 'node:os';
import { delimiter, join } from 'node:path';
import { promisify } from 'node:util';
import { afterAll, beforeAll, expect, test } from 'vitest';
import manifest from '../../package.json' with { type: 'json' };

const CHECKOUT = join(import.meta.dirname, '../..');
const home = mkdtempSync(join(tmpdir(), 'quorate-package-'));
const copy = join(home, 'checkout');
const prefix = join(home, 'a prefix');
const installed = join(prefix, 'lib/node_modules/quorate');
const quorate = join(prefix, 'bin/quorate');
let tracked;

/** As from a person's shell: with the Node that is on PATH, and nothing of the checkout's. */
async function run(program, args, cwd = home) {
  const PATH = process.env.PATH.split(delimiter).filter((entry) => !entry.includes('node_modules'));
  const env = { ...process.env, PATH: PATH.join(delimiter), QUORATE_NODE: undefined, NODE_PATH: undefined };
  return (await promisify(execFile)(program, args, { cwd, env, timeout: 480_000 })).stdout;
}

const filesIn = (directory) =>
  readdirSync(directory, { recursive: true, withFileTypes: true })
    .filter((entry) => entry.isFile())
    .map((entry) => join(entry.parentPath, entry.name));

beforeAll(async () => {
  const listed = await run('git', ['ls-files', '-z', '--cached', '--others', '--exclude-standard'], CHECKOUT);
  tracked = listed.split('\0').filter((path) => path && existsSync(join(CHECKOUT, path)));
  for (const path of tracked)
    cpSync(join(CHECKOUT, path), join(copy, path), { recursive: true, verbatimSymlinks: true });
  symlinkSync(join(CHECKOUT, 'node_modules'), join(copy, 'node_modules'));
  const tarball = (await run('npm', ['pack', '--silent', `--pack-destination=${home}`], copy)).trim();
  rmSync(copy, { recursive: true });
  const quietly = ['--prefer-offline', '--no-audit', '--no-fund', '--no-update-notifier', '--loglevel=error'];
  await run('npm', ['install', '--global', `--prefix=${prefix}`, ...quietly, join(home, tarball)]);
});
afterAll(() => rmSync(home, { recursive: true, force: true }));

test("it can't be published, and no page says to fetch it by name", () => {
  expect(JSON.parse(readFileSync(join(installed, 'package.json'), 'utf8')).private).toBe(true);
  for (const page of tracked.filter((path) => path.endsWith('.md'))) {
    const byName = /\b(npx|(npm|pnpm|yarn) (i|install|add|exec|dlx))( -\S+)* quorate(?![\w-])/;
    expect(readFileSync(join(CHECKOUT, page), 'utf8'), page).not.toMatch(byName);
  }
});

test('it has every module and asset, and no source or test', () => {
  const wanted = tracked
    .filter((path) => /^(lib|functions|services|tools(?!\/simulator)|deploy)\//.test(path))
    .map((path) => join('dist', path.replace(/\.ts$/, '.js')));
  const forPeople = tracked.filter((path) => path.startsWith('docs/'));
  expect([...wanted, ...forPeople].filter((path) => !existsSync(join(installed, path)))).toEqual([]);
  expect(readdirSync(installed).filter((name) => /^(lib|functions|services|tools|test|scripts)$/.test(name))).toEqual(
    [],
  );
});

test('its modules import only what it depends on', () => {
  const imports = filesIn(join(installed, 'dist'))
    .filter((path) => path.endsWith('.js'))
    .flatMap((path) => [
      ...readFileSync(path, 'utf8').matchAll(/(?:^import [^'"]*|\bimport\()['"]((?:@[\w-]+\/)?\w[\w.:-]*)/gm),
    ])
    .map(([, name]) => name)
    .filter((name) => !isBuiltin(name));
  expect(imports).toContain('fastify');
  expect(imports.filter((name) => !(name in manifest.dependencies))).toEqual([]);
});

test('quorate --version', async () => {
  expect(await run(quorate, ['--version'])).toBe(`${manifest.version}\n`);
});

test('quorate sandbox demo upgrades a cluster', async () => {
  expect(await run(quorate, ['sandbox', 'demo'])).toMatch(/Writes lost +0\n/);
});
