import { readFileSync } from 'node:fs';
import { rootFile, type CloudFile } from '../cloud-config/host.ts';

/**
 * `kubeadm init` on an etcd that may hold a cluster already. Left to itself, kubeadm would overwrite what that cluster
 * holds, so it skips the phases that write more than the machine's own Node. Only the machine can tell whether the data
 * is this cluster's, another's or empty, and a script there then runs the phases that are still needed.
 */

/** The same from kubeadm 1.31 to 1.36. `upload-certs` writes too, but only with a flag that is never given. */
export const WRITING_PHASES = [
  'bootstrap-token',
  'upload-config/kubelet',
  'addon/coredns',
  'addon/kube-proxy',
  'upload-config/kubeadm',
] as const;

export const FINISH_INIT: CloudFile = rootFile(
  '/run/kubeadm/finish-init.sh',
  '0640',
  // User data is short of room, so the comments stay behind.
  readFileSync(new URL('finish-init.sh', import.meta.url), 'utf8').replace(/^#.*\n/gm, ''),
);

/** A phase is also skipped by the name of its parent. */
export function isSkipped(phase: string, skipPhases: string[]): boolean {
  return skipPhases.some((skipped) => `${phase}/`.startsWith(`${skipped}/`));
}

/** What follows `kubeadm init --config FILE` on its command line. The flag replaces the file's own `skipPhases`. */
export function keepExistingData(configFile: string, skipPhases: string[] = []): string {
  // show-join-command would print a token that was never created.
  const skipped = [...skipPhases, ...WRITING_PHASES, 'show-join-command'].join(',').replaceAll("'", "'\\''");
  const allowed = WRITING_PHASES.filter((phase) => !isSkipped(phase, skipPhases)).join(' ');
  return ` --skip-phases='${skipped}' && sh ${FINISH_INIT.path} ${configFile} /etc/kubernetes/admin.conf ${allowed}`;
}
