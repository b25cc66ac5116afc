import { spawn } from 'node:child_process';
import { randomBytes } from 'node:crypto';
import { once } from 'node:events';
import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:net';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { HeadBucketCommand } from '@aws-sdk/client-s3';
import { s3Client } from '../../../lib/backup/buckets/s3-client.ts';
import { createCa, issueCertificate } from '../../../lib/pki/certificates.ts';
import { BUCKET, ensureMinio, prepareMinio } from '../../../tools/sandbox/storage/minio.ts';

const START_TIMEOUT_MS = 60_000;

export async function freePort(host) {
  const server = createServer();
  await once(server.listen(0, host), 'listening');
  const { port } = server.address();
  await once(server.close(), 'close');
  return port;
}

export async function writeCertificate(directory, host) {
  const ca = await createCa('storage-ca');
  const request = { commonName: 'storage', usages: ['server'], hosts: [host], days: 1 };
  const { cert, key } = await issueCertificate(ca, request);
  writeFileSync(join(directory, 'public.crt'), cert);
  writeFileSync(join(directory, 'private.key'), key);
  return ca.cert;
}

/** A real S3 server with one bucket, for a test without a sandbox, or one that needs TLS. `access` is what `openStore` takes. */
export async function startObjectStorage({ tls = false, host = '127.0.0.1', variables = {} } = {}) {
  const program = await ensureMinio();
  const home = mkdtempSync(join(tmpdir(), 'quorate-storage-'));
  const certs = join(home, 'certs');
  mkdirSync(certs);
  const caCert = tls ? await writeCertificate(certs, host) : undefined;
  const address = `${host}:${await freePort(host)}`;
  const [endpoint, bucket] = [`${tls ? 'https' : 'http'}://${address}`, BUCKET];
  const keys = { accessKeyId: 'tester', secretAccessKey: randomBytes(16).toString('hex') };
  const { args, env } = prepareMinio(home, address, keys);
  const child = spawn(program, args, { env: { ...env, ...variables }, stdio: ['ignore', 'pipe', 'pipe'] });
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
      await client.send(new HeadBucketCommand({ Bucket: bucket }));
      return { endpoint, bucket, ...keys, caCert, access, client, stop };
    } catch (error) {
      if (child.exitCode === null && Date.now() < deadline) continue;
      await stop();
      throw new Error(`MinIO did not start: ${output}`, { cause: error });
    }
  }
}
