import type { MachineSetup, MachineFile, MachineUser } from '../api/machine-setup.ts';
import { prune } from '../kube/prune.ts';

/** Translates Cluster API's settings for users, files, disks and NTP to cloud-init's. */

export interface CloudFile {
  path: string;
  owner?: string;
  permissions?: string;
  encoding?: string;
  append?: boolean;
  content: string;
}

// cloud-init's own `inactive` is a number of days, and it ignores `true`. An expired account can't be used.
const LONG_AGO = '1970-01-02';

export function cloudFile({ path, owner, permissions, encoding, append, content = '' }: MachineFile): CloudFile {
  return { path, owner, permissions, encoding, append, content };
}

/** No owner is set, because cloud-init's default is root. */
export function rootFile(path: string, permissions: string, content: string): CloudFile {
  return { path, permissions, content };
}

/** All sections except files and commands, which depend on the kind of machine. */
export function hostSections({ users, ntp, diskSetup, mounts }: MachineSetup): object {
  const partitions = diskSetup?.partitions?.map(({ device, tableType, layout, overwrite }) => [
    device,
    { table_type: tableType, layout, overwrite },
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
