import { KUBEADM_CONFIGS, type Machine } from '../../lib/api/cluster-api.ts';
import { normalizeEndpoints } from '../../lib/etcd/endpoints.ts';
import type { KubeApi } from '../../lib/kube/api.ts';

// A Machine with this annotation has a new KubeadmConfig, but may still run with the old one.
const UPDATING_IN_PLACE = 'in-place-updates.internal.cluster.x-k8s.io/update-in-progress';

/** The etcd endpoints that a KubeadmControlPlane gave a Machine, if they can be known. */
export async function configuredEndpoints(kube: KubeApi, { metadata, spec }: Machine): Promise<string[] | undefined> {
  const name = spec.bootstrap.configRef?.name;
  if (name === undefined || UPDATING_IN_PLACE in (metadata.annotations ?? {})) return undefined;
  const config = await kube.get(KUBEADM_CONFIGS, { namespace: metadata.namespace, name });
  const endpoints = config?.spec?.clusterConfiguration?.etcd?.external?.endpoints;
  return endpoints && normalizeEndpoints(endpoints);
}
