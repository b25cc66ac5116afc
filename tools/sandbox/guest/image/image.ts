import { createHash } from 'node:crypto';
import { existsSync, mkdirSync, readdirSync, readFileSync, renameSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { binOf, cacheDirectory } from '../../../../lib/setup/cache.js';
import { install } from '../../../../lib/setup/install.js';
import { withLock } from '../../../../lib/setup/lock.js';
import { COREDNS } from '../../../../lib/setup/pins.js';
import { withProgress } from '../../../../lib/setup/progress.js';
import { run } from '../../../../lib/setup/run.js';
import type { Programs } from '../../programs/programs.ts';
import type { MachineImage } from '../../settings.ts';
import { containerImages, writeImage } from './containers.ts';
import { giveToGuests } from './owners.ts';

const BUILD = join(import.meta.dirname, '..', 'scripts', 'build-image.sh');

export function isImageCached(): boolean {
  return ['machine', 'containers'].every((part) => existsSync(join(imageDirectory(), part)));
}

/** Builds what is not in the cache yet. */
export async function ensureImage(programs: Programs): Promise<MachineImage> {
  await install([COREDNS], 'use the default machines.');
  const directory = imageDirectory();
  // It holds setuid programs, which no other user should reach.
  mkdirSync(directory, { recursive: true, mode: 0o700 });
  const [machine, containers] = [join(directory, 'machine'), join(directory, 'containers')];
  const image: MachineImage = { root: join(machine, 'root'), etcd: {}, containers: [] };

  await withLock(directory, async (lock) => {
    const build = (part: string, into: string, what: string): Promise<void> => {
      const namespaces = ['--mount', '--pid', '--fork', '--kill-child', '--mount-proc'];
      return run('unshare', [...namespaces, 'bash', BUILD, part, into], { what, minutes: 30, lock });
    };
    await buildOnce(machine, "Building the machines' root file system from Debian 13", async (into, what) => {
      await build('machine', into, what);
      giveToGuests(join(into, 'root'));
    });
    await buildOnce(containers, "Fetching Debian's etcd and the containers' libraries", (into, what) =>
      build('containers', into, what),
    );
    const fromDebian = readdirSync(join(containers, 'etcd')).map((it) => [it, join(containers, 'etcd', it)] as const);
    image.etcd = { ...Object.fromEntries(fromDebian), ...programs.etcd };

    for (const container of containerImages(programs.kubernetes, image.etcd, join(binOf(COREDNS), 'coredns'))) {
      const layout = join(directory, `oci-${container.key}`);
      await buildOnce(layout, `Packing the container image ${container.name}`, (into) =>
        writeImage(into, join(containers, 'layer.tar'), container),
      );
      image.containers.push(layout);
    }
  });
  return image;
}

/** The name holds a hash of the build script, so a changed script builds a new image. */
function imageDirectory(): string {
  const recipe = createHash('sha256').update(readFileSync(BUILD)).digest('hex');
  return join(cacheDirectory(), `machine-image-${recipe.slice(0, 12)}`);
}

/** The directory gets its final name only when it is complete, so an interrupted build is done again. */
async function buildOnce(
  directory: string,
  what: string,
  build: (into: string, what: string) => Promise<void>,
): Promise<void> {
  if (existsSync(directory)) return;
  const partial = `${directory}.partial`;
  rmSync(partial, { recursive: true, force: true });
  mkdirSync(partial);
  await withProgress(what, () => build(partial, what));
  renameSync(partial, directory);
}
