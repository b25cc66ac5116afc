import { KUBEADM_CONFIGS, type Machine } from '../../lib/api/cluster-api.ts';
import type { ControlPlane } from '../../lib/api/control-plane.ts';
import type { EtcdCluster } from '../../lib/api/etcd-cluster.ts';
import { ANNOTATION } from '../../lib/api/names.ts';
import type { KubeApi } from '../../lib/kube/api.ts';
import { resolveKind } from '../../lib/kube/contract.ts';
import { isEtcdCluster } from '../build/machine-metadata.ts';
import { matchesKubeadmConfig } from '../build/kubeadm-match.ts';
import { configuredEndpoints } from './kubeadm-machines.ts';
import { stampedClusterId } from './succession.ts';
import type { MachineFacts, World } from './world.ts';

/** The EtcdCluster names an etcd that runs already, and has not taken it over yet. */
export function isAdopting(world: Pick<World, 'record' | 'etcdCluster'>): boolean {
  const { etcdCluster, record } = world;
  if (!etcdCluster?.spec.adopt || record.etcd.restore) return false;
  return record.etcd.clusterId === undefined && stampedClusterId(world) === undefined;
}

/** For a Machine that something else made: how it compares with the spec. */
export async function appraise(
  kube: KubeApi,
  machine: Machine,
  owner: ControlPlane | EtcdCluster,
): Promise<Pick<MachineFacts, 'candidate' | 'etcdEndpoints'>> {
  const sameTemplate = await isClonedFrom(kube, machine, owner);
  if (isEtcdCluster(owner)) return { candidate: { matches: sameTemplate } };
  const { namespace } = machine.metadata;
  const name = machine.spec.bootstrap.configRef?.name;
  const config = name === undefined ? undefined : await kube.get(KUBEADM_CONFIGS, { namespace, name });
  const matches =
    sameTemplate && config !== undefined && matchesKubeadmConfig(owner.spec, machine.spec.version, config.spec);
  const stacked = config && config.spec?.clusterConfiguration?.etcd?.external === undefined;
  return { candidate: { matches, stacked }, etcdEndpoints: await configuredEndpoints(kube, machine) };
}

/** One that names no template gets the benefit of the doubt, as it does from a KubeadmControlPlane. */
async function isClonedFrom(
  kube: KubeApi,
  { metadata, spec }: Machine,
  owner: ControlPlane | EtcdCluster,
): Promise<boolean> {
  const { apiGroup, kind, name } = spec.infrastructureRef;
  const resource = await resolveKind(kube, apiGroup, kind);
  const { annotations = {} } = (resource && (await kube.getMetadata(resource, { ...metadata, name }))) ?? {};
  const template = owner.spec.machineTemplate.spec.infrastructureRef;
  return (
    template.kind === `${kind}Template` && (annotations[ANNOTATION.clonedFromName] ?? template.name) === template.name
  );
}
