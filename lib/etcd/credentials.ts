import { hash } from 'node:crypto';
import { memoizeBy } from '../cache/memoize.ts';
import { issueCertificate, type KeyPair } from '../pki/certificates.ts';
import type { EtcdCredentials } from './client.ts';

const HOUR_MS = 3_600_000;

/** Under a CA with name constraints, etcd 3.4 refuses a client that has no name. Such a CA has to allow this one. */
export const CLIENT_HOSTS = ['localhost'];

// One certificate is used for all of a cluster's members for an hour. It is kept only in memory, and is valid for
// longer than any connection lasts.
const sign = memoizeBy(
  ({ cert, key }) => hash('sha256', `${cert}${key}${Math.floor(Date.now() / HOUR_MS)}`, 'base64'),
  async (ca: KeyPair): Promise<EtcdCredentials> => ({
    caCert: ca.cert,
    client: await issueCertificate(ca, {
      commonName: 'quorate',
      usages: ['client'],
      hosts: CLIENT_HOSTS,
      days: 1,
    }),
  }),
);

/** Signs a client certificate when a connection needs one. */
export function credentialsFrom(ca: KeyPair): () => Promise<EtcdCredentials> {
  return () => sign(ca);
}
