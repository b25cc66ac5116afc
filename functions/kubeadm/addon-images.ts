import type { ControlPlaneSpec } from '../../lib/api/control-plane.ts';
import { kubernetesVersion } from '../../lib/api/versions.ts';

export function kubeProxyImage(current: string, spec: ControlPlaneSpec): string {
  const repository = spec.kubeadmConfigSpec?.clusterConfiguration?.imageRepository;
  return retag(current, repository, kubernetesVersion(spec.version).replace('+', '_'));
}

export function coreDnsImage(current: string, spec: ControlPlaneSpec): string {
  const { dns, imageRepository } = spec.kubeadmConfigSpec?.clusterConfiguration ?? {};
  const repository = dns?.imageRepository ?? imageRepository;
  // Kubernetes' own registry keeps it one level down.
  return retag(current, repository === 'registry.k8s.io' ? `${repository}/coredns` : repository, dns?.imageTag);
}

const IMAGE = /^(.*\/)?([^/:@]+)(:[^/@]+)?(@.+)?$/;

/** Empty for an image without one. */
export const tagOf = (image: string): string => IMAGE.exec(image)?.[3]?.slice(1) ?? '';

function retag(image: string, repository: string | undefined, tag: string | undefined): string {
  const [, oldPrefix = '', name = image, oldTag = '', digest = ''] = IMAGE.exec(image) ?? [];
  const prefix = repository === undefined ? oldPrefix : `${repository.replace(/\/$/, '')}/`;
  const newTag = tag === undefined ? oldTag : `:${tag}`;
  // A digest would pin the old image, whatever the tag says.
  return `${prefix}${name}${newTag}${newTag === oldTag ? digest : ''}`;
}
