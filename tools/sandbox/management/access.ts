import { join } from 'node:path';
import { KubeClient } from '../../../lib/kube/client.ts';
import { loadKubeConfig, renderKubeConfig } from '../../../lib/kube/config.ts';
import { issueCertificate, type KeyPair } from '../../../lib/pki/certificates.ts';
import type { SandboxContext } from './context.ts';
import { CERTIFICATE_DAYS, writePrivate } from './credentials.ts';
import { PORTS } from '../network.ts';
import { API_CLIENTS, NAMESPACE, serviceKubeconfig } from './operator.ts';

export interface Access {
  kube: KubeClient;
  /** The path of the kubeconfig for the sandbox's own controllers. */
  controllers: string;
  /** The path of a kubeconfig with the user name that kube-controller-manager has in a real cluster. */
  controllerManager: string;
  /** Writes a kubeconfig for one more user, and returns its path. */
  grant: (path: string, userName: string) => Promise<string>;
}

/**
 * Writes a kubeconfig for a person, for the sandbox's controllers and for each of Quorate's services. A service gets a
 * certificate in the name of its ServiceAccount, which unlike a token can be made before the API server is up.
 */
export async function grantAccess({ paths, network, settings }: SandboxContext, ca: KeyPair): Promise<Access> {
  const write = async (path: string, userName: string, organization?: string): Promise<string> => {
    const request = { commonName: userName, organization, days: CERTIFICATE_DAYS };
    const client = await issueCertificate(ca, { ...request, usages: ['client'] });
    const server = `https://${network.host}:${PORTS.apiServer}`;
    const parts = { clusterName: 'sandbox', server, caCert: ca.cert, userName, client };
    return writePrivate(path, renderKubeConfig(parts));
  };
  const [controllers, controllerManager] = await Promise.all([
    write(join(paths.pki, 'controllers.kubeconfig'), 'sandbox', 'system:masters'),
    write(join(paths.pki, 'controller-manager.kubeconfig'), 'system:kube-controller-manager', 'system:masters'),
    ...API_CLIENTS.map((role) =>
      write(serviceKubeconfig(paths, role), `system:serviceaccount:${NAMESPACE}:quorate-${role}`),
    ),
    write(paths.kubeconfig, 'admin', 'system:masters'),
  ]);
  // Cluster API's own CRDs are large, and a busy API server takes its time over them.
  const timeoutMs = settings.clusterApi === undefined ? undefined : 60_000;
  return {
    kube: new KubeClient(loadKubeConfig(controllers), { agent: 'sandbox', timeoutMs }),
    controllers,
    controllerManager,
    grant: write,
  };
}

export function isServing(kube: KubeClient): Promise<boolean> {
  // `/readyz` says a bare "ok", which is not JSON. Any other outcome is a refusal or no answer.
  return kube.call('GET', '/readyz').then(
    () => true,
    (error: unknown) => error instanceof SyntaxError,
  );
}
