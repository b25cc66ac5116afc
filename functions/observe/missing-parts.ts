import { KUBEADM_CONFIGS, type Machine } from '../../lib/api/cluster-api.ts';
import type { KubeApi } from '../../lib/kube/api.ts';
import { resolveKind } from '../../lib/kube/contract.ts';
import { isDeleting, type KubeObject } from '../../lib/kube/objects.ts';
import { SECRETS, type Resource } from '../../lib/kube/resources.ts';

/** The objects that these Machines refer to and that don't exist, as `Kind name`. */
export async function missingParts(kube: KubeApi, machines: Machine[]): Promise<string[]> {
  const lists = machines.filter((machine) => !isDeleting(machine)).map((machine) => missingPartsOf(kube, machine));
  return (await Promise.all(lists)).flat();
}

async function missingPartsOf(kube: KubeApi, { metadata: { namespace }, spec }: Machine): Promise<string[]> {
  const { apiGroup, kind, name } = spec.infrastructureRef;
  const { configRef, dataSecretName = '' } = spec.bootstrap;
  const unlessThere = async (resource: Resource<KubeObject>, part: string): Promise<string[]> =>
    (await kube.getMetadata(resource, { namespace, name: part })) ? [] : [`${resource.kind} ${part}`];
  const infrastructure = await resolveKind(kube, apiGroup, kind);
  return [
    ...(infrastructure ? await unlessThere(infrastructure, name) : [`${kind} ${name}`]),
    ...(configRef?.kind === KUBEADM_CONFIGS.kind ? await unlessThere(KUBEADM_CONFIGS, configRef.name) : []),
    ...(configRef ? [] : await unlessThere(SECRETS, dataSecretName)),
  ];
}
