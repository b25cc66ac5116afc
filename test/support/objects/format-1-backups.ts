import { readdirSync, readFileSync } from 'node:fs';
import { Bucket } from '../../../lib/backup/bucket.ts';

/** Release 0.1.0 made these two backups, of an etcd 3.4 whose only key is `kept`. Never make them again with newer code. */

export const FORMAT_1 = {
  plain: undefined,
  encrypted: Buffer.from('a key that protects only this test fixture'),
};

/** Copies one of them to a folder of the storage. */
export async function uploadFormat1(storage, name, path) {
  const directory = new URL(`../../fixtures/backups-format-1/${name}/`, import.meta.url);
  const [bucket, { signal }] = [new Bucket(storage.access), new AbortController()];
  for (const file of readdirSync(directory)) {
    await bucket.write(`${path}/${file}`, readFileSync(new URL(file, directory)), signal);
  }
  return path;
}
