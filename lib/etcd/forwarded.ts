import { explain } from '../process/errors.ts';
import type { PooledKubeConfig } from '../kube/pooled-config.ts';
import { Tunnel } from '../kube/tunnel.ts';
import { EtcdClient, type EtcdCredentials, type Way } from './client.ts';

const CLIENT_PORT = 2379;

/** A stacked member, reached by a port-forward to its Pod. */
export function forwardedEtcd(
  workload: PooledKubeConfig,
  pod: string,
  credentials: () => Promise<EtcdCredentials>,
): EtcdClient {
  const open = async (): Promise<Way> => {
    const tunnel = new Tunnel(workload, { namespace: 'kube-system', pod, port: CLIENT_PORT });
    return {
      endpoint: `https://127.0.0.1:${await tunnel.port}`,
      fault: () => (tunnel.failure === undefined ? undefined : new Error(`port-forward: ${explain(tunnel.failure)}`)),
      close: () => tunnel.close(),
    };
  };
  return new EtcdClient(open, credentials);
}
