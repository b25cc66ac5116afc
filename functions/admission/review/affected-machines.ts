import type { Machine } from '../../../lib/api/cluster-api.ts';
import { isKubeadm } from '../../../lib/api/kubeadm-control-plane.ts';
import { ANNOTATION, LABEL } from '../../../lib/api/names.ts';
import { hasAnnotation } from '../../../lib/kube/objects.ts';
import type { MachineOwner, Owner } from '../../model/world.ts';

/** The Machines that a write may replace. */
export interface AffectedMachines {
  own: Machine[];
  /** For an EtcdCluster, the control-plane Machines that were given its endpoints. */
  clients: Machine[];
}

export function machinesOf({ kind, metadata: { name } }: Owner, machines: Machine[]): Machine[] {
  const isOwn = ({ metadata: { labels, ownerReferences = [] } }: Machine): boolean => {
    switch (kind) {
      case 'EtcdCluster':
        return labels?.[LABEL.etcdCluster] === name;
      case 'ControlPlane':
        return labels?.[LABEL.controlPlaneName] === name;
      // It may shorten its name in the label.
      case 'KubeadmControlPlane':
        return ownerReferences.some((owner) => owner.kind === kind && owner.name === name);
    }
  };
  return machines.filter(isOwn);
}

export function affectedMachines(owner: MachineOwner, machines: Machine[]): AffectedMachines {
  const own = machinesOf(owner, machines);
  const isClient = (machine: Machine): boolean =>
    hasAnnotation(machine, ANNOTATION.etcdEndpoints) || (machine.metadata.ownerReferences ?? []).some(isKubeadm);
  return { own, clients: owner.kind === 'EtcdCluster' && own.length > 0 ? machines.filter(isClient) : [] };
}

/**
 * Many providers set `providerID` before the machine boots, so only a Node proves that it has. The exception is a
 * Machine that was just moved, which has no status yet.
 */
export function hasBooted({ spec, status }: Machine): boolean {
  return status?.nodeRef !== undefined || (spec.providerID !== undefined && status?.phase === undefined);
}
