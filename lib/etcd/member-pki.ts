import { createPublicKey, verify, X509Certificate } from 'node:crypto';
import { memoizeBy } from '../cache/memoize.ts';
import { firstBlock } from '../pki/pem.ts';
import { RENEWED_AFTER, type MemberCertificate } from './api.ts';
import { certificateMessage, parseRequest, type Message } from './messages.ts';
import { issueBootCertificate, type BootCertificateRequest } from '../pki/boot-certificate.ts';
import { isSignedBy, signCertificate, type KeyPair } from '../pki/certificates.ts';
import { forbiddenNames } from '../pki/suitability.ts';

export interface MemberCertificateOrder {
  machine: string;
  publicKey: string;
  /** The address at which the member is reached. */
  address: string;
  /** The machine's other addresses and names. Those that the CA may not sign for are left out. */
  hosts: string[];
  seconds: number;
  /** The CA that signed this certificate also signs the new one. */
  follows: string;
}

/** The cryptography behind members' certificates. The simulator has a model of it, which runs on its own clock. */
export interface MemberPki {
  issueBootCertificate(ca: KeyPair, request: BootCertificateRequest): Promise<KeyPair>;
  /** Gives `undefined` for text that is not a certificate. It does not check who signed it. */
  read(pem: string): MemberCertificate | undefined;
  /** The certificate in a message, if one of `cas` signed it. */
  verifyCertificate(message: Message, cas: KeyPair[]): MemberCertificate | undefined;
  /** The key that a request is for, if the key of `bootCertificate` signed the request, and one of `cas` that certificate. */
  verifyRequest(message: Message, bootCertificate: string, cas: KeyPair[]): string | undefined;
  sign(cas: KeyPair[], order: MemberCertificateOrder): Promise<Message>;
}

const LONGEST_CERTIFICATE_CHECK_MS = 5 * 60_000;

/**
 * When to look whether a member has replaced the certificate that it served at `seenAt`. It looks most often just after
 * the renewal is due, and close to the expiry. In between, kubeadm's certificates stay the same for months.
 */
export function nextCertificateCheck({ bootOf, notBefore, notAfter }: MemberCertificate, seenAt: number): number {
  if (bootOf !== undefined) return -Infinity;
  const dueAt = notBefore + (notAfter - notBefore) * RENEWED_AFTER;
  const pause = Math.min((seenAt - dueAt) / 20, (notAfter - seenAt) / 20, LONGEST_CERTIFICATE_CHECK_MS);
  return Math.max(dueAt, seenAt + pause);
}

const signerOf = (cert: string, cas: KeyPair[]): KeyPair | undefined =>
  // The first certificate is the one that belongs to the key. The rest of a bundle has signed nothing for Quorate.
  cas.find((ca) => isSignedBy(cert, firstBlock(ca.cert)));

export const readMemberCertificate = memoizeBy(String, (pem: string): MemberCertificate | undefined => {
  try {
    const { publicKey, subject, subjectAltName = '', validFromDate, validToDate } = new X509Certificate(pem);
    return {
      pem,
      publicKey: publicKey.export({ format: 'der', type: 'spki' }).toString('base64'),
      hosts: [...subjectAltName.matchAll(/(?:DNS|IP Address):([^,]+)/g)].map(([, host = '']) => host),
      notBefore: validFromDate.getTime(),
      notAfter: validToDate.getTime(),
      bootOf: /^O=boot:(.+)$/m.exec(subject ?? '')?.[1],
    };
  } catch {
    return undefined;
  }
});

export const memberPki: MemberPki = {
  issueBootCertificate,
  read: readMemberCertificate,

  verifyCertificate({ body }, cas) {
    try {
      const pem = new X509Certificate(Buffer.from(body, 'base64')).toString();
      return signerOf(pem, cas) && readMemberCertificate(pem);
    } catch {
      return undefined;
    }
  },

  verifyRequest(message, bootCertificate, cas) {
    const { publicKey, signed, signature } = parseRequest(message);
    try {
      const isSigned = verify('sha256', signed, new X509Certificate(bootCertificate).publicKey, signature);
      if (!isSigned || message.body.split('.').length !== 2 || !signerOf(bootCertificate, cas)) return undefined;
      const key = createPublicKey({ key: publicKey, format: 'der', type: 'spki' });
      const own = key.export({ format: 'der', type: 'spki' }).toString('base64');
      // The boot certificate's key is in the provider's user data, so it must not get a longer life.
      const isBootKey = own === readMemberCertificate(bootCertificate)?.publicKey;
      return key.asymmetricKeyDetails?.namedCurve === 'prime256v1' && !isBootKey ? own : undefined;
    } catch {
      return undefined;
    }
  },

  async sign(cas, { machine, publicKey, address, hosts, seconds, follows }) {
    const ca = signerOf(follows, cas);
    if (!ca) throw new Error(`Quorate no longer has the key of the CA that ${machine} was created with`);
    const forbidden = forbiddenNames(ca.cert, [address, ...hosts]);
    if (forbidden.includes(address))
      throw new Error(`the name constraints of etcd's CA don't allow ${address}, the address of ${machine}`);
    const cert = await signCertificate(ca, Buffer.from(publicKey, 'base64'), {
      // The members of an adopted etcd may allow only this name for their peers.
      commonName: 'etcd-peer',
      usages: ['server', 'client'],
      hosts: [...new Set([address, ...hosts])].filter((host) => !forbidden.includes(host)),
      days: seconds / 86_400,
    });
    return certificateMessage(machine, cert);
  },
};
