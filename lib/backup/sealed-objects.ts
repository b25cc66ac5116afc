import { createCipheriv, createDecipheriv } from 'node:crypto';
import { promisify } from 'node:util';
import { constants, gunzip, gzip } from 'node:zlib';
import { z } from 'zod';
import { UserError } from '../process/errors.ts';
import { BadBackup, type SealedObjects } from './api.ts';
import type { Bucket } from './bucket.ts';
import { deriveSecrets, newSalt } from './encryption.ts';

/** Every object of the log of changes is a line of JSON, followed by its content: compressed and, if there is a key, encrypted. */

const FORMAT_VERSION = 1;
const CIPHER = 'aes-256-gcm';
// Each object has a key of its own, so the nonce need not vary.
const NONCE = Buffer.alloc(12);
// Far more than a segment takes. It holds packed and unpacked, so that no bucket can fill a worker's memory.
export const MAX_OBJECT_BYTES = 32 * 2 ** 20;

const hex = (bytes: number): z.ZodString => z.string().regex(new RegExp(`^[0-9a-f]{${2 * bytes}}$`));
const Header = z.object({
  formatVersion: z.int(),
  name: z.string().optional(),
  encryption: z.object({ salt: hex(32), keyCheck: hex(32), tag: hex(16) }).optional(),
});

export type Objects = Pick<Bucket, 'read' | 'write' | 'entries' | 'delete'>;

const tooLarge = (name: string): BadBackup => new BadBackup(`${name} is too large for the log of changes`);

export function sealedObjects(bucket: Objects, key: Buffer | undefined): SealedObjects {
  return {
    write: async (folder, name, content, signal) => bucket.write(folder + name, await seal(name, content, key), signal),
    async read(folder, name, signal) {
      const stored = await bucket.read(folder + name, signal);
      if (!stored) return undefined;
      const chunks: Uint8Array[] = [];
      let bytes = 0;
      for await (const chunk of stored) {
        if ((bytes += chunk.length) > MAX_OBJECT_BYTES) throw tooLarge(name);
        chunks.push(chunk);
      }
      return unseal(name, Buffer.concat(chunks), key);
    },
    list: (folder, signal) =>
      Array.fromAsync(bucket.entries(folder, { shallow: true, signal }), (entry) =>
        entry.key.slice(folder.length).replace(/\/$/, ''),
      ),
    delete: (path) => bucket.delete(path),
  };
}

async function seal(name: string, plain: Buffer, key: Buffer | undefined): Promise<Buffer> {
  if (plain.length > MAX_OBJECT_BYTES) throw tooLarge(name);
  const compressed = await promisify(gzip)(plain, { level: constants.Z_BEST_SPEED });
  const withHeader = (content: Buffer, encryption?: object): Buffer =>
    Buffer.concat([Buffer.from(`${JSON.stringify({ formatVersion: FORMAT_VERSION, name, encryption })}\n`), content]);
  if (!key) return withHeader(compressed);
  const salt = newSalt();
  const { passphrase, keyCheck } = deriveSecrets(key, salt);
  const cipher = createCipheriv(CIPHER, Buffer.from(passphrase, 'hex'), NONCE).setAAD(Buffer.from(name));
  const encrypted = cipher.update(compressed);
  cipher.final();
  return withHeader(encrypted, { salt, keyCheck, tag: cipher.getAuthTag().toString('hex') });
}

/** Throws `BadBackup` unless this is what `seal` made under that name and with that key. */
async function unseal(name: string, stored: Buffer, key: Buffer | undefined): Promise<Buffer> {
  const bad = (why: string): BadBackup => new BadBackup(`${name} in the log of changes ${why}`);
  try {
    const end = stored.indexOf('\n');
    const { formatVersion, name: written, encryption } = Header.parse(JSON.parse(stored.toString('utf8', 0, end)));
    if (formatVersion !== FORMAT_VERSION) throw bad(`has format ${formatVersion}, which this Quorate can't read`);
    if (written !== name) throw bad('was written under another name');
    if (key && !encryption) throw bad('is not encrypted, but its storage has an encryption key');
    let content = stored.subarray(end + 1);
    if (encryption) {
      if (!key) throw bad('is encrypted, but its storage has no encryption key');
      const { passphrase, keyCheck } = deriveSecrets(key, encryption.salt);
      if (keyCheck !== encryption.keyCheck) throw bad('was encrypted with another key');
      const decipher = createDecipheriv(CIPHER, Buffer.from(passphrase, 'hex'), NONCE).setAAD(Buffer.from(name));
      content = decipher.setAuthTag(Buffer.from(encryption.tag, 'hex')).update(content);
      decipher.final();
    }
    return await promisify(gunzip)(content, { maxOutputLength: MAX_OBJECT_BYTES });
  } catch (error) {
    if ((error as NodeJS.ErrnoException).code === 'ERR_BUFFER_TOO_LARGE') throw tooLarge(name);
    throw error instanceof BadBackup || error instanceof UserError ? error : bad('was changed after it was written');
  }
}
