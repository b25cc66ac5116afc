import { hash } from 'node:crypto';
import type { AgentOptions } from 'node:https';
import type { Socket } from 'node:net';
import type { Duplex } from 'node:stream';
import { createSecureContext, type SecureContext, type TLSSocket } from 'node:tls';
import type { Cluster } from '@kubernetes/client-node';
import { Agent, buildConnector, type Dispatcher } from 'undici';
import { SmallSocket } from '../cache/small-socket.ts';
import { tlsTrustOptions } from '../pki/pem.ts';
import { HttpMethod, KubeConfig, RequestContext } from './client-node.ts';
import { hostOf } from './proxy-settings.ts';
import { connectThrough } from './proxy.ts';

export interface Authorization {
  dispatcher: Dispatcher | undefined;
  headers: Record<string, string>;
}

type Plan = ReturnType<KubeConfig['createDispatcherOptions']>;

interface Pool {
  credentials: string;
  dispatcher: Dispatcher | undefined;
}

const MULTIPLEXED = { connections: 1, keepAliveTimeout: 30_000 };

/** client-node opens a TLS connection for every request. This keeps one pool for as long as the credentials last. */
export class PooledKubeConfig extends KubeConfig {
  /** Makes all requests share one HTTP/2 connection, which suits a server that gets occasional bursts of requests. */
  multiplexed = false;
  /** Takes the place of client-node's `proxyUrl`, which ignores a SOCKS password and sets no deadline for a tunnel. */
  proxy: URL | undefined;
  /** How long credentials are cached. A token or a certificate stays valid for far longer after its file is renewed. */
  credentialsLastMs = 1000;
  #latest: { plan: Plan; credentials: string } = { plan: { type: 'none' }, credentials: '' };
  #pool: Pool | undefined;
  #secureContext: SecureContext | undefined;
  /** The earliest expiry of the server certificates on the pool's connections. */
  #servedUntil = Infinity;
  #authorization: { until: number; value: Promise<Authorization> } | undefined;

  /** The dispatcher and headers for a request. They are cached, because computing them reads files and decodes keys. */
  authorize(): Promise<Authorization> {
    // An open connection would outlive the server's certificate, and hide that no other client can connect.
    if (Date.now() >= this.#servedUntil) this.close();
    const now = performance.now();
    if (!this.#authorization || now >= this.#authorization.until) {
      const context = new RequestContext(this.getCurrentCluster()?.server ?? '', HttpMethod.GET);
      const value = this.applySecurityAuthentication(context).then(() => ({
        dispatcher: context.getDispatcher(),
        headers: context.getHeaders(),
      }));
      this.#authorization = { until: now + this.credentialsLastMs, value };
    }
    return this.#authorization.value;
  }

  /** Parsing keys costs more than a handshake, so all connections share the result. */
  async secureContext(): Promise<SecureContext | undefined> {
    await this.authorize();
    return this.#secureContext;
  }

  /** What TLS to the server runs on, unless that is a socket of its own. */
  async transport(): Promise<Duplex | undefined> {
    const server = new URL(this.getCurrentCluster()?.server ?? '');
    if (this.proxy) return connectThrough(this.proxy, server, this.#secureContext);
    if (!this.multiplexed || server.protocol !== 'https:') return undefined;
    return new SmallSocket({ host: hostOf(server), port: Number(server.port || 443) });
  }

  override createDispatcherOptions(cluster: Cluster | null, options: AgentOptions): Plan {
    const plan = super.createDispatcherOptions(cluster, options);
    this.#latest = {
      plan,
      credentials: hash('sha256', JSON.stringify([options.ca, options.cert, options.key].map(String))),
    };
    return plan;
  }

  override async applySecurityAuthentication(context: RequestContext): Promise<void> {
    await super.applySecurityAuthentication(context);
    const { plan, credentials } = this.#latest;
    if (this.#pool?.credentials !== credentials) {
      this.close();
      this.#pool = { credentials, dispatcher: plan.type === 'agent' ? this.#open(plan) : context.getDispatcher() };
    }
    if (this.#pool.dispatcher) context.setDispatcher(this.#pool.dispatcher);
  }

  /** Lets requests in flight finish, then closes the connections. The next request opens new ones. */
  close(): void {
    if (!this.#pool) return;
    this.#pool.dispatcher?.close().catch(() => {});
    this.#pool = this.#authorization = undefined;
    this.#servedUntil = Infinity;
  }

  #open(plan: Plan & { type: 'agent' }): Dispatcher {
    const trust = tlsTrustOptions(plan.connect.ca as Buffer | undefined);
    const secureContext = (this.#secureContext = createSecureContext({ ...plan.connect, ...trust }));
    const direct = buildConnector({ ...plan.connect, secureContext, preferH2: this.multiplexed });
    const dial: buildConnector.connector = (target, done) =>
      void this.transport()
        .then((transport) => direct({ ...target, httpSocket: transport as Socket | undefined }, done))
        .catch((error: Error) => done(error, null));
    if (!this.multiplexed) return new Agent({ connect: dial });
    const connect: buildConnector.connector = (target, done) =>
      dial(target, (...result) => {
        const end = Date.parse((result[1] as Partial<TLSSocket> | null)?.getPeerCertificate?.().valid_to ?? '');
        if (end < this.#servedUntil) this.#servedUntil = end;
        done(...result);
      });
    return new Agent({ connect, ...MULTIPLEXED });
  }
}
