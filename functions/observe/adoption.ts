import { KUBEADM_CONFIGS, type Machine } from '../../lib/api/cluster-api.ts';
import { ANNOTATION } from '../../lib/api/names.ts';
import type { KubeApi } from '../../lib/kube/api.ts';
import { resolveKind } from '../../lib/kube/contract.ts';
import { matchesKubeadmConfig } from '../kubeadm/match.ts';
import type { MachineFacts, MachineOwner } from '../model/world.ts';
import { configuredEndpoints } from './kubeadm-machines.ts';

/** Whether a Machine that something else created is what the spec would create. */
export async function compareWithSpec(
  kube: KubeApi,
  machine: Machine,
  owner: MachineOwner,
): Promise<Pick<MachineFacts, 'adoption' | 'etcdEndpoints'>> {
  const sameTemplate = await isClonedFrom(kube, machine, owner);
  if (owner.kind === 'EtcdCluster') return { adoption: { matches: sameTemplate } };
  const { namespace } = machine.metadata;
  const name = machine.spec.bootstrap.configRef?.name;
  const config = name === undefined ? undefined : await kube.get(KUBEADM_CONFIGS, { namespace, name });
  const matches =
    sameTemplate && config !== undefined && matchesKubeadmConfig(owner.spec, machine.spec.version, config.spec);
  const stacked = config && config.spec?.clusterConfiguration?.etcd?.external === undefined;
  return { adoption: { matches, stacked }, etcdEndpoints: await configuredEndpoints(kube, machine) };
}

/** An infrastructure machine that names no template counts as matching, as it does for a KubeadmControlPlane. */
async function isClonedFrom(kube: KubeApi, { metadata, spec }: Machine, owner: MachineOwner): Promise<boolean> {
  const { apiGroup, kind, name } = spec.infrastructureRef;
  const resource = await resolveKind(kube, apiGroup, kind);
  const { annotations = {} } = (resource && (await kube.getMetadata(resource, { ...metadata, name }))) ?? {};
  const template = owner.spec.machineTemplate.spec.infrastructureRef;
  return (
    template.kind === `${kind}Template` && (annotations[ANNOTATION.clonedFromName] ?? template.name) === template.name
  );
}
