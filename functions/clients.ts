import type { BackupStore, StorageAccess } from '../lib/backup/api.ts';
import type { IdentityUse } from '../lib/backup/identity-grants.ts';
import type { ChangeProgress } from '../lib/api/change-progress.ts';
import type { ClusterKey } from '../lib/api/cluster-key.ts';
import type { EtcdApi, ForwardedPort } from '../lib/etcd/api.ts';
import type { MemberPki } from '../lib/etcd/member-pki.ts';
import type { KubeApi } from '../lib/kube/api.ts';
import type { Answer, Read } from '../lib/kube/reads.ts';
import type { KeyPair } from '../lib/pki/certificates.ts';
import type { Task } from '../lib/queue/task-queue.ts';

export interface WorkloadAccess {
  kubeconfig: string;
  /** The machines behind the endpoint. Connections are renewed when this changes, because one to a removed machine may hang. */
  servers: string[];
  /** With this, single objects may come from the cache. It has to change whenever the cluster's data may have been replaced. */
  cacheKey?: string;
}

/** Earlier answers to one cluster's reads of the Kubernetes API. Any of them may be out of date, by any amount. */
export interface ReadCache {
  /** `isWatched` says that the cluster will be reconciled again if the answer changes in a way that matters. */
  recall(read: Read): { answer: Answer; isWatched: boolean } | undefined;
  keep(read: Read, answer: Answer): void;
  forget(read: Read): void;
}

/** All input and output of a reconcile. Workers pass real clients, and the simulator passes a model. */
export interface Clients {
  /** The management cluster. */
  kube: KubeApi;
  /** Without it, a reconcile reads everything live. */
  cache?: ReadCache;
  /** The label `cluster.x-k8s.io/watch-filter` that a cluster needs in order to be observed, if any. */
  watchFilter?: string;
  /** A workload cluster. Throws if the kubeconfig can't be used. */
  workload(access: WorkloadAccess): KubeApi;
  /** One etcd member, reached with a client certificate that `ca` signs. */
  etcd(endpoint: string, ca: KeyPair): EtcdApi;
  /** The same, by a port-forward to a Pod in the workload's `kube-system`. */
  forwardedEtcd(access: WorkloadAccess, target: ForwardedPort, ca: KeyPair): EtcdApi;
  memberPki: MemberPki;
  /** Tries a TCP connection. `silent` covers a timeout and a missing route, which say nothing about the host. */
  probePort(host: string, port: number): Promise<'open' | 'refused' | 'silent'>;
  /**
   * When the certificate that a Pod in the workload cluster's `kube-system` serves expires, if that can be read. A Pod's
   * name may be used again, so `machine` says whose Pod is meant.
   */
  servedUntil(access: WorkloadAccess, pod: string, port: number, machine?: string): Promise<number | undefined>;
  /** The storages for which namespaces may use the worker's cloud identity. By default there are none. */
  identityGrants?: IdentityUse;
  storage(access: StorageAccess): Promise<BackupStore>;
  /** Queues a task, unless it is queued or running already. The task may be lost. */
  startTask(key: ClusterKey, task: Task): Promise<void>;
  /** How far the cluster's changes have been copied. Only a worker can know that. */
  changeProgress?(key: ClusterKey): Promise<ChangeProgress | undefined>;
  /** Calls `action` at this interval, until the result is disposed of. */
  repeat(ms: number, action: () => void): Disposable;
  /** Epoch milliseconds. */
  now(): number;
}
