import type { BackupStore, StorageAccess } from '../lib/backup/api.ts';
import type { ClusterKey } from '../lib/api/cluster-key.ts';
import type { EtcdApi } from '../lib/etcd/api.ts';
import type { KubeApi } from '../lib/kube/api.ts';
import type { KeyPair } from '../lib/pki/certificates.ts';
import type { Task } from '../lib/queue/task-queue.ts';

export interface WorkloadAccess {
  kubeconfig: string;
  /** The machines behind the endpoint. A connection from before one left may lead to it, and hang once its etcd is gone. */
  servers: string[];
}

/** Everything outside the process, as the reconcile logic sees it. */
export interface Clients {
  /** The management cluster. */
  kube: KubeApi;
  /** A workload cluster. Throws if the kubeconfig can't be used. */
  workload(access: WorkloadAccess): KubeApi;
  /** One etcd member, reached with a client certificate that `authority` signs. */
  etcd(endpoint: string, authority: KeyPair): EtcdApi;
  /** The same, by a port-forward to a Pod in the workload's `kube-system`. */
  forwardedEtcd(access: WorkloadAccess, pod: string, authority: KeyPair): EtcdApi;
  /** What comes of a TCP connection. `silent` covers a timeout and a missing route, which say nothing about the host. */
  probePort(host: string, port: number): Promise<'open' | 'refused' | 'silent'>;
  /**
   * The end of the certificate that a Pod in the workload's `kube-system` serves, if that can be read. A Pod's name may
   * be used again, so `machine` says whose is meant.
   */
  servedUntil(access: WorkloadAccess, pod: string, port: number, machine?: string): Promise<number | undefined>;
  storage(access: StorageAccess): Promise<BackupStore>;
  /** Queues it, unless it is queued or running. It may be lost. */
  startTask(key: ClusterKey, task: Task): Promise<void>;
  /** Calls `action` at this interval, until the result is disposed of. */
  repeat(ms: number, action: () => void): Disposable;
  /** Epoch milliseconds. */
  now(): number;
}
