import { ANNOTATION } from '../../lib/api/names.ts';
import { hasReason } from '../../lib/kube/api.ts';
import type { KubeClient } from '../../lib/kube/client.ts';
import { isDeleting, withEncodedData, type KubeObject, type Secret } from '../../lib/kube/objects.ts';
import { resource, SECRETS, type Resource } from '../../lib/kube/resources.ts';
import { UserError } from '../../lib/process/errors.ts';
import { belongsToOneCluster, titleOf, type Recovery } from './manifests.ts';

/** Compares a recovery's objects with what the management cluster has, before anything is created. */

export interface Placement {
  object: KubeObject;
  resource: Resource<KubeObject>;
  exists: boolean;
}

/** Throws if a kind is not installed, or if an object is in the way. One that an interrupted run created is not. */
export async function placeObjects(kube: KubeClient, recovery: Recovery, objects: KubeObject[]): Promise<Placement[]> {
  const placements: Placement[] = [];
  for (const given of objects) {
    const { kind, namespaced } = await discover(kube, given);
    const object = namespaced ? given : { ...given, metadata: { ...given.metadata, namespace: undefined } };
    const existing = await kube.get(kind, object.metadata);
    const obstacle = existing && whyInTheWay(existing, object, recovery);
    if (obstacle) throw new UserError(`The ${titleOf(object)} exists in ${recovery.key.namespace}, ${obstacle}`);
    placements.push({ object, resource: kind, exists: existing !== undefined });
  }
  return placements;
}

function whyInTheWay(existing: KubeObject, wanted: KubeObject, { backup, cluster }: Recovery): string | undefined {
  if (isDeleting(existing)) return 'and is being deleted. Wait until it is gone.';
  if (wanted.kind === SECRETS.kind) {
    const [has, needs] = [existing, wanted].map((secret: Secret) => withEncodedData(secret).data ?? {});
    const differs = Object.entries(needs ?? {}).find(([key, value]) => has?.[key] !== value);
    return differs && `with another value for "${differs[0]}". Correct or delete it, or give its present content.`;
  }
  const isOwn = existing.metadata.annotations?.[ANNOTATION.recoveredFrom] === backup.metadata.name;
  if (isOwn || !belongsToOneCluster(wanted, cluster)) return undefined;
  return 'and is not from this recovery. If it is left over, delete it.';
}

interface Discovery {
  resources: { name: string; kind: string; namespaced: boolean }[];
}

async function discover(
  kube: KubeClient,
  { apiVersion, kind }: KubeObject,
): Promise<{ kind: Resource<KubeObject>; namespaced: boolean }> {
  const path = `${apiVersion.includes('/') ? '/apis' : '/api'}/${apiVersion}`;
  const { resources } = await kube.call<Discovery>('GET', path).catch((error: unknown): Discovery => {
    if (hasReason(error, 'NotFound')) return { resources: [] };
    throw error;
  });
  const served = resources.find((each) => each.kind === kind && !each.name.includes('/'));
  if (served) return { kind: resource(apiVersion, kind, served.name), namespaced: served.namespaced };
  throw new UserError(
    `The management cluster does not serve ${kind} in ${apiVersion}. Install Quorate, Cluster API and the cluster's providers first.`,
  );
}
