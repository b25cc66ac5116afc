import { KUBERNETES_PKI } from '../../../../lib/kubeadm/bootstrap-data.ts';
import { issueCertificate, type CertificateRequest, type KeyPair } from '../../../../lib/pki/certificates.ts';
import type { Host } from '../host.ts';

/** The files in /etc/kubernetes/pki, by name without the extension. */

const DAY_SECONDS = 86_400;

export const certFile = (name: string): string => `${KUBERNETES_PKI}/${name}.crt`;
export const keyFile = (name: string): string => `${KUBERNETES_PKI}/${name}.key`;

export function readPair(host: Host, name: string): KeyPair {
  return { cert: host.read(certFile(name)), key: host.read(keyFile(name)) };
}

export function writePair(host: Host, name: string, { cert, key }: KeyPair): KeyPair {
  host.write(certFile(name), cert, { mode: 0o644 });
  host.write(keyFile(name), key);
  return { cert, key };
}

export async function issue(
  host: Host,
  authority: string,
  name: string,
  { seconds = 365 * DAY_SECONDS, ...request }: Omit<CertificateRequest, 'days'> & { seconds?: number },
): Promise<KeyPair> {
  return writePair(
    host,
    name,
    await issueCertificate(readPair(host, authority), { ...request, days: seconds / DAY_SECONDS }),
  );
}
