import type { KubeConfig } from '@kubernetes/client-node';
import { explain } from '../errors.ts';
import { Tunnel } from '../kube/tunnel.ts';
import { EtcdClient, type EtcdCredentials } from './client.ts';
import type { MemberReport } from './api.ts';

const CLIENT_PORT = 2379;

/** A stacked member, reached by a port-forward to its Pod. */
export class ForwardedEtcdClient extends EtcdClient {
  readonly #tunnel: Tunnel;

  constructor(workload: KubeConfig, pod: string, credentials: () => Promise<EtcdCredentials>) {
    const tunnel = new Tunnel(workload, { namespace: 'kube-system', pod, port: CLIENT_PORT });
    super(
      tunnel.port.then((port) => `https://127.0.0.1:${port}`),
      credentials,
    );
    this.#tunnel = tunnel;
  }

  /** A probe starts with this, so it is where a broken way is told from a broken member. */
  override async status(): Promise<MemberReport> {
    try {
      return await super.status();
    } catch (error) {
      const { failure } = this.#tunnel;
      throw failure === undefined ? error : new Error(`port-forward: ${explain(failure)}`);
    }
  }

  override close(): void {
    super.close();
    this.#tunnel.close();
  }
}
