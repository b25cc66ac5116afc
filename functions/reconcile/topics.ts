import { CLUSTERS } from '../../lib/api/cluster-api.ts';
import { ETCD_BACKUPS } from '../../lib/api/etcd-backup.ts';
import { ETCD_CLUSTERS } from '../../lib/api/etcd-cluster.ts';
import { ETCD_MAINTENANCES } from '../../lib/api/etcd-maintenance.ts';
import { ETCD_RESTORES } from '../../lib/api/etcd-restore.ts';
import { SECRET_PURPOSES, secretName } from '../../lib/api/names.ts';
import { ROLLOUT_POLICIES } from '../../lib/api/rollout-policy.ts';
import { CRDS, SECRETS } from '../../lib/kube/resources.ts';
import { CLUSTER_ROLE_BINDINGS } from '../kubeadm/role-bindings.ts';
import type { World } from '../model/world.ts';
import { ADDONS } from '../observe/addons.ts';
import { CLUSTER_INFO } from '../observe/cluster-info.ts';
import { KUBEADM_CONFIG } from '../observe/workload.ts';
import type { Recalled } from './cached-reads.ts';

/** The groups of cached answers that a write can do without. `unused` is for kinds of object that the cluster has none of. */
export type Topic =
  | 'cluster'
  | 'keys'
  | 'kubeconfig'
  | 'templates'
  | 'restores'
  | 'policies'
  | 'unused'
  | 'kubeadm-config'
  | 'cluster-info'
  | 'bindings'
  | 'addons';

/** Every write depends on an answer that has no topic, such as the record, the Machines or the forwarders' Secret. */
export function topicOf({ key, etcd }: World, { read, answer }: Recalled): Topic | undefined {
  const { kind } = read.resource;
  const name = read.verb === 'list' ? undefined : read.name.name;
  if (read.workload !== undefined) return topicInWorkload(kind, name);
  const isEmptyList = read.verb === 'list' && answer.length === 0;
  switch (kind) {
    case CLUSTERS.kind:
      return name === key.name ? 'cluster' : undefined;
    case SECRETS.kind: {
      const purpose = SECRET_PURPOSES.find((each) => secretName(key.name, each) === name);
      return purpose && (purpose === 'kubeconfig' ? purpose : 'keys');
    }
    case ROLLOUT_POLICIES.kind:
      return 'policies';
    case ETCD_RESTORES.kind:
      return isEmptyList ? 'restores' : undefined;
    case ETCD_BACKUPS.kind:
      return isEmptyList && !etcd.backup && !etcd.initialBackup ? 'unused' : undefined;
    case ETCD_CLUSTERS.kind:
      return isEmptyList && etcd.mode === 'stacked' ? 'unused' : undefined;
    case ETCD_MAINTENANCES.kind:
      return isEmptyList ? 'unused' : undefined;
    // Cluster API's templates are immutable, so one that exists can only be deleted. The same is assumed of its CRD.
    default:
      return answer.length > 0 && (kind.endsWith('Template') || kind === CRDS.kind) ? 'templates' : undefined;
  }
}

function topicInWorkload(kind: string, name: string | undefined): Topic | undefined {
  if (kind === CLUSTER_ROLE_BINDINGS.kind) return 'bindings';
  if (Object.values(ADDONS).some((addon) => addon.kind === kind)) return 'addons';
  if (name === KUBEADM_CONFIG.name) return 'kubeadm-config';
  return name === CLUSTER_INFO.name ? 'cluster-info' : undefined;
}
