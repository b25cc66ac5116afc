import { observeRolloutPolicies } from '../../functions/features/turns/effects/policies.ts';
import type { World } from '../../functions/model/world.ts';
import { configuredEndpoints } from '../../functions/observe/kubeadm-machines.ts';
import { findOwners } from '../../functions/observe/owners.ts';
import { CLUSTERS, MACHINES, type Cluster, type Machine } from '../../lib/api/cluster-api.ts';
import type { ClusterKey } from '../../lib/api/cluster-key.ts';
import { ETCD_BACKUPS, type EtcdBackup } from '../../lib/api/etcd-backup.ts';
import type { EtcdCluster } from '../../lib/api/etcd-cluster.ts';
import type { EtcdMaintenance } from '../../lib/api/etcd-maintenance.ts';
import { ETCD_RESTORES, type EtcdRestore } from '../../lib/api/etcd-restore.ts';
import { etcdModeOf, isKubeadm, type AnyControlPlane } from '../../lib/api/kubeadm-control-plane.ts';
import { LABEL, recordName } from '../../lib/api/names.ts';
import { emptyIfNotInstalled, type KubeApi } from '../../lib/kube/api.ts';
import type { ConfigMap } from '../../lib/kube/objects.ts';
import { CONFIG_MAPS } from '../../lib/kube/resources.ts';

/** What the management cluster shows of one cluster to someone who may read no Secret and dial no machine. */
export interface Live {
  key: ClusterKey;
  cluster?: Cluster;
  controlPlane?: AnyControlPlane;
  etcdCluster?: EtcdCluster;
  maintenance?: EtcdMaintenance;
  /** Why each of the other EtcdMaintenances has no effect. */
  unusedMaintenances?: World['unusedMaintenances'];
  record?: ConfigMap;
  /** The etcd and control-plane Machines. */
  machines: Machine[];
  /** The etcd endpoints that a KubeadmControlPlane gave each Machine. */
  configured?: Map<string, string[] | undefined>;
  backups: EtcdBackup[];
  restores: EtcdRestore[];
  rolloutPolicies?: World['rolloutPolicies'];
}

export const isEtcdMachine = ({ metadata }: Machine): boolean => metadata.labels?.[LABEL.etcdCluster] !== undefined;
const isControlPlaneMachine = ({ metadata }: Machine): boolean => metadata.labels?.[LABEL.controlPlane] !== undefined;

/** Its etcd is external, and someone else runs it. */
export const hasUnmanagedEtcd = (controlPlane: AnyControlPlane | undefined): boolean =>
  controlPlane !== undefined && etcdModeOf(controlPlane) === 'unmanaged';

/** `proposed` is from a manifest. It counts as live, because only with it does a stock control plane count. */
export async function readLive(kube: KubeApi, key: ClusterKey, proposed?: EtcdMaintenance): Promise<Live> {
  const live = await readObjects(kube, key, proposed);
  const { controlPlane, machines } = live;
  const configured = (isKubeadm(controlPlane) ? machines.filter(isControlPlaneMachine) : []).map(
    async (machine) => [machine.metadata.name, await configuredEndpoints(kube, machine)] as const,
  );
  return {
    ...live,
    configured: new Map(await Promise.all(configured)),
    rolloutPolicies: await observeRolloutPolicies(kube),
  };
}

/** Leaves out what only a plan needs. A viewer may not read KubeadmConfigs, because they hold join tokens. */
export async function readObjects(kube: KubeApi, key: ClusterKey, proposed?: EtcdMaintenance): Promise<Live> {
  const { namespace, name } = key;
  const cluster = await kube.get(CLUSTERS, key);
  const { controlPlane, etcdCluster, maintenance, unusedMaintenances } = await findOwners(kube, key, cluster, {
    proposed,
  });
  const [record, all, backups, restores] = await Promise.all([
    kube.get(CONFIG_MAPS, { namespace, name: recordName(name) }),
    kube.list(MACHINES, { namespace, labelSelector: `${LABEL.clusterName}=${name}` }),
    kube.list(ETCD_BACKUPS, { namespace }).catch(emptyIfNotInstalled),
    kube.list(ETCD_RESTORES, { namespace }).catch(emptyIfNotInstalled),
  ]);
  const machines = all.filter((machine) => isEtcdMachine(machine) || isControlPlaneMachine(machine));
  return {
    key,
    cluster,
    controlPlane,
    etcdCluster,
    maintenance,
    unusedMaintenances,
    record,
    machines,
    backups: backups.filter(({ spec }) => spec.clusterName === name),
    restores: restores.filter(({ spec }) => spec.clusterName === name),
  };
}
