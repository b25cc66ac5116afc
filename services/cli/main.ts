import { Command } from 'commander';
import { explain, UserError } from '../../lib/errors.ts';
import { VERSION } from '../../lib/version.ts';
import { addServiceCommands } from './service-commands.ts';

async function main(): Promise<void> {
  const program = new Command('quorate')
    .description('Runs Kubernetes control planes and their etcd clusters on Cluster API machines.')
    .version(VERSION)
    .enablePositionalOptions();
  addServiceCommands(program);
  const withoutSandbox = ['--version', '-V', ...program.commands.map((command) => command.name())];
  if (!withoutSandbox.includes(process.argv[2] ?? '')) await addSandbox(program);
  await program.parseAsync();
}

async function addSandbox(program: Command): Promise<void> {
  const [{ addSandboxCommands }, { addDemoCommand }, { addHostCommand }] = await Promise.all([
    import('./sandbox-commands.ts'),
    import('./demo-command.ts'),
    import('./host-command.ts'),
  ]);
  const sandbox = addSandboxCommands(program);
  addDemoCommand(sandbox);
  addHostCommand(sandbox);
}

function fail(error: unknown): void {
  const message = error instanceof UserError ? error.message : explain(error);
  // Open connections would keep the process alive, and exiting before the write is done could cut it short.
  process.stderr.write(`quorate: ${message}\n`, () => process.exit(1));
}

// Node's own report prints every property of an error, and those of a Redis error can hold the password.
process.on('uncaughtException', fail);
await main().catch(fail);
