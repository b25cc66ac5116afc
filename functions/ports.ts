import type { EtcdApi } from '../lib/etcd/api.ts';
import type { KubeApi } from '../lib/kube/api.ts';
import type { KeyPair } from '../lib/pki/certificates.ts';

export interface WorkloadAccess {
  kubeconfig: string;
  /** The machines behind the endpoint. A connection from before one left may lead to it, and hang once its etcd is gone. */
  servers: string[];
}

/** Everything outside the process, as the reconcile logic sees it. */
export interface Ports {
  /** The management cluster. */
  kube: KubeApi;
  /** A workload cluster. Throws if the kubeconfig can't be used. */
  workload(access: WorkloadAccess): KubeApi;
  /** One etcd member, reached with a client certificate that `authority` signs. */
  etcd(endpoint: string, authority: KeyPair): EtcdApi;
  /** The same, by a port-forward to a Pod in the workload's `kube-system`. */
  forwardedEtcd(access: WorkloadAccess, pod: string, authority: KeyPair): EtcdApi;
  /** What comes of a TCP connection. `silent` covers a timeout and a missing route, which say nothing about the host. */
  knock(host: string, port: number): Promise<'open' | 'refused' | 'silent'>;
  /** Epoch milliseconds. */
  now(): number;
}
