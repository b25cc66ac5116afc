import type { EtcdClient } from '../../lib/etcd/client.ts';
import { credentialsFrom } from '../../lib/etcd/credentials.ts';
import { forwardedEtcd } from '../../lib/etcd/forwarded.ts';
import { KubeClient } from '../../lib/kube/client.ts';
import { parseKubeConfig } from '../../lib/kube/config.ts';
import type { DefaultProxy } from '../../lib/kube/proxy-settings.ts';
import type { KeyPair } from '../../lib/pki/certificates.ts';

const TIMEOUT_MS = 3000;

/** All that goes to one cluster's control-plane endpoint: its API, and the port-forwards to its members. */
export class WorkloadConnections {
  readonly api: KubeClient;
  readonly #members = new Map<string, EtcdClient>();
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

  member(pod: string, ca: KeyPair): EtcdClient {
    const key = `${pod} ${ca.cert}`;
    const client = this.#members.get(key) ?? forwardedEtcd(this.api.config, pod, credentialsFrom(ca));
    this.#members.set(key, client);
    return client;
  }

  close(): void {
    this.api.config.close();
    for (const client of this.#members.values()) client.close();
    this.#members.clear();
  }
}
