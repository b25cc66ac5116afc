import { existsSync } from 'node:fs';
import type { AgentOptions } from 'node:https';
import { KubeConfig, type Cluster, type RequestContext } from '@kubernetes/client-node';
import { stringify } from 'yaml';
import { UserError } from '../errors.ts';
import type { KeyPair } from '../pki/certificates.ts';

type DispatcherOptions = ReturnType<KubeConfig['createDispatcherOptions']>;

/** client-node opens a TLS connection for every request. This keeps one pool for as long as the credentials last. */
export class PooledKubeConfig extends KubeConfig {
  #latestCredentials = '';
  #poolCredentials = '';
  #pool: ReturnType<RequestContext['getDispatcher']>;

  override createDispatcherOptions(cluster: Cluster | null, options: AgentOptions): DispatcherOptions {
    this.#latestCredentials = JSON.stringify([options.ca, options.cert, options.key].map(String));
    return super.createDispatcherOptions(cluster, options);
  }

  override async applySecurityAuthentication(context: RequestContext): Promise<void> {
    await super.applySecurityAuthentication(context);
    if (this.#pool !== undefined && this.#poolCredentials === this.#latestCredentials) {
      context.setDispatcher(this.#pool);
      return;
    }
    this.close();
    this.#pool = context.getDispatcher();
    this.#poolCredentials = this.#latestCredentials;
  }

  /** Lets requests in flight finish, then closes the connections. */
  close(): void {
    this.#pool?.close().catch(() => {});
    this.#pool = undefined;
  }
}

/** The file given, else `KUBECONFIG`, else the Pod's ServiceAccount. It never falls back to `~/.kube/config`. */
export function loadKubeConfig(path = process.env['KUBECONFIG']): PooledKubeConfig {
  const config = new PooledKubeConfig();
  if (path) {
    if (!existsSync(path)) throw new UserError(`The kubeconfig ${path} does not exist.`);
    try {
      config.loadFromFile(path);
    } catch {
      // The parser's message quotes the file, which holds keys.
      throw new UserError(`${path} is not a valid kubeconfig.`);
    }
    if (!config.getCurrentCluster()) throw new UserError(`The kubeconfig ${path} has no current context.`);
  } else if (process.env['KUBERNETES_SERVICE_HOST']) {
    config.loadFromCluster();
  } else {
    throw new UserError('No management cluster: pass --kubeconfig, set KUBECONFIG, or run in a Pod.');
  }
  return config;
}

/** Reads a kubeconfig that came from a Secret. Only inline credentials count: it can't run a plugin or read a file. */
export function parseKubeConfig(text: string): PooledKubeConfig {
  const given = new KubeConfig();
  try {
    given.loadFromString(text);
  } catch {
    throw new UserError('it is not a valid kubeconfig');
  }
  const cluster = given.getCurrentCluster();
  const user = given.getCurrentUser();
  if (!cluster || !user) throw new UserError('it has no current context');
  const { name, server, caData, tlsServerName } = cluster;
  const config = new PooledKubeConfig();
  config.loadFromClusterAndUser(
    { name, server, caData, tlsServerName, skipTLSVerify: false },
    { name: user.name, certData: user.certData, keyData: user.keyData, token: user.token },
  );
  return config;
}

export interface KubeConfigParts {
  clusterName: string;
  server: string;
  caCert: string;
  userName: string;
  client: KeyPair;
}

export function renderKubeConfig({ clusterName, server, caCert, userName, client }: KubeConfigParts): string {
  const base64 = (text: string): string => Buffer.from(text).toString('base64');
  const context = `${userName}@${clusterName}`;
  return stringify(
    {
      apiVersion: 'v1',
      kind: 'Config',
      clusters: [{ name: clusterName, cluster: { server, 'certificate-authority-data': base64(caCert) } }],
      users: [
        {
          name: userName,
          user: { 'client-certificate-data': base64(client.cert), 'client-key-data': base64(client.key) },
        },
      ],
      contexts: [{ name: context, context: { cluster: clusterName, user: userName } }],
      'current-context': context,
    },
    { lineWidth: 0, version: '1.1' },
  );
}
