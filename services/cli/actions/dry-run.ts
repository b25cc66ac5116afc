import { applyPatch } from '../../../tools/plan/apply-patch.ts';
import { UserError } from '../../../lib/process/errors.ts';
import { hasReason, KubeError } from '../../../lib/kube/api.ts';
import type { KubeClient } from '../../../lib/kube/client.ts';
import type { KubeObject } from '../../../lib/kube/objects.ts';
import { collectionPath, resource } from '../../../lib/kube/resources.ts';

const query = { dryRun: 'All', fieldValidation: 'Strict' };

/** Gives the object as `kubectl apply` would store it, after defaults and admission, without storing it. */
export async function dryRun<T extends KubeObject>(kube: KubeClient, manifest: T): Promise<T> {
  const { apiVersion, kind, metadata } = manifest;
  const served = resource<T>(apiVersion, kind);
  const stored = await kube.get(served, metadata);
  try {
    if (!stored) return await dryCreate(kube, manifest);
    const path = `${collectionPath(served, metadata.namespace)}/${encodeURIComponent(metadata.name)}`;
    const headers = { 'content-type': 'application/merge-patch+json' };
    return await kube.call<T>('PATCH', path, { body: applyPatch(manifest, stored), headers, query });
  } catch (error) {
    if (!(error instanceof KubeError) || error.status === 404) throw error;
    throw new UserError(`The API server would refuse ${kind} ${metadata.name}: ${error.message}`, { cause: error });
  }
}

/** The API server refuses a dry run in a namespace that doesn't exist yet, so `default` is used in its place. */
async function dryCreate<T extends KubeObject>(kube: KubeClient, manifest: T): Promise<T> {
  const { apiVersion, kind, metadata } = manifest;
  const createIn = async (namespace?: string): Promise<T> => {
    const body = { ...manifest, metadata: { ...metadata, namespace } };
    const made = await kube.call<T>('POST', collectionPath(resource(apiVersion, kind), namespace), { body, query });
    return { ...made, metadata: { ...made.metadata, namespace: metadata.namespace } };
  };
  try {
    return await createIn(metadata.namespace);
  } catch (error) {
    if (!(error instanceof KubeError && error.status === 404 && error.message.startsWith('namespaces '))) throw error;
  }
  return createIn('default').catch((error: unknown) => {
    // The API server checks for an existing object only after admission, so the manifest was admitted.
    if (hasReason(error, 'AlreadyExists')) return manifest;
    throw error;
  });
}
