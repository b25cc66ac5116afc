import { stringify } from 'yaml';
import type { IgnitionConfig } from '../../../lib/bootstrap/ignition/config.ts';
import { toVersion3 } from '../../../lib/bootstrap/ignition/version-3.ts';
import type { MachineSpec } from '../machine/types.ts';
import { GATEWAY } from './network.ts';

/** How a guest gets its bootstrap data: from cloud-init, or from Ignition. */
export interface FirstBoot {
  /** Files that only the guest's root may read, by path. */
  secrets: Record<string, string>;
  /** Files that any of its users may read. */
  settings: Record<string, string>;
  /** A file in the guest that appears once everything has run, whatever the result. */
  endMarker: string;
  /** The file in the guest's /var/log that has the output of the commands. */
  log: string;
}

export const SEED = '/var/lib/cloud/seed/nocloud';

/** As on a real machine, the data itself says what it is. */
export function firstBootOf(machine: MachineSpec): FirstBoot {
  return machine.bootstrapData.startsWith('{') ? withIgnition(machine) : withCloudInit(machine);
}

function withCloudInit({ address, bootstrapData }: MachineSpec): FirstBoot {
  const eth0 = { addresses: [`${address}/16`], routes: [{ to: '0.0.0.0/0', via: GATEWAY }], 'link-local': [] };
  return {
    secrets: {
      [`${SEED}/user-data`]: bootstrapData,
      [`${SEED}/network-config`]: stringify({ version: 2, ethernets: { eth0 } }),
    },
    settings: {},
    endMarker: '/run/cloud-init/result.json',
    log: 'cloud-init-output.log',
  };
}

function withIgnition({ name, address, bootstrapData }: MachineSpec): FirstBoot {
  const config = JSON.parse(bootstrapData) as IgnitionConfig;
  // Debian's Ignition reads only version 3. Flatcar's makes the same translation by itself.
  const readable = config.ignition?.version?.startsWith('2.') ? JSON.stringify(toVersion3(config)) : bootstrapData;
  const network = `[Network]\nAddress=${address}/16\nGateway=${GATEWAY}\nLinkLocalAddressing=no\n`;
  return {
    secrets: { '/var/lib/sandbox/config.ign': readable },
    settings: {
      '/etc/cloud/cloud-init.disabled': '',
      '/etc/hostname': `${name}\n`,
      '/etc/hosts': `127.0.0.1 localhost ${name}\n::1 localhost\n`,
      '/etc/systemd/network/10-eth0.network': `[Match]\nName=eth0\n${network}`,
      '/etc/systemd/system/multi-user.target.d/ignition.conf': '[Unit]\nWants=sandbox-boot-ended.service\n',
    },
    endMarker: '/run/sandbox-boot-ended',
    log: 'boot.log',
  };
}
