import type { KubeObject } from '../kube/objects.ts';
import type { Resource } from '../kube/resources.ts';
import { CONTROL_PLANES } from './control-plane.ts';
import { ETCD_CLUSTERS } from './etcd-cluster.ts';
import { ETCD_MAINTENANCES } from './etcd-maintenance.ts';
import { KUBEADM_CONTROL_PLANES } from './kubeadm-control-plane.ts';

/** With `--watch-filter`, Quorate manages only the control planes, EtcdClusters and EtcdMaintenances that have its value in this label. */
export const WATCH_FILTER = 'cluster.x-k8s.io/watch-filter';

const FILTERED_KINDS = [CONTROL_PLANES.kind, KUBEADM_CONTROL_PLANES.kind, ETCD_CLUSTERS.kind, ETCD_MAINTENANCES.kind];

/** Narrows a watch. Other kinds, such as Machines and Secrets, count through the cluster that they belong to. */
export function withWatchFilter<T extends { resource: Resource<KubeObject>; labelSelector?: string }>(
  source: T,
  value: string | undefined,
): T {
  if (!value || !FILTERED_KINDS.includes(source.resource.kind)) return source;
  return { ...source, labelSelector: [source.labelSelector ?? [], `${WATCH_FILTER}=${value}`].flat().join() };
}

/** The label for an object that Quorate creates for `owner`, so that controllers with the same filter see it. */
export function inheritedWatchFilter(owner: KubeObject): Record<string, string> {
  const value = owner.metadata.labels?.[WATCH_FILTER];
  return value === undefined ? {} : { [WATCH_FILTER]: value };
}

/** Whether a cluster with these objects is managed. Two installations must never share one, so they have to agree. */
export function passesWatchFilter(owners: KubeObject[], value: string | undefined): boolean {
  if (!value) return true;
  const others = owners.filter(({ metadata }) => metadata.labels?.[WATCH_FILTER] !== value);
  const [other] = others;
  if (!other || others.length === owners.length) return !other;
  throw new Error(
    `the ${other.kind} ${other.metadata.name} lacks the label ${WATCH_FILTER}=${value}, which both the control plane and the EtcdCluster need`,
  );
}
