import { CLUSTERS, type Cluster } from '../../lib/api/cluster-api.ts';
import { LABEL, SECRET_PURPOSES, secretName, type SecretPurpose } from '../../lib/api/names.ts';
import type { ClusterKey } from '../../lib/api/cluster-key.ts';
import type { KubeApi } from '../../lib/kube/api.ts';
import type { Vault } from './secrets.ts';
import type { World } from './world.ts';

/** `demo-managed-etcd` is the name of a Secret of the Cluster `demo`, and of one of the Cluster `demo-managed`. */
function otherClusterDeriving(cluster: string, purpose: SecretPurpose): string | undefined {
  const name = secretName(cluster, purpose);
  const other = SECRET_PURPOSES.find((each) => each !== purpose && name.endsWith(`-${each}`));
  return other && name.slice(0, -other.length - 1);
}

/** Leaves out the Secrets that have one of this cluster's names and are another's, so that no step can use or change them. */
export async function withoutNeighbours(
  kube: KubeApi,
  key: ClusterKey,
  cluster: Cluster | undefined,
  read: Vault,
): Promise<{ vault: Vault; takenSecrets: World['takenSecrets'] }> {
  const isOlder = async (name: string): Promise<boolean> => {
    const since = (await kube.getMetadata(CLUSTERS, { ...key, name }))?.creationTimestamp;
    return since !== undefined && since <= (cluster?.metadata.creationTimestamp ?? since);
  };
  const vault = { ...read };
  const takenSecrets: World['takenSecrets'] = {};
  for (const purpose of SECRET_PURPOSES) {
    const label = read[purpose]?.metadata.labels?.[LABEL.clusterName];
    const other = read[purpose] && label !== key.name ? otherClusterDeriving(key.name, purpose) : undefined;
    if (other === undefined || (label !== other && !(await isOlder(other)))) continue;
    takenSecrets[purpose] = other;
    vault[purpose] = undefined;
  }
  return { vault, takenSecrets };
}
