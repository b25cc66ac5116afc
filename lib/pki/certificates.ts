import 'reflect-metadata';
import { createPrivateKey, randomBytes, X509Certificate } from 'node:crypto';
import { isIP } from 'node:net';
import * as x509 from '@peculiar/x509';
import { generateKey, importSigningKey, isSamePublicKey, publicKeyPem, type KeyAlgorithm } from './keys.ts';
import { certificatesIn } from './pem.ts';

/** A certificate and its private key, both in PEM. */
export interface KeyPair {
  cert: string;
  key: string;
}

export interface CertificateRequest {
  commonName: string;
  organization?: string;
  usages: ('server' | 'client')[];
  /** DNS names and IP addresses. */
  hosts?: string[];
  /** May be a fraction. */
  days: number;
  algorithm?: KeyAlgorithm;
  /** When it is signed. The default is the present. */
  now?: number;
}

export interface Validity {
  notBefore: number;
  notAfter: number;
}

const DAY_MS = 86_400_000;
// A machine whose clock runs behind must still accept a new certificate. A short one is backdated less, or it would
// be due for renewal at once.
const CLOCK_SKEW_MS = 5 * 60_000;
const USAGES = { server: x509.ExtendedKeyUsage.serverAuth, client: x509.ExtendedKeyUsage.clientAuth };

export async function createCa(
  commonName: string,
  days = 3650,
  algorithm: KeyAlgorithm = 'ECDSA-P256',
): Promise<KeyPair> {
  const key = await generateKey(algorithm);
  const publicKey = new x509.PublicKey(publicKeyPem(key));
  const subject = distinguishedName(commonName);
  const { digitalSignature, keyCertSign, cRLSign } = x509.KeyUsageFlags;
  const cert = await sign(
    key,
    { days },
    {
      subject,
      issuer: subject,
      publicKey,
      extensions: [
        new x509.BasicConstraintsExtension(true, undefined, true),
        new x509.KeyUsagesExtension(digitalSignature | keyCertSign | cRLSign, true),
        await x509.SubjectKeyIdentifierExtension.create(publicKey),
      ],
    },
  );
  return { cert, key };
}

export async function issueCertificate(ca: KeyPair, request: CertificateRequest): Promise<KeyPair> {
  const key = await generateKey(request.algorithm ?? 'ECDSA-P256');
  return { cert: await signCertificate(ca, publicKeyPem(key), request), key };
}

/** The library misreads an IPv6 address that ends in a dotted IPv4 one, so it gets the hexadecimal form. */
function alternativeName(host: string): x509.JsonGeneralName {
  return { type: isIP(host) ? 'ip' : 'dns', value: URL.parse(`https://[${host}]`)?.hostname.slice(1, -1) ?? host };
}

/** Signs a certificate for a key that someone else holds. `publicKey` is a SubjectPublicKeyInfo, in PEM or DER. */
export function signCertificate(ca: KeyPair, publicKey: string | Buffer, request: CertificateRequest): Promise<string> {
  const { commonName, organization, usages, hosts = [] } = request;
  const issuer = new x509.X509Certificate(new X509Certificate(ca.cert).raw);
  const issuerKeyId = issuer.getExtension(x509.SubjectKeyIdentifierExtension)?.keyId;
  const names = hosts.map(alternativeName);
  return sign(ca.key, request, {
    subject: distinguishedName(commonName, organization),
    issuer: issuer.subjectName,
    publicKey: new x509.PublicKey(typeof publicKey === 'string' ? publicKey : new Uint8Array(publicKey)),
    extensions: [
      new x509.BasicConstraintsExtension(false, undefined, true),
      new x509.KeyUsagesExtension(x509.KeyUsageFlags.digitalSignature | x509.KeyUsageFlags.keyEncipherment, true),
      new x509.ExtendedKeyUsageExtension(usages.map((usage) => USAGES[usage])),
      ...(issuerKeyId === undefined ? [] : [new x509.AuthorityKeyIdentifierExtension(issuerKeyId)]),
      ...(names.length === 0 ? [] : [new x509.SubjectAlternativeNameExtension(names)]),
    ],
  });
}

/** Returns `undefined` for text that is not a certificate. */
export function validityOf(cert: string): Validity | undefined {
  try {
    const { validFromDate, validToDate } = new X509Certificate(cert);
    return { notBefore: validFromDate.getTime(), notAfter: validToDate.getTime() };
  } catch {
    return undefined;
  }
}

/** When Quorate signed a certificate, whose validity it has backdated. */
export function signingTime({ notBefore, notAfter }: Validity): number {
  return notBefore + Math.min(CLOCK_SKEW_MS, (notAfter - notBefore) / 11);
}

export function isKeyPair({ cert, key }: KeyPair): boolean {
  try {
    return new X509Certificate(cert).checkPrivateKey(createPrivateKey(key));
  } catch {
    return false;
  }
}

/** Whether one of `cas` signed the first certificate of `chain`, directly or through those that follow it. */
export function isSignedBy(chain: string, cas: string): boolean {
  return trustAnchorsOf(certificatesIn(chain), certificatesIn(cas)).length > 0;
}

/** The CAs among `cas` that the chain leads to. Validity dates are ignored. */
export function trustAnchorsOf([leaf, ...rest]: X509Certificate[], cas: X509Certificate[]): X509Certificate[] {
  if (!leaf) return [];
  const issued = (issuer: X509Certificate): boolean => leaf.checkIssued(issuer) && leaf.verify(issuer.publicKey);
  const direct = cas.filter(issued);
  return direct.length === 0 && rest[0]?.ca && issued(rest[0]) ? trustAnchorsOf(rest, cas) : direct;
}

/** If `ca` was reissued with the same key and `trusted` has only the older certificate, returns that one. */
export function supersededIn(trusted: string, ca: string): X509Certificate | undefined {
  const [current] = certificatesIn(ca);
  const sameKey = certificatesIn(trusted).filter(
    ({ publicKey }) => current && isSamePublicKey(current.publicKey, publicKey),
  );
  return sameKey.some(({ raw }) => current?.raw.equals(raw)) ? undefined : sameKey[0];
}

function distinguishedName(commonName: string, organization?: string): x509.Name {
  return new x509.Name([...(organization === undefined ? [] : [{ O: [organization] }]), { CN: [commonName] }]);
}

interface Contents {
  subject: x509.Name;
  issuer: x509.Name;
  publicKey: x509.PublicKey;
  extensions: x509.Extension[];
}

async function sign(
  issuerKey: string,
  { days, now = Date.now() }: Pick<CertificateRequest, 'days' | 'now'>,
  contents: Contents,
): Promise<string> {
  const signingKey = await importSigningKey(issuerKey);
  const lifetime = days * DAY_MS;
  const certificate = await x509.X509CertificateGenerator.create({
    ...contents,
    serialNumber: `01${randomBytes(15).toString('hex')}`,
    notBefore: new Date(now - Math.min(CLOCK_SKEW_MS, lifetime / 10)),
    notAfter: new Date(now + lifetime),
    signingKey,
    signingAlgorithm: { name: signingKey.algorithm.name, hash: 'SHA-256' },
  });
  return `${certificate.toString('pem')}\n`;
}
