import type { Cluster } from '../../lib/api/cluster-api.ts';
import { findCondition } from '../../lib/kube/objects.ts';

/**
 * All of a Cluster that a decision may depend on. The rest of its status sums up the Machines and the control plane, and
 * so changes after nearly every step. `generation` stands for the spec.
 */
export function decisivePartsOf(cluster: Cluster): unknown {
  const { uid, generation, deletionTimestamp, labels, annotations, finalizers, ownerReferences } = cluster.metadata;
  const { initialization, failureDomains } = cluster.status ?? {};
  const teardown = findCondition(cluster, 'Deleting');
  return [
    [uid, generation, deletionTimestamp, labels, annotations, finalizers, ownerReferences],
    [initialization, failureDomains, teardown?.status === 'True' && teardown.reason],
  ];
}
