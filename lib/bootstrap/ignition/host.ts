import type { MachineUser } from '../../api/machine-setup.ts';
import type { MachineConfig } from '../model.ts';
import { inlineFile, type IgnitionConfig, type IgnitionFile, type IgnitionUnit } from './config.ts';

/** Translates the settings for users, NTP and disks to Ignition's, with the meaning that Cluster API gives them there. */

type Host = MachineConfig['host'];

export function usersConfig({ users = [] }: Host): IgnitionConfig {
  const entries = users.map((user) => ({
    name: user.name,
    gecos: user.gecos,
    groups: user.groups?.split(',').map((group) => group.trim()),
    homeDir: user.homeDir,
    shell: user.shell,
    passwordHash: user.passwd,
    primaryGroup: user.primaryGroup,
    sshAuthorizedKeys: user.sshAuthorizedKeys && [...new Set(user.sshAuthorizedKeys)],
  }));
  return { passwd: { users: entries }, storage: { files: users.flatMap(accessFiles) } };
}

function accessFiles({ name, sudo, lockPassword }: MachineUser): IgnitionFile[] {
  // sudo skips a file that has a dot in its name.
  const file = encodeURIComponent(name).replaceAll('.', '%2E');
  const sshd = `Match User ${name}\n  PasswordAuthentication yes\n`;
  return [
    ...(sudo ? [inlineFile(`/etc/sudoers.d/${file}`, 0o440, `${name} ${sudo}\n`)] : []),
    ...(lockPassword === false ? [inlineFile(`/etc/ssh/sshd_config.d/90-${file}.conf`, 0o600, sshd)] : []),
  ];
}

export function ntpConfig({ ntp: { enabled, servers = [] } = {} }: Host): IgnitionConfig {
  if (!enabled) return {};
  const lines = [
    ...servers.map((server) => `server ${server}`),
    // Other hosts may ask for the time, and nothing else.
    'restrict default kod limited nomodify nopeer noquery notrap',
    'restrict 127.0.0.1',
    'restrict ::1',
  ];
  return {
    systemd: { units: [{ name: 'ntpd.service', enabled: true }] },
    storage: { files: servers.length === 0 ? [] : [inlineFile('/etc/ntp.conf', 0o644, `${lines.join('\n')}\n`)] },
  };
}

export function disksConfig({
  diskSetup: { partitions = [], filesystems = [] } = {},
  mounts = [],
}: Host): IgnitionConfig {
  const deviceOf = (name: string): string => filesystems.find(({ label }) => label === name)?.device ?? name;
  return {
    storage: {
      disks: partitions.map(({ device, layout, overwrite }) => ({
        device,
        wipeTable: overwrite,
        // A partition without a size fills the disk.
        partitions: layout ? [{ number: 1 }] : [],
      })),
      filesystems: filesystems.map(({ device, filesystem, label, overwrite, extraOpts }) => ({
        name: label,
        mount: { device, format: filesystem, label, wipeFilesystem: overwrite, options: extraOpts },
      })),
    },
    systemd: { units: mounts.map(([label = '', path = '', ...options]) => mountUnit(deviceOf(label), path, options)) },
  };
}

function mountUnit(device: string, path: string, options: string[]): IgnitionUnit {
  const settings = [`What=${device}`, `Where=${path}`, `Options=${options.join(',')}`].join('\n').replaceAll('%', '%%');
  const contents = `[Mount]\n${settings}\n[Install]\nWantedBy=multi-user.target\n`;
  return { name: `${escapePath(path)}.mount`, enabled: true, contents };
}

/** As `systemd-escape --path`. systemd refuses a mount unit with any other name. */
function escapePath(path: string): string {
  const hex = (character: string): string =>
    Buffer.from(character)
      .toString('hex')
      .replace(/../g, String.raw`\x$&`);
  return (
    path
      .split('/')
      .filter(Boolean)
      .join('/')
      .replace(/^\.|[^\w:./]/gu, hex)
      .replaceAll('/', '-') || '-'
  );
}
