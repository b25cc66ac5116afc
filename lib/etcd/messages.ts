import { createPublicKey, sign, X509Certificate } from 'node:crypto';

/**
 * Quorate and its machines leave each other public data in etcd. Each message is the name of a role that has no
 * permissions, because etcd refuses to write keys under NOSPACE and to read them under CORRUPT, when a new member is
 * most needed. Roles also change no revision.
 *
 * Any client of etcd can write a message, and a restore brings back old ones, so whoever reads one must verify it.
 */

export const MESSAGE_KINDS = ['request', 'certificate', 'installed', 'members', 'acknowledged'] as const;

export interface Message {
  kind: (typeof MESSAGE_KINDS)[number];
  /** Whom it is from or for, such as a Machine. It has no slash. */
  name: string;
  /** Base64, and dots between its parts. */
  body: string;
}

/** A machine asks for its first certificate. It names no address, because Quorate alone chooses those. */
export interface SigningRequest {
  /** The machine's own key, as a DER SubjectPublicKeyInfo. */
  publicKey: Buffer;
  /** The text that the key of the boot certificate has signed. It names the Machine and the public key. */
  signed: Buffer;
  /** ECDSA with SHA-256, in DER. */
  signature: Buffer;
}

export function roleName({ kind, name, body }: Message): string {
  return `quorate/${kind}/${name}/${body}`;
}

/** Returns `undefined` for a role that is not a message. */
export function messageIn(role: string): Message | undefined {
  const [, word, name, body] = /^quorate\/([^/]+)\/([\w.-]+)\/([A-Za-z0-9+/=.]+)$/.exec(role) ?? [];
  const kind = MESSAGE_KINDS.find((known) => known === word);
  return kind && name && body ? { kind, name, body } : undefined;
}

export function certificateMessage(name: string, cert: string): Message {
  return { kind: 'certificate', name, body: new X509Certificate(cert).raw.toString('base64') };
}

/** Splits a request into its parts, and verifies nothing. */
export function parseRequest({ name, body }: Message): SigningRequest {
  const [key = '', signature = ''] = body.split('.');
  return {
    publicKey: Buffer.from(key, 'base64'),
    signed: signedText(name, key),
    signature: Buffer.from(signature, 'base64'),
  };
}

/** The request that `etcd-machine/member-certificate.sh` makes from these two private keys. */
export function requestMessage(machine: string, ownKey: string, bootKey: string): Message {
  const key = createPublicKey(ownKey).export({ format: 'der', type: 'spki' }).toString('base64');
  const signature = sign('sha256', signedText(machine, key), bootKey).toString('base64');
  return { kind: 'request', name: machine, body: `${key}.${signature}` };
}

function signedText(machine: string, key: string): Buffer {
  return Buffer.from(roleName({ kind: 'request', name: machine, body: key }));
}
