import type { KubeApi } from './api.ts';
import type { KubeObject } from './objects.ts';
import { CRDS, resource, type Resource } from './resources.ts';

const CONTRACT_LABELS = ['cluster.x-k8s.io/v1beta2', 'cluster.x-k8s.io/v1beta1'];

/** Cluster API's references name no API version. A provider's CRD lists its own, newest last, in a contract label. */
export async function resolveKind(
  kube: Pick<KubeApi, 'getMetadata'>,
  group: string,
  kind: string,
): Promise<Resource | undefined> {
  const plural = `${kind.toLowerCase()}s`;
  const labels = (await kube.getMetadata(CRDS, { name: `${plural}.${group}` }))?.labels;
  const version = CONTRACT_LABELS.map((label) => labels?.[label]?.split('_').at(-1)).find(Boolean);
  return version === undefined ? undefined : resource(`${group}/${version}`, kind, plural);
}

// A provider serves its old version beside the new one for far longer than this.
const CONTRACT_MS = 10_000;

/** Wraps `kube` so that the metadata of CRDs is cached briefly, as other clients cache discovery. */
export function withCachedContracts(kube: KubeApi, now: () => number = () => performance.now()): KubeApi {
  const known = new Map<string, { metadata: KubeObject['metadata']; until: number }>();
  return {
    async getMetadata(kind, name) {
      if (kind !== CRDS) return kube.getMetadata(kind, name);
      const kept = known.get(name.name);
      if (kept && now() < kept.until) return kept.metadata;
      const metadata = await kube.getMetadata(kind, name);
      if (metadata) known.set(name.name, { metadata, until: now() + CONTRACT_MS });
      return metadata;
    },
    get: (kind, name) => kube.get(kind, name),
    list: (kind, selection) => kube.list(kind, selection),
    create: (kind, draft) => kube.create(kind, draft),
    replace: (kind, object, subresource) => kube.replace(kind, object, subresource),
    patch: (kind, name, patch, subresource) => kube.patch(kind, name, patch, subresource),
    delete: (kind, name) => kube.delete(kind, name),
  };
}
