import type { KubeApi } from '../../lib/kube/api.ts';
import type { KubeObject } from '../../lib/kube/objects.ts';
import { resource, type Resource } from '../../lib/kube/resources.ts';
import type { Addon } from '../model/world.ts';

export interface PodOwner extends KubeObject {
  spec: { template: { spec: { containers: { name: string; image?: string }[] } } };
}

// kubeadm gives the object and its container the add-on's name.
export const ADDONS: Record<Addon, Resource<PodOwner>> = {
  'kube-proxy': resource('apps/v1', 'DaemonSet'),
  coredns: resource('apps/v1', 'Deployment'),
};

export function readAddon(workload: KubeApi, name: Addon): Promise<PodOwner | undefined> {
  return workload.get(ADDONS[name], { namespace: 'kube-system', name });
}

export async function addonImages(workload: KubeApi): Promise<Partial<Record<Addon, string>>> {
  const image = async (addon: Addon): Promise<string | undefined> =>
    (await readAddon(workload, addon))?.spec.template.spec.containers.find(({ name }) => name === addon)?.image;
  const [proxy, coredns] = await Promise.all([image('kube-proxy'), image('coredns')]);
  return { 'kube-proxy': proxy, coredns };
}
