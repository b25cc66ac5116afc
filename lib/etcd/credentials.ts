import { hash } from 'node:crypto';
import { LRUCache } from 'lru-cache';
import { issueCertificate, type KeyPair } from '../pki/certificates.ts';

export interface EtcdCredentials {
  caCert: string;
  client: KeyPair;
}

/** Under a CA with name constraints, etcd 3.4 refuses a client that has no name. Such a CA has to allow this one. */
export const CLIENT_HOSTS = ['localhost'];

// One certificate is used for all of a cluster's members for an hour. It is kept only in memory, and is valid for
// longer than any connection lasts.
const signed = new LRUCache<string, Promise<EtcdCredentials>>({ max: 8192, ttl: 3_600_000, perf: Date });

async function sign(ca: KeyPair): Promise<EtcdCredentials> {
  const client = await issueCertificate(ca, {
    commonName: 'quorate',
    usages: ['client'],
    hosts: CLIENT_HOSTS,
    days: 1,
  });
  return { caCert: ca.cert, client };
}

/** Signs a client certificate when a connection needs one. */
export function credentialsFrom(ca: KeyPair): () => Promise<EtcdCredentials> {
  return () => {
    const id = hash('sha256', `${ca.cert}${ca.key}`, 'base64');
    const credentials = signed.get(id) ?? sign(ca);
    signed.set(id, credentials, { noUpdateTTL: true });
    return credentials;
  };
}
