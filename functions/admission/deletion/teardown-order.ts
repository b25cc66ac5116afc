import { z } from 'zod';
import type { Machine } from '../../../lib/api/cluster-api.ts';
import { FINALIZER, LABEL, SECRET_PURPOSES, secretName } from '../../../lib/api/names.ts';
import { UserError } from '../../../lib/process/errors.ts';
import { isDeleting } from '../../../lib/kube/objects.ts';
import type { ClusterObjects, Lookup } from '../review/lookup.ts';
import { validationResponse, type AdmissionResponse } from '../review/admission-review.ts';

/**
 * Deleting a Cluster in the foreground, or deleting its namespace, deletes its Machines, infrastructure machines and
 * Secrets all at once. Providers then destroy a machine regardless of the hooks on its Machine. So the webhook refuses
 * each such request until it is that object's turn. Kubernetes retries, and meanwhile the ordinary teardown goes on.
 */

// Only the object's name and labels are parsed, because it may be a Secret.
const Review = z.object({
  request: z.object({
    uid: z.string().min(1).max(128),
    kind: z.object({ kind: z.string().max(253) }),
    namespace: z.string().min(1).max(63),
    oldObject: z.object({
      metadata: z.object({ name: z.string().max(253), labels: z.record(z.string(), z.string().max(63)).default({}) }),
    }),
  }),
});
export type CascadingDeletion = z.infer<typeof Review>['request'];

export function parseCascadingDeletion(body: unknown): CascadingDeletion {
  const parsed = Review.safeParse(body);
  if (!parsed.success) throw new UserError('This is not an AdmissionReview of a deletion in a namespace.');
  return parsed.data.request;
}

export async function keepTeardownOrder(request: CascadingDeletion, lookup: Lookup): Promise<AdmissionResponse> {
  const { name, labels } = request.oldObject.metadata;
  const cluster = labels[LABEL.clusterName];
  const related = cluster === undefined ? undefined : await lookup.clusterObjects(cluster);
  const first = related ? machinesToDeleteFirst(request, related) : [];
  const advice = `can't be deleted before the Machine ${first[0]?.metadata.name}. Quorate deletes worker nodes, then API servers, then etcd.`;
  return validationResponse(first.length === 0 ? [] : [{ field: 'metadata.name', value: name, advice }]);
}

function machinesToDeleteFirst(
  { kind, oldObject }: CascadingDeletion,
  { namespace, cluster, controlPlanes, machines }: ClusterObjects,
): Machine[] {
  if (!cluster || ![namespace, cluster].some((object) => object && isDeleting(object))) return [];
  const { name, labels } = oldObject.metadata;
  const labelled = (label: string): Machine[] => machines.filter(({ metadata }) => label in (metadata.labels ?? {}));
  const [members, servers] = [labelled(LABEL.etcdCluster), labelled(LABEL.controlPlane)];
  const workers = machines.filter((machine) => !members.includes(machine) && !servers.includes(machine));
  if (kind.kind === 'Secret')
    return SECRET_PURPOSES.some((purpose) => secretName(cluster.metadata.name, purpose) === name) ? workers : [];
  // A KubeadmControlPlane deletes its Machines only after etcd's are gone, so etcd must not wait for them.
  const isQuorateManaged = (plane: string | undefined): boolean =>
    controlPlanes.some(({ metadata }) => metadata.name === plane && metadata.finalizers?.includes(FINALIZER));
  if (LABEL.etcdCluster in labels)
    return [
      ...workers,
      ...servers.filter(({ metadata }) => isQuorateManaged(metadata.labels?.[LABEL.controlPlaneName])),
    ];
  return isQuorateManaged(labels[LABEL.controlPlaneName]) ? workers : [];
}
