import { memoizeBy } from '../../lib/cache/memoize.ts';
import type { MemberCertificate } from '../../lib/etcd/api.ts';
import type { MemberPki } from '../../lib/etcd/member-pki.ts';
import type { Message } from '../../lib/etcd/messages.ts';
import type { KeyPair } from '../../lib/pki/certificates.ts';
import { publicKeyHash } from '../../lib/pki/keys.ts';

/**
 * Members' certificates without cryptography, which would take longer than a whole history and use the wall clock. A key
 * is a name, a certificate is JSON, and a signature is the name of the key or the fingerprint of the CA.
 */

export interface ModelCertificate extends MemberCertificate {
  /** The fingerprint of the CA that signed it. Without one, any CA did. */
  signer?: string;
}

export const ownKeyOf = (machine: string): string => `key of ${machine}`;
export const bootKeyOf = (machine: string): string => `boot key of ${machine}`;

const encode = (text: string): string => Buffer.from(text).toString('base64');
const decode = (body: string): string => Buffer.from(body, 'base64').toString();
const fingerprintOf = memoizeBy(String, publicKeyHash);

export const modelCertificate = (contents: Omit<ModelCertificate, 'pem'>): string =>
  JSON.stringify({ ...contents, pem: undefined });

export const readModelCertificate = memoizeBy(String, (pem: string): ModelCertificate | undefined =>
  pem.startsWith('{') ? { ...(JSON.parse(pem) as ModelCertificate), pem } : undefined,
);

export const certificateIn = ({ kind, body }: Message): ModelCertificate | undefined =>
  kind === 'certificate' ? readModelCertificate(decode(body)) : undefined;

export function modelMessage(name: string, certificate: string): Message {
  return { kind: 'certificate', name, body: encode(certificate) };
}

export function modelRequest(name: string, publicKey = ownKeyOf(name), signedBy = bootKeyOf(name)): Message {
  return { kind: 'request', name, body: `${encode(publicKey)}.${encode(signedBy)}` };
}

const signerOf = (certificate: ModelCertificate | undefined, cas: KeyPair[]): KeyPair | undefined =>
  certificate && cas.find(({ cert }) => [undefined, fingerprintOf(cert)].includes(certificate.signer));

export function modelPki(now: () => number): MemberPki {
  const issue = (
    ca: KeyPair,
    seconds: number,
    rest: Pick<ModelCertificate, 'publicKey' | 'hosts' | 'bootOf'>,
  ): string => {
    const notBefore = now();
    return modelCertificate({
      ...rest,
      notBefore,
      notAfter: notBefore + 1000 * seconds,
      signer: fingerprintOf(ca.cert),
    });
  };
  return {
    issueBootCertificate(ca, { machine, bootTimeoutSeconds }) {
      const key = bootKeyOf(machine);
      const contents = { publicKey: key, hosts: ['localhost'], bootOf: machine };
      return Promise.resolve({ cert: issue(ca, 2 * bootTimeoutSeconds, contents), key });
    },
    read: readModelCertificate,
    verifyCertificate: (message, cas) => signerOf(certificateIn(message), cas) && certificateIn(message),
    verifyRequest({ body }, bootCertificate, cas) {
      const [publicKey, signedBy] = body.split('.').map(decode);
      const boot = readModelCertificate(bootCertificate);
      return signerOf(boot, cas) && signedBy === boot?.publicKey ? publicKey : undefined;
    },
    sign(cas, { machine, publicKey, address, hosts, seconds, follows }) {
      const ca = signerOf(readModelCertificate(follows), cas);
      if (!ca)
        return Promise.reject(new Error(`Quorate no longer has the key of the CA that ${machine} was created with`));
      const certificate = issue(ca, seconds, { publicKey, hosts: [...new Set([address, ...hosts])] });
      return Promise.resolve(modelMessage(machine, certificate));
    },
  };
}
