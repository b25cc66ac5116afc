import { setTimeout as sleep } from 'node:timers/promises';
import { Option, type Command } from 'commander';
import { UserError } from '../../../lib/process/errors.ts';
import { findGuest } from '../../../tools/sandbox/guest/find.ts';
import type { Guest } from '../../../tools/sandbox/guest/guest.ts';
import { inSandbox } from '../../../tools/sandbox/guest/namespace.ts';
import { PARTITIONS, type Partition } from '../../../tools/sandbox/guest/network.ts';
import { layout, sandboxEnv } from '../../../tools/sandbox/sandbox.ts';
import { addSandboxCommand } from './sandbox-commands.ts';

interface Options {
  dir: string;
  from?: Partition;
}

const NAME = "the Machine's name, or NAMESPACE/NAME";

export function addExecCommand(sandbox: Command): void {
  addSandboxCommand(
    sandbox,
    'exec',
    'run a command where it can reach the sandbox, or inside a real machine',
    'quorate sandbox exec --dir /tmp/demo -- kubectl get machines',
    'quorate sandbox exec --dir /tmp/demo --machine demo-worker -- journalctl -u kubelet',
  )
    .argument('<command...>', 'the command and its arguments, after --')
    .option('--machine <name>', `run it as root inside this machine: ${NAME}`)
    .passThroughOptions()
    .action((command: string[], { dir, machine }: { dir: string; machine?: string }) => {
      const env = { ...process.env, ...sandboxEnv(dir) };
      const words = machine === undefined ? inSandbox(layout(dir), command) : findGuest(dir, machine).enter(command);
      // The command takes this process's place, so its signals and its exit status are the caller's.
      // Node ignores these two signals, and the command would inherit that.
      process.execve?.('/usr/bin/env', ['env', '--default-signal=PIPE,XFSZ', '--', ...words], env);
    });
}

export function addMachineCommands(sandbox: Command): void {
  const machine = sandbox.command('machine').description("control a real machine's power and network");
  const command = (
    verb: string,
    description: string,
    act: (guest: Guest, options: Options) => Promise<void>,
  ): Command =>
    addSandboxCommand(machine, verb, description, `quorate sandbox machine ${verb} demo-worker --dir /tmp/demo`)
      .argument('<name>', NAME)
      .action((name: string, options: Options) => act(findGuest(options.dir, name), options));

  command('stop', 'shut it down in an orderly way', (guest) => guest.shutDown());
  command('kill', 'cut its power', (guest) => guest.cutPower());
  command('start', 'boot it again from its disk', start);
  command('isolate', 'drop its packets', (guest, { from }) => guest.partition(from)).addOption(
    new Option('--from <whom>', "everything, etcd's other members, or the management cluster")
      .choices(Object.keys(PARTITIONS))
      .default('all'),
  );
  command('rejoin', 'let its packets through again', (guest) => guest.partition(undefined));
}

/** Returns once systemd runs, so that `exec` works next. */
async function start(guest: Guest): Promise<void> {
  guest.powerOn().unref();
  while (guest.init() === undefined) {
    if (!guest.isOn()) throw new UserError(`The machine did not start. See ${guest.logFile}`);
    await sleep(50);
  }
}
