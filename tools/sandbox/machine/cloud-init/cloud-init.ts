import { chmodSync } from 'node:fs';
import { SUCCESS_FILE } from '../../../../lib/bootstrap/document.ts';
import { isAddedCommand } from '../../../../lib/kubeadm/added-commands.ts';
import type { MachineRuntime } from '../runtime.ts';
import { MACHINE_DIRECTORIES } from '../image/image.ts';
import type { MachineProcess } from '../process.ts';
import { otherVersions } from '../versions.ts';
import { asShell, parseCloudConfig, type CloudConfig } from './cloud-config.ts';
import { renderTemplate } from './template.ts';

const ABSOLUTE_PATH = /(?<=^|[\s'"=<>(;|&`])\/[\w.@+/-]+/g;

/** Runs `bootcmd`, `write_files` and `runcmd`, in cloud-init's order, and resolves when the success file exists. */
export async function runCloudInit(machine: MachineRuntime, env: Record<string, string>): Promise<void> {
  const config = parseCloudConfig(renderTemplate(machine.options.bootstrapData, machine.options));
  const run = (stage: 'bootcmd' | 'runcmd'): MachineProcess => {
    const moved = config[stage].map((command) => underRoot(machine, config, command));
    const commands = stage === 'runcmd' && machine.options.separateShells ? moved.map(inOwnShell) : moved;
    const script = machine.write(`/var/lib/cloud/${stage}`, ['exec 7<.', ...commands, ''].join('\n'));
    return machine.start({ role: 'cloud-init', command: '/bin/sh', args: [script], env });
  };

  if (config.bootcmd.length > 0 && (await run('bootcmd').ended) !== 0) {
    // cloud-init goes on too, and leaves such a line for an etcd machine's scripts to find.
    machine.write('/var/log/cloud-init.log', '[WARNING]: Running module bootcmd (sandbox) failed\n');
  }
  for (const { path, content, mode, append } of config.files) {
    // The owner stands in for root, who can read and write any file.
    chmodSync(machine.write(path, content, { append }), (mode & 0o777) | 0o600);
  }
  const script = run('runcmd');
  while (script.running && !machine.has(SUCCESS_FILE)) await Promise.race([script.ended, machine.sleep(100)]);
  if (machine.has(SUCCESS_FILE)) return;

  const why = script.exitReason();
  if (/^etcd \S+ is not on this image/.test(why)) throw new Error(`${why}. ${otherVersions('etcd')}`);
  throw new Error((await script.ended) === 0 ? `the bootstrap data did not write ${SUCCESS_FILE}: ${why}` : why);
}

const inOwnShell = (command: string): string => `${asShell(['/bin/sh', '-c', command])} || exit`;

/** Without root there is no chroot, so the paths that a command names are moved under the machine's directory. */
function underRoot(machine: MachineRuntime, { files }: CloudConfig, command: string): string {
  // Quorate's own commands prefix their paths with QUORATE_ROOT.
  if (isAddedCommand(command)) return command;
  // A command may have quotes of any kind around a path. An open descriptor names the root without needing any.
  const root = /^[\w./-]+$/.test(machine.root) ? machine.root : '/dev/fd/7';
  const isOwn = (path: string): boolean =>
    files.some((file) => file.path === path) ||
    MACHINE_DIRECTORIES.some((directory) => `${path}/`.startsWith(`${directory}/`));
  return command.replace(ABSOLUTE_PATH, (path) => (isOwn(path) ? root + path : path));
}
