import { tmpdir } from 'node:os';
import { resolve } from 'node:path';
import { Option, type Command } from 'commander';
import { ensureImage } from './guest/image/image.ts';
import { checkDirectory, checkHost, checkPrograms } from './guest/requirements.ts';
import type { ProgramOptions } from './programs/options.ts';
import { ensurePrograms, throwForUser, type Programs } from './programs/programs.ts';
import type { MachineImage } from './settings.ts';

export interface MachinesOptions extends ProgramOptions {
  /** The default is `process`. */
  machines?: 'process' | 'real';
  /** The sandbox's directory. The default is a temporary one. */
  dir?: string;
}

export function addMachinesOption(command: Command): Command {
  const meaning = 'what a machine is: processes of this host (the default), or a guest with systemd, which needs root';
  return command.addOption(new Option('--machines <kind>', meaning).choices(['process', 'real']));
}

/** Installs or builds what the chosen kind of machine runs. Only real machines have an image. */
export async function prepareMachines(options: MachinesOptions): Promise<{ programs: Programs; image?: MachineImage }> {
  if (options.machines !== 'real') return { programs: await ensurePrograms(options) };
  checkHost();
  checkDirectory(resolve(options.dir ?? tmpdir()));
  const programs = await ensurePrograms(options);
  checkPrograms(programs);
  const image = await ensureImage(programs).catch(throwForUser);
  return { programs, image };
}
