import { clusterNameOf, controlPlaneNamedBy, managedControlPlane } from '../../../functions/model/world.ts';
import { CLUSTERS, type Cluster } from '../../../lib/api/cluster-api.ts';
import { formatKey, type ClusterKey } from '../../../lib/api/cluster-key.ts';
import { CONTROL_PLANES } from '../../../lib/api/control-plane.ts';
import { ETCD_CLUSTERS, type EtcdCluster } from '../../../lib/api/etcd-cluster.ts';
import { ETCD_MAINTENANCES, isMaintenance } from '../../../lib/api/etcd-maintenance.ts';
import type { InfrastructureRef } from '../../../lib/api/fields.ts';
import { isKubeadm, KUBEADM_CONTROL_PLANES } from '../../../lib/api/kubeadm-control-plane.ts';
import { hasReason, KubeError } from '../../../lib/kube/api.ts';
import type { KubeClient } from '../../../lib/kube/client.ts';
import type { KubeObject } from '../../../lib/kube/objects.ts';
import { resource } from '../../../lib/kube/resources.ts';
import { UserError } from '../../../lib/process/errors.ts';
import { isOldVersion } from '../../../tools/plan/old-version.ts';
import { afterChange } from '../../../tools/plan/limits.ts';
import type { Live } from '../../../tools/plan/live.ts';
import { isControlPlane, type Written } from '../../../tools/plan/load.ts';

/** Finds the objects in a file that affect a plan, and the cluster that each belongs to. */

const PLANNED = [CLUSTERS, ETCD_CLUSTERS, ETCD_MAINTENANCES, CONTROL_PLANES, KUBEADM_CONTROL_PLANES];
const groupOf = ({ apiVersion }: { apiVersion: string }): string | undefined => apiVersion.split('/').at(-2);

export function isPlanned(object: KubeObject): object is Written {
  const known = PLANNED.find((each) => each.kind === object.kind && groupOf(each) === groupOf(object));
  if (!known) return false;
  const { kind, apiVersion, metadata } = object;
  if (typeof metadata.name !== 'string' || metadata.name === '')
    throw new UserError(`An object of kind ${kind} has no metadata.name.`);
  if (apiVersion === known.apiVersion || isOldVersion(object)) return true;
  throw new UserError(`${kind} ${metadata.name} is written in ${apiVersion}, and a plan needs ${known.apiVersion}.`);
}

/** Groups the objects by their cluster's `namespace/name`. */
export async function groupByCluster(kube: KubeClient, objects: Written[]): Promise<Map<string, Written[]>> {
  const clusters = objects.filter(({ kind }) => kind === CLUSTERS.kind) as Cluster[];
  for (const namespace of new Set(objects.filter(isControlPlane).map(({ metadata }) => metadata.namespace)))
    clusters.push(...(await kube.list(CLUSTERS, { namespace })));
  return Map.groupBy(objects, (object) => formatKey(keyFor(object, clusters)));
}

function keyFor(object: Written, clusters: Cluster[]): ClusterKey {
  const { namespace = '', name } = object.metadata;
  if (isMaintenance(object)) return { namespace, name: object.spec.clusterName };
  if (object.kind === ETCD_CLUSTERS.kind) return { namespace, name: (object as EtcdCluster).spec.clusterName };
  if (!isControlPlane(object)) return { namespace, name };
  const kind = isKubeadm(object) ? KUBEADM_CONTROL_PLANES : CONTROL_PLANES;
  const owner = clusters.find(
    (cluster) => cluster.metadata.namespace === namespace && controlPlaneNamedBy(cluster, kind) === name,
  );
  return { namespace, name: owner?.metadata.name ?? clusterNameOf(object) };
}

/** Gives the machine templates that the specs refer to, if they exist or are in the file. */
export async function findTemplates(
  kube: KubeClient,
  live: Live,
  objects: Written[],
  manifests: KubeObject[],
): Promise<KubeObject[]> {
  const { namespace } = live.key;
  const { controlPlane, etcdCluster } = afterChange(live, { objects, templates: [] });
  const specs = [
    controlPlane?.spec,
    etcdCluster?.spec,
    managedControlPlane({ controlPlane })?.spec.etcdClusterTemplate?.spec,
  ];
  const found = specs
    .flatMap((spec) => spec?.machineTemplate?.spec?.infrastructureRef ?? [])
    .map(async (reference) => {
      const { kind, name } = reference;
      const isMeant = ({ metadata, ...it }: KubeObject): boolean =>
        it.kind === kind && metadata.name === name && metadata.namespace === namespace;
      return (await readTemplate(kube, namespace, reference)) ?? manifests.find(isMeant) ?? [];
    });
  return (await Promise.all(found)).flat();
}

/** Finds the API version through discovery, which anyone may read. Reading the CRD, as workers do, needs more rights. */
async function readTemplate(
  kube: KubeClient,
  namespace: string,
  { apiGroup, kind, name }: InfrastructureRef,
): Promise<KubeObject | undefined> {
  try {
    const { versions } = await kube.call<{ versions: { groupVersion: string }[] }>('GET', `/apis/${apiGroup}`);
    for (const { groupVersion: apiVersion } of versions) {
      const metadata = await kube.getMetadata(resource(apiVersion, kind), { namespace, name });
      if (metadata) return { apiVersion, kind, metadata };
    }
    return undefined;
  } catch (error) {
    if (hasReason(error, 'NotFound')) return undefined;
    if (!(error instanceof KubeError)) throw error;
    throw new UserError(`Can't tell whether the template ${name} exists: ${error.message}`);
  }
}
