import { mkdirSync } from 'node:fs';
import { join } from 'node:path';
import { binOf } from '../../../lib/setup/cache.js';
import { install } from '../../../lib/setup/install.js';
import { MINIO } from '../../../lib/setup/pins.js';
import { throwForUser } from '../programs/programs.ts';

export interface StorageKeys {
  accessKeyId: string;
  secretAccessKey: string;
}

export const BUCKET = 'backups';

/** Where MinIO is, or will be once it is installed. */
export function minioPath(): string {
  return process.env['QUORATE_MINIO'] || join(binOf(MINIO), 'minio');
}

export async function ensureMinio(): Promise<string> {
  if (!process.env['QUORATE_MINIO']) {
    await install([MINIO], 'set QUORATE_MINIO to the path of your own minio.').catch(throwForUser);
  }
  return minioPath();
}

/** Makes the bucket below `home`, and returns how to run a MinIO that serves it and calls nothing else. */
export function prepareMinio(
  home: string,
  address: string,
  keys: StorageKeys,
): { args: string[]; env: Record<string, string> } {
  const data = join(home, 'data');
  mkdirSync(join(data, BUCKET), { recursive: true });
  return {
    args: ['server', '--quiet', '--address', address, '--certs-dir', join(home, 'certs'), data],
    env: {
      HOME: home,
      MINIO_ROOT_USER: keys.accessKeyId,
      MINIO_ROOT_PASSWORD: keys.secretAccessKey,
      MINIO_BROWSER: 'off',
      MINIO_UPDATE: 'off',
      MINIO_CALLHOME_ENABLE: 'off',
      // Or it sets aside a gigabyte for buffers.
      MINIO_CI_CD: 'on',
    },
  };
}
