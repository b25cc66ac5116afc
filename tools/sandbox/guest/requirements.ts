import { spawnSync } from 'node:child_process';
import { existsSync, readFileSync, statfsSync, statSync } from 'node:fs';
import { release } from 'node:os';
import { dirname, join } from 'node:path';
import semver from 'semver';
import { UserError } from '../../../lib/process/errors.ts';
import { findOnPath } from '../../../lib/setup/executables.js';
import type { Programs } from '../programs/programs.ts';
import { ownCgroup } from './cgroup.ts';
import { KUBERNETES_CONTAINERS } from './image/containers.ts';
import { isImageCached } from './image/image.ts';
import { FIRST_GUEST_ID, IDS_IN_GUEST } from './image/owners.ts';

const TOOLS = {
  bash: 'bash',
  unshare: 'util-linux',
  nsenter: 'util-linux',
  setpriv: 'util-linux',
  ip: 'iproute2',
  nft: 'nftables',
};
// The first kernel that has `cgroup.kill`.
const OLDEST_KERNEL = '5.14.0';
const UNFIT_FILE_SYSTEMS: Record<number, string> = { 0x794c_7630: 'an overlay', 0x6969: 'NFS' };
const KERNEL_FEATURES = {
  'user namespaces': 'unshare --user true',
  'bridges and veth devices': 'ip link add name a type bridge && ip link add name b type veth peer name c',
  "nftables' bridge family": 'nft add table bridge a',
};

/** Names all that this host lacks for real machines. It changes nothing. */
export function checkHost(): void {
  const tools = Object.entries({ ...TOOLS, ...(!isImageCached() && { mmdebstrap: 'mmdebstrap' }) });
  const missing = [
    ...(process.getuid?.() === 0 ? [] : ['root']),
    ...tools.flatMap(([tool, from]) => (findOnPath(tool) ? [] : `${tool} on PATH (Debian's package ${from})`)),
    ...(hasGuestIds() ? [] : [`user IDs from ${FIRST_GUEST_ID}, which this user namespace doesn't map`]),
    ...(ownCgroup() ? [] : ['a writable cgroup v2 hierarchy']),
    ...(semver.gte(semver.coerce(release()) ?? '0.0.0', OLDEST_KERNEL) ? [] : [`Linux ${OLDEST_KERNEL} or later`]),
  ];
  refuse(missing.length > 0 ? missing : missingKernelFeatures());
}

/** A guest runs more of a Kubernetes release than the other machines do, and as a user who owns none of it. */
export function checkPrograms({ kubernetes, etcd }: Programs): void {
  const paths = (directories: Record<string, string>, names: string[]): string[] =>
    Object.values(directories).flatMap((directory) => names.map((name) => join(directory, name)));
  const needed = [
    ...paths(kubernetes, ['kubeadm', 'kubelet', ...KUBERNETES_CONTAINERS]),
    ...paths(etcd, ['etcd', 'etcdctl']),
  ];
  const isForAll = (path: string): boolean => ((statSync(path, { throwIfNoEntry: false })?.mode ?? 0) & 0o5) === 0o5;
  refuse(needed.filter((path) => !isForAll(path)).map((path) => `a program ${path} that every user may run`));
}

/** Each machine's disk is the upper layer of an overlay. `dir` need not exist yet. */
export function checkDirectory(dir: string): void {
  if (!existsSync(dir)) return checkDirectory(dirname(dir));
  const kind = UNFIT_FILE_SYSTEMS[statfsSync(dir).type];
  refuse(kind ? [`a directory on a local disk, and ${dir} is on ${kind}`] : []);
}

function hasGuestIds(): boolean {
  const ranges = readFileSync('/proc/self/uid_map', 'utf8').trim().split('\n');
  return ranges.some((range) => {
    const [first = 0, , count = 0] = range.trim().split(/\s+/).map(Number);
    return first <= FIRST_GUEST_ID && first + count >= FIRST_GUEST_ID + 2 * IDS_IN_GUEST;
  });
}

function missingKernelFeatures(): string[] {
  return Object.entries(KERNEL_FEATURES).flatMap(([feature, trial]) => {
    const { status, stderr } = spawnSync('unshare', ['--net', 'sh', '-c', trial], {
      encoding: 'utf8',
      timeout: 30_000,
    });
    return status === 0 ? [] : `${feature} (${stderr.trim()})`;
  });
}

function refuse(missing: string[]): void {
  if (missing.length === 0) return;
  throw new UserError(['Real machines need what this host lacks:', ...missing.map((it) => `  - ${it}`)].join('\n'));
}
