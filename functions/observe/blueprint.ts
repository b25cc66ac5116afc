import type { ControlPlane } from '../../lib/api/control-plane.ts';
import type { EtcdCluster } from '../../lib/api/etcd-cluster.ts';
import type { HostConfig } from '../../lib/api/host-config.ts';
import { explain, UserError } from '../../lib/process/errors.ts';
import { KubeError, type KubeApi } from '../../lib/kube/api.ts';
import { resolveKind } from '../../lib/kube/contract.ts';
import { resolveSecrets } from '../build/host-secrets.ts';
import { isEtcdCluster } from '../build/machine-metadata.ts';
import { withWorkingSpec } from '../build/working-spec.ts';
import type { Blueprint, WorkingSpec } from './world.ts';

/** That no machine can be made must not stop status, repair or teardown. */
export function observeBlueprint(
  kube: KubeApi,
  owner: ControlPlane | EtcdCluster,
  host: HostConfig = {},
): Promise<Blueprint> {
  return readBlueprint(kube, owner, host).catch((error: unknown): Blueprint => {
    if (!(error instanceof KubeError)) throw error;
    const message = `What a new machine is made from can't be read: ${explain(error)}`;
    return { problem: { reason: 'TemplateNotFound', message } };
  });
}

/** Only while the spec differs from the last that worked, and all that this one needs is still there. */
export async function observeWorkingSpec(
  kube: KubeApi,
  owner: ControlPlane | EtcdCluster | undefined,
): Promise<WorkingSpec | undefined> {
  const earlier = owner && withWorkingSpec(owner);
  if (!earlier) return undefined;
  const blueprint = await observeBlueprint(
    kube,
    earlier,
    isEtcdCluster(earlier) ? earlier.spec.bootstrap : earlier.spec.kubeadmConfigSpec,
  );
  return blueprint.problem ? undefined : { owner: earlier, blueprint };
}

async function readBlueprint(kube: KubeApi, owner: ControlPlane | EtcdCluster, host: HostConfig): Promise<Blueprint> {
  const { namespace = '' } = owner.metadata;
  const { apiGroup, kind, name } = owner.spec.machineTemplate.spec.infrastructureRef;
  const missing = (what: string): Blueprint => ({
    problem: {
      reason: 'TemplateNotFound',
      message: `${what}, or correct spec.machineTemplate.spec.infrastructureRef.`,
    },
  });
  const resource = await resolveKind(kube, apiGroup, kind);
  if (!resource) return missing(`No Cluster API provider serves ${kind} in ${apiGroup}. Install one`);
  const template = await kube.get(resource, { namespace, name });
  if (!template) return missing(`${kind} "${name}" does not exist in namespace ${namespace}. Create it`);
  try {
    await resolveSecrets(kube, namespace, host);
  } catch (error) {
    if (error instanceof UserError) return { problem: { reason: 'SecretNotFound', message: error.message } };
    throw error;
  }
  return { template };
}
