import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { createCa, issueCertificate, type KeyPair } from '../../../lib/pki/certificates.ts';
import { generateKey } from '../../../lib/pki/keys.ts';
import type { SandboxContext } from './context.ts';

/** The paths of a certificate and its key. */
export interface PairFiles {
  cert: string;
  key: string;
}

export interface Credentials {
  ca: KeyPair;
  caFile: string;
  etcdCaFile: string;
  serviceAccountKey: string;
  etcd: PairFiles;
  apiServer: PairFiles;
  webhook: PairFiles;
}

export const CERTIFICATE_DAYS = 365;

export function writePrivate(path: string, content: string): string {
  writeFileSync(path, content, { mode: 0o600 });
  return path;
}

/** etcd has a CA of its own, or any client of the API server could go around it. */
export async function createCredentials({ paths, network }: SandboxContext): Promise<Credentials> {
  const save = (name: string, content: string): string => writePrivate(join(paths.pki, name), content);
  // A webhook that runs outside the sandbox is on 127.0.0.1.
  const hosts = [network.host, '127.0.0.1'];
  const issue = async (issuer: KeyPair, commonName: string, usages: ('server' | 'client')[]): Promise<PairFiles> => {
    const pair = await issueCertificate(issuer, { commonName, usages, hosts, days: CERTIFICATE_DAYS });
    return { cert: save(`${commonName}.crt`, pair.cert), key: save(`${commonName}.key`, pair.key) };
  };
  const [ca, etcdCa] = await Promise.all([createCa('sandbox'), createCa('sandbox-etcd')]);
  return {
    ca,
    caFile: save('ca.crt', ca.cert),
    etcdCaFile: save('etcd-ca.crt', etcdCa.cert),
    serviceAccountKey: save('service-account.key', await generateKey('ECDSA-P256')),
    etcd: await issue(etcdCa, 'etcd', ['server', 'client']),
    apiServer: await issue(ca, 'kube-apiserver', ['server']),
    webhook: await issue(ca, 'webhook', ['server']),
  };
}
