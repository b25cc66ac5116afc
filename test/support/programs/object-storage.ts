import { spawn } from 'node:child_process';
import { randomBytes } from 'node:crypto';
import { once } from 'node:events';
import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:net';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { CreateBucketCommand } from '@aws-sdk/client-s3';
import { s3Client } from '../../../lib/backup/s3-client.ts';
import { createCa, issueCertificate } from '../../../lib/pki/certificates.ts';
import { binOf } from '../../../lib/setup/cache.js';
import { install } from '../../../lib/setup/install.js';

const MINIO = { name: 'minio-server', version: '2025.01.20.14.49.07', programs: ['minio'] };
const START_TIMEOUT_MS = 60_000;

export async function minio() {
  if (process.env.QUORATE_MINIO) return process.env.QUORATE_MINIO;
  await install([MINIO], 'set QUORATE_MINIO to the path of your own minio.');
  return join(binOf(MINIO), 'minio');
}

export async function freePort(host) {
  const server = createServer();
  await once(server.listen(0, host), 'listening');
  const { port } = server.address();
  await once(server.close(), 'close');
  return port;
}

async function writeCertificate(directory, host) {
  const ca = await createCa('storage-ca');
  const request = { commonName: 'storage', usages: ['server'], hosts: [host], days: 1 };
  const { cert, key } = await issueCertificate(ca, request);
  writeFileSync(join(directory, 'public.crt'), cert);
  writeFileSync(join(directory, 'private.key'), key);
  return ca.cert;
}

/** A real S3 server with one bucket, installed when first used. `access` is what `openStore` takes. */
export async function startObjectStorage({ tls = false, host = '127.0.0.1' } = {}) {
  const program = await minio();
  const home = mkdtempSync(join(tmpdir(), 'quorate-storage-'));
  const [data, certs] = [join(home, 'data'), join(home, 'certs')];
  for (const directory of [data, certs]) mkdirSync(directory);
  const caCert = tls ? await writeCertificate(certs, host) : undefined;
  const address = `${host}:${await freePort(host)}`;
  const [endpoint, bucket] = [`${tls ? 'https' : 'http'}://${address}`, 'backups'];
  const keys = { accessKeyId: 'tester', secretAccessKey: randomBytes(16).toString('hex') };
  const env = {
    HOME: home,
    MINIO_ROOT_USER: keys.accessKeyId,
    MINIO_ROOT_PASSWORD: keys.secretAccessKey,
    MINIO_BROWSER: 'off',
    MINIO_UPDATE: 'off',
    MINIO_CALLHOME_ENABLE: 'off',
    // Or it sets aside a gigabyte for buffers.
    MINIO_CI_CD: 'on',
  };
  const args = ['server', '--quiet', '--address', address, '--certs-dir', certs, data];
  const child = spawn(program, args, { env, stdio: ['ignore', 'pipe', 'pipe'] });
  let output = '';
  for (const stream of [child.stdout, child.stderr]) stream.on('data', (text) => (output += text));
  const exited = once(child, 'exit');
  const access = { s3: { endpoint, bucket }, ...keys, caCert };
  const client = s3Client(access);

  async function stop() {
    child.kill('SIGKILL');
    await exited;
    rmSync(home, { recursive: true, force: true });
  }

  for (const deadline = Date.now() + START_TIMEOUT_MS; ; await sleep(50)) {
    try {
      await client.send(new CreateBucketCommand({ Bucket: bucket }));
      return { endpoint, bucket, ...keys, caCert, access, client, stop };
    } catch (error) {
      if (child.exitCode === null && Date.now() < deadline) continue;
      await stop();
      throw new Error(`MinIO did not start: ${output}`, { cause: error });
    }
  }
}
