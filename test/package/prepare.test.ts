import { spawnSync } from 'node:child_process';
import { cpSync, existsSync, mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import manifest from '../../package.json' with { type: 'json' };

/** A checkout with the real `prepare` script but no compiler, so that any attempt to build fails. */
function checkout() {
  const home = mkdtempSync(join(tmpdir(), 'quorate-package-'));
  onTestFinished(() => rmSync(home, { recursive: true, force: true }));
  const root = join(home, 'checkout');
  cpSync(new URL('../../lib/setup', import.meta.url), join(root, 'lib/setup'), { recursive: true });
  const { name, version, type, scripts } = manifest;
  writeFileSync(join(root, 'package.json'), JSON.stringify({ name, version, type, scripts }));
  const run = (line, cwd = root) => spawnSync('sh', ['-c', line], { cwd, encoding: 'utf8', timeout: 120_000 });
  return { home, root, run };
}

test("installing a checkout's dependencies builds nothing", () => {
  const { root, run } = checkout();
  expect(run('npm install --offline --no-audit && npm ci --offline --no-audit')).toMatchObject({ status: 0 });
  expect(existsSync(join(root, 'dist'))).toBe(false);
});

test('a global install from a git URL says what to do instead', () => {
  const { home, run } = checkout();
  run('git init -q && git add . && git -c user.name=test -c user.email=test@example.com commit -qm test');
  const { status, stderr } = run('npm install --offline --global --prefix prefix "git+file://$PWD/checkout"', home);
  expect([status, stderr]).toEqual([1, expect.stringContaining('Run `npm pack URL`')]);
});
