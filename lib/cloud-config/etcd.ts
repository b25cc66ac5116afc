import { readFileSync } from 'node:fs';
import { isIP } from 'node:net';
import { DEFAULT_DATA_DIR, DEFAULT_INSTALL_URL, type EtcdClusterSpec } from '../api/etcd-cluster.ts';
import type { Download } from '../backup/api.ts';
import type { KeyPair } from '../pki/certificates.ts';
import { renderDocument, SUCCESS_FILE, WithMetadata } from './document.ts';
import { ETCD_OWNED_FLAGS } from './etcd-flags.ts';
import { cloudFile, hostSections, rootFile } from './host.ts';

export interface EtcdMachineInput {
  /** The name of both the Machine and the member. */
  name: string;
  /** With `contentFrom` and `passwdFrom` already resolved. */
  spec: EtcdClusterSpec;
  authority: KeyPair;
  start: EtcdStart;
}

export type EtcdStart =
  | { kind: 'found'; token: string }
  /** `endpoints` are the client URLs of the present voters. */
  | { kind: 'join'; endpoints: string[] }
  /** `bump` is added to the revision, where this etcd release can do that. */
  | { kind: 'restore'; token: string; download: Download; bump: number };

export const DEFAULT_LIFETIME_SECONDS = 3 * 365 * 86_400;

// Under /run, which is memory, so that deleting a secret leaves nothing of it on the disk.
const SECRETS = '/run/quorate';

const PROGRAM_FILES = [
  rootFile('/etc/etcd/common.sh', '0644', source('common.sh')),
  rootFile('/etc/etcd/setup.sh', '0755', source('setup.sh')),
  rootFile('/etc/etcd/start.sh', '0755', source('start.sh')),
  rootFile('/etc/systemd/system/etcd.service', '0644', source('etcd.service')),
];

const RESTORE_SCRIPT = rootFile('/etc/etcd/restore.sh', '0644', source('restore.sh'));

export function renderEtcdCloudConfig(input: EtcdMachineInput): string {
  const { bootstrap = {} } = input.spec;
  const { files = [], bootCommands = [], preEtcdCommands = [], postEtcdCommands = [] } = bootstrap;
  const withMetadata = (text: string): WithMetadata => new WithMetadata(text);
  return renderDocument({
    write_files: [
      ...files
        .map(cloudFile)
        .map((file) => ({ ...file, path: withMetadata(file.path), content: withMetadata(file.content) })),
      rootFile('/etc/etcd/pki/ca.crt', '0644', input.authority.cert),
      rootFile(`${SECRETS}/ca.key`, '0600', input.authority.key),
      rootFile('/etc/etcd/settings.sh', '0600', settings(input)),
      ...PROGRAM_FILES,
      ...(input.start.kind === 'restore' ? restoreFiles(input.start.download) : []),
    ],
    bootcmd: bootCommands.length === 0 ? undefined : bootCommands.map(withMetadata),
    // cloud-init joins these into one script, and would otherwise go on after a failure.
    runcmd: [
      'set -e',
      `trap 'rm -rf ${SECRETS}' EXIT`,
      ...preEtcdCommands.map(withMetadata),
      'bash /etc/etcd/setup.sh || exit',
      ...postEtcdCommands.map(withMetadata),
      `mkdir -p /run/cluster-api && echo success > ${SUCCESS_FILE}`,
    ],
    ...hostSections(bootstrap),
  });
}

/** The URL goes into a configuration file of curl, because any user can read a command line. */
function restoreFiles({ url, caCert, passphrase }: Download): ReturnType<typeof rootFile>[] {
  const secrets = { download: `url = ${JSON.stringify(url)}\n`, 'storage.crt': caCert, passphrase };
  return [
    RESTORE_SCRIPT,
    ...Object.entries(secrets).flatMap(([name, content]) =>
      content === undefined ? [] : [rootFile(`${SECRETS}/${name}`, '0600', content)],
    ),
  ];
}

/** All that differs between machines, as shell variables. The scripts themselves are the same everywhere. */
function settings({ name, spec, start }: EtcdMachineInput): string {
  if (start.kind === 'join' && start.endpoints.length === 0) throw new Error(`${name} has no endpoints to join`);
  const version = spec.version.replace(/^v/, '');
  const install = spec.bootstrap?.install;
  const args = (spec.extraArgs ?? []).filter((arg) => !ETCD_OWNED_FLAGS.includes(arg.name));
  const variables = {
    NAME: name,
    VERSION: version,
    START: start.kind,
    TOKEN: start.kind === 'join' ? '' : start.token,
    ...(start.kind === 'restore' && { BUMP: String(start.bump), SNAPSHOT_SHA256: start.download.sha256 }),
    LIFETIME: String(spec.certificates?.lifetimeSeconds ?? DEFAULT_LIFETIME_SECONDS),
    ENDPOINTS: start.kind === 'join' ? start.endpoints : [],
    DATA_DIR: spec.dataDir ?? DEFAULT_DATA_DIR,
    // The scripts look there to tell whether the member has data.
    WAL_DIR: args.findLast((arg) => arg.name === 'wal-dir')?.value ?? '',
    INSTALL_URL: install ? (install.url ?? DEFAULT_INSTALL_URL).replaceAll('{version}', version) : '',
    INSTALL_SHA256: install?.sha256 ?? '',
    EXTRA_SANS: (spec.extraSANs ?? []).map((host) => `${isIP(host) ? 'IP' : 'DNS'}:${host}`),
    EXTRA_ARGS: args.filter((arg) => arg.name !== 'wal-dir').map((arg) => `--${arg.name}=${arg.value}`),
  };
  return Object.entries(variables)
    .map(([key, value]) => `${key}=${Array.isArray(value) ? `(${value.map(quote).join(' ')})` : quote(value)}\n`)
    .join('');
}

function quote(text: string): string {
  if (text.includes('\0')) throw new Error("etcd's settings have a NUL character, which no command line can hold");
  return `'${text.replaceAll("'", String.raw`'\''`)}'`;
}

/** Comments stay behind, because clouds limit the size of user data. */
function source(name: string): string {
  return readFileSync(new URL(`etcd-machine/${name}`, import.meta.url), 'utf8').replace(/^ *#(?!!).*\n/gm, '');
}
