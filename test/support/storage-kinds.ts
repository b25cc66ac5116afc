import { execFile } from 'node:child_process';
import { createHash, randomBytes } from 'node:crypto';
import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { Socket } from 'node:net';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { afterEach, beforeEach, expect, onTestFinished, vi } from 'vitest';
import { readStorageAccess } from '../../functions/effects/storage.ts';
import { withEncodedData } from '../../lib/kube/objects.ts';
import { startObjectStorage } from './programs/object-storage.ts';

export const never = new AbortController().signal;
export const METADATA = {
  cluster: 'team-a/prod',
  clusterId: 'cdf818194e3a8c32',
  memberId: '8e9e05c52164694d',
  etcdVersion: '3.6.5',
  revision: 1234,
  takenAt: '2026-01-02T03:04:05Z',
};

export const sha256 = (bytes) => createHash('sha256').update(bytes).digest('hex');
export function snapshotOf(size) {
  const database = randomBytes(size);
  return Buffer.concat([database, Buffer.from(sha256(database), 'hex')]);
}

export const failureOf = (promise) =>
  promise.then(
    () => expect.unreachable('it succeeded'),
    (error) => error,
  );

export const changed = (storage, change) =>
  Object.fromEntries(Object.entries(storage).map(([kind, fields]) => [kind, { ...fields, ...change }]));

/** What a worker makes of a storage in the namespace team-a, whose Secret holds `stringData`. */
export function accessWith(storage, stringData) {
  const get = async (_, { name }) => withEncodedData({ metadata: { name }, stringData });
  return readStorageAccess({ get }, 'team-a', changed(storage, { credentialsSecretRef: { name: 'storage' } }), []);
}

export async function startMinio(variables?) {
  const server = await startObjectStorage({ tls: true, variables });
  const { accessKeyId: accessKeyID, secretAccessKey, caCert, access } = server;
  return { ...server, storage: { s3: access.s3 }, secret: { accessKeyID, secretAccessKey, 'ca.crt': caCert } };
}

export function temporaryFile(content) {
  const directory = mkdtempSync(join(tmpdir(), 'quorate-storage-'));
  onTestFinished(() => rmSync(directory, { recursive: true }));
  writeFileSync(join(directory, 'file'), content);
  return join(directory, 'file');
}

export async function curl(url, caCert, ...more) {
  const args = ['--fail', '--silent', '--show-error', '--noproxy', '*', '--max-time', '60', ...more];
  const options = { encoding: 'buffer', maxBuffer: 2 ** 26 };
  return (await promisify(execFile)('curl', [...args, '--cacert', temporaryFile(caCert), url], options)).stdout;
}

/** The clouds' libraries have addresses of their own built in. A test that would connect to one fails first. */
export function allowOnlyLoopback() {
  const connect = Object.getOwnPropertyDescriptor(Socket.prototype, 'connect').value;
  let refused;
  beforeEach(() => {
    refused = [];
    for (const name of Object.keys(process.env))
      if (/^(AWS|AZURE|GOOGLE|GCE|CLOUDSDK)_|_proxy$/i.test(name)) vi.stubEnv(name, undefined);
    vi.spyOn(Socket.prototype, 'connect').mockImplementation(function (...args) {
      const { host } = args.flat()[0];
      if (host === '127.0.0.1') return connect.apply(this, args);
      refused.push(host);
      throw new Error(`a test may not connect to ${host}`);
    });
  });
  afterEach(() => {
    vi.restoreAllMocks();
    vi.unstubAllEnvs();
    expect(refused).toEqual([]);
  });
}
