import { once } from 'node:events';
import { get } from 'node:https';
import { createServer, type AddressInfo } from 'node:net';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import { KubeError } from '../../../lib/kube/api.ts';
import { createCa, issueCertificate } from '../../../lib/pki/certificates.ts';
import { generateKey } from '../../../lib/pki/keys.ts';
import { flags } from '../management/components.ts';
import { ETCD_URL } from './etcd.ts';
import type { Workspace } from './workspace.ts';

const HOST = '127.0.0.1';
const REQUEST_DEADLINE_MS = 120_000;

/** Reads a path of the API. It throws a `KubeError` if the API server answers with an error. */
export type Read = <T>(path: string) => Promise<T>;

/**
 * The data names webhooks and aggregated APIs of the real cluster, which a copy must never call. So all of the API
 * server's connections, but those to etcd, go through a proxy that does not exist.
 */
const NO_EGRESS = {
  apiVersion: 'apiserver.k8s.io/v1beta1',
  kind: 'EgressSelectorConfiguration',
  egressSelections: ['cluster', 'controlplane'].map((name) => ({
    name,
    connection: { proxyProtocol: 'HTTPConnect', transport: { uds: { udsName: 'no-proxy' } } },
  })),
};

/** Starts an API server on the copy's etcd. It has new keys, so no credential of the real cluster works on it. */
export async function startApiServer(space: Workspace, directory: string, prefix: string): Promise<Read> {
  const ca = await createCa('copy-ca');
  const [server, client, port] = await Promise.all([
    issueCertificate(ca, { commonName: 'copy', usages: ['server'], hosts: [HOST], days: 1 }),
    issueCertificate(ca, { commonName: 'verify', usages: ['client'], days: 1 }),
    freePort(),
  ]);
  const signingKey = space.write('service-account.key', await generateKey('ECDSA-P256'));
  const settings = flags({
    'bind-address': HOST,
    'advertise-address': HOST,
    'secure-port': port,
    'etcd-servers': ETCD_URL,
    'etcd-prefix': prefix,
    'tls-cert-file': space.write('server.crt', server.cert),
    'tls-private-key-file': space.write('server.key', server.key),
    'client-ca-file': space.write('ca.crt', ca.cert),
    // Only the one client certificate is accepted, so the data's own RBAC has no say.
    'anonymous-auth': false,
    'authorization-mode': 'AlwaysAllow',
    'service-account-issuer': 'https://copy.invalid',
    'service-account-key-file': signingKey,
    'service-account-signing-key-file': signingKey,
    'service-cluster-ip-range': '10.96.0.0/12',
    'endpoint-reconciler-type': 'none',
    'egress-selector-config-file': space.write('egress.json', JSON.stringify(NO_EGRESS)),
    // The real cluster's webhooks and policies would refuse the writes with which an API server starts.
    'disable-admission-plugins': 'MutatingAdmissionWebhook,ValidatingAdmissionWebhook',
    'enable-priority-and-fairness': false,
    'watch-cache': false,
    profiling: false,
  });
  const read: Read = (path) =>
    new Promise((resolve, reject) => {
      const signal = AbortSignal.any([space.signal, AbortSignal.timeout(REQUEST_DEADLINE_MS)]);
      get({ host: HOST, port, path, ca: ca.cert, ...client, signal }, (response) => {
        const { statusCode = 0 } = response;
        text(response)
          .then((body) => {
            if (statusCode !== 200) throw new KubeError(statusCode, '', `the API server answered ${statusCode}`);
            resolve(JSON.parse(body) as never);
          })
          .catch(reject);
      }).on('error', reject);
    });
  // It never becomes ready if it can't read the Secrets, and serves all the same.
  await space.serve(join(directory, 'kube-apiserver'), settings, () => read('/api/v1'));
  return read;
}

async function freePort(): Promise<number> {
  const server = createServer();
  await once(server.listen(0, HOST), 'listening');
  const { port } = server.address() as AddressInfo;
  await once(server.close(), 'close');
  return port;
}
