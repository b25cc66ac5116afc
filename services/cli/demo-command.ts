import { once } from 'node:events';
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import type { Command } from 'commander';
import { etcdVersion, kubernetesVersion } from '../../lib/api/versions.ts';
import { explain, UserError } from '../../lib/errors.ts';
import { FROM, TO } from '../sandbox/demo/versions.ts';
import { directoryOf } from '../sandbox/machine/versions.ts';
import { addProgramOptions, type ProgramOptions } from '../sandbox/programs/options.ts';
import { ensurePrograms } from '../sandbox/programs/programs.ts';
import { layout, sandboxDown, sandboxUp, type SandboxEnv } from '../sandbox/sandbox.ts';
import { quote } from './sandbox-commands.ts';

interface Options extends ProgramOptions {
  dir?: string;
  fromEtcd: string;
  toEtcd: string;
  fromKubernetes: string;
  toKubernetes: string;
}

const print = (line: string): void => console.log(line);

export function addDemoCommand(sandbox: Command): void {
  const command = sandbox
    .command('demo')
    .description('create the example cluster in a new sandbox, and upgrade it while a client writes')
    .option('--dir <dir>', "the sandbox's directory, which is then kept (default: a temporary one)")
    .option('--from-etcd <version>', 'the etcd version to create', FROM.etcd)
    .option('--to-etcd <version>', 'the etcd version to upgrade to', TO.etcd)
    .option('--from-kubernetes <version>', 'the Kubernetes version to create', FROM.kubernetes)
    .option('--to-kubernetes <version>', 'the Kubernetes version to upgrade to', TO.kubernetes)
    .addHelpText('after', '\nExamples:\n  npm start\n  npm start -- --etcd /opt/etcd-3.5.24 --to-etcd 3.5.24');
  addProgramOptions(command).action(demo);
}

async function demo(options: Options): Promise<void> {
  const from = { etcd: options.fromEtcd, kubernetes: options.fromKubernetes };
  const to = { etcd: options.toEtcd, kubernetes: options.toKubernetes };
  const programs = await ensurePrograms(options);
  // These throw for a version that no machine could boot, which is better said now than after a time-out.
  for (const { etcd, kubernetes } of [from, to]) {
    directoryOf(programs, 'etcd', etcdVersion(etcd));
    directoryOf(programs, 'kubernetes', kubernetesVersion(kubernetes));
  }

  const interrupted = new AbortController();
  const { signal } = interrupted;
  for (const name of ['SIGINT', 'SIGTERM', 'SIGHUP']) process.on(name, () => interrupted.abort());
  const dir = options.dir ?? mkdtempSync(join(tmpdir(), 'quorate-demo-'));
  const { runDemo } = await import('../sandbox/demo/demo.ts');
  const discard = (): void => {
    if (options.dir === undefined) rmSync(dir, { recursive: true, force: true });
  };
  const env = await sandboxUp({ dir, programs, tiedToParent: true, onProgress: print, signal }).catch(
    (error: unknown) => {
      if (signal.aborted) discard();
      throw error;
    },
  );
  print(`The dashboard is at ${env.QUORATE_DASHBOARD_URL}`);

  const faults = await runDemo({ dir, from, to, print, signal }).catch((error: unknown) => [
    signal.aborted ? 'Interrupted.' : explain(error),
  ]);
  const keepLogs = faults.length > 0 && !signal.aborted;
  if (process.stdout.isTTY && !signal.aborted) await stayUp(dir, env, faults, signal);
  await sandboxDown(dir);
  if (!keepLogs) discard();
  if (faults.length > 0) throw new UserError(`${faults.join(' ')}${keepLogs ? ` See ${layout(dir).logs}` : ''}`);
}

async function stayUp(dir: string, env: SandboxEnv, faults: string[], signal: AbortSignal): Promise<void> {
  print(['', ...faults, 'The sandbox stays up until you press Ctrl-C. In another terminal:'].join('\n'));
  print(`  eval "$(bin/quorate sandbox env --dir ${quote(dir)})"\n  kubectl get etcdclusters,controlplanes,machines`);
  print(`The dashboard is at ${env.QUORATE_DASHBOARD_URL}`);
  const keepAlive = setInterval(() => {}, 60_000);
  await once(signal, 'abort');
  clearInterval(keepAlive);
}
