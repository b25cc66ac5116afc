import { ConnectionCache } from '../../lib/cache/connections.ts';
import type { ForwardedPort } from '../../lib/etcd/api.ts';
import type { EtcdClient } from '../../lib/etcd/client.ts';
import { credentialsFrom } from '../../lib/etcd/credentials.ts';
import { forwardedEtcd } from '../../lib/etcd/forwarded.ts';
import { KubeClient } from '../../lib/kube/client.ts';
import { parseKubeConfig } from '../../lib/kube/config.ts';
import type { DefaultProxy } from '../../lib/kube/proxy-settings.ts';
import type { KeyPair } from '../../lib/pki/certificates.ts';

const TIMEOUT_MS = 3000;
// With stable endpoints, members come and go while the API servers stay.
const MEMBER_LIMITS = { size: 64 };

/** All that goes to one cluster's control-plane endpoint: its API, and the port-forwards to its members. */
export class WorkloadConnections {
  readonly api: KubeClient;
  readonly #members = new ConnectionCache<EtcdClient>(MEMBER_LIMITS);
  /** The API servers that an open connection may lead to. */
  #servers: string[] = [];

  constructor(kubeconfig: string, defaultProxy?: DefaultProxy) {
    const config = parseKubeConfig(kubeconfig, defaultProxy);
    config.multiplexed = true;
    this.api = new KubeClient(config, { timeoutMs: TIMEOUT_MS });
  }

  /** Closes the connections if an API server has left, because a connection to it would hang once its etcd is gone. */
  setServers(servers: string[]): this {
    if (this.#servers.some((server) => !servers.includes(server))) this.close();
    this.#servers = servers;
    return this;
  }

  member(target: ForwardedPort, ca: KeyPair): EtcdClient {
    const open = (): EtcdClient => forwardedEtcd(this.api.config, target, credentialsFrom(ca));
    return this.#members.get([JSON.stringify(target), ca.cert], open);
  }

  close(): void {
    this.api.config.close();
    this.#members.close();
  }
}
