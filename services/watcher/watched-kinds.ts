import { createHash } from 'node:crypto';
import { awaitsVerification } from '../../functions/model/backups.ts';
import { clusterNameOf, controlPlaneNamedBy, type MachineFacts } from '../../functions/model/world.ts';
import { decisivePartsOf } from '../../functions/observe/cluster.ts';
import { describeMachine } from '../../functions/observe/machines.ts';
import { isBootstrapData } from '../../functions/observe/watched.ts';
import { STALE } from '../../functions/status/staleness.ts';
import { CLUSTERS, MACHINES, type Cluster, type Machine } from '../../lib/api/cluster-api.ts';
import { CONTROL_PLANES, type ControlPlane } from '../../lib/api/control-plane.ts';
import { ETCD_BACKUPS, type EtcdBackup } from '../../lib/api/etcd-backup.ts';
import { ETCD_CLUSTERS, type EtcdCluster } from '../../lib/api/etcd-cluster.ts';
import { ETCD_MAINTENANCES, type EtcdMaintenance } from '../../lib/api/etcd-maintenance.ts';
import { ETCD_RESTORES, type EtcdRestore } from '../../lib/api/etcd-restore.ts';
import { KUBEADM_CONTROL_PLANES, type KubeadmControlPlane } from '../../lib/api/kubeadm-control-plane.ts';
import { ANNOTATION, LABEL, recordName } from '../../lib/api/names.ts';
import { findCondition, type ConfigMap, type KubeObject, type Secret } from '../../lib/kube/objects.ts';
import { CONFIG_MAPS, SECRETS, type Resource } from '../../lib/kube/resources.ts';
import {
  sampleControlPlane,
  sampleEtcdCluster,
  sampleMachine,
  sampleMaintenance,
  sampleSecret,
  type ClusterSamples,
} from './cluster-samples.ts';

/** The facts about an object that tell whether a change to it calls for a reconcile. */
export interface Summary {
  /** The name of its Cluster, according to the object itself. */
  cluster: string;
  /** A hash of the parts that a decision may depend on. Without one, only a deletion causes a reconcile. */
  digest?: string;
  /** The status fields that are set, of those that Quorate never clears. If one disappears, status was wiped. */
  statusFields?: string[];
  /** The reason of its condition `Stale`, if it has one. */
  staleReason?: string;
  /** Its cluster waits for a place under a RolloutPolicy. */
  waitsForTurn?: boolean;
  /** For a Cluster: the ControlPlane that it refers to. */
  controlPlane?: string;
  /** For an EtcdBackup: it has to be verified, even if its cluster does not exist. */
  unverified?: boolean;
  /** For a KubeadmControlPlane: it has not opted in to an EtcdCluster, so it matters only to an EtcdMaintenance. */
  stock?: boolean;
}

export interface WatchedKind<T extends KubeObject = KubeObject> {
  resource: Resource<T>;
  labelSelector?: string;
  /** Its CRD need not be installed. */
  optional?: true;
  /** Drops what neither `summarize` nor `sample` needs. */
  trim?(this: void, object: T): T;
  summarize(object: T): Summary;
  /** Gives the metrics that the object reports. */
  sample?(object: T): ClusterSamples;
}

const PERMANENT_STATUS_FIELDS = ['conditions', 'observedGeneration', 'endpoints', 'clusterID', 'initialization'];

export const controlPlanes: WatchedKind<ControlPlane> = {
  resource: CONTROL_PLANES,
  sample: sampleControlPlane,
  summarize: (object) => ({
    cluster: clusterNameOf(object),
    digest: digest(object),
    statusFields: statusFields(object.status),
    staleReason: findCondition(object, STALE)?.reason,
    waitsForTurn: waitsForTurn(object),
  }),
};

export const kubeadmControlPlanes: WatchedKind<KubeadmControlPlane> = {
  resource: KUBEADM_CONTROL_PLANES,
  optional: true,
  summarize: (object) => ({
    cluster: clusterNameOf(object),
    digest: digest(object, findCondition(object, 'Paused')?.status),
    stock: !(LABEL.usesEtcd in (object.metadata.labels ?? {})),
  }),
};

const summarizeEtcd: WatchedKind<EtcdCluster | EtcdMaintenance>['summarize'] = (object) => ({
  cluster: object.spec.clusterName,
  digest: digest(object),
  statusFields: statusFields(object.status),
  staleReason: findCondition(object, STALE)?.reason,
});

export const etcdClusters: WatchedKind<EtcdCluster> = {
  resource: ETCD_CLUSTERS,
  sample: sampleEtcdCluster,
  summarize: (object) => ({ ...summarizeEtcd(object), waitsForTurn: waitsForTurn(object) }),
};

export const maintenances: WatchedKind<EtcdMaintenance> = {
  resource: ETCD_MAINTENANCES,
  sample: sampleMaintenance,
  summarize: summarizeEtcd,
};

export const clusters: WatchedKind<Cluster> = {
  resource: CLUSTERS,
  summarize(cluster) {
    return {
      cluster: cluster.metadata.name,
      digest: hash(decisivePartsOf(cluster)),
      controlPlane: controlPlaneNamedBy(cluster),
    };
  },
};

export const machines: WatchedKind<Machine> = {
  resource: MACHINES,
  sample: sampleMachine,
  summarize(machine) {
    const { labels = {} } = machine.metadata;
    const cluster = labels[LABEL.clusterName] ?? machine.spec.clusterName;
    // A worker node matters only while a cluster is being deleted, when Quorate waits for its Machine to go.
    if (!(LABEL.etcdCluster in labels) && !(LABEL.controlPlane in labels)) return { cluster };
    return { cluster, digest: hash([machine.metadata.ownerReferences, progressOf(machine)]) };
  },
};

// The reasons of a Machine's condition `Deleting` once its pre-terminate hooks have let it go.
const AFTER_HOOKS = /^(WaitingFor(Infrastructure|Bootstrap)Deletion|DeletingNode|DeletionCompleted)$/;

/**
 * What may change a decision about a Machine. Most of Cluster API's writes during a boot or a deletion don't, and nor does
 * what Quorate reports on it.
 */
function progressOf(machine: Machine): unknown {
  const facts = describeMachine(machine, undefined);
  const { [ANNOTATION.certificatesExpiry]: _, ...annotations } = facts.annotations;
  const relevant: Partial<MachineFacts> = {
    ...facts,
    resourceVersion: undefined,
    generation: undefined,
    conditions: undefined,
    bootProblem: undefined,
    markedUpToDate: undefined,
    annotations,
  };
  const drained = facts.drained || AFTER_HOOKS.test(findCondition(machine, 'Deleting')?.reason ?? '');
  if (facts.providerId !== undefined && !drained) return [relevant, findCondition(machine, 'NodeReady')?.status];
  return {
    ...relevant,
    drained,
    infrastructureDown: undefined,
    reportedUnready: undefined,
    reportedUnavailable: undefined,
  };
}

export const secrets: WatchedKind<Secret> = {
  resource: SECRETS,
  sample: sampleSecret,
  trim: (secret) => (isBootstrapData(secret) ? { ...secret, data: { format: '', value: '' } } : secret),
  labelSelector: LABEL.clusterName,
  summarize(secret) {
    const { metadata, data = {} } = secret;
    if (isBootstrapData(secret)) return { cluster: '' };
    return { cluster: metadata.labels?.[LABEL.clusterName] ?? '', digest: hash([metadata.uid, metadata.labels, data]) };
  },
};

export const records: WatchedKind<ConfigMap> = {
  resource: CONFIG_MAPS,
  labelSelector: LABEL.record,
  summarize: ({ metadata }) => ({ cluster: metadata.name.slice(0, -recordName('').length) }),
};

/** The rest of a backup's status is ignored, because the task that writes it enqueues the cluster when it ends. */
export const backups: WatchedKind<EtcdBackup> = {
  resource: ETCD_BACKUPS,
  summarize(object) {
    const unverified = awaitsVerification(object);
    return { cluster: object.spec.clusterName, digest: digest(object, unverified), unverified };
  },
};

export const restores: WatchedKind<EtcdRestore> = {
  resource: ETCD_RESTORES,
  summarize: (object) => ({ cluster: object.spec.clusterName, digest: digest(object) }),
};

export const WATCHED_KINDS: readonly WatchedKind[] = [
  controlPlanes,
  kubeadmControlPlanes,
  etcdClusters,
  maintenances,
  clusters,
  machines,
  secrets,
  records,
  backups,
  restores,
];

function waitsForTurn({ status }: ControlPlane | EtcdCluster): boolean {
  return status?.rollout?.phase === 'WaitingForTurn';
}

/** `generation` stands for the spec, and does not change with the status. */
function digest({ metadata }: KubeObject, ...more: unknown[]): string {
  const { uid, generation, deletionTimestamp, labels, annotations, finalizers, ownerReferences } = metadata;
  return hash([uid, generation, deletionTimestamp, labels, annotations, finalizers, ownerReferences, more]);
}

function hash(value: unknown): string {
  return createHash('sha256').update(JSON.stringify(value)).digest('base64');
}

function statusFields(status: Record<string, unknown> = {}): string[] {
  const isFilled = (value: unknown): boolean => (Array.isArray(value) ? value.length > 0 : value !== undefined);
  return PERMANENT_STATUS_FIELDS.filter((field) => isFilled(status[field]));
}
