import { chmodSync } from 'node:fs';
import { SUCCESS_FILE } from '../../../../lib/bootstrap/document.ts';
import type { Host } from '../host.ts';
import { MACHINE_DIRECTORIES } from '../image/image.ts';
import type { MachineProcess } from '../process.ts';
import { otherVersions } from '../versions.ts';
import { parseCloudConfig, type CloudConfig } from './cloud-config.ts';
import { renderTemplate } from './template.ts';

const ABSOLUTE_PATH = /(?<=^|[\s'"=<>(;|&`])\/[\w.@+/-]+/g;

/** Runs `bootcmd`, `write_files` and `runcmd`, in cloud-init's order, and resolves when the success file exists. */
export async function runCloudInit(host: Host, env: Record<string, string>): Promise<void> {
  const config = parseCloudConfig(renderTemplate(host.options.bootstrapData, host.options));
  const run = (stage: 'bootcmd' | 'runcmd'): MachineProcess => {
    const script = host.write(`/var/lib/cloud/${stage}`, underRoot(host, config, config[stage]));
    return host.start({ role: 'cloud-init', command: '/bin/sh', args: [script], env });
  };

  if (config.bootcmd.length > 0 && (await run('bootcmd').ended) !== 0) {
    // cloud-init goes on too, and leaves such a line for an etcd machine's scripts to find.
    host.write('/var/log/cloud-init.log', '[WARNING]: Running module bootcmd (sandbox) failed\n');
  }
  for (const { path, content, mode, append } of config.files) {
    // The owner stands in for root, who can read and write any file.
    chmodSync(host.write(path, content, { append }), (mode & 0o777) | 0o600);
  }
  const script = run('runcmd');
  while (script.running && !host.has(SUCCESS_FILE)) await Promise.race([script.ended, host.sleep(100)]);
  if (host.has(SUCCESS_FILE)) return;

  const why = script.epitaph();
  if (/^etcd \S+ is not on this image/.test(why)) throw new Error(`${why}. ${otherVersions('etcd')}`);
  throw new Error((await script.ended) === 0 ? `the bootstrap data did not write ${SUCCESS_FILE}: ${why}` : why);
}

/** Without root there is no chroot, so the paths that commands name are moved under the machine's directory. */
function underRoot(host: Host, { files }: CloudConfig, commands: string[]): string {
  // A command may have quotes of any kind around a path. An open descriptor names the root without needing any.
  const root = /^[\w./-]+$/.test(host.root) ? host.root : '/dev/fd/7';
  const isOwn = (path: string): boolean =>
    files.some((file) => file.path === path) ||
    MACHINE_DIRECTORIES.some((directory) => `${path}/`.startsWith(`${directory}/`));
  const moved = commands.map((command) => command.replace(ABSOLUTE_PATH, (path) => (isOwn(path) ? root + path : path)));
  return ['exec 7<.', ...moved, ''].join('\n');
}
