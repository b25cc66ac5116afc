import type { MachineFile, MachineSetup } from '../api/machine-setup.ts';
import type { Verbatim } from './document.ts';

/** What a machine is to write and run at its first boot, in no particular format. */
export interface MachineConfig {
  files: ConfigFile[];
  /** These are written, and not enabled. */
  units?: { name: string; content: string }[];
  /** Shell commands for every boot. Only cloud-init runs them, so admission refuses them with Ignition. */
  bootCommands?: string[];
  /** Shell commands for the first boot. */
  commands: string[];
  host: Pick<MachineSetup, 'users' | 'ntp' | 'diskSetup' | 'mounts'>;
}

export interface ConfigFile extends Pick<MachineFile, 'path' | 'owner' | 'permissions' | 'encoding' | 'append'> {
  content: string | Verbatim;
  /** Has cloud-init write the file after it has created the users. Ignition always does. */
  defer?: boolean;
}

/** The keys of a bootstrap Secret. An infrastructure provider chooses by `format` how to deliver `value`. */
export type BootstrapData = { format: NonNullable<MachineSetup['format']>; value: string };

/** The file's `contentFrom` and `contentFormat` must have been resolved. */
export function userFile({ path, owner, permissions, encoding, append, content = '' }: MachineFile): ConfigFile {
  return { path, owner, permissions, encoding, append, content };
}

/** No owner is set, because the default is root. */
export function rootFile(path: string, permissions: string, content: string): ConfigFile {
  return { path, permissions, content };
}

export function unitPath(name: string): string {
  return `/etc/systemd/system/${name}`;
}
