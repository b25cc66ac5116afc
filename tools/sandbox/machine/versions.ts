import semver from 'semver';
import { PINS } from '../../../lib/setup/pins.js';
import { howToGive } from '../programs/options.ts';
import type { Programs } from '../programs/programs.ts';

type Kind = 'etcd' | 'kubernetes';

/** The directory that holds a version's programs. */
export function directoryOf(programs: Programs, kind: Kind, version: string): string {
  const offered = programs[kind];
  if (Object.hasOwn(offered, version)) return offered[version] ?? '';
  const name = kind === 'etcd' ? 'etcd' : 'Kubernetes';
  const others = Object.keys(offered).join(', ') || 'none';
  throw new Error(`${name} ${version} is not in this sandbox, which has ${others}. ${otherVersions(kind)}`);
}

export function otherVersions(kind: Kind): string {
  return `Use one of those, or start the sandbox with ${howToGive(kind)}.`;
}

/** The etcd that kubeadm's image tag stands for. With no tag, it is the newest pinned one that the sandbox has. */
export function stackedEtcdVersion(programs: Programs, imageTag: string | undefined): string {
  if (imageTag !== undefined) return imageTag.replace(/^v|-\d+$/g, '');
  const offered = semver.sort(Object.keys(programs.etcd));
  return offered.findLast((version) => PINS.etcd.some((pin) => pin.version === version)) ?? offered.at(-1) ?? '';
}
