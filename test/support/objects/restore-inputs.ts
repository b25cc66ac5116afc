import { hash } from 'node:crypto';
import { Readable } from 'node:stream';
import { buffer } from 'node:stream/consumers';
import { pack } from '../../../lib/backup/pack.ts';
import { restoreScript } from '../../../lib/bootstrap/restore-script.ts';

/** The `start` of an etcd machine that restores a backup. */

/** For bootstrap data that is not run. A signed URL has about 500 characters. */
export const RESTORE = {
  kind: 'restore',
  token: 'test',
  script: {
    url: 'https://storage.example/?X-Amz-Signature='.padEnd(500, '5'),
    sha256: 'a'.repeat(64),
    key: 'b'.repeat(64),
  },
};

/** Stands in for a storage on an HTTP server, with the snapshot in format 1. */
export async function restoreFromServer(server, origin, snapshot, caCert?) {
  const download = { url: `${origin}/snapshot`, caCert, sha256: hash('sha256', snapshot) };
  const { key } = RESTORE.script;
  const stored = await buffer(pack(Readable.from(Buffer.from(restoreScript({ download, bump: 1000 }))), key));
  server.on('request', ({ url }, response) => response.end(url === '/snapshot' ? snapshot : stored));
  const url = `${origin}/script?signature=`.padEnd(500, '5');
  return { ...RESTORE, script: { url, caCert, sha256: hash('sha256', stored), key } };
}
