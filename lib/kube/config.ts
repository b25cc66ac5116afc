import { existsSync, readFileSync } from 'node:fs';
import { homedir } from 'node:os';
import { delimiter, join } from 'node:path';
import { parse, stringify } from 'yaml';
import { z } from 'zod';
import { UserError } from '../process/errors.ts';
import type { KeyPair } from '../pki/certificates.ts';
import { KubeConfig } from './client-node.ts';
import { PooledKubeConfig } from './pooled-config.ts';
import { parseProxyUrl, type DefaultProxy } from './proxy-settings.ts';

/** For services, in this order: `path`, `KUBECONFIG`, the Pod's ServiceAccount. It never uses `~/.kube/config`. */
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

/** For the CLI, in kubectl's order: `path`, the files in `KUBECONFIG`, `~/.kube/config`, the Pod's ServiceAccount. */
export function loadUserKubeConfig(path?: string, context?: string): PooledKubeConfig {
  if (path && !existsSync(path)) throw new UserError(`The kubeconfig ${path} does not exist.`);
  const sought = path ? [path] : (process.env['KUBECONFIG'] || join(homedir(), '.kube', 'config')).split(delimiter);
  const found = sought.filter((file) => existsSync(file));
  if (found.length === 0) {
    if (process.env['KUBERNETES_SERVICE_HOST'] && context === undefined) return loadKubeConfig('');
    throw new UserError(`There is no kubeconfig at ${sought.join(' or ')}. Pass --kubeconfig, or set KUBECONFIG.`);
  }
  const files = found.map(readKubeConfig);
  const config = new PooledKubeConfig();
  // A name is looked up from the front, so the first file that has it wins.
  config.loadFromOptions({
    clusters: files.flatMap(({ clusters }) => clusters),
    users: files.flatMap(({ users }) => users),
    contexts: files.flatMap(({ contexts }) => contexts),
    currentContext: context ?? files.map(({ currentContext }) => currentContext).find(Boolean) ?? '',
  });
  if (config.getCurrentCluster()) return config;
  const { currentContext: name, contexts } = config;
  const problem = name ? `no usable context "${name}"` : 'no current context';
  const choices = contexts.map((each) => each.name).filter((each) => each !== name);
  const advice = choices.length > 0 ? ` Pass --context with one of: ${choices.join(', ')}.` : '';
  throw new UserError(`The kubeconfig ${found.join(delimiter)} has ${problem}.${advice}`);
}

function readKubeConfig(path: string): KubeConfig {
  const config = new KubeConfig();
  try {
    if (readFileSync(path, 'utf8').trim() !== '') config.loadFromFile(path, { onInvalidEntry: 'filter' });
    return config;
  } catch (error) {
    // The parser's message quotes the file, which holds keys.
    const { code } = error as NodeJS.ErrnoException;
    throw new UserError(code ? `Can't read the kubeconfig ${path}: ${code}.` : `${path} is not a valid kubeconfig.`);
  }
}

const setting = z
  .string()
  .nullish()
  .transform((value) => value || undefined);
const ClusterEntry = z.object({
  server: z.string(),
  'certificate-authority': setting,
  'certificate-authority-data': setting,
  'insecure-skip-tls-verify': z.boolean().nullish(),
  'tls-server-name': setting,
  'proxy-url': setting,
});
const UserEntry = z.object({ 'client-certificate-data': setting, 'client-key-data': setting, token: setting });
const entries = z.array(z.looseObject({ name: z.string() })).catch([]);
const Document = z.object({ 'current-context': setting, contexts: entries, clusters: entries, users: entries });

/**
 * Reads a kubeconfig that came from a Secret. Only inline credentials count: it can't run a plugin or read a file.
 * client-node's own parser would read the file that a `token-file` names.
 */
export function parseKubeConfig(text: string, defaultProxy?: DefaultProxy): PooledKubeConfig {
  const { cluster, user } = currentEntries(text);
  const { server, 'certificate-authority-data': caData, 'tls-server-name': tlsServerName } = cluster;
  const { 'client-certificate-data': certData, 'client-key-data': keyData, token } = user;
  if (cluster['insecure-skip-tls-verify'])
    throw new UserError(
      'it has insecure-skip-tls-verify, and Quorate always verifies: give certificate-authority-data',
    );
  if (cluster['certificate-authority'] && !caData)
    throw new UserError('it names a file as its certificate-authority: give certificate-authority-data');
  if (!token && !(certData && keyData))
    throw new UserError(
      'Quorate runs no plugin and reads no file for it: give a token, or client-certificate-data and client-key-data',
    );
  const config = new PooledKubeConfig();
  config.credentialsLastMs = Infinity;
  const url = URL.parse(server);
  if (cluster['proxy-url']) config.proxy = parseProxyUrl(cluster['proxy-url'], 'its proxy-url');
  else if (url) config.proxy = defaultProxy?.(url);
  config.loadFromClusterAndUser(
    { name: 'workload', server: server.replace(/\/$/, ''), caData, tlsServerName, skipTLSVerify: false },
    { name: 'workload', certData, keyData, token },
  );
  return config;
}

/** The `proxy-url` of a kubeconfig that may be missing or unusable. */
export function proxyUrlIn(text: string): string | undefined {
  try {
    return currentEntries(text).cluster['proxy-url'];
  } catch {
    return undefined;
  }
}

function currentEntries(text: string): { cluster: z.infer<typeof ClusterEntry>; user: z.infer<typeof UserEntry> } {
  let document: z.infer<typeof Document>;
  try {
    document = Document.parse(parse(text, { version: '1.1', uniqueKeys: false, logLevel: 'error' }));
  } catch {
    // The parser's message quotes the text, which holds keys.
    throw new UserError('it is not a valid kubeconfig');
  }
  const find = (kind: 'context' | 'cluster' | 'user', wanted: string | undefined): unknown =>
    document[`${kind}s`].find(({ name }) => name === wanted)?.[kind];
  const context = z
    .object({ cluster: setting, user: setting })
    .safeParse(find('context', document['current-context'])).data;
  const cluster = ClusterEntry.safeParse(find('cluster', context?.cluster)).data;
  const user = UserEntry.safeParse(find('user', context?.user)).data;
  if (!cluster || !user) throw new UserError('it has no current context');
  return { cluster, user };
}

export interface KubeConfigParts {
  clusterName: string;
  server: string;
  caCert: string;
  userName: string;
  client: KeyPair;
  proxyUrl?: string;
}

export function renderKubeConfig({ clusterName, server, caCert, userName, client, proxyUrl }: KubeConfigParts): string {
  const base64 = (text: string): string => Buffer.from(text).toString('base64');
  const context = `${userName}@${clusterName}`;
  return stringify(
    {
      apiVersion: 'v1',
      kind: 'Config',
      clusters: [
        { name: clusterName, cluster: { server, 'certificate-authority-data': base64(caCert), 'proxy-url': proxyUrl } },
      ],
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

const CA_DATA = /(?<=certificate-authority-data: )\S+/;

/** The CAs that a kubeconfig trusts, if kubeadm wrote it. It is empty if there are none. */
export const caCertIn = (kubeconfig: string): string =>
  Buffer.from(CA_DATA.exec(kubeconfig)?.[0] ?? '', 'base64').toString();

export const withCaCert = (kubeconfig: string, ca: string): string =>
  kubeconfig.replace(CA_DATA, Buffer.from(ca).toString('base64'));
