import { X509Certificate } from 'node:crypto';

/**
 * Reads PEM as people save it: with text around the blocks, a byte order mark, CRLF, indentation, or a key beside its
 * certificate.
 */

const BLOCK = /-----BEGIN ([A-Z0-9 ]+)-----(?:(?!-----).)*-----END \1-----/gs;

/** The blocks whose type matches, each in the plain form that every program reads. */
function blocksIn(text: string, types: RegExp): string[] {
  return [...text.matchAll(BLOCK)]
    .filter(([, type = '']) => types.test(type))
    .map(([block]) => `${block.replace(/[ \t]*\r?\n[ \t]*/g, '\n')}\n`);
}

export const publicBlocksIn = (text: string): string[] => blocksIn(text, /^CERTIFICATE$|PUBLIC KEY$/);

/** Keeps only certificates and public keys, so that the result is safe to share. */
export const publicPem = (text: string): string => publicBlocksIn(text).join('');

export const firstBlock = (text: string): string => publicBlocksIn(text)[0] ?? '';

export const privateKeyPem = (text: string): string => blocksIn(text, /PRIVATE KEY$/)[0] ?? '';

/** A block that holds no certificate is skipped, as etcd and Kubernetes skip it. */
export function certificatesIn(text: string): X509Certificate[] {
  return blocksIn(text, /^CERTIFICATE$/).flatMap((block) => {
    try {
      return new X509Certificate(block);
    } catch {
      return [];
    }
  });
}

/** Whether Go would miss the first block, because it doesn't begin at the very start of a line. */
export const hidesFirstBlock = (text: string): boolean =>
  /^[^\n]+-----BEGIN /m.test(text.slice(0, text.indexOf('-----BEGIN ') + 11));

/**
 * TLS options that trust each of these certificates, as programs in Go do. By default OpenSSL trusts an intermediate CA
 * only together with its root.
 */
export function tlsTrustOptions(pem: string | Buffer | undefined): { ca?: string; allowPartialTrustChain?: true } {
  if (pem === undefined) return {};
  // An empty `ca` would bring in Node's public CAs.
  return { ca: publicPem(pem.toString()) || pem.toString(), allowPartialTrustChain: true };
}
