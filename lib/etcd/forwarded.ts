import { explain } from '../process/errors.ts';
import type { PooledKubeConfig } from '../kube/pooled-config.ts';
import { Tunnel } from '../kube/tunnel.ts';
import type { ForwardedPort } from './api.ts';
import { EtcdClient, type EtcdCredentials, type Transport } from './client.ts';

/** A member that is reached by a port-forward: to its own Pod, or to a Pod on a machine whose forwarder leads to it. */
export function forwardedEtcd(
  workload: PooledKubeConfig,
  { pod, port, member }: ForwardedPort,
  credentials: () => Promise<EtcdCredentials>,
): EtcdClient {
  const open = async (): Promise<Transport> => {
    const tunnel = new Tunnel(workload, { namespace: 'kube-system', pod, port });
    return {
      endpoint: `https://127.0.0.1:${await tunnel.port}`,
      member,
      failure: () => (tunnel.failure === undefined ? undefined : new Error(`port-forward: ${explain(tunnel.failure)}`)),
      close: () => tunnel.close(),
    };
  };
  return new EtcdClient(open, credentials);
}
