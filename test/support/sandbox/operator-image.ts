import { createHash } from 'node:crypto';
import { existsSync, globSync, mkdirSync, mkdtempSync, readFileSync, renameSync, rmSync, statSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { cacheDirectory, prefixOf } from '../../../lib/setup/cache.js';
import { findOnPath } from '../../../lib/setup/executables.js';
import { install } from '../../../lib/setup/install.js';
import { withLock } from '../../../lib/setup/lock.js';
import { PINS } from '../../../lib/setup/pins.js';
import { withProgress } from '../../../lib/setup/progress.js';
import { run } from '../../../lib/setup/run.js';

/** The chart's two images, made with no engine and no registry. Their bases are Debian and the pinned programs. */

const ROOT = join(import.meta.dirname, '../../..');
const SCRIPT = 'test/support/sandbox/operator-image.sh';
const CACHE = join(cacheDirectory(), 'operator-image');
const BASES = [...PINS.node, ...PINS.redis];

export const IMAGES = { quorate: 'localhost/quorate:test', redis: 'localhost/redis:test' };

/** Any change to what the build reads gives another directory. */
function layoutDirectory(): string {
  const context = [...readFileSync(join(ROOT, '.dockerignore'), 'utf8').matchAll(/^!(.+)$/gm)].map((match) => match[1]);
  const patterns = [SCRIPT, 'deploy/Dockerfile', '.dockerignore', ...context.flatMap((it) => [`${it}`, `${it}/**`])];
  const hash = createHash('sha256');
  for (const path of globSync(patterns, { cwd: ROOT }).sort()) {
    if (statSync(join(ROOT, path)).isFile()) hash.update(`${path}\0`).update(readFileSync(join(ROOT, path)));
  }
  return join(CACHE, `oci-${hash.digest('hex').slice(0, 12)}`);
}

export const missingTools = (): string[] => ['buildah', 'mmdebstrap'].filter((tool) => !findOnPath(tool));

/** It needs root, and the registries of Debian and npm. Only the newest build is kept. */
export async function buildImages(): Promise<void> {
  const layout = layoutDirectory();
  await install(BASES, 'leave out test/real/image.test.ts.');
  mkdirSync(CACHE, { recursive: true });
  await withLock(CACHE, async (lock) => {
    if (existsSync(layout)) return;
    for (const old of globSync('oci-*', { cwd: CACHE })) rmSync(join(CACHE, old), { recursive: true });
    const work = mkdtempSync(join(tmpdir(), 'quorate-image-'));
    const namespaces = ['--mount', '--pid', '--uts', '--fork', '--kill-child', '--mount-proc'];
    const args = [ROOT, join(CACHE, 'bookworm.tar'), ...BASES.map(prefixOf), work, `${layout}.partial`];
    const what = 'Building deploy/Dockerfile with buildah';
    try {
      await withProgress(what, () =>
        run('unshare', [...namespaces, 'bash', join(ROOT, SCRIPT), ...args], { what, minutes: 20, lock }),
      );
      renameSync(`${layout}.partial`, layout);
    } finally {
      rmSync(work, { recursive: true, force: true });
    }
  });
}

/** The OCI layout that `buildImages` made of the files as they are now. */
export function builtImages(): string {
  const layout = layoutDirectory();
  if (existsSync(layout)) return layout;
  const missing = missingTools().join(' and ');
  throw new Error(
    missing
      ? `Building Quorate's image needs ${missing} on PATH. Debian has a package of each name.`
      : "Quorate's image has not been built from these files. Run: npm run test:real -- image",
  );
}
