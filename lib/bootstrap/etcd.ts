import {
  DEFAULT_DATA_DIR,
  DEFAULT_INSTALL_URL,
  DEFAULT_LIFETIME_SECONDS,
  type EtcdClusterSpec,
} from '../api/etcd-cluster.ts';
import type { MachineFile } from '../api/machine-setup.ts';
import { preferredNetworks } from '../api/member-network.ts';
import { ETCD_OWNED_FLAGS } from '../api/owned-flags.ts';
import type { KeyPair } from '../pki/certificates.ts';
import { cloudConfigSections } from './cloud-config.ts';
import { renderDocument, REPORT_SUCCESS, Verbatim } from './document.ts';
import { defaultFlags } from './etcd-flags.ts';
import { ETCD_UNIT, packScripts } from './etcd-scripts.ts';
import { renderIgnition, type FirstBootUnit } from './ignition/render.ts';
import { lookupsIn } from './instance-data.ts';
import { unitPath, userFile, type BootstrapData, type ConfigFile, type MachineConfig } from './model.ts';
import { assignments } from './shell.ts';
import { restoreSecrets, restoreVariables, type SnapshotRestore } from './snapshot-restore.ts';
import { renewalCheckSeconds, timerUnits } from './timer.ts';

export interface EtcdMachineInput {
  /** The name of both the Machine and the member. */
  name: string;
  /** With `contentFrom` and `passwdFrom` already resolved. */
  spec: EtcdClusterSpec;
  /** The certificates of the CAs that the member trusts. A CA's key never goes to the machine. */
  caCert: string;
  /** From `issueBootCertificate`. */
  boot: KeyPair;
  start: EtcdStart;
}

export type EtcdStart =
  | { kind: 'found'; token: string }
  /** `endpoints` are the client URLs of the present voters. */
  | { kind: 'join'; endpoints: string[] }
  /** `oldEndpoints` show which network to stay on. */
  | ({ kind: 'restore'; oldEndpoints?: string[] } & SnapshotRestore);

// Under /run, which is memory, so that deleting a secret leaves nothing of it on the disk.
const SECRETS = '/run/quorate';
// Ignition writes only to the disk. The first boot moves these files to SECRETS, and overwrites them here.
const SECRETS_ON_DISK = '/etc/etcd/first-boot';
const BOOTED = '/etc/etcd/booted';
const MOVE_SECRETS = [
  `cp -rT ${SECRETS_ON_DISK} ${SECRETS}`,
  `shred -u ${SECRETS_ON_DISK}/*`,
  `rmdir ${SECRETS_ON_DISK}`,
];
const SETUP_UNIT: FirstBootUnit = {
  name: 'etcd-setup.service',
  description: 'Set up the etcd member',
  script: '/etc/etcd/first-boot.sh',
  whileExists: SECRETS_ON_DISK,
  ordering: ['Wants=network-online.target', 'After=network-online.target'],
};

export function renderEtcdBootstrapData(input: EtcdMachineInput): BootstrapData {
  const { format = 'cloud-config', ignition } = input.spec.bootstrap ?? {};
  if (format === 'cloud-config') return { format, value: renderEtcdCloudConfig(input) };
  return { format, value: renderIgnition(machineConfig(input, SECRETS_ON_DISK), SETUP_UNIT, ignition) };
}

export function renderEtcdCloudConfig(input: EtcdMachineInput): string {
  return renderDocument(cloudConfigSections(machineConfig(input, SECRETS)));
}

/** `secrets` is the directory to which the files for the first boot are written. */
function machineConfig(input: EtcdMachineInput, secrets: string): MachineConfig {
  const { bootstrap = {} } = input.spec;
  const { files = [], bootCommands = [], preEtcdCommands = [], postEtcdCommands = [], install, ...host } = bootstrap;
  const lookups =
    host.format === 'ignition' ? [] : lookupsIn([files, bootCommands, preEtcdCommands, postEtcdCommands, host]);
  const scripts = packScripts(input.start.kind, install !== undefined);
  const ownFiles: ConfigFile[] = [
    // Not `gzip+base64`, which Cluster API's Docker provider decodes only halfway.
    { path: `${secrets}/prepare.sh.gz`, encoding: 'base64', content: scripts.toString('base64') },
    ...(lookups.length === 0
      ? []
      : [{ path: `${secrets}/lookups`, content: lookups.map((lookup) => `${lookup}={{ ${lookup} }}\n`).join('') }]),
    { path: '/etc/etcd/pki/ca.crt', content: new Verbatim(input.caCert) },
    ...Object.entries(privateFiles(input, secrets)).map(([path, content]) => ({
      path,
      permissions: '0600',
      content: new Verbatim(content),
    })),
  ];
  // Only the first boot stops at a failed command. On later boots a command such as `mkdir` fails, and the one after it
  // may be needed to mount the data disk.
  const bootScript = [
    '[ -e /etc/etcd/pki/client.crt ] || set -e',
    // `set -e` alone would go on after `a && b` where `a` fails.
    ...bootCommands.flatMap((command) => [command, '(exit $?)']),
  ];
  const runScript = [
    'set -e',
    `trap 'rm -rf ${SECRETS}' EXIT`,
    ...(secrets === SECRETS ? [] : MOVE_SECRETS),
    // The Docker provider runs this again after `clusterctl move`, which would restart all members at once.
    `[ ! -e ${BOOTED} ] || exit 0`,
    `gzip -d ${SECRETS}/prepare.sh.gz`,
    `bash ${SECRETS}/prepare.sh`,
    ...preEtcdCommands,
    'bash /etc/etcd/setup.sh || exit',
    ...postEtcdCommands,
    `: >${BOOTED}`,
    REPORT_SUCCESS,
  ];
  const units = [
    { name: 'etcd.service', content: ETCD_UNIT },
    ...timerUnits({
      name: 'etcd-certificate',
      description: "Install the etcd member's certificate",
      command: '/bin/bash /etc/etcd/member-certificate.sh',
      seconds: renewalCheckSeconds(input.spec.certificates?.lifetimeSeconds ?? DEFAULT_LIFETIME_SECONDS),
    }),
  ];
  const ownPaths = [...units.map(({ name }) => unitPath(name)), ...ownFiles.map(({ path }) => path)];
  return {
    units,
    // Quorate's files come first: cloud-init stops at a file that it can't write, and Quorate's scripts report that.
    files: [...ownFiles, ...userFiles(files.filter(({ path }) => !ownPaths.includes(path)))],
    // Each script is a single entry, because Cluster API's Docker provider runs every entry in its own shell.
    bootCommands: bootCommands.length === 0 ? undefined : [bootScript.join('\n')],
    commands: [runScript.join('\n')],
    host,
  };
}

/**
 * cloud-init writes files before it creates users, unless they are deferred to just before `runcmd`. All entries for one
 * path are deferred together, which keeps their order.
 */
function userFiles(files: MachineFile[]): ConfigFile[] {
  const deferred = new Set(files.filter(({ owner = 'root' }) => !/^root(:root)?$/.test(owner)).map(({ path }) => path));
  return files.map((file) => ({ ...userFile(file), defer: deferred.has(file.path) || undefined }));
}

/** The contents of the files that only root may read, by path. */
function privateFiles(input: EtcdMachineInput, secrets: string): Record<string, string> {
  const forRestore = input.start.kind === 'restore' ? restoreSecrets(input.start) : [];
  return {
    '/etc/etcd/settings.sh': settings(input),
    [`${secrets}/boot.crt`]: input.boot.cert,
    [`${secrets}/boot.key`]: input.boot.key,
    ...Object.fromEntries(forRestore.map(([name, content]) => [`${secrets}/${name}`, content])),
  };
}

/** Everything that differs between machines, as shell variables. The scripts are the same on every machine. */
function settings({ name, spec, start }: EtcdMachineInput): string {
  if (start.kind === 'join' && start.endpoints.length === 0) throw new Error(`${name} has no endpoints to join`);
  const version = spec.version.replace(/^v/, '');
  const install = spec.bootstrap?.install;
  const extraArgs = (spec.extraArgs ?? []).filter((arg) => !ETCD_OWNED_FLAGS.includes(arg.name));
  const args = [...defaultFlags(version, extraArgs), ...extraArgs];
  const networks = preferredNetworks(spec.memberNetwork, start.kind === 'restore' ? start.oldEndpoints : []);
  const variables = {
    NAME: name,
    VERSION: version,
    START: start.kind,
    TOKEN: start.kind === 'join' ? '' : start.token,
    ...(start.kind === 'restore' && restoreVariables(start)),
    ENDPOINTS: start.kind === 'join' ? start.endpoints : [],
    NETWORKS: networks.map((cidrs) => cidrs.join(' ')),
    DATA_DIR: spec.dataDir ?? DEFAULT_DATA_DIR,
    // The scripts look there to tell whether the member has data.
    WAL_DIR: args.findLast((arg) => arg.name === 'wal-dir')?.value ?? '',
    // Older cloud-init leaves a mount out of fstab if its device is missing.
    MOUNTS: (spec.bootstrap?.mounts ?? []).flatMap(([, mountPoint]) => (mountPoint?.startsWith('/') ? mountPoint : [])),
    INSTALL_URL: install ? (install.url ?? DEFAULT_INSTALL_URL).replaceAll('{version}', version) : '',
    INSTALL_SHA256: install?.sha256 ?? '',
    EXTRA_ARGS: args.filter((arg) => arg.name !== 'wal-dir').map((arg) => `--${arg.name}=${arg.value}`),
  };
  return assignments(variables);
}
