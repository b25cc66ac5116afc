import { z } from 'zod';
import { embeddedEtcdSpec } from '../../functions/model/embedded-etcd.ts';
import { controlPlaneNamedBy, managedControlPlane, type MachineOwner } from '../../functions/model/world.ts';
import { adviceOn } from '../../functions/view/remedies.ts';
import { CLUSTERS, type Cluster } from '../../lib/api/cluster-api.ts';
import type { ClusterKey } from '../../lib/api/cluster-key.ts';
import { CONTROL_PLANES } from '../../lib/api/control-plane.ts';
import { ETCD_CLUSTERS, type EtcdCluster } from '../../lib/api/etcd-cluster.ts';
import type { EtcdMaintenance } from '../../lib/api/etcd-maintenance.ts';
import {
  etcdClusterNameOf,
  isKubeadm,
  KUBEADM_CONTROL_PLANES,
  type AnyControlPlane,
} from '../../lib/api/kubeadm-control-plane.ts';
import { LABEL } from '../../lib/api/names.ts';
import { inheritedWatchFilter } from '../../lib/api/watch-filter.ts';
import { valueAt } from '../../lib/manifests/values.ts';
import { afterChange } from '../plan/limits.ts';
import type { Live } from '../plan/live.ts';
import type { Written } from '../plan/load.ts';
import { readClass, type FromClass } from './cluster-class.ts';
import { failed, unchecked, type Result } from './finding.ts';
import type { Objects, Reference } from './objects.ts';

/** With stable endpoints, the workers can reach the members through the control plane's API. */
export const mayUseApi = ({ controlPlane, etcdCluster }: Setup): boolean =>
  controlPlane !== undefined && etcdCluster?.spec.endpointMode === 'Stable';

/** The objects of one cluster, as they would be once the manifests are applied. */
export interface Setup {
  key: ClusterKey;
  live: Live;
  controlPlane?: AnyControlPlane;
  /** This may be one that Quorate has yet to create from `spec.etcdClusterTemplate`. */
  etcdCluster?: EtcdCluster;
  maintenance?: EtcdMaintenance;
  /** The objects whose machines Quorate creates. */
  pools: { owner: MachineOwner; template: Reference }[];
  /** The Cluster's infrastructure object, or the template for it in a ClusterClass. */
  infrastructure?: Reference;
  /** The objects come from a ClusterClass, whose patches may change them. */
  hasPatches: boolean;
  /** What is wrong with the references between the Cluster, its control plane and its EtcdCluster. */
  problems: Result[];
}

export const remedyFor = (reason: string): string => adviceOn(reason).remedy ?? 'Run `quorate status` for the details.';

export async function readSetup(objects: Objects, live: Live, written: Written[]): Promise<Setup> {
  const { key } = live;
  const { namespace } = key;
  const after = afterChange(live, { objects: written, templates: [] });
  const cluster = after.cluster && withWholeReferences(after.cluster);
  const stated = await controlPlaneOf(objects, cluster, after.controlPlane);
  // A running ControlPlane already has the class's patches, but not what a manifest changes in the topology.
  const isCurrent = stated && (stated !== live.controlPlane || !written.some(({ kind }) => kind === CLUSTERS.kind));
  const fromClass: FromClass = cluster?.spec?.topology && !isCurrent ? await readClass(objects, cluster) : {};
  const controlPlane = fromClass.controlPlane ?? stated;
  const etcdCluster = etcdClusterOf(key, controlPlane, after.etcdCluster);
  const owners = [etcdCluster, managedControlPlane({ controlPlane })].filter((owner) => owner !== undefined);
  const classMachines = fromClass.controlPlane?.spec.machineTemplate.spec.infrastructureRef;
  const pools = owners.map((owner) => {
    const reference = owner.spec.machineTemplate.spec.infrastructureRef;
    // Cluster API copies the class's own machine template into the Cluster's namespace, and no other.
    const isOfClass = reference === classMachines;
    return { owner, template: { ...reference, namespace: (isOfClass && fromClass.templateNamespace) || namespace } };
  });
  const own = cluster?.spec?.infrastructureRef;
  const setup = {
    key,
    live,
    controlPlane,
    etcdCluster,
    maintenance: after.maintenance,
    pools,
    hasPatches: fromClass.hasPatches ?? false,
  };
  return {
    ...setup,
    infrastructure: fromClass.infrastructure ?? (own && { ...own, namespace }),
    problems: fromClass.problem ? [fromClass.problem] : brokenReferences(setup, cluster),
  };
}

const WholeReference = z.object({ apiGroup: z.string(), kind: z.string(), name: z.string() });

/** The API server may not have checked the Cluster, so a reference that is incomplete is left out. */
function withWholeReferences(cluster: Cluster): Cluster {
  const [controlPlaneRef, infrastructureRef] = ['controlPlaneRef', 'infrastructureRef'].map(
    (field) => WholeReference.safeParse(valueAt(cluster.spec, [field])).data,
  );
  return { ...cluster, spec: { ...cluster.spec, controlPlaneRef, infrastructureRef } };
}

/** A new Cluster may name a control plane that exists, and that nothing ties to it yet. */
async function controlPlaneOf(
  objects: Objects,
  cluster: Cluster | undefined,
  known: AnyControlPlane | undefined,
): Promise<AnyControlPlane | undefined> {
  if (known) return known;
  const kind = controlPlaneNamedBy(cluster) ? CONTROL_PLANES : KUBEADM_CONTROL_PLANES;
  const name = controlPlaneNamedBy(cluster, kind);
  return name ? objects.get<AnyControlPlane>(kind, { namespace: cluster?.metadata.namespace, name }) : undefined;
}

function etcdClusterOf(key: ClusterKey, controlPlane?: AnyControlPlane, stated?: EtcdCluster): EtcdCluster | undefined {
  if (!controlPlane) return stated;
  const name = etcdClusterNameOf(controlPlane);
  if (name === undefined) return undefined;
  const spec = isKubeadm(controlPlane) ? undefined : embeddedEtcdSpec(controlPlane.spec, key.name);
  const metadata = { ...key, name, labels: inheritedWatchFilter(controlPlane) };
  if (spec) return { apiVersion: ETCD_CLUSTERS.apiVersion, kind: 'EtcdCluster', metadata, spec };
  return stated?.metadata.name === name ? stated : undefined;
}

function brokenReferences(
  { key, live, controlPlane, etcdCluster, maintenance, pools }: Omit<Setup, 'problems'>,
  cluster: Cluster | undefined,
): Result[] {
  const problems: Result[] = [];
  const report = (reason: string, message: string): void => void problems.push(failed(message, remedyFor(reason)));
  const named = cluster?.spec?.controlPlaneRef;
  if (!cluster) report('ClusterNotFound', `The Cluster "${key.name}" does not exist in namespace ${key.namespace}.`);
  else if (controlPlane && !cluster.spec?.topology && named?.name !== controlPlane.metadata.name)
    report('ClusterNotFound', `The Cluster does not name the ${controlPlane.kind} ${controlPlane.metadata.name}.`);
  else if (!controlPlane && named && controlPlaneNamedBy(cluster))
    problems.push(
      failed(`The ControlPlane "${named.name}" does not exist.`, 'Create it, or correct `spec.controlPlaneRef`.'),
    );
  const etcd = etcdClusterNameOf(controlPlane);
  if (etcd !== undefined && !etcdCluster)
    report('EtcdClusterNotFound', `There is no EtcdCluster "${etcd}" whose clusterName is ${key.name}.`);
  // The status check reports one that workers have seen.
  const unused = live.unusedMaintenances?.filter((each) => pools.length === 0 || !each.maintenance.status) ?? [];
  for (const { why } of cluster ? unused : []) report(why.wait, why.message);
  if (pools.length > 0 || maintenance || problems.length > 0) return problems;
  const remedy = `Give it a ControlPlane, or give its KubeadmControlPlane an EtcdMaintenance, or an EtcdCluster with the label ${LABEL.usesEtcd}.`;
  return [unchecked('Quorate has no part in this cluster.', remedy)];
}
