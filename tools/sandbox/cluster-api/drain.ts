import { explain } from '../../../lib/process/errors.ts';
import { hasReason } from '../../../lib/kube/api.ts';
import type { KubeClient } from '../../../lib/kube/client.ts';
import { findCondition, isDeleting, type Pod } from '../../../lib/kube/objects.ts';
import { collectionPath, NODES, PODS } from '../../../lib/kube/resources.ts';

/**
 * Cordons the Node and evicts its Pods. Returns what blocks the drain, or nothing once it is done. Only a real
 * kubelet that is ready would confirm the end of a grace period, so Pods on any other Node get none.
 */
export async function drainNode(
  workload: KubeClient,
  name: string,
  realMachines: boolean,
): Promise<string | undefined> {
  const node = await workload.get(NODES, { name });
  if (!node) return undefined;
  if (!node.spec?.unschedulable) await workload.patch(NODES, { name }, { spec: { unschedulable: true } });
  const remaining = async (): Promise<Pod[]> =>
    (await workload.list(PODS, { fieldSelector: `spec.nodeName=${name}` })).filter(mustLeave);
  const pods = await remaining();
  if (pods.length === 0) return undefined;
  const graceful = realMachines && findCondition(node, 'Ready')?.status === 'True';
  const due = pods.filter((pod) => !graceful || !isDeleting(pod));
  const refusals = await Promise.all(due.map((pod) => evict(workload, pod, graceful)));
  const left = (await remaining()).map(({ metadata }) => `${metadata.namespace}/${metadata.name}`);
  if (left.length === 0) return undefined;
  return [`Pods not yet gone: ${left.join(', ')}`, ...new Set(refusals.filter(Boolean))].join('. ');
}

function mustLeave({ metadata: { annotations = {}, labels = {}, ownerReferences = [] } }: Pod): boolean {
  return (
    !('kubernetes.io/config.mirror' in annotations) &&
    labels['cluster.x-k8s.io/drain'] !== 'skip' &&
    !ownerReferences.some(({ kind, controller }) => controller && kind === 'DaemonSet')
  );
}

async function evict(workload: KubeClient, { metadata }: Pod, graceful: boolean): Promise<string | undefined> {
  const { name, namespace } = metadata;
  const deleteOptions = graceful ? {} : { gracePeriodSeconds: 0 };
  const body = { apiVersion: 'policy/v1', kind: 'Eviction', metadata: { name, namespace }, deleteOptions };
  try {
    await workload.call('POST', `${collectionPath(PODS, namespace)}/${name}/eviction`, { body });
    return undefined;
  } catch (error) {
    return hasReason(error, 'NotFound') ? undefined : explain(error);
  }
}
