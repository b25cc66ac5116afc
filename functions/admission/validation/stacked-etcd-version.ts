import { etcdMode, type ControlPlane, type ControlPlaneSpec } from '../../../lib/api/control-plane.ts';
import { releaseIn } from '../../../lib/api/versions.ts';
import { defaultStackedEtcd } from '../../../lib/kubeadm/etcd-versions.ts';
import { CONFIGURATION } from './common.ts';
import type { ValidationError } from '../review/validation-error.ts';
import { fromStoredSpec, memberVersions, versionChangeErrors, type Running } from './versions.ts';

/** The version of stacked etcd is that in `imageTag`. Without a tag, kubeadm picks it by the version of Kubernetes. */

export const IMAGE_TAG = `${CONFIGURATION}.etcd.local.imageTag`;

export const imageTagOf = ({ kubeadmConfigSpec }: ControlPlaneSpec): string | undefined =>
  kubeadmConfigSpec?.clusterConfiguration?.etcd?.local?.imageTag;

/** The version of etcd that a new machine would run. Where kubeadm picks it, only the minor version is known. */
export function expectedStackedEtcd(spec: ControlPlaneSpec, stored?: ControlPlane): string | undefined {
  const tag = imageTagOf(spec);
  if (tag !== undefined) return releaseIn(tag);
  const members = memberVersions(stored?.status?.etcdMembers);
  const isImagesChoice =
    stored &&
    members.length > 0 &&
    !imageTagOf(stored.spec) &&
    !isKubeadmsChoice(members, stored, fromStoredSpec(spec.version));
  return isImagesChoice ? members[0]?.version : defaultStackedEtcd(spec.version);
}

/** `servers` are the versions of Kubernetes on the machines that have booted. */
export function stackedVersionErrors(
  spec: ControlPlaneSpec,
  stored: ControlPlane,
  servers: Running[],
): ValidationError[] {
  const [before, tag] = [stored.spec, spec].map(imageTagOf);
  if (etcdMode(spec) !== 'stacked' || (tag !== undefined && tag === before)) return [];
  const reported = memberVersions(stored.status?.etcdMembers);
  const members = reported.length > 0 || servers.length === 0 || tag === before ? reported : specifiedEtcd(stored.spec);
  if (members.length === 0) return [];
  if (tag !== undefined) return tagErrors(tag, members);
  const minor = defaultStackedEtcd(spec.version);
  if (
    before === undefined &&
    (minor === defaultStackedEtcd(stored.spec.version) || !isKubeadmsChoice(members, stored, servers))
  )
    return [];
  const location =
    before === undefined ? { field: 'spec.version', value: spec.version } : { field: IMAGE_TAG, value: null };
  return versionChangeErrors('etcd', IMAGE_TAG, { to: `${minor}.0` }, members).map(({ advice }) => ({
    ...location,
    advice: `makes kubeadm run etcd ${minor}, which ${advice} Set ${IMAGE_TAG} to choose etcd's version yourself.`,
  }));
}

function tagErrors(tag: string, members: Running[]): ValidationError[] {
  const to = releaseIn(tag);
  if (to) return versionChangeErrors('etcd', IMAGE_TAG, { to }, members).map((error) => ({ ...error, value: tag }));
  const advice =
    "does not show etcd's version, so Quorate can't check that the running etcd can be upgraded to it. " +
    'Use a tag with all three numbers in it, such as 3.6.5-0.';
  return [{ field: IMAGE_TAG, value: tag, advice }];
}

/** The version that a new tag is compared with while no member reports its own. */
function specifiedEtcd(spec: ControlPlaneSpec): Running[] {
  const tag = imageTagOf(spec);
  if (tag === undefined)
    return [
      { version: `${defaultStackedEtcd(spec.version)}.0`, source: 'no member reports its version, so Quorate assumes' },
    ];
  const version = releaseIn(tag);
  return version === undefined ? [] : fromStoredSpec(version);
}

/**
 * Whether the members run the minor version that kubeadm picks. If they don't, the machine image or a patch chooses
 * etcd's version, and a new Kubernetes version won't change it.
 */
function isKubeadmsChoice(members: Running[], { spec }: ControlPlane, servers: Running[]): boolean {
  const picked = [spec, ...servers].map(({ version }) => defaultStackedEtcd(version));
  return members.some(({ version }) => picked.some((minor) => version.startsWith(`${minor}.`)));
}
