import { InvalidArgumentError, Option, type Command } from 'commander';
import { explain } from '../../../lib/process/errors.ts';
import { sharesNamespace } from '../../../tools/sandbox/guest/namespace.ts';
import { layout } from '../../../tools/sandbox/layout.ts';
import { addMachinesOption, prepareMachines, type MachinesOptions } from '../../../tools/sandbox/machines.ts';
import { addProgramOptions } from '../../../tools/sandbox/programs/options.ts';
import {
  DEFAULT_WORKERS,
  sandboxDown,
  sandboxEnv,
  sandboxProcesses,
  sandboxUp,
} from '../../../tools/sandbox/sandbox.ts';
import type { SandboxProcess } from '../../../tools/sandbox/sandbox.ts';
import { runningSupervisor } from '../../../tools/sandbox/settings.ts';
import { ensureMinio } from '../../../tools/sandbox/storage/minio.ts';
import { print, printData, table } from '../output/terminal.ts';

interface InDirectory {
  dir: string;
}

interface UpOptions extends MachinesOptions {
  dir: string;
  workers: number;
  clusterApi?: string;
  machinesIn?: string;
}

export function addSandboxCommands(program: Command): Command {
  const sandbox = program
    .command('sandbox')
    .description('run a whole management cluster on this machine')
    .enablePositionalOptions();
  const command = (name: string, description: string, ...examples: string[]): Command =>
    addSandboxCommand(sandbox, name, description, ...examples);

  const start = command(
    'up',
    'start a sandbox, and return once it is ready',
    'quorate sandbox up --dir /tmp/demo',
    'quorate sandbox up --dir /tmp/demo --machines real',
    'quorate sandbox up --dir /tmp/demo --workers 4 --etcd /opt/etcd-v3.6.5',
    'quorate sandbox up --dir /tmp/demo --cluster-api /opt/cluster-api-v1.14.0',
  )
    .option('--workers <n>', 'how many workers to run', wholeNumber, DEFAULT_WORKERS)
    .option('--cluster-api <dir>', "run Cluster API's own managers from dir, in place of the stand-in")
    .addOption(
      new Option('--machines-in <dir>', 'share the machines of the sandbox in dir, to rehearse a move').conflicts(
        'machines',
      ),
    );
  addProgramOptions(addMachinesOption(start)).action(up);

  command('env', 'print shell exports for a sandbox', 'eval "$(quorate sandbox env --dir /tmp/demo)"').action(
    ({ dir }: InDirectory) => {
      for (const [name, value] of Object.entries(sandboxEnv(dir))) console.log(`export ${name}=${quote(value)}`);
      if (!sharesNetwork(dir)) console.error(`This sandbox has a network namespace of its own. ${howToUse(dir)}`);
    },
  );

  command('ps', "list a sandbox's processes", 'quorate sandbox ps --dir /tmp/demo -o json')
    .addOption(new Option('-o, --output <format>', 'how to print them').choices(['table', 'json']).default('table'))
    .action(({ dir, output }: InDirectory & { output: string }) => {
      const processes = sandboxProcesses(dir);
      if (output === 'json') printData(processes, output);
      else print(table(processRows(processes)));
    });

  command('down', 'stop every process of a sandbox, and keep its logs', 'quorate sandbox down --dir /tmp/demo').action(
    ({ dir }: InDirectory) => sandboxDown(dir),
  );
  return sandbox;
}

export function addSandboxCommand(parent: Command, name: string, description: string, ...examples: string[]): Command {
  return parent
    .command(name)
    .description(description)
    .requiredOption('--dir <dir>', "the sandbox's directory")
    .addHelpText('after', `\nExamples:\n${examples.map((example) => `  ${example}`).join('\n')}`);
}

export function howToUse(dir: string): string {
  const inShell = `eval "$(bin/quorate sandbox env --dir ${quote(dir)})"`;
  return `To use it: ${sharesNetwork(dir) ? inShell : `bin/quorate sandbox exec --dir ${quote(dir)} -- bash`}`;
}

function sharesNetwork(dir: string): boolean {
  return sharesNamespace(runningSupervisor(layout(dir)), 'net');
}

async function up({ dir, workers, clusterApi, machinesIn, ...given }: UpOptions): Promise<void> {
  const { programs, image } = await prepareMachines({ dir, ...given });
  await ensureMinio().catch((error: unknown) => console.error(`This sandbox can't store backups. ${explain(error)}`));
  // The signals are caught, so that the command returns only when everything that it started has gone.
  const interrupted = new AbortController();
  for (const signal of ['SIGINT', 'SIGTERM']) process.once(signal, () => interrupted.abort());
  const onProgress = (message: string): void => console.error(message);
  const env = await sandboxUp({
    dir,
    workers,
    programs,
    image,
    clusterApi,
    machinesIn,
    onProgress,
    signal: interrupted.signal,
  });
  console.log(`The sandbox is ready. Its dashboard is at ${env.QUORATE_DASHBOARD_URL}`);
  console.log(howToUse(dir));
}

function wholeNumber(text: string): number {
  if (!/^\d+$/.test(text)) throw new InvalidArgumentError('It must be a whole number.');
  return Number(text);
}

function quote(text: string): string {
  return /^[\w./:@-]+$/.test(text) ? text : `'${text.replaceAll("'", String.raw`'\''`)}'`;
}

function processRows(processes: SandboxProcess[]): string[][] {
  return [
    ['ROLE', 'MACHINE', 'PID', 'ADDRESS'],
    ...processes.map(({ role, machine, pid, address }) => [role, machine ?? '-', String(pid), address ?? '-']),
  ];
}
