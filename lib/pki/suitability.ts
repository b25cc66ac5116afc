import 'reflect-metadata';
import { createPrivateKey, createPublicKey, type KeyObject } from 'node:crypto';
import { BlockList, isIP, isIPv6 } from 'node:net';
import { AsnConvert } from '@peculiar/asn1-schema';
import { id_ce_nameConstraints, NameConstraints, type GeneralName } from '@peculiar/asn1-x509';
import * as x509 from '@peculiar/x509';
import type { KeyPair } from './certificates.ts';
import { isSamePublicKey } from './keys.ts';
import { certificatesIn } from './pem.ts';

/**
 * Checks keys and CAs that a person supplies. Each problem found here would otherwise show much later, as a machine
 * that never comes up. The messages refer to a Secret's `tls.crt` and `tls.key`.
 */

export interface CaUse {
  /** Whether kubeadm signs with the CA. It accepts fewer kinds of key and certificate than etcd does. */
  kubeadm: boolean;
  /** The names in every server certificate that the CA signs. Absent if Quorate's own connections don't use this CA. */
  serverNames?: string[];
}

const CURVES = ['prime256v1', 'secp384r1', 'secp521r1'];
const MIN_RSA_BITS = 2048;
const { serverAuth, clientAuth } = x509.ExtendedKeyUsage;
/** The extensions that Go understands, and so allows to be critical. */
const UNDERSTOOD = /^2\.5\.29\.(15|17|19|30|31|32|33|36|37|54)$/;

export function caProblem(pair: KeyPair, { kubeadm, serverNames }: CaUse): string | undefined {
  const [ca] = certificatesIn(pair.cert);
  const problem = keyPairProblem(pair);
  if (problem !== undefined || !ca) return problem;
  const parsed = new x509.X509Certificate(ca.raw);
  // A certificate of X.509 version 1 has no extensions, and counts as a CA to all but kubeadm.
  if (!ca.ca && (kubeadm || parsed.extensions.length > 0))
    return 'its tls.crt is not a CA: it needs the basic constraint CA:TRUE, and keyCertSign among any key usages';
  if (ca.serialNumber.startsWith('-'))
    return 'its tls.crt has a negative serial number, which etcd and Kubernetes refuse';
  const ofKey = keyTypeProblem(ca.publicKey, kubeadm);
  if (ofKey !== undefined || !serverNames) return ofKey;
  const bits = ca.publicKey.asymmetricKeyDetails?.modulusLength ?? Infinity;
  if (bits < MIN_RSA_BITS)
    return `its RSA key has ${bits} bits, and Quorate's connections need at least ${MIN_RSA_BITS}`;
  return extensionProblem(parsed) ?? nameConstraintProblem(parsed, serverNames);
}

export function keyPairProblem({ cert, key }: KeyPair): string | undefined {
  const certificates = certificatesIn(cert);
  if (certificates.length === 0) return 'its tls.crt is not a certificate in PEM';
  const privateKey = readPrivateKey(key);
  if (typeof privateKey === 'string') return privateKey;
  const index = certificates.findIndex((each) => each.checkPrivateKey(privateKey));
  if (index < 0) return 'its tls.key is not the key of its tls.crt';
  return index === 0
    ? undefined
    : `its tls.key belongs to certificate ${index + 1} in its tls.crt, which must come first`;
}

/** Checks the service-account key. `cert` holds its public key, and may hold earlier ones too. */
export function signingKeyProblem({ cert, key }: KeyPair): string | undefined {
  const privateKey = readPrivateKey(key);
  if (typeof privateKey === 'string') return privateKey;
  const own = createPublicKey(privateKey);
  const isOwn = (block: string): boolean => attempt(() => isSamePublicKey(createPublicKey(block), own)) ?? false;
  const isListed = cert.split(/(?=-----BEGIN )/).some(isOwn);
  return keyTypeProblem(own, true) ?? (isListed ? undefined : 'its tls.crt lacks the public key of its tls.key');
}

/** Returns the key, or the reason why it can't be read. */
function readPrivateKey(pem: string): KeyObject | string {
  if (pem === '') return 'it has no private key in PEM as tls.key';
  if (/BEGIN ENCRYPTED|Proc-Type: 4,ENCRYPTED/.test(pem))
    return 'its tls.key is encrypted with a passphrase, which `openssl pkey` can remove';
  return attempt(() => createPrivateKey(pem)) ?? 'its tls.key is not a private key in PKCS #1, SEC 1 or PKCS #8';
}

function keyTypeProblem(key: KeyObject, kubeadm: boolean): string | undefined {
  const { asymmetricKeyType: type, asymmetricKeyDetails: { namedCurve = 'an unnamed curve' } = {} } = key;
  if (type === 'rsa' || (type === 'ed25519' && !kubeadm)) return undefined;
  if (type !== 'ec')
    return `its key is of the type ${type}, and ${kubeadm ? 'kubeadm takes only RSA and ECDSA' : 'etcd takes only RSA, ECDSA and Ed25519'}`;
  if (!CURVES.includes(namedCurve)) return `its key is on ${namedCurve}, and only P-256, P-384 and P-521 work`;
  // OpenSSL recognizes a curve by its parameters, which take some 250 bytes more than its name.
  const isSpelledOut = key.export({ format: 'der', type: 'spki' }).length > 200;
  return isSpelledOut
    ? 'its key spells out the parameters of its curve, and etcd and Kubernetes need a named curve'
    : undefined;
}

function extensionProblem(ca: x509.X509Certificate): string | undefined {
  const unknown = ca.extensions.find(({ critical, type }) => critical && !UNDERSTOOD.test(type));
  if (unknown) return `its tls.crt has the critical extension ${unknown.type}, which etcd and Kubernetes don't know`;
  const usages = ca.getExtension(x509.ExtendedKeyUsageExtension)?.usages;
  if (!usages || [serverAuth, clientAuth].every((usage) => usages.includes(usage))) return undefined;
  return 'its tls.crt has an extended key usage, which must then list both serverAuth and clientAuth';
}

function nameConstraintsOf(ca: x509.X509Certificate): Record<'permitted' | 'excluded', GeneralName[]> {
  const extension = ca.getExtension(id_ce_nameConstraints);
  const { permittedSubtrees = [], excludedSubtrees = [] } = extension
    ? AsnConvert.parse(extension.value, NameConstraints)
    : {};
  return {
    permitted: [...permittedSubtrees].map(({ base }) => base),
    excluded: [...excludedSubtrees].map(({ base }) => base),
  };
}

function allows(ca: x509.X509Certificate, name: string): boolean {
  const { permitted, excluded } = nameConstraintsOf(ca);
  const matches = (rules: GeneralName[]): boolean[] => rules.flatMap((rule) => covers(rule, name.toLowerCase()) ?? []);
  const allowed = matches(permitted);
  return !matches(excluded).includes(true) && (allowed.length === 0 || allowed.includes(true));
}

/** The names that the constraints of the first certificate in `caCert` don't allow. One of them spoils a whole certificate. */
export function forbiddenNames(caCert: string, names: string[]): string[] {
  const [ca] = certificatesIn(caCert);
  const parsed = ca && new x509.X509Certificate(ca.raw);
  return names.filter((name) => parsed && !allows(parsed, name));
}

function nameConstraintProblem(ca: x509.X509Certificate, names: string[]): string | undefined {
  const { permitted, excluded } = nameConstraintsOf(ca);
  const isCritical = ca.getExtension(id_ce_nameConstraints)?.critical;
  // Go refuses a CA with critical subject constraints. OpenSSL enforces them, and kubeadm and Quorate use fixed
  // subjects.
  if ([...permitted, ...(isCritical ? excluded : [])].some(({ directoryName }) => directoryName))
    return "its tls.crt constrains the subjects that it signs, and those of a cluster's certificates can't be chosen";
  const forbidden = names.filter((name) => !allows(ca, name));
  if (forbidden.length === 0) return undefined;
  return `the name constraints of its tls.crt don't allow ${forbidden.join(', ')}, which the servers' certificates must have`;
}

/** Returns `undefined` if the rule is about another kind of name. */
function covers({ dNSName, iPAddress }: GeneralName, name: string): boolean | undefined {
  if (!isIP(name))
    return dNSName === undefined
      ? undefined
      : dNSName === '' ||
          (dNSName.startsWith('.') ? name : `.${name}`).endsWith(`.${dNSName.replace(/^\./, '').toLowerCase()}`);
  if (iPAddress === undefined) return undefined;
  const [network = '', bits] = iPAddress.split('/');
  const family = isIPv6(name) ? 'ipv6' : 'ipv4';
  if (isIP(network) !== isIP(name)) return false;
  const range = new BlockList();
  range.addSubnet(network, Number(bits), family);
  return range.check(name, family);
}

function attempt<T>(read: () => T): T | undefined {
  try {
    return read();
  } catch {
    return undefined;
  }
}
