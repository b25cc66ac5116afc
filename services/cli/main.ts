import { existsSync } from 'node:fs';
import { Command } from 'commander';
import { explain, UserError } from '../../lib/process/errors.ts';
import { VERSION } from '../../lib/process/version.ts';
import { printable } from './output/printable.ts';
import { addServiceCommands } from './commands/service-commands.ts';

const SANDBOX = new URL('../../tools/sandbox', import.meta.url);

async function main(): Promise<void> {
  const program = new Command('quorate')
    .description('Runs Kubernetes control planes and their etcd clusters on Cluster API machines.')
    .version(VERSION)
    .enablePositionalOptions();
  let args = process.argv.slice(2);
  // To start quickly, groups of commands are loaded one at a time until the requested command is found.
  const isFound = (): boolean =>
    ['--version', '-V', ...program.commands.map((it) => it.name())].includes(args[0] ?? '');
  addServiceCommands(program);
  if (!isFound()) {
    const { addUserCommands, withCommandFirst } = await import('./commands/user-commands.ts');
    args = withCommandFirst(args);
    addUserCommands(program);
  }
  if (!isFound()) (await import('./commands/convert-command.ts')).addConvertCommand(program);
  if (!isFound()) await (existsSync(SANDBOX) ? addSandbox(program) : explainMissingSandbox(program));
  await program.parseAsync(args, { from: 'user' });
}

async function addSandbox(program: Command): Promise<void> {
  const [{ addSandboxCommands }, { addDemoCommand }, { addHostCommand }, { addExecCommand, addMachineCommands }] =
    await Promise.all([
      import('./sandbox/sandbox-commands.ts'),
      import('./sandbox/demo-command.ts'),
      import('./sandbox/host-command.ts'),
      import('./sandbox/machine-commands.ts'),
    ]);
  const sandbox = addSandboxCommands(program);
  addExecCommand(sandbox);
  addMachineCommands(sandbox);
  addDemoCommand(sandbox);
  addHostCommand(sandbox);
}

function explainMissingSandbox(program: Command): void {
  const sandbox = program.command('sandbox', { hidden: true }).argument('[words...]');
  sandbox.allowUnknownOption().helpOption(false);
  sandbox.action(() => {
    throw new UserError(
      "the operator's image has no sandbox. Run it from a checkout, or build deploy/Dockerfile with --target sandbox.",
    );
  });
}

function fail(error: unknown): void {
  const message = error instanceof UserError ? error.message : explain(error);
  const text = message.split('\n').map(printable).join('\n');
  // Open connections would keep the process alive, and exiting before the write is done could cut it short.
  process.stderr.write(`quorate: ${text}\n`, () => process.exit(1));
}

// Node's own report prints every property of an error, and those of a Redis error can hold the password.
process.on('uncaughtException', fail);
await main().catch(fail);
