import type { Machine } from '../../../lib/api/cluster-api.ts';
import { ETCD_CLUSTERS } from '../../../lib/api/etcd-cluster.ts';
import { isKubeadm } from '../../../lib/api/kubeadm-control-plane.ts';
import { ANNOTATION, LABEL } from '../../../lib/api/names.ts';
import { hasAnnotation, type KubeObject } from '../../../lib/kube/objects.ts';

/** The Machines that a write bears on. */
export interface AffectedMachines {
  own: Machine[];
  /** For an EtcdCluster, the API servers that were given its endpoints. */
  clients: Machine[];
}

export function affectedMachines({ kind, metadata: { name } }: KubeObject, machines: Machine[]): AffectedMachines {
  const labelled = (label: string): Machine[] => machines.filter(({ metadata }) => metadata.labels?.[label] === name);
  const ofKubeadm = ({ metadata }: Machine): boolean => metadata.ownerReferences?.some(isKubeadm) ?? false;
  // It may shorten its name in the label.
  const isOwner = (owner: { kind: string; name: string }): boolean => owner.kind === kind && owner.name === name;
  if (isKubeadm({ kind }))
    return { own: machines.filter(({ metadata }) => metadata.ownerReferences?.some(isOwner)), clients: [] };
  if (kind !== ETCD_CLUSTERS.kind) return { own: labelled(LABEL.controlPlaneName), clients: [] };
  const own = labelled(LABEL.etcdCluster);
  const clients = machines.filter((machine) => hasAnnotation(machine, ANNOTATION.etcdEndpoints) || ofKubeadm(machine));
  return { own, clients: own.length > 0 ? clients : [] };
}

/** Many providers give an ID before the boot, so only a Node proves one. A Machine that was just moved has no status. */
export function hasBooted({ spec, status }: Machine): boolean {
  return status?.nodeRef !== undefined || (spec.providerID !== undefined && status?.phase === undefined);
}
