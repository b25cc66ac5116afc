import type { MachineUser, Partition } from '../api/machine-setup.ts';
import { prune } from '../kube/prune.ts';
import { Verbatim } from './document.ts';
import { unitPath, type MachineConfig } from './model.ts';

/** Translates a machine's configuration to the sections of cloud-config. */

// cloud-init's own `inactive` is a number of days, and it ignores `true`. An expired account can't be used.
const LONG_AGO = '1970-01-02';

/** cloud-init takes the types of an MBR table for both kinds of table, and a GUID as it is. */
const PARTITION_TYPES: Record<string, string> = {
  Linux: '83',
  LinuxSwap: '82',
  LinuxRAID: 'fd',
  LVM: '8e',
  Fat32: '0c',
  NTFS: '07',
  LinuxExtended: '85',
};

export function cloudConfigSections({ files, units = [], bootCommands, commands, host }: MachineConfig): object {
  const unitFiles = units.map(({ name, content }) => ({ path: unitPath(name), content: new Verbatim(content) }));
  return { write_files: [...unitFiles, ...files], bootcmd: bootCommands, runcmd: commands, ...hostSections(host) };
}

function hostSections({ users, ntp, diskSetup, mounts }: MachineConfig['host']): object {
  const partitions = diskSetup?.partitions?.map((disk) => [
    disk.device,
    { table_type: disk.tableType, layout: cloudLayout(disk), overwrite: disk.overwrite },
  ]);
  return prune({
    users: users?.map(cloudUser),
    ntp: ntp && { enabled: ntp.enabled, servers: ntp.servers },
    disk_setup: partitions && (Object.fromEntries(partitions) as object),
    fs_setup: diskSetup?.filesystems?.map(({ replaceFS, extraOpts, ...same }) => ({
      ...same,
      replace_fs: replaceFS,
      extra_opts: extraOpts,
    })),
    mounts: mounts?.filter((fields) => fields.length > 0),
  });
}

function cloudLayout({ layout, diskLayout }: Partition): unknown {
  const sizes = diskLayout?.map(({ percentage, partitionType: type }) =>
    type === undefined ? percentage : [percentage, PARTITION_TYPES[type] ?? type],
  );
  return sizes ?? layout;
}

function cloudUser(user: MachineUser): object {
  return {
    name: user.name,
    passwd: user.passwd,
    gecos: user.gecos,
    groups: user.groups,
    homedir: user.homeDir,
    expiredate: user.inactive ? LONG_AGO : undefined,
    lock_passwd: user.lockPassword,
    shell: user.shell,
    primary_group: user.primaryGroup,
    sudo: user.sudo,
    ssh_authorized_keys: user.sshAuthorizedKeys,
  };
}
