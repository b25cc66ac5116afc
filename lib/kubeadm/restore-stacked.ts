import { dirname } from 'node:path/posix';
import { gzipSync } from 'node:zlib';
import type { KubeadmConfigSpec } from '../api/kubeadm-config.ts';
import type { ConfigFile } from '../bootstrap/model.ts';
import { restoreFunctions, writeCommands, type RestorePlan } from '../bootstrap/restore-script.ts';
import { assignments, quote, readMinified } from '../bootstrap/shell.ts';
import { restoreSecrets, restoreVariables, type SnapshotRestore } from '../bootstrap/snapshot-restore.ts';
import { WRITE_FINISH_INIT } from './existing-data.ts';

/** Fills the data directory of stacked etcd from a backup, just before `kubeadm init` starts etcd on it. */

const source = (path: string): string => readMinified(new URL(path, import.meta.url));
const START = source('start-restore.sh');
const FETCH_SCRIPT = source('../bootstrap/etcd-machine/restore.sh');
const FUNCTIONS = source('restore-stacked.sh');

const scriptBeside = (configFile: string): string => `${dirname(configFile)}/restore-etcd.sh`;
const socketOf = (spec: KubeadmConfigSpec): string | undefined =>
  spec.initConfiguration?.nodeRegistration?.criSocket?.replace(/^unix:\/\//, '');

/** What the machine fetches from the storage. It defines `restore_stacked`, and has what user data has no room for. */
export const stackedRestoreScript = (plan: RestorePlan): string =>
  WRITE_FINISH_INIT + FUNCTIONS + restoreFunctions(plan);

/** One compressed script that holds its own secrets, and removes itself. cloud-init's templates can't change it. */
export function restoreFile(configFile: string, spec: KubeadmConfigSpec, restore: SnapshotRestore): ConfigFile {
  const socket = socketOf(spec);
  const script = [
    START,
    assignments(restoreVariables(restore)),
    socket === undefined ? '' : `export CONTAINERD_ADDRESS=${quote(socket)}\n`,
    writeCommands(restoreSecrets(restore)),
    FETCH_SCRIPT,
    'restore_stacked "$1"\n',
  ].join('');
  const content = gzipSync(script, { level: 9 }).toString('base64');
  return { path: `${scriptBeside(configFile)}.gz`, permissions: '0600', encoding: 'base64', content };
}

/** What comes before `kubeadm init` on its command line, so that a failed restore never starts an empty etcd. */
export function restoreFirst(configFile: string): string {
  const script = scriptBeside(configFile);
  return `gzip -dkf ${script}.gz && bash ${script} ${configFile} && `;
}

/** The name of kubeadm's preflight check that etcd's data directory is empty. */
export function emptyDataDirCheck(spec: KubeadmConfigSpec): string {
  return `DirAvailable-${(spec.clusterConfiguration?.etcd?.local?.dataDir ?? '/var/lib/etcd').replaceAll('/', '-')}`;
}

/** Why a machine of this spec could not run the tools in etcd's image. */
export function whyMachineCannotRestore(spec: KubeadmConfigSpec = {}): string | undefined {
  const socket = socketOf(spec);
  if (socket === undefined || socket.includes('containerd')) return undefined;
  return `A machine restores stacked etcd with containerd's ctr, but initConfiguration.nodeRegistration.criSocket is ${socket}. Restore by hand.`;
}
