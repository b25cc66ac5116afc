import type { EtcdClient } from '../../lib/etcd/client.ts';
import { credentialsFrom } from '../../lib/etcd/credentials.ts';
import { forwardedEtcd } from '../../lib/etcd/forwarded.ts';
import { KubeClient } from '../../lib/kube/client.ts';
import { parseKubeConfig } from '../../lib/kube/config.ts';
import type { KeyPair } from '../../lib/pki/certificates.ts';

const TIMEOUT_MS = 3000;

/** All that goes through one cluster's control-plane endpoint: its API, and the port-forwards to its members. */
export class WorkloadConnections {
  readonly api: KubeClient;
  readonly #members = new Map<string, EtcdClient>();
  /** Those to which an open connection may lead. */
  #servers: string[] = [];

  constructor(kubeconfig: string) {
    const config = parseKubeConfig(kubeconfig);
    config.multiplexed = true;
    this.api = new KubeClient(config, { timeoutMs: TIMEOUT_MS });
  }

  /** Starts afresh when a server has left, since a connection to it would hang once its etcd is gone. */
  through(servers: string[]): this {
    if (this.#servers.some((server) => !servers.includes(server))) this.close();
    this.#servers = servers;
    return this;
  }

  member(pod: string, authority: KeyPair): EtcdClient {
    const key = `${pod} ${authority.cert}`;
    const client = this.#members.get(key) ?? forwardedEtcd(this.api.config, pod, credentialsFrom(authority));
    this.#members.set(key, client);
    return client;
  }

  close(): void {
    this.api.config.close();
    for (const client of this.#members.values()) client.close();
    this.#members.clear();
  }
}
