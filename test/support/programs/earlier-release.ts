import { execFileSync, spawnSync } from 'node:child_process';
import { mkdtempSync, rmSync, symlinkSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';

const ROOT = join(import.meta.dirname, '../../..');

/** The default is release 0.1.0. */
export const EARLIER_REVISION = process.env.QUORATE_TEST_EARLIER_REVISION ?? '2af2df9';

/** Unpacks that revision's source, which then runs on this checkout's packages. Gives nothing if the clone lacks it. */
export function unpackEarlierRelease() {
  if (spawnSync('git', ['cat-file', '-e', `${EARLIER_REVISION}^{commit}`], { cwd: ROOT }).status !== 0)
    return undefined;
  const dir = mkdtempSync(join(tmpdir(), 'quorate-earlier-'));
  const paths = ['package.json', 'deploy', 'functions', 'lib', 'services'];
  const input = execFileSync('git', ['archive', EARLIER_REVISION, ...paths], { cwd: ROOT, maxBuffer: 2 ** 28 });
  execFileSync('tar', ['-x', '-C', dir], { input });
  symlinkSync(join(ROOT, 'node_modules'), join(dir, 'node_modules'));
  return { dir, remove: () => rmSync(dir, { recursive: true, force: true }) };
}
