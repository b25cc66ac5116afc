import type { KubeadmConfigSpec } from '../api/kubeadm-config.ts';
import { prune } from '../kube/prune.ts';
import { publicKeyHash } from '../pki/keys.ts';
import { certificatesIn } from '../pki/pem.ts';
import { argsIn, toYaml, V1BETA3, V1BETA4, type Fields, type Format } from './format.ts';

/** kubeadm's InitConfiguration and JoinConfiguration for one machine. */

type NodeSetup = Omit<NonNullable<KubeadmConfigSpec['initConfiguration']>, 'localAPIEndpoint' | 'bootstrapTokens'>;

/** What discovery uses where the spec says nothing else. */
export interface DiscoveryDefaults {
  endpoint: string;
  token: string;
  caCert: string;
}

export function initConfiguration(format: Format, { initConfiguration: setup = {} }: KubeadmConfigSpec): Fields {
  const bootstrapTokens = setup.bootstrapTokens?.map(({ ttlSeconds, ...token }) => ({
    ...token,
    ttl: duration(ttlSeconds),
  }));
  return {
    apiVersion: format,
    kind: 'InitConfiguration',
    ...nodeFields(format, setup),
    ...prune({ localAPIEndpoint: setup.localAPIEndpoint, bootstrapTokens }),
  };
}

export function joinConfiguration(format: Format, spec: KubeadmConfigSpec, defaults: DiscoveryDefaults): Fields {
  const { joinConfiguration: setup = {} } = spec;
  const { bootstrapToken, file, tlsBootstrapToken } = setup.discovery ?? {};
  const byToken = {
    apiServerEndpoint: defaults.endpoint,
    token: defaults.token,
    caCertHashes: caCertHashesOf(defaults.caCert),
    ...prune(bootstrapToken),
  };
  return {
    apiVersion: format,
    kind: 'JoinConfiguration',
    ...nodeFields(format, setup),
    caCertPath: setup.caCertPath,
    // Present even when empty: without it the machine would join as a worker.
    controlPlane: prune(setup.controlPlane ?? {}),
    discovery: {
      ...(file ? { file: { kubeConfigPath: file.kubeConfigPath } } : { bootstrapToken: byToken }),
      tlsBootstrapToken,
      timeout: format === V1BETA3 ? duration(setup.timeouts?.tlsBootstrapSeconds) : undefined,
    },
  };
}

/** What pins each of these certificates in `caCertHashes`. */
export const caCertHashesOf = (bundle: string): string[] =>
  certificatesIn(bundle).map((cert) => `sha256:${publicKeyHash(cert.toString())}`);

/** The kubeconfig that a joining machine discovers the cluster with, if the spec describes one. */
export function discoveryKubeconfig(
  { joinConfiguration: setup }: KubeadmConfigSpec,
  { endpoint, caCert }: Omit<DiscoveryDefaults, 'token'>,
): { path: string; content: string } | undefined {
  const file = setup?.discovery?.file;
  if (!file?.kubeConfig) return undefined;
  const { cluster: given = {}, user } = file.kubeConfig;
  const cluster = {
    server: given.server ?? `https://${endpoint}`,
    'certificate-authority-data': given.certificateAuthorityData ?? Buffer.from(caCert).toString('base64'),
    'tls-server-name': given.tlsServerName,
    'insecure-skip-tls-verify': given.insecureSkipTLSVerify,
    'proxy-url': given.proxyURL,
  };
  const exec = user.exec && { apiVersion: 'client.authentication.k8s.io/v1', ...user.exec, interactiveMode: 'Never' };
  const name = 'default';
  const kubeconfig = {
    apiVersion: 'v1',
    kind: 'Config',
    clusters: [{ name, cluster }],
    users: [{ name, user: { 'auth-provider': user.authProvider, exec } }],
    contexts: [{ name, context: { cluster: name, user: name } }],
    'current-context': name,
  };
  return { path: file.kubeConfigPath, content: toYaml(prune(kubeconfig)) };
}

export function duration(seconds: number | undefined): string | undefined {
  return seconds === undefined ? undefined : `${seconds}s`;
}

function nodeFields(format: Format, { nodeRegistration = {}, skipPhases, patches, timeouts = {} }: NodeSetup): Fields {
  const deadlines = Object.entries(timeouts).map(([key, seconds]) => [key.replace(/Seconds$/, ''), duration(seconds)]);
  const fields = {
    nodeRegistration: {
      ...nodeRegistration,
      kubeletExtraArgs: argsIn(format, nodeRegistration.kubeletExtraArgs),
      imagePullSerial: format === V1BETA4 ? nodeRegistration.imagePullSerial : undefined,
    },
    skipPhases,
    patches,
    timeouts: format === V1BETA4 ? (Object.fromEntries(deadlines) as Fields) : undefined,
  };
  // An empty list of taints means no taints, and a missing list means kubeadm's default.
  return prune(fields, ['taints']);
}
