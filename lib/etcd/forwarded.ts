import { explain } from '../process/errors.ts';
import type { PooledKubeConfig } from '../kube/pooled-config.ts';
import { Tunnel } from '../kube/tunnel.ts';
import { EtcdClient, type EtcdCredentials, type Transport } from './client.ts';
import { CLIENT_PORT } from './endpoints.ts';

/** A stacked member, reached by a port-forward to its Pod. */
export function forwardedEtcd(
  workload: PooledKubeConfig,
  pod: string,
  credentials: () => Promise<EtcdCredentials>,
): EtcdClient {
  const open = async (): Promise<Transport> => {
    const tunnel = new Tunnel(workload, { namespace: 'kube-system', pod, port: CLIENT_PORT });
    return {
      endpoint: `https://127.0.0.1:${await tunnel.port}`,
      failure: () => (tunnel.failure === undefined ? undefined : new Error(`port-forward: ${explain(tunnel.failure)}`)),
      close: () => tunnel.close(),
    };
  };
  return new EtcdClient(open, credentials);
}
