import { issueCertificate, type KeyPair } from './certificates.ts';

/**
 * The only credential in an etcd machine's bootstrap data. With it the machine reaches etcd, and signs the request for
 * its own certificate.
 */

export interface BootCertificateRequest {
  machine: string;
  /** The first member of a cluster serves with it, because its request can be left nowhere but in its own etcd. */
  serves: boolean;
  bootTimeoutSeconds: number;
}

const MIN_LIFETIME_SECONDS = 300;

export function issueBootCertificate(ca: KeyPair, request: BootCertificateRequest): Promise<KeyPair> {
  // A machine has the timeout once to be provisioned, and once more to join.
  const seconds = Math.max(2 * request.bootTimeoutSeconds, MIN_LIFETIME_SECONDS);
  return issueCertificate(ca, {
    // If etcd has authentication on, this is the user that may read and write messages.
    commonName: 'quorate',
    organization: `boot:${request.machine}`,
    usages: request.serves ? ['server', 'client'] : ['client'],
    // It names no address of the machine, so no member accepts it from a peer, and no API server from a member.
    hosts: request.serves ? ['localhost', '127.0.0.1', '::1'] : ['localhost'],
    days: seconds / 86_400,
  });
}
