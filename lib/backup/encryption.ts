import { createCipheriv, createDecipheriv, createHmac, pbkdf2Sync, randomBytes, type Decipheriv } from 'node:crypto';
import { UserError } from '../process/errors.ts';

const MIN_KEY_BYTES = 32;

// The file is what `openssl enc -aes-256-ctr -pbkdf2` writes: a magic word, a salt of 8 bytes, the ciphertext.
const CIPHER = 'aes-256-ctr';
const MAGIC = Buffer.from('Salted__');
export const HEADER_BYTES = 16;
const ITERATIONS = 10_000;

export interface BackupSecrets {
  /** Decrypts only this backup's snapshot, so it is safe to give to a machine. */
  passphrase: string;
  /** Decrypts the cluster's keys and objects. No machine is given it. */
  resourcesPassphrase: string;
  /** Not secret. It distinguishes a wrong key from a manifest that was changed. */
  keyCheck: string;
  manifestKey: string;
}

export const newSalt = (): string => randomBytes(32).toString('hex');

/** As in HKDF, the key is the HMAC's message. That lets `openssl dgst` read it from a file, not an argument. */
export function deriveSecrets(key: Buffer, salt: string): BackupSecrets {
  if (key.length < MIN_KEY_BYTES) {
    throw new UserError(`the encryption key has ${key.length} bytes, and needs at least ${MIN_KEY_BYTES}`);
  }
  const derive = (purpose: string): string => createHmac('sha256', `${purpose}:${salt}`).update(key).digest('hex');
  return {
    passphrase: derive('passphrase'),
    resourcesPassphrase: derive('resources'),
    keyCheck: derive('check'),
    manifestKey: derive('manifest'),
  };
}

export async function* encrypt(plain: AsyncIterable<Uint8Array>, passphrase: string): AsyncIterable<Uint8Array> {
  const header = Buffer.concat([MAGIC, randomBytes(HEADER_BYTES - MAGIC.length)]);
  const cipher = createCipheriv(CIPHER, ...keyAndCounter(passphrase, header));
  yield header;
  for await (const chunk of plain) yield cipher.update(chunk);
}

/** CTR mode can't detect damage, so the caller must check the output. It is empty if the header is not OpenSSL's. */
export async function* decrypt(stored: AsyncIterable<Uint8Array>, passphrase: string): AsyncIterable<Uint8Array> {
  let start = Buffer.alloc(0);
  let decipher: Decipheriv | undefined;
  for await (const chunk of stored) {
    if (decipher !== undefined) {
      yield decipher.update(chunk);
      continue;
    }
    start = Buffer.concat([start, chunk]);
    if (start.length < HEADER_BYTES) continue;
    if (!start.subarray(0, MAGIC.length).equals(MAGIC)) return;
    decipher = createDecipheriv(CIPHER, ...keyAndCounter(passphrase, start));
    yield decipher.update(start.subarray(HEADER_BYTES));
  }
}

function keyAndCounter(passphrase: string, header: Buffer): [Buffer, Buffer] {
  const derived = pbkdf2Sync(passphrase, header.subarray(MAGIC.length, HEADER_BYTES), ITERATIONS, 48, 'sha256');
  return [derived.subarray(0, 32), derived.subarray(32)];
}
