import { CLUSTERS, type Cluster } from '../../lib/api/cluster-api.ts';
import { LABEL, SECRET_PURPOSES, secretName, type SecretPurpose } from '../../lib/api/names.ts';
import type { ClusterKey } from '../../lib/api/cluster-key.ts';
import type { KubeApi } from '../../lib/kube/api.ts';
import type { ClusterSecrets } from './secrets.ts';
import type { World } from '../model/world.ts';

/** `demo-managed-etcd` could be a Secret of the Cluster `demo`, or one of the Cluster `demo-managed`. */
function otherClusterDeriving(cluster: string, purpose: SecretPurpose): string | undefined {
  const name = secretName(cluster, purpose);
  const other = SECRET_PURPOSES.find((each) => each !== purpose && name.endsWith(`-${each}`));
  return other && name.slice(0, -other.length - 1);
}

/** Leaves out Secrets that have a name that this cluster needs but belong to another, so that no step can use or change them. */
export async function withoutOthersSecrets(
  kube: KubeApi,
  key: ClusterKey,
  cluster: Cluster | undefined,
  read: ClusterSecrets,
): Promise<{ secrets: ClusterSecrets; takenSecrets: World['takenSecrets'] }> {
  const isOlder = async (name: string): Promise<boolean> => {
    const since = (await kube.getMetadata(CLUSTERS, { ...key, name }))?.creationTimestamp;
    return since !== undefined && since <= (cluster?.metadata.creationTimestamp ?? since);
  };
  const secrets = { ...read };
  const takenSecrets: World['takenSecrets'] = {};
  for (const purpose of SECRET_PURPOSES) {
    const label = read[purpose]?.metadata.labels?.[LABEL.clusterName];
    const other = read[purpose] && label !== key.name ? otherClusterDeriving(key.name, purpose) : undefined;
    if (other === undefined || (label !== other && !(await isOlder(other)))) continue;
    takenSecrets[purpose] = other;
    secrets[purpose] = undefined;
  }
  return { secrets, takenSecrets };
}
