/** Ignition's configuration, in version 2.3 of its specification. The types name only the fields that Quorate reads. */

export interface IgnitionConfig {
  ignition?: { version?: string; config?: { append?: object[] }; timeouts?: object; security?: object };
  storage?: {
    disks?: { device: string }[];
    raid?: object[];
    filesystems?: { name?: string; mount: { device: string } }[];
    files?: IgnitionFile[];
    directories?: IgnitionNode[];
    links?: IgnitionNode[];
  };
  systemd?: { units?: IgnitionUnit[] };
  networkd?: { units?: IgnitionUnit[] };
  passwd?: { users?: { name: string }[]; groups?: { name: string }[] };
}

export interface IgnitionNode {
  filesystem: string;
  path: string;
  overwrite?: boolean;
  user?: object;
  group?: object;
}

export interface IgnitionFile extends IgnitionNode {
  /** Ignition has a default, but Cluster API's Docker provider needs it. */
  mode: number;
  append?: boolean;
  contents: { source: string };
}

export interface IgnitionUnit {
  name: string;
  contents?: string;
  enabled?: boolean;
  /** The older spelling of `enabled`. */
  enable?: boolean;
  dropins?: { name: string; contents?: string }[];
}

export const FILESYSTEM_TYPES = ['ext4', 'xfs', 'btrfs', 'vfat', 'swap'];

export function dataUrl(content: string | Uint8Array): string {
  return `data:;base64,${Buffer.from(content).toString('base64')}`;
}

export function inlineFile(path: string, mode: number, content: string | Uint8Array): IgnitionFile {
  return { filesystem: 'root', path, mode, contents: { source: dataUrl(content) } };
}

export function withoutEnable({ enable, ...unit }: IgnitionUnit): IgnitionUnit {
  return { ...unit, enabled: unit.enabled ?? (enable || undefined) };
}
