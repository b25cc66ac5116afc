import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import type { Command } from 'commander';
import { etcdVersion, kubernetesVersion } from '../../../lib/api/versions.ts';
import { explain, UserError } from '../../../lib/process/errors.ts';
import type { DemoOptions } from '../../../tools/sandbox/demo/demo.ts';
import { FROM, TO, versionsIn } from '../../../tools/sandbox/demo/versions.ts';
import { inSandbox } from '../../../tools/sandbox/guest/namespace.ts';
import { directoryOf } from '../../../tools/sandbox/machine/versions.ts';
import { addMachinesOption, prepareMachines, type MachinesOptions } from '../../../tools/sandbox/machines.ts';
import { addProgramOptions } from '../../../tools/sandbox/programs/options.ts';
import { layout, sandboxDown, sandboxUp, type SandboxEnv } from '../../../tools/sandbox/sandbox.ts';
import { howToUse } from './sandbox-commands.ts';

interface Options extends MachinesOptions {
  fromEtcd?: string;
  toEtcd?: string;
  fromKubernetes: string;
  toKubernetes: string;
}

const print = (line: string): void => console.log(line);

export function addDemoCommand(sandbox: Command): void {
  const command = sandbox
    .command('demo')
    .description('create the example cluster in a new sandbox, and upgrade it while a client writes')
    .option('--dir <dir>', "the sandbox's directory, which is then kept (default: a temporary one)")
    .option('--from-etcd <version>', `the etcd version to create (default: ${FROM.etcd}, or Debian's on real machines)`)
    .option(
      '--to-etcd <version>',
      `the etcd version to upgrade to (default: ${TO.etcd}, or on real machines the newest patch)`,
    )
    .option('--from-kubernetes <version>', 'the Kubernetes version to create', FROM.kubernetes)
    .option('--to-kubernetes <version>', 'the Kubernetes version to upgrade to', TO.kubernetes)
    .addHelpText(
      'after',
      '\nExamples:\n  npm start\n  npm start -- --machines real\n  npm start -- --etcd /opt/etcd-3.5.24 --to-etcd 3.5.24',
    );
  addProgramOptions(addMachinesOption(command)).action(demo);
}

async function demo(options: Options): Promise<void> {
  const { programs, image } = await prepareMachines(options);
  const defaults = image ? versionsIn(image) : { from: FROM, to: TO };
  const from = { etcd: options.fromEtcd ?? defaults.from.etcd, kubernetes: options.fromKubernetes };
  const to = { etcd: options.toEtcd ?? defaults.to.etcd, kubernetes: options.toKubernetes };
  // These throw for a version that no machine could boot, so that the user hears of it now and not after a timeout.
  for (const { etcd, kubernetes } of [from, to]) {
    directoryOf({ ...programs, etcd: image?.etcd ?? programs.etcd }, 'etcd', etcdVersion(etcd));
    directoryOf(programs, 'kubernetes', kubernetesVersion(kubernetes));
  }

  const interrupted = new AbortController();
  const { signal } = interrupted;
  for (const name of ['SIGINT', 'SIGTERM', 'SIGHUP']) process.on(name, () => interrupted.abort());
  const dir = options.dir ?? mkdtempSync(join(tmpdir(), 'quorate-demo-'));
  const discard = (): void => {
    if (options.dir === undefined) rmSync(dir, { recursive: true, force: true });
  };
  const env = await sandboxUp({ dir, programs, image, tiedToParent: true, onProgress: print, signal }).catch(
    (error: unknown) => {
      if (signal.aborted) discard();
      throw error;
    },
  );
  print(`The dashboard is at ${env.QUORATE_DASHBOARD_URL}`);

  const problems = await runClient({ dir, from, to, realMachines: image !== undefined }, signal).catch(
    (error: unknown) => [signal.aborted ? 'Interrupted.' : explain(error)],
  );
  const keepLogs = problems.length > 0 && !signal.aborted;
  if (process.stdout.isTTY && !signal.aborted) await stayUp(dir, env, problems, signal);
  await sandboxDown(dir);
  if (!keepLogs) discard();
  if (problems.length > 0) throw new UserError(`${problems.join(' ')}${keepLogs ? ` See ${layout(dir).logs}` : ''}`);
}

/** Gives what went wrong, if anything did. */
async function runClient(options: DemoOptions, signal: AbortSignal): Promise<string[]> {
  const program = [
    process.execPath,
    join(import.meta.dirname, '../../../tools/sandbox/demo/main.ts'),
    JSON.stringify(options),
  ];
  const [command = '', ...args] = inSandbox(layout(options.dir), program);
  const client = spawn(command, args, { signal, detached: true, stdio: ['ignore', 'inherit', 'inherit', 'ipc'] });
  let problems = ["The demo's client ended early."];
  client.on('message', (reported: string[]) => (problems = reported));
  await once(client, 'close');
  return problems;
}

async function stayUp(dir: string, env: SandboxEnv, problems: string[], signal: AbortSignal): Promise<void> {
  print(['', ...problems, 'The sandbox stays up until you press Ctrl-C.'].join('\n'));
  print(`${howToUse(dir)}\nAnd then: kubectl get etcdclusters,controlplanes,machines`);
  print(`The dashboard is at ${env.QUORATE_DASHBOARD_URL}`);
  const keepAlive = setInterval(() => {}, 60_000);
  await once(signal, 'abort');
  clearInterval(keepAlive);
}
