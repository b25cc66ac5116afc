import type { PooledKubeConfig } from '../kube/pooled-config.ts';
import { Tunnel } from '../kube/tunnel.ts';
import type { ForwardedPort } from './api.ts';
import { EtcdClient } from './client.ts';
import type { EtcdCredentials } from './credentials.ts';

/** A member that is reached by a port-forward: to its own Pod, or to a Pod on a machine whose forwarder leads to it. */
export function forwardedEtcd(
  workload: PooledKubeConfig,
  { pod, port, member }: ForwardedPort,
  credentials: () => Promise<EtcdCredentials>,
): EtcdClient {
  const dial = (): Tunnel => new Tunnel(workload, { namespace: 'kube-system', pod, port });
  // The kubelet dials the Pod's loopback address.
  return new EtcdClient({ host: '127.0.0.1', member, dial }, credentials);
}
