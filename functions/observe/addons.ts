import type { KubeApi } from '../../lib/kube/api.ts';
import type { KubeObject } from '../../lib/kube/objects.ts';
import { CONFIG_MAPS, resource, type Resource } from '../../lib/kube/resources.ts';
import { tagOf } from '../kubeadm/addon-images.ts';
import type { Addon } from '../model/world.ts';

export interface PodOwner extends KubeObject {
  spec: { template: { spec: { containers: { name: string; image?: string }[] } } };
}

// kubeadm gives the object and its container the add-on's name.
export const ADDONS: Record<Addon, Resource<PodOwner>> = {
  'kube-proxy': resource('apps/v1', 'DaemonSet'),
  coredns: resource('apps/v1', 'Deployment'),
};

export const COREDNS_CONFIG = { namespace: 'kube-system', name: 'coredns' } as const;

export function readAddon(workload: KubeApi, name: Addon): Promise<PodOwner | undefined> {
  return workload.get(ADDONS[name], { namespace: 'kube-system', name });
}

/** The Corefile is read only while CoreDNS has another tag than `coreDnsTag`. */
export async function observeAddons(
  workload: KubeApi,
  coreDnsTag: string | undefined,
): Promise<{ addons: Partial<Record<Addon, string>>; corefile?: string }> {
  const image = async (addon: Addon): Promise<string | undefined> =>
    (await readAddon(workload, addon))?.spec.template.spec.containers.find(({ name }) => name === addon)?.image;
  const [proxy, coredns] = await Promise.all([image('kube-proxy'), image('coredns')]);
  const isDue = coredns !== undefined && coreDnsTag !== undefined && tagOf(coredns) !== coreDnsTag;
  const config = isDue ? await workload.get(CONFIG_MAPS, COREDNS_CONFIG) : undefined;
  return { addons: { 'kube-proxy': proxy, coredns }, corefile: config?.data?.['Corefile'] };
}
