import { X509Certificate } from 'node:crypto';
import { hasReason, type Draft, type KubeApi } from '../../../../lib/kube/api.ts';
import { KubeClient } from '../../../../lib/kube/client.ts';
import { parseKubeConfig, renderKubeConfig } from '../../../../lib/kube/config.ts';
import type { KubeObject } from '../../../../lib/kube/objects.ts';
import type { Resource } from '../../../../lib/kube/resources.ts';
import { issueCertificate, type KeyPair } from '../../../../lib/pki/certificates.ts';
import type { MachineRuntime } from '../runtime.ts';
import { readPair } from './pki.ts';

/** A machine's own access to its cluster. */
export interface Admin {
  caCert: string;
  /** The certificate that signs, which is the only one that kubeadm puts into a kubeconfig. */
  firstCaCert: string;
  client: KeyPair;
  /** Both trust all of `caCert`, unless `trusted` is given. */
  kubeconfig(endpoint: string, trusted?: string): string;
  connect(endpoint: string, trusted?: string): KubeClient;
}

export const AGENT = 'sandbox-machine';

export async function createAdmin(machine: MachineRuntime): Promise<Admin> {
  const ca = readPair(machine, 'ca');
  const userName = 'kubernetes-super-admin';
  const client = await issueCertificate(ca, {
    commonName: userName,
    organization: 'system:masters',
    usages: ['client'],
    days: 365,
  });
  const caCert = ca.cert;
  const kubeconfig = (endpoint: string, trusted = caCert): string =>
    renderKubeConfig({ clusterName: 'kubernetes', server: `https://${endpoint}`, caCert: trusted, userName, client });
  const connect = (endpoint: string, trusted?: string): KubeClient => {
    const config = parseKubeConfig(kubeconfig(endpoint, trusted));
    machine.onStop(() => config.close());
    return new KubeClient(config, { agent: AGENT, timeoutMs: 5000 });
  };
  return { caCert, firstCaCert: new X509Certificate(caCert).toString(), client, kubeconfig, connect };
}

/** Creates an object, or returns the existing one. A cluster on an etcd with data has most of them already. */
export async function ensure<T extends KubeObject>(kube: KubeApi, resource: Resource<T>, draft: Draft<T>): Promise<T> {
  try {
    return await kube.create(resource, draft);
  } catch (error) {
    const existing = hasReason(error, 'AlreadyExists') && (await kube.get(resource, draft.metadata));
    if (!existing) throw error;
    return existing;
  }
}
