import type { EtcdMaintenance } from '../../lib/api/etcd-maintenance.ts';
import { etcdModeOf, isKubeadm } from '../../lib/api/kubeadm-control-plane.ts';
import { FINALIZER } from '../../lib/api/names.ts';
import { wait, type Wait } from './decision.ts';
import type { World } from './world.ts';

/** Which of the EtcdMaintenances that name a Cluster has an effect, and why the others have none. */

/** `controlPlane` is the one that the Cluster names, whether or not it has opted in to anything. */
type Subject = Pick<World, 'key' | 'cluster' | 'controlPlane' | 'etcdCluster'>;

/** Why an EtcdMaintenance can't look after this cluster. */
function whyNotMaintainable({ key, cluster, controlPlane, etcdCluster }: Subject): Wait | undefined {
  const unused = (message: string): Wait => wait('Unused', message);
  if (!cluster) return wait('ClusterNotFound', `Cluster "${key.name}" does not exist in namespace ${key.namespace}.`);
  if (etcdCluster?.metadata.finalizers?.includes(FINALIZER))
    return unused(
      `Cluster ${key.name} has the EtcdCluster ${etcdCluster.metadata.name}. Set spec.backup and spec.defragmentation there.`,
    );
  if (!controlPlane) {
    const { kind, name } = cluster.spec?.controlPlaneRef ?? {};
    if (kind === 'KubeadmControlPlane' || kind === 'ControlPlane')
      return wait('ControlPlaneNotFound', `Cluster ${key.name} names the ${kind} ${name}, but does not have it.`, 5000);
    const has = kind === undefined ? 'no spec.controlPlaneRef' : `a ${kind}`;
    return unused(`Cluster ${key.name} has ${has}, and an EtcdMaintenance works only with a KubeadmControlPlane.`);
  }
  const name = `${controlPlane.kind} ${controlPlane.metadata.name}`;
  if (etcdModeOf(controlPlane) !== 'stacked')
    return unused(`${name} has external etcd, and an EtcdMaintenance works only with stacked etcd.`);
  if (isKubeadm(controlPlane)) return undefined;
  return unused(`Cluster ${key.name} has the ${name}. Set backup and defragmentation in its spec.stackedEtcd.`);
}

/** Only the first of `all` can be in charge. */
export function chooseMaintenance(
  subject: Subject,
  all: EtcdMaintenance[],
): Pick<World, 'maintenance' | 'unusedMaintenances'> {
  const [first, ...others] = all;
  if (!first) return { unusedMaintenances: [] };
  const obstacle = whyNotMaintainable(subject);
  const why =
    obstacle ?? wait('Unused', `Cluster ${subject.key.name} has the EtcdMaintenance ${first.metadata.name} already.`);
  return {
    maintenance: obstacle ? undefined : first,
    unusedMaintenances: (obstacle ? all : others).map((maintenance) => ({ maintenance, why })),
  };
}
