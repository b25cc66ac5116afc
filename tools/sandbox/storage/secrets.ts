import { randomBytes } from 'node:crypto';
import { existsSync, mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import type { Layout } from '../layout.ts';
import type { StorageKeys } from './minio.ts';

export interface StorageSecrets extends StorageKeys {
  encryptionKey: string;
}

/** Reads the storage's credentials and encryption key, and makes them at first use. Each file is named as its key in a Secret. */
export function storageSecrets({ storage }: Layout): StorageSecrets {
  mkdirSync(storage, { recursive: true, mode: 0o700 });
  const read = (name: string, bytes: number): string => {
    const file = join(storage, name);
    if (!existsSync(file)) writeFileSync(file, randomBytes(bytes).toString('hex'), { mode: 0o600 });
    return readFileSync(file, 'utf8');
  };
  return {
    accessKeyId: read('accessKeyID', 10),
    secretAccessKey: read('secretAccessKey', 20),
    encryptionKey: read('key', 32),
  };
}
