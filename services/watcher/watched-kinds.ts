import { createHash } from 'node:crypto';
import { clusterNameOf, controlPlaneNamedBy } from '../../functions/model/world.ts';
import { describeMachine } from '../../functions/observe/machines.ts';
import { CLUSTERS, MACHINES, type Cluster, type Machine } from '../../lib/api/cluster-api.ts';
import { CONTROL_PLANES, type ControlPlane } from '../../lib/api/control-plane.ts';
import { ETCD_BACKUPS, type EtcdBackup } from '../../lib/api/etcd-backup.ts';
import { ETCD_CLUSTERS, type EtcdCluster } from '../../lib/api/etcd-cluster.ts';
import { ETCD_RESTORES, type EtcdRestore } from '../../lib/api/etcd-restore.ts';
import { KUBEADM_CONTROL_PLANES, type KubeadmControlPlane } from '../../lib/api/kubeadm-control-plane.ts';
import { LABEL, recordName } from '../../lib/api/names.ts';
import { findCondition, type ConfigMap, type KubeObject, type Secret } from '../../lib/kube/objects.ts';
import { CONFIG_MAPS, SECRETS, type Resource } from '../../lib/kube/resources.ts';
import { readControlPlane, readEtcdCluster, readMachine, readSecret, type Readings } from './cluster-samples.ts';

/** What the watcher keeps of an object to tell whether a change is news. */
export interface Sighting {
  /** The name of its Cluster, as far as the object itself says. */
  cluster: string;
  /** A hash of the parts that a decision may depend on. Without one, only the object's deletion is news. */
  digest?: string;
  /** The fields of its status that Quorate fills in and leaves in. */
  reported?: string[];
  /** For a Cluster: the ControlPlane that it names. */
  controlPlane?: string;
}

export interface Source<T extends KubeObject = KubeObject> {
  resource: Resource<T>;
  labelSelector?: string;
  /** Its CRD need not be installed. */
  optional?: true;
  sight(object: T): Sighting;
  read?(object: T): Readings;
}

const LASTING_STATUS = ['conditions', 'observedGeneration', 'endpoints', 'clusterID', 'initialization'];

export const controlPlanes: Source<ControlPlane> = {
  resource: CONTROL_PLANES,
  read: readControlPlane,
  sight: (object) => ({ cluster: clusterNameOf(object), digest: digest(object), reported: reported(object.status) }),
};

export const kubeadmControlPlanes: Source<KubeadmControlPlane> = {
  resource: KUBEADM_CONTROL_PLANES,
  labelSelector: LABEL.usesEtcd,
  optional: true,
  sight: (object) => ({ cluster: clusterNameOf(object), digest: digest(object) }),
};

export const etcdClusters: Source<EtcdCluster> = {
  resource: ETCD_CLUSTERS,
  read: readEtcdCluster,
  sight: (object) => ({ cluster: object.spec.clusterName, digest: digest(object), reported: reported(object.status) }),
};

export const clusters: Source<Cluster> = {
  resource: CLUSTERS,
  sight(cluster) {
    const { initialization, failureDomains } = cluster.status ?? {};
    const teardown = findCondition(cluster, 'Deleting');
    return {
      cluster: cluster.metadata.name,
      digest: digest(cluster, initialization, failureDomains, teardown?.status === 'True' && teardown.reason),
      controlPlane: controlPlaneNamedBy(cluster),
    };
  },
};

export const machines: Source<Machine> = {
  resource: MACHINES,
  read: readMachine,
  sight(machine) {
    const { labels = {} } = machine.metadata;
    const cluster = labels[LABEL.clusterName] ?? machine.spec.clusterName;
    // A worker matters only in a teardown, which waits for it to go.
    if (!(LABEL.etcdCluster in labels) && !(LABEL.controlPlane in labels)) return { cluster };
    return { cluster, digest: hash([machine.metadata.ownerReferences, progressOf(machine)]) };
  },
};

/** What a decision sees of it. Most of Cluster API's writes during a boot or a deletion change none of that. */
function progressOf(machine: Machine): unknown {
  const facts = describeMachine(machine, undefined);
  const lasting = { ...facts, resourceVersion: undefined, bootTrouble: undefined, markedUpToDate: undefined };
  if (facts.providerId === undefined || facts.drained) return { ...lasting, infrastructureDown: undefined };
  return [lasting, findCondition(machine, 'NodeReady')?.status];
}

export const secrets: Source<Secret> = {
  resource: SECRETS,
  read: readSecret,
  labelSelector: LABEL.clusterName,
  sight({ metadata, data = {} }) {
    // A machine's bootstrap data is news to no cluster.
    if ('format' in data && 'value' in data) return { cluster: '' };
    return { cluster: metadata.labels?.[LABEL.clusterName] ?? '', digest: hash([metadata.uid, metadata.labels, data]) };
  },
};

export const records: Source<ConfigMap> = {
  resource: CONFIG_MAPS,
  labelSelector: LABEL.record,
  sight: ({ metadata }) => ({ cluster: metadata.name.slice(0, -recordName('').length) }),
};

/** A task queues its cluster when it ends, so a backup's status is no news. */
export const backups: Source<EtcdBackup> = {
  resource: ETCD_BACKUPS,
  sight: (object) => ({ cluster: object.spec.clusterName, digest: digest(object) }),
};

export const restores: Source<EtcdRestore> = {
  resource: ETCD_RESTORES,
  sight: (object) => ({ cluster: object.spec.clusterName, digest: digest(object) }),
};

export const SOURCES: readonly Source[] = [
  controlPlanes,
  kubeadmControlPlanes,
  etcdClusters,
  clusters,
  machines,
  secrets,
  records,
  backups,
  restores,
];

/** `generation` stands for the spec, and does not change with the status. */
function digest({ metadata }: KubeObject, ...more: unknown[]): string {
  const { uid, generation, deletionTimestamp, labels, annotations, finalizers, ownerReferences } = metadata;
  return hash([uid, generation, deletionTimestamp, labels, annotations, finalizers, ownerReferences, more]);
}

function hash(value: unknown): string {
  return createHash('sha256').update(JSON.stringify(value)).digest('base64');
}

function reported(status: Record<string, unknown> = {}): string[] {
  const isFilled = (value: unknown): boolean => (Array.isArray(value) ? value.length > 0 : value !== undefined);
  return LASTING_STATUS.filter((field) => isFilled(status[field]));
}
