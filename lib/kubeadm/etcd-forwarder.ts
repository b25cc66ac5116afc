import { ETCD_CLIENT_FILES, type KubeadmConfigSpec } from '../api/kubeadm-config.ts';
import type { MachineFile } from '../api/machine-setup.ts';
import { assignments, quote, readMinified } from '../bootstrap/shell.ts';
import { memoizeBy } from '../cache/memoize.ts';
import { formatMemberList, ROUTE_PORTS, STABLE_PORTS, type MemberList } from '../etcd/member-list.ts';
import { prune } from '../kube/prune.ts';
import { addedCommand, packedScript } from './added-commands.ts';

/**
 * What puts the forwarder on a control-plane machine. The script and the list come from a Secret, so that a spec with
 * these files and this command never changes with the members, or with Quorate's version.
 */

/** The keys of the forwarders' Secret, which are also the names of the files. */
export const FORWARDER_KEYS = { script: 'forwarder.sh', members: 'members' } as const;

const NAME = 'etcd-forwarder';
const DIRECTORY = `/etc/kubernetes/${NAME}`;
const SCRIPT = `${DIRECTORY}/${FORWARDER_KEYS.script}`;

const UNIT = `[Unit]
Description=Lead the API server to etcd
After=network.target
Before=kubelet.service
[Service]
ExecStart=/bin/bash ${SCRIPT}
Restart=always
RestartSec=3
[Install]
WantedBy=multi-user.target`;

const SOURCE = [
  assignments({
    DIRECTORY,
    UNIT,
    PORTS: STABLE_PORTS.map(String),
    FIRST_ROUTE: String(ROUTE_PORTS.first),
    LAST_ROUTE: String(ROUTE_PORTS.last),
  }),
  readMinified(new URL(`${NAME}.sh`, import.meta.url)),
].join('');

/** The script unpacks itself, because Cluster API allows no compressed file with Ignition. */
export const FORWARDER_SCRIPT = `eval ${packedScript(SOURCE)}\n`;

export const forwarderSecretData = (list: MemberList): Record<string, string> => ({
  [FORWARDER_KEYS.script]: FORWARDER_SCRIPT,
  [FORWARDER_KEYS.members]: formatMemberList(list),
});

export function forwarderFiles(secretName: string): MachineFile[] {
  return Object.values(FORWARDER_KEYS).map((key) => ({
    path: `${DIRECTORY}/${key}`,
    contentFrom: { secret: { name: secretName, key } },
  }));
}

export const isForwarderFile = ({ path }: Pick<MachineFile, 'path'>): boolean =>
  Object.values(FORWARDER_KEYS).some((key) => path === `${DIRECTORY}/${key}`);

export const isForwarderCommand = (command: string): boolean => command.endsWith(` ${NAME}`);

/** It names etcd's client files, because nothing on a joining machine does until kubeadm has run. */
export function forwarderCommand(spec?: KubeadmConfigSpec): string {
  const { caFile, certFile, keyFile } = { ...ETCD_CLIENT_FILES, ...prune(spec?.clusterConfiguration?.etcd?.external) };
  return commandWith([caFile, certFile, keyFile].map(quote).join(' '));
}

const commandWith = memoizeBy(String, (paths: string) => addedCommand(NAME, `bash "$QUORATE_ROOT${SCRIPT}" ${paths}`));
