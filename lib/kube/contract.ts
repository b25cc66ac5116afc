import type { KubeApi } from './api.ts';
import { CRDS, resource, type Resource } from './resources.ts';

const CONTRACT_LABELS = ['cluster.x-k8s.io/v1beta2', 'cluster.x-k8s.io/v1beta1'];

/** Cluster API's references name no API version. A provider's CRD lists its own, newest last, in a contract label. */
export async function resolveKind(kube: KubeApi, group: string, kind: string): Promise<Resource | undefined> {
  const plural = `${kind.toLowerCase()}s`;
  const labels = (await kube.getMetadata(CRDS, { name: `${plural}.${group}` }))?.labels;
  const version = CONTRACT_LABELS.map((label) => labels?.[label]?.split('_').at(-1)).find(Boolean);
  return version === undefined ? undefined : resource(`${group}/${version}`, kind, plural);
}
