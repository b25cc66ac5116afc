import { createHash } from 'node:crypto';
import { once } from 'node:events';
import { existsSync, mkdirSync, readdirSync, realpathSync, rmSync, symlinkSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:net';
import { basename, join } from 'node:path';
import { explain, UserError } from '../../lib/process/errors.ts';
import type { Layout } from './layout.ts';
import { clusterctlScript } from './managers/release.ts';
import { runningProcesses } from './processes/pid-files.ts';
import type { Settings } from './settings.ts';

/** Blocks a second `up` until the supervisor has a pid file. The kernel frees an abstract socket if its holder dies. */
export async function lockDirectory({ dir }: Layout): Promise<() => void> {
  try {
    mkdirSync(dir, { recursive: true, mode: 0o700 });
  } catch (error) {
    throw new UserError(`Can't use ${dir} as a sandbox's directory: ${explain(error)}`);
  }
  const name = createHash('sha256').update(realpathSync(dir)).digest('hex');
  const lock = createServer().listen(`\0quorate-sandbox-${name}`);
  await once(lock, 'listening').catch(() => {
    throw new UserError(`A sandbox is already starting in ${dir}.`);
  });
  return () => lock.close();
}

/** Accepts an empty directory, or that of a stopped sandbox. In the second case it removes the old files. */
export function prepareDirectory(paths: Layout, settings: Settings): void {
  const { dir } = paths;
  if (!existsSync(paths.settings) && readdirSync(dir).length > 0) {
    throw new UserError(`${dir} is not empty and is not a sandbox. Give a new or an empty directory.`);
  }
  if (runningProcesses(paths).length > 0) {
    throw new UserError(`A sandbox is already running in ${dir}. Stop it with: quorate sandbox down --dir ${dir}`);
  }
  writeFileSync(paths.settings, `${JSON.stringify(settings, undefined, 2)}\n`);
  for (const path of [paths.kubeconfig, paths.images]) rmSync(path, { recursive: true, force: true });
  for (const path of [paths.bin, paths.pki, paths.state, paths.processes, paths.logs, paths.machines]) {
    rmSync(path, { recursive: true, force: true });
    mkdirSync(path, { mode: 0o700 });
  }
  const { kubectl, etcdctl, redisCli } = settings.programs.tools;
  for (const tool of [kubectl, etcdctl, redisCli]) symlinkSync(tool, join(paths.bin, basename(tool)));
  // In an installed package this file is one folder further down, in dist.
  const launchers = ['../../bin', '../../../bin'].map((path) => join(import.meta.dirname, path));
  const bin = launchers.find((path) => existsSync(join(path, 'quorate')));
  if (bin) for (const name of ['quorate', 'kubectl-quorate']) symlinkSync(join(bin, name), join(paths.bin, name));
  if (settings.clusterApi === undefined) return;
  writeFileSync(join(paths.bin, 'clusterctl'), clusterctlScript(settings.clusterApi), { mode: 0o755 });
}
