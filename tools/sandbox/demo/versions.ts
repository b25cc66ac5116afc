import semver from 'semver';
import type { MachineImage } from '../settings.ts';

export interface Versions {
  etcd: string;
  kubernetes: string;
}

export const FROM: Versions = { etcd: '3.4.15', kubernetes: 'v1.33.4' };
export const TO: Versions = { etcd: '3.4.16', kubernetes: 'v1.34.3' };

/**
 * Real kubeadm refuses the pinned etcd. So the demo starts at the image's oldest etcd from 3.5 on, and ends at its
 * newest patch.
 */
export function versionsIn(image: MachineImage): { from: Versions; to: Versions } {
  const newer = semver.sort(Object.keys(image.etcd)).filter((version) => semver.gte(version, '3.5.0'));
  const [oldest = ''] = newer;
  return { from: { ...FROM, etcd: oldest }, to: { ...TO, etcd: semver.maxSatisfying(newer, `~${oldest}`) ?? oldest } };
}
