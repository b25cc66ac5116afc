import { ANNOTATION } from '../../lib/api/names.ts';
import { KubeError, type KubeApi } from '../../lib/kube/api.ts';
import { resolveKind } from '../../lib/kube/contract.ts';
import { explain, UserError } from '../../lib/process/errors.ts';
import { asMachineOwner, earlierOwner } from '../model/versions.ts';
import { withStoredSettings } from '../model/working-spec.ts';
import type { MachineOwner, MachineTemplate, WorkingSpec, World } from '../model/world.ts';
import { resolveSecrets } from './host-secrets.ts';

/** A template that can't be read is a problem to report, and must not stop status, repairs or a deletion. */
export function observeTemplate(kube: KubeApi, owner: MachineOwner): Promise<MachineTemplate> {
  return readTemplate(kube, owner).catch((error: unknown): MachineTemplate => {
    if (!(error instanceof KubeError)) throw error;
    const message = `What a new machine is made from can't be read: ${explain(error)}`;
    return { problem: { reason: 'TemplateNotFound', message } };
  });
}

/** The last spec that worked, if it differs from the present one and if its template and Secrets still exist. */
export async function observeWorkingSpec(
  kube: KubeApi,
  owner: MachineOwner | undefined,
): Promise<WorkingSpec | undefined> {
  const earlier = owner && withStoredSettings(owner, ANNOTATION.workingSpec);
  if (!earlier) return undefined;
  const template = await observeTemplate(kube, earlier);
  return template.problem ? undefined : { owner: earlier, template };
}

/** One whose template is gone is kept too, because the newer versions must not be used in its place. */
export async function observeEarlierSpecs(
  kube: KubeApi,
  known: Pick<World, 'record' | 'controlPlane' | 'etcdCluster'>,
): Promise<World['earlierSpecs']> {
  const specs: World['earlierSpecs'] = {};
  for (const scope of ['etcd', 'controlPlane'] as const) {
    const owner = earlierOwner(known, scope);
    if (owner) specs[scope] = { owner, template: await observeTemplate(kube, asMachineOwner(owner)) };
  }
  return specs;
}

async function readTemplate(kube: KubeApi, owner: MachineOwner): Promise<MachineTemplate> {
  const { namespace = '' } = owner.metadata;
  const { apiGroup, kind, name } = owner.spec.machineTemplate.spec.infrastructureRef;
  const missing = (what: string): MachineTemplate => ({
    problem: {
      reason: 'TemplateNotFound',
      message: `${what}, or correct spec.machineTemplate.spec.infrastructureRef.`,
    },
  });
  const resource = await resolveKind(kube, apiGroup, kind);
  if (!resource) return missing(`No Cluster API provider serves ${kind} in ${apiGroup}. Install one`);
  const infrastructure = await kube.get(resource, { namespace, name });
  if (!infrastructure) return missing(`${kind} "${name}" does not exist in namespace ${namespace}. Create it`);
  try {
    const host = owner.kind === 'EtcdCluster' ? owner.spec.bootstrap : owner.spec.kubeadmConfigSpec;
    // The result is not used, so any version will do for the files that are templates.
    await resolveSecrets(kube, namespace, host ?? {}, owner.spec.version);
  } catch (error) {
    if (error instanceof UserError) return { problem: { reason: 'SecretNotFound', message: error.message } };
    throw error;
  }
  return { infrastructure };
}
