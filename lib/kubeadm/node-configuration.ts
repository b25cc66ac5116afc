import { createHash, X509Certificate } from 'node:crypto';
import type { KubeadmConfigSpec } from '../api/kubeadm-config.ts';
import { prune } from '../kube/prune.ts';
import { argsIn, V1BETA3, V1BETA4, type Fields, type Format } from './format.ts';

/** kubeadm's InitConfiguration and JoinConfiguration for one machine. */

type NodeSetup = Omit<NonNullable<KubeadmConfigSpec['initConfiguration']>, 'localAPIEndpoint'>;

export interface Discovery {
  endpoint: string;
  token: string;
  caCert: string;
}

export function initConfiguration(format: Format, { initConfiguration: setup = {} }: KubeadmConfigSpec): Fields {
  return {
    apiVersion: format,
    kind: 'InitConfiguration',
    ...nodeFields(format, setup),
    ...prune({ localAPIEndpoint: setup.localAPIEndpoint }),
  };
}

export function joinConfiguration(format: Format, spec: KubeadmConfigSpec, discovery: Discovery): Fields {
  const { joinConfiguration: setup = {} } = spec;
  const publicKey = new X509Certificate(discovery.caCert).publicKey.export({ format: 'der', type: 'spki' });
  return {
    apiVersion: format,
    kind: 'JoinConfiguration',
    ...nodeFields(format, setup),
    // Present even when empty: without it the machine would join as a worker.
    controlPlane: prune(setup.controlPlane ?? {}),
    discovery: {
      bootstrapToken: {
        apiServerEndpoint: discovery.endpoint,
        token: discovery.token,
        caCertHashes: [`sha256:${createHash('sha256').update(publicKey).digest('hex')}`],
      },
      timeout: format === V1BETA3 ? duration(setup.timeouts?.tlsBootstrapSeconds) : undefined,
    },
  };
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
