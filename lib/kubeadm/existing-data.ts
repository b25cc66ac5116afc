import { dirname } from 'node:path/posix';
import { gzipSync } from 'node:zlib';
import type { ConfigFile } from '../bootstrap/model.ts';
import { quote, readMinified } from '../bootstrap/shell.ts';

/**
 * Runs `kubeadm init` against an etcd that may already hold a cluster. kubeadm would overwrite that cluster's objects,
 * so it is told to skip the phases that write anything but the machine's own Node. Only the machine can tell whether
 * etcd is empty or holds this cluster's data or another's, so `finish-init.sh` then runs the phases that are needed.
 */

/** The phases that write to the cluster, in kubeadm 1.31 to 1.36. `upload-certs` does only if given a flag. */
export const WRITING_PHASES = [
  'bootstrap-token',
  'upload-config/kubelet',
  'addon/coredns',
  'addon/kube-proxy',
  'upload-config/kubeadm',
] as const;

const scriptBeside = (configFile: string): string => `${dirname(configFile)}/finish-init.sh`;
const source = readMinified(new URL('finish-init.sh', import.meta.url));

/** Compressed, because keys and certificates fill most of EC2's 16 KiB of user data. */
export function finishInitFile(configFile: string): ConfigFile {
  const content = gzipSync(source, { level: 9 }).toString('base64');
  return { path: `${scriptBeside(configFile)}.gz`, encoding: 'base64', content };
}

/** Writes the same file from a script whose first argument is kubeadm's configuration file. */
export const WRITE_FINISH_INIT = `printf %s ${quote(source)} | gzip >"$(dirname "$1")/finish-init.sh.gz"\n`;

/** A phase is also skipped by the name of its parent. */
export function isSkipped(phase: string, skipPhases: string[]): boolean {
  return skipPhases.some((skipped) => `${phase}/`.startsWith(`${skipped}/`));
}

/** What follows `kubeadm init --config FILE` on its command line. The flag replaces the file's own `skipPhases`. */
export function keepExistingData(configFile: string, skipPhases: string[] = []): string {
  // show-join-command would print a token that was never created.
  const skipped = [...skipPhases, 'upload-config', 'bootstrap-token', 'addon', 'show-join-command'].join(',');
  const unwanted = WRITING_PHASES.filter((phase) => isSkipped(phase, skipPhases));
  const script = scriptBeside(configFile);
  const finish = ['sh', script, configFile, '/etc/kubernetes/admin.conf', ...unwanted].join(' ');
  return ` --skip-phases='${skipped.replaceAll("'", "'\\''")}' && gzip -df ${script}.gz && ${finish}`;
}
