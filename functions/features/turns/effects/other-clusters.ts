import { CLUSTERS } from '../../../../lib/api/cluster-api.ts';
import { formatKey, type ClusterKey } from '../../../../lib/api/cluster-key.ts';
import { CONTROL_PLANES } from '../../../../lib/api/control-plane.ts';
import { ETCD_CLUSTERS } from '../../../../lib/api/etcd-cluster.ts';
import { recordName } from '../../../../lib/api/names.ts';
import { readRecord } from '../../../../lib/api/record.ts';
import { groupOf, rankOf, selects, type Entry, type RolloutPolicy } from '../../../../lib/api/rollout-policy.ts';
import { isForbidden, listVisible, type KubeApi } from '../../../../lib/kube/api.ts';
import { isDeleting } from '../../../../lib/kube/objects.ts';
import { CONFIG_MAPS } from '../../../../lib/kube/resources.ts';
import { clusterNameOf, managedControlPlane, type MachineOwner } from '../../../model/world.ts';
import { findOwners } from '../../../observe/owners.ts';

/** Live reads of the other clusters under a RolloutPolicy. */

/** Status that was wiped, or that is older than the spec, may hide a rollout. */
const mayBeDue = ({ metadata, status }: MachineOwner): boolean =>
  status?.rollout !== undefined || status?.observedGeneration !== metadata.generation;

/** A cluster of the earliest group before `rank` that has a rollout left to do. */
export async function findEarlierCluster(
  kube: KubeApi,
  own: ClusterKey,
  { policy, rank }: { policy: RolloutPolicy; rank: number },
): Promise<Entry | undefined> {
  const clusters = await listVisible(kube, CLUSTERS, own, {
    labelSelector: policy.spec.order?.label,
    metadataOnly: true,
  });
  const earlier = clusters
    .filter((cluster) => selects(policy, cluster.metadata.labels) && !isDeleting(cluster))
    .map(({ metadata: { namespace = '', name, labels } }): Entry => {
      return { cluster: formatKey({ namespace, name }), state: 'Due', group: groupOf(policy, labels) };
    })
    .filter(({ group }) => rankOf(policy, group) < rank);
  if (earlier.length === 0) return undefined;
  const owners = await Promise.all([listVisible(kube, CONTROL_PLANES, own), listVisible(kube, ETCD_CLUSTERS, own)]);
  const keyOf = (owner: MachineOwner): string =>
    formatKey({
      namespace: owner.metadata.namespace ?? '',
      name: owner.kind === 'EtcdCluster' ? owner.spec.clusterName : clusterNameOf(owner),
    });
  const due = new Set(owners.flat().filter(mayBeDue).map(keyOf));
  return earlier
    .filter(({ cluster }) => due.has(cluster))
    .sort((a, b) => rankOf(policy, a.group) - rankOf(policy, b.group))[0];
}

/** The entry as it should be now, if it should still be there. One that these workers may not read is another installation's. */
export async function checkEntry(kube: KubeApi, policy: RolloutPolicy, entry: Entry): Promise<Entry | undefined> {
  const [namespace = '', name = ''] = entry.cluster.split('/');
  const key = { namespace, name };
  try {
    const cluster = namespace && name ? await kube.get(CLUSTERS, key) : undefined;
    if (!cluster || isDeleting(cluster) || !selects(policy, cluster.metadata.labels)) return undefined;
    const [found, stored] = await Promise.all([
      findOwners(kube, key, cluster),
      kube.get(CONFIG_MAPS, { namespace, name: recordName(name) }),
    ]);
    const owners = [managedControlPlane(found), found.etcdCluster].filter((owner) => owner !== undefined);
    const takenAt = readRecord(stored).record.rollout?.takenAt;
    const hasPlace = owners.length > 0 && takenAt !== undefined && takenAt === entry.takenAt;
    const stays = hasPlace || (entry.state !== 'Rolling' && owners.some(mayBeDue));
    return stays ? { ...entry, group: groupOf(policy, cluster.metadata.labels) } : undefined;
  } catch (error) {
    if (isForbidden(error)) return entry;
    throw error;
  }
}
