import { issueCertificate, type KeyPair } from '../pki/certificates.ts';
import type { EtcdCredentials } from './client.ts';

/** Signs a client certificate on first use. It lives in memory, and longer than any connection that holds it. */
export function credentialsFrom(authority: KeyPair): () => Promise<EtcdCredentials> {
  let client: Promise<KeyPair> | undefined;
  return async () => ({
    caCert: authority.cert,
    client: await (client ??= issueCertificate(authority, { commonName: 'quorate', usages: ['client'], days: 1 })),
  });
}
