import { CLUSTERS, type Cluster } from '../../lib/api/cluster-api.ts';
import type { ConfigMap, KubeObject } from '../../lib/kube/objects.ts';
import type { Read } from '../../lib/kube/reads.ts';
import { ADDONS, type PodOwner } from './addons.ts';
import { CLUSTER_INFO } from './cluster-info.ts';
import { decisivePartsOf } from './cluster.ts';

/** Some objects often change in ways that no decision uses. For a read of those, this gives the parts that count. */
export function decisivePartsFor(read: Read): ((object: KubeObject) => unknown) | undefined {
  if (read.verb !== 'get') return undefined;
  const { kind } = read.resource;
  if (read.workload === undefined)
    return kind === CLUSTERS.kind ? (each) => decisivePartsOf(each as Cluster) : undefined;
  if (Object.values(ADDONS).some((addon) => addon.kind === kind)) return (addon) => (addon as PodOwner).spec;
  // It also holds a signature for each bootstrap token.
  return read.name.name === CLUSTER_INFO.name ? (info) => (info as ConfigMap).data?.['kubeconfig'] : undefined;
}
