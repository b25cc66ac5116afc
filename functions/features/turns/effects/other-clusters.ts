import { CLUSTERS } from '../../../../lib/api/cluster-api.ts';
import { formatKey, parseKey, type ClusterKey } from '../../../../lib/api/cluster-key.ts';
import { CONTROL_PLANES } from '../../../../lib/api/control-plane.ts';
import { ETCD_CLUSTERS } from '../../../../lib/api/etcd-cluster.ts';
import { recordName } from '../../../../lib/api/names.ts';
import { readRecord, type ClusterRecord } from '../../../../lib/api/record.ts';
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
  const keys = new Set(earlier.map(({ cluster }) => cluster));
  const due = await clustersWhere(kube, own, (owner) => mayBeDue(owner) && keys.has(keyOf(owner)));
  return earlier
    .filter(({ cluster }) => due.has(cluster))
    .sort((a, b) => rankOf(policy, a.group) - rankOf(policy, b.group))[0];
}

/** Entries for the policy's clusters whose records say that they have places. Status tells which records are worth reading. */
export async function findClustersWithPlaces(kube: KubeApi, own: ClusterKey, policy: RolloutPolicy): Promise<Entry[]> {
  const mayHavePlace = ({ status }: MachineOwner): boolean =>
    status?.rollout?.placeTakenAt !== undefined || status?.observedGeneration === undefined;
  const entries: Entry[] = [];
  for (const cluster of await clustersWhere(kube, own, mayHavePlace)) {
    const { takenAt, failed } = (await readRolloutRecord(kube, parseKey(cluster))) ?? {};
    if (takenAt === undefined) continue;
    const entry = await checkEntry(kube, policy, { cluster, state: failed ? 'Failed' : 'Rolling', takenAt });
    if (entry) entries.push(entry);
  }
  return entries;
}

const keyOf = (owner: MachineOwner): string =>
  formatKey({
    namespace: owner.metadata.namespace ?? '',
    name: owner.kind === 'EtcdCluster' ? owner.spec.clusterName : clusterNameOf(owner),
  });

/** The clusters that have such a ControlPlane or EtcdCluster. */
async function clustersWhere(
  kube: KubeApi,
  own: ClusterKey,
  matches: (owner: MachineOwner) => boolean,
): Promise<Set<string>> {
  const selection = { keep: (object: object) => matches(object as MachineOwner) };
  const owners = await Promise.all([
    listVisible(kube, CONTROL_PLANES, own, selection),
    listVisible(kube, ETCD_CLUSTERS, own, selection),
  ]);
  return new Set(owners.flat().filter(matches).map(keyOf));
}

async function readRolloutRecord(kube: KubeApi, { namespace, name }: ClusterKey): Promise<ClusterRecord['rollout']> {
  return readRecord(await kube.get(CONFIG_MAPS, { namespace, name: recordName(name) })).record.rollout;
}

/** The entry as it should be now, if it should still be there. One that these workers may not read is another installation's. */
export async function checkEntry(kube: KubeApi, policy: RolloutPolicy, entry: Entry): Promise<Entry | undefined> {
  const [namespace = '', name = ''] = entry.cluster.split('/');
  const key = { namespace, name };
  try {
    const cluster = namespace && name ? await kube.get(CLUSTERS, key) : undefined;
    if (!cluster || isDeleting(cluster) || !selects(policy, cluster.metadata.labels)) return undefined;
    const [found, noted] = await Promise.all([findOwners(kube, key, cluster), readRolloutRecord(kube, key)]);
    const owners = [managedControlPlane(found), found.etcdCluster].filter((owner) => owner !== undefined);
    const takenAt = noted?.takenAt;
    const hasPlace = owners.length > 0 && takenAt !== undefined && takenAt === entry.takenAt;
    const stays = hasPlace || ((entry.state === 'Due' || entry.state === 'Failed') && owners.some(mayBeDue));
    return stays ? { ...entry, group: groupOf(policy, cluster.metadata.labels) } : undefined;
  } catch (error) {
    if (isForbidden(error)) return entry;
    throw error;
  }
}
