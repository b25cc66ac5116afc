import type { Machine } from '../../../lib/api/cluster-api.ts';
import { ETCD_CLUSTERS } from '../../../lib/api/etcd-cluster.ts';
import { isKubeadm } from '../../../lib/api/kubeadm-control-plane.ts';
import { ANNOTATION, LABEL } from '../../../lib/api/names.ts';
import { hasAnnotation, type KubeObject } from '../../../lib/kube/objects.ts';

/** The Machines that a write may replace. */
export interface AffectedMachines {
  own: Machine[];
  /** For an EtcdCluster, the control-plane Machines that were given its endpoints. */
  clients: Machine[];
}

export function affectedMachines({ kind, metadata: { name } }: KubeObject, machines: Machine[]): AffectedMachines {
  const labelled = (label: string): Machine[] => machines.filter(({ metadata }) => metadata.labels?.[label] === name);
  const ofKubeadm = ({ metadata }: Machine): boolean => metadata.ownerReferences?.some(isKubeadm) ?? false;
  // A KubeadmControlPlane may shorten its name in the label, so its Machines are found by their owner.
  const isOwner = (owner: { kind: string; name: string }): boolean => owner.kind === kind && owner.name === name;
  if (isKubeadm({ kind }))
    return { own: machines.filter(({ metadata }) => metadata.ownerReferences?.some(isOwner)), clients: [] };
  if (kind !== ETCD_CLUSTERS.kind) return { own: labelled(LABEL.controlPlaneName), clients: [] };
  const own = labelled(LABEL.etcdCluster);
  const clients = machines.filter((machine) => hasAnnotation(machine, ANNOTATION.etcdEndpoints) || ofKubeadm(machine));
  return { own, clients: own.length > 0 ? clients : [] };
}

/**
 * Many providers set `providerID` before the machine boots, so only a Node proves that it has. The exception is a
 * Machine that was just moved, which has no status yet.
 */
export function hasBooted({ spec, status }: Machine): boolean {
  return status?.nodeRef !== undefined || (spec.providerID !== undefined && status?.phase === undefined);
}
