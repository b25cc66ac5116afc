import { inlineFile, type IgnitionFile } from './config.ts';

/** The `update` and `locksmith` sections of a Container Linux Config, which say when Flatcar updates and reboots. */

export type Settings = Record<string, string | undefined>;

/** Each key of the section, and its variable in update.conf. */
export const UPDATE_SETTINGS = {
  group: 'GROUP',
  server: 'SERVER',
  pcr_policy_server: 'PCR_POLICY_SERVER',
  download_user: 'DOWNLOAD_USER',
  download_password: 'DOWNLOAD_PASSWORD',
  machine_alias: 'MACHINE_ALIAS',
};
export const LOCKSMITH_SETTINGS = {
  reboot_strategy: 'REBOOT_STRATEGY',
  window_start: 'LOCKSMITHD_REBOOT_WINDOW_START',
  window_length: 'LOCKSMITHD_REBOOT_WINDOW_LENGTH',
  group: 'LOCKSMITHD_GROUP',
  etcd_endpoints: 'LOCKSMITHD_ENDPOINT',
  etcd_cafile: 'LOCKSMITHD_ETCD_CAFILE',
  etcd_certfile: 'LOCKSMITHD_ETCD_CERTFILE',
  etcd_keyfile: 'LOCKSMITHD_ETCD_KEYFILE',
};

export function updateFiles(update: Settings = {}, locksmith: Settings = {}): IgnitionFile[] {
  const content = [
    ...lines(UPDATE_SETTINGS, { ...update, group: update['group']?.toLowerCase() }, String),
    ...lines(LOCKSMITH_SETTINGS, locksmith, JSON.stringify),
  ].join('');
  return content ? [inlineFile('/etc/coreos/update.conf', 0o644, content)] : [];
}

function lines(variables: Record<string, string>, values: Settings, write: (value: string) => string): string[] {
  return Object.entries(variables).flatMap(([key, variable]) => {
    const value = values[key];
    return value ? `${variable}=${write(value)}\n` : [];
  });
}
