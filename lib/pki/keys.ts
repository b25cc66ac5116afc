import { createPrivateKey, createPublicKey, generateKeyPair, hash, webcrypto, type KeyObject } from 'node:crypto';
import { promisify } from 'node:util';
import { memoizeBy } from '../cache/memoize.ts';
import { publicBlocksIn } from './pem.ts';

export const KEY_ALGORITHMS = ['ECDSA-P256', 'ECDSA-P384', 'RSA-2048', 'RSA-3072', 'RSA-4096'] as const;
export type KeyAlgorithm = (typeof KEY_ALGORITHMS)[number];

const generate = promisify(generateKeyPair);

/** A private key in PEM, in the form that kubeadm writes: PKCS #1 for RSA and SEC 1 for ECDSA. */
export async function generateKey(algorithm: KeyAlgorithm): Promise<string> {
  const size = algorithm.replace(/\D+/, '');
  const rsa = algorithm.startsWith('RSA');
  const { privateKey } = rsa
    ? await generate('rsa', { modulusLength: Number(size) })
    : await generate('ec', { namedCurve: `P-${size}` });
  return privateKey.export({ format: 'pem', type: rsa ? 'pkcs1' : 'sec1' }).toString();
}

export function publicKeyPem(privateKey: string): string {
  return createPublicKey(privateKey).export({ format: 'pem', type: 'spki' }).toString();
}

/** The SHA-256 of the public key of a private key, a public key or a certificate. It is `undefined` for other text. */
export function publicKeyHash(pem: string): string | undefined {
  try {
    return hash('sha256', createPublicKey(pem).export({ format: 'der', type: 'spki' }));
  } catch {
    return undefined;
  }
}

/** The same for each certificate and public key in a bundle. */
export const publicKeyHashesIn = memoizeBy(String, (bundle: string): string[] =>
  publicBlocksIn(bundle).flatMap((block) => publicKeyHash(block) ?? []),
);

/** `KeyObject.equals` on keys of two types leaves an error in OpenSSL, which the next unrelated call then throws. */
export function isSamePublicKey(a: KeyObject, b: KeyObject): boolean {
  const encoded = (key: KeyObject): Buffer => key.export({ format: 'der', type: 'spki' });
  return encoded(a).equals(encoded(b));
}

/** Takes an RSA, ECDSA or Ed25519 key in any PEM form. */
export function importSigningKey(privateKey: string): Promise<webcrypto.CryptoKey> {
  const key = createPrivateKey(privateKey);
  const { kty, crv = '' } = key.export({ format: 'jwk' });
  const algorithm =
    kty === 'RSA'
      ? { name: 'RSASSA-PKCS1-v1_5', hash: 'SHA-256' }
      : kty === 'EC'
        ? { name: 'ECDSA', namedCurve: crv }
        : { name: crv };
  return webcrypto.subtle.importKey('pkcs8', key.export({ format: 'der', type: 'pkcs8' }), algorithm, false, ['sign']);
}
