import { CERTIFICATES_DIR } from '../../../../lib/api/kubeadm-config.ts';
import { issueCertificate, type CertificateRequest, type KeyPair } from '../../../../lib/pki/certificates.ts';
import type { MachineRuntime } from '../runtime.ts';

/** The files in /etc/kubernetes/pki, by name without the extension. */

const DAY_SECONDS = 86_400;

export const certFile = (name: string): string => `${CERTIFICATES_DIR}/${name}.crt`;
export const keyFile = (name: string): string => `${CERTIFICATES_DIR}/${name}.key`;

export function readPair(machine: MachineRuntime, name: string): KeyPair {
  return { cert: machine.read(certFile(name)), key: machine.read(keyFile(name)) };
}

export function writePair(machine: MachineRuntime, name: string, { cert, key }: KeyPair): KeyPair {
  machine.write(certFile(name), cert, { mode: 0o644 });
  machine.write(keyFile(name), key);
  return { cert, key };
}

export async function issue(
  machine: MachineRuntime,
  ca: string,
  name: string,
  { seconds = 365 * DAY_SECONDS, ...request }: Omit<CertificateRequest, 'days'> & { seconds?: number },
): Promise<KeyPair> {
  return writePair(
    machine,
    name,
    await issueCertificate(readPair(machine, ca), { ...request, days: seconds / DAY_SECONDS }),
  );
}
