import { execFileSync } from 'node:child_process';
import { createHash, randomBytes } from 'node:crypto';
import { once } from 'node:events';
import { createServer } from 'node:http';
import { Readable } from 'node:stream';
import { buffer } from 'node:stream/consumers';
import { gunzipSync } from 'node:zlib';
import {
  CreateMultipartUploadCommand,
  DeleteObjectCommand,
  GetObjectCommand,
  ListMultipartUploadsCommand,
  ListObjectsV2Command,
  PutObjectCommand,
} from '@aws-sdk/client-s3';
import { afterAll, beforeAll, describe, expect, onTestFinished, test, vi } from 'vitest';
import { BadBackup } from '../../lib/backup/api.ts';
import { deriveSecrets } from '../../lib/backup/encryption.ts';
import { pack } from '../../lib/backup/pack.ts';
import { openStore } from '../../lib/backup/store.ts';
import { explain } from '../../lib/process/errors.ts';
import { FORMAT_1, uploadFormat1 } from '../support/objects/format-1-backups.ts';
import { startObjectStorage } from '../support/programs/object-storage.ts';

const KEY = randomBytes(32);
const never = new AbortController().signal;
const PROVENANCE = {
  cluster: 'default/prod',
  clusterId: 'cdf818194e3a8c32',
  memberId: '8e9e05c52164694d',
  etcdVersion: '3.6.5',
  revision: 1234,
  takenAt: '2026-01-02T03:04:05Z',
  kubernetesVersion: 'v1.34.3',
  etcdMode: 'stacked',
};
const BOUND = { maxRevision: 1240, maxTime: '2026-01-02T03:04:05.678Z' };
const resources = { apiVersion: 'v1', kind: 'List', items: [{ kind: 'Secret', metadata: { name: 'prod-ca' } }] };

const sha256 = (bytes) => createHash('sha256').update(bytes).digest();
function snapshotOf(size) {
  const database = randomBytes(size);
  return Buffer.concat([database, sha256(database)]);
}
const SMALL = snapshotOf(4096);
const TWO_PARTS = snapshotOf(6 * 2 ** 20);

let storage;
let folders = 0;
beforeAll(async () => {
  storage = await startObjectStorage({ tls: true });
});
afterAll(() => storage?.stop());

const store = (access = {}) => openStore({ ...storage.access, ...access });
const newPath = () => `default/prod/${++folders}`;
const send = (Command, input) => storage.client.send(new Command({ Bucket: storage.bucket, ...input }));
const get = async (Key) => Buffer.from(await (await send(GetObjectCommand, { Key })).Body.transformToByteArray());
const put = (Key, Body) => send(PutObjectCommand, { Key, Body });
const failureOf = (promise) =>
  promise.then(
    () => expect.unreachable('it succeeded'),
    (error) => error,
  );

async function below(path) {
  const { Contents = [] } = await send(ListObjectsV2Command, { Prefix: path });
  const { Uploads = [] } = await send(ListMultipartUploadsCommand, {});
  const keys = [...Contents, ...Uploads].map(({ Key }) => Key).filter((key) => key.startsWith(`${path}/`));
  return keys.map((key) => key.slice(path.length + 1)).toSorted((a, b) => a.localeCompare(b));
}

async function saved(encryptionKey?, snapshot = SMALL, path = newPath()) {
  await store({ encryptionKey }).save(path, Readable.from(snapshot), PROVENANCE, never, {
    resources,
    upperBound: async () => BOUND,
  });
  return path;
}

describe('a backup', () => {
  test('without a key is the compressed snapshot and a manifest, and never holds keys', async () => {
    const path = await saved(undefined, TWO_PARTS);
    expect(await below(path)).toEqual(['manifest.json', 'snapshot.db.gz']);
    const file = await get(`${path}/snapshot.db.gz`);
    expect(gunzipSync(file).equals(TWO_PARTS)).toBe(true);
    const sizes = { sizeBytes: TWO_PARTS.length, storedBytes: file.length };
    const facts = { ...PROVENANCE, ...BOUND, ...sizes, sha256: sha256(TWO_PARTS).toString('hex') };
    const { compressedParts, ...manifest } = JSON.parse(await get(`${path}/manifest.json`));
    expect(compressedParts.reduce((sum, bytes) => sum + bytes)).toBe(file.length);
    expect(manifest).toEqual({
      formatVersion: 2,
      ...facts,
      storedSha256: sha256(file).toString('hex'),
      partBytes: 2 ** 20,
      checksum: expect.any(String),
    });
    expect(await store().verify(path, never)).toEqual({ ...facts, hasKeys: false });
    expect(await store().readResources(path, never)).toBeUndefined();
  });

  test("with a key is read back whole, and a machine's passphrase opens nothing but its snapshot", async () => {
    const [path, other, keyed] = [await saved(KEY, TWO_PARTS), await saved(KEY), store({ encryptionKey: KEY })];
    expect(await below(path)).toEqual(['manifest.json', 'resources.json.gz.enc', 'snapshot.db.gz.enc']);
    expect((await keyed.verify(path, never)).hasKeys).toBe(true);
    expect(await keyed.readResources(path, never)).toEqual(resources);
    expect((await buffer(keyed.readSnapshot(path, never))).equals(TWO_PARTS)).toBe(true);
    const opened = async (file, from) => {
      const env = { ...process.env, PASSPHRASE: (await keyed.download(from, 60)).passphrase };
      const args = ['enc', '-d', '-aes-256-ctr', '-pbkdf2', '-pass', 'env:PASSPHRASE'];
      return gunzipSync(
        execFileSync('openssl', args, { input: await get(`${path}/${file}`), env, maxBuffer: 2 ** 24 }),
      );
    };
    expect((await opened('snapshot.db.gz.enc', path)).equals(TWO_PARTS)).toBe(true);
    await expect(opened('snapshot.db.gz.enc', other)).rejects.toThrow('incorrect header check');
    await expect(opened('resources.json.gz.enc', path)).rejects.toThrow('incorrect header check');
  });

  test('gets its upper bound once, after etcd has begun to send', async () => {
    let sent = 0;
    async function* snapshot() {
      for (const chunk of [SMALL.subarray(0, 100), SMALL.subarray(100)]) yield (sent++, chunk);
    }
    const upperBound = async () => ({ ...BOUND, maxRevision: sent });
    expect((await store().save(newPath(), snapshot(), PROVENANCE, never, { upperBound })).maxRevision).toBe(1);
  });

  test.for(Object.entries(FORMAT_1))('of format 1, %s, is verified, listed and read', async ([name, encryptionKey]) => {
    const [path, old] = [await uploadFormat1(storage, name, newPath()), store({ encryptionKey })];
    const facts = await old.verify(path, never);
    const file = await get(`${path}/snapshot.db${encryptionKey ? '.enc' : ''}`);
    expect(facts).toMatchObject({ revision: 2, storedBytes: file.length, hasKeys: false });
    expect(await old.list(path, never)).toEqual([{ path, facts }]);
    expect(sha256(await buffer(old.readSnapshot(path, never))).toString('hex')).toBe(facts.sha256);
    expect(await old.readResources(path, never)).toBeUndefined();
  });

  test('is listed with the others below a folder, also beside one that has another key', async () => {
    await Promise.all([
      saved(KEY, SMALL, 'listed/a/deep/1'),
      saved(randomBytes(32), SMALL, 'listed/b'),
      saved(KEY, SMALL, 'listed-not/c'),
      put('listed/unfinished/snapshot.db.gz.enc', 'x'),
    ]);
    const keyed = store({ encryptionKey: KEY });
    const expected = [
      { path: 'listed/a/deep/1', facts: await keyed.verify('listed/a/deep/1', never) },
      { path: 'listed/b', problem: 'the backup at listed/b was encrypted with another key' },
    ];
    expect(await keyed.list('listed', never)).toEqual(expected);
    expect(await keyed.list('', never)).toEqual(expect.arrayContaining(expected));
  });

  test('is never written over', async () => {
    const path = await saved();
    await expect(saved(undefined, snapshotOf(512), path)).rejects.toThrow(`${path} holds a backup already`);
    expect((await store().verify(path, never)).sizeBytes).toBe(SMALL.length);
  });
});

describe('nothing is left of a snapshot', () => {
  async function* broken() {
    yield TWO_PARTS;
    throw new Error('etcd went away');
  }
  test.for([
    ['that lacks its last 32 bytes', () => Readable.from(TWO_PARTS.subarray(0, -32)), "without etcd's own checksum"],
    ['that is empty', () => Readable.from([]), 'ended after 0 bytes'],
    ['whose source breaks', broken, 'etcd went away'],
  ])('%s', async ([, source, message]) => {
    const path = newPath();
    expect(explain(await failureOf(store().save(path, source(), PROVENANCE, never)))).toContain(message);
    expect(await below(path)).toEqual([]);
  });

  test('that is cancelled, and its source is closed', async () => {
    const [path, stop, closed] = [newPath(), new AbortController(), vi.fn()];
    async function* endless() {
      try {
        for (let count = 0; ; count++) {
          if (count === 8) stop.abort();
          yield Buffer.alloc(2 ** 20);
        }
      } finally {
        closed();
      }
    }
    expect(explain(await failureOf(store().save(path, endless(), PROVENANCE, stop.signal)))).toContain('aborted');
    await expect.poll(async () => [await below(path), closed.mock.calls.length], { timeout: 30_000 }).toEqual([[], 1]);
  });

  test('that the server does not keep as it was sent', async () => {
    const [objects, headers] = [new Map(), new Set()];
    async function answer(request, response) {
      const [key, body] = [request.url.split('?')[0], Buffer.concat(await request.toArray())];
      for (const name of Object.keys(request.headers)) headers.add(name);
      if (request.method === 'PUT') objects.set(key, body.reverse());
      if (request.method === 'DELETE') objects.delete(key);
      if (request.method !== 'GET') response.end();
      else if (objects.has(key)) response.end(objects.get(key));
      else response.writeHead(404).end('<Error><Code>NoSuchKey</Code></Error>');
    }
    const server = createServer((request, response) => void answer(request, response));
    await once(server.listen(0, '127.0.0.1'), 'listening');
    onTestFinished(() => void server.close());
    const s3 = { endpoint: `http://127.0.0.1:${server.address().port}`, bucket: 'backups' };
    const saving = store({ s3 }).save('one', Readable.from(SMALL), PROVENANCE, never);
    await expect(saving).rejects.toThrow('the storage did not keep what it was sent');
    expect([...objects.keys()]).toEqual([]);
    // Older servers refuse these.
    expect([...headers].filter((name) => /checksum|trailer/.test(name))).toEqual([]);
  });
});

describe('verifying refuses', () => {
  const edit = (name, change) => async (path) => put(`${path}/${name}`, change(await get(`${path}/${name}`)));
  const flip = (at) => (bytes) => bytes.fill(bytes[at] ^ 1, at, at + 1);
  const set = (fields) => edit('manifest.json', (text) => JSON.stringify({ ...JSON.parse(text), ...fields }));
  const drop = (name) => (path) => send(DeleteObjectCommand, { Key: `${path}/${name}` });
  const cut = (bytes) => bytes.subarray(0, -32);
  async function expectRefusal(reading, message) {
    const error = await failureOf(reading);
    expect([error instanceof BadBackup, error.message]).toEqual([true, expect.stringContaining(message)]);
  }

  test.for([
    ['a changed bit', undefined, edit('snapshot.db.gz', flip(100)), 'snapshot.db.gz has SHA-256'],
    ['a changed bit under encryption', KEY, edit('snapshot.db.gz.enc', flip(100)), 'gz.enc has SHA-256'],
    ['a changed header', KEY, edit('snapshot.db.gz.enc', flip(0)), 'gz.enc has SHA-256'],
    ['a short snapshot', undefined, edit('snapshot.db.gz', cut), 'bytes, not'],
    ['a missing snapshot', undefined, drop('snapshot.db.gz'), 'snapshot.db.gz is missing'],
    ['a missing manifest', undefined, drop('manifest.json'), 'there is no backup at'],
    ['a manifest that is cut off', undefined, edit('manifest.json', (text) => text.subarray(0, 50)), 'is not JSON'],
    ['a huge manifest', undefined, edit('manifest.json', () => Buffer.alloc(2 ** 17)), 'too large for a manifest'],
    ['a manifest that lacks a field', undefined, set({ sha256: undefined }), 'has no valid sha256'],
    ['a changed manifest', undefined, set({ sha256: 'a'.repeat(64) }), 'was changed after it was written'],
    ['a changed manifest under encryption', KEY, set({ maxRevision: 1 }), 'was changed after it was written'],
    ['a manifest that hides the keys', KEY, set({ resourcesSha256: undefined }), 'was changed after it was written'],
    ['a manifest that claims format 1', KEY, set({ formatVersion: 1 }), 'was changed after it was written'],
    ['a newer format', undefined, set({ formatVersion: 3, sha256: 0 }), 'has format 3, and this Quorate reads up to 2'],
  ])('%s, and so does reading the snapshot', async ([, encryptionKey, damage, message]) => {
    const path = await saved(encryptionKey);
    await damage(path);
    await expectRefusal(store({ encryptionKey }).verify(path, never), message);
    await expectRefusal(buffer(store({ encryptionKey }).readSnapshot(path, never)), path);
  });

  test.for([
    ['changed keys', edit('resources.json.gz.enc', flip(40)), "resources.json.gz.enc can't be decompressed"],
    ['missing keys', drop('resources.json.gz.enc'), 'resources.json.gz.enc is missing'],
  ])('%s, and so does reading them', async ([, damage, message]) => {
    const path = await saved(KEY);
    await damage(path);
    await expectRefusal(store({ encryptionKey: KEY }).verify(path, never), message);
    await expectRefusal(store({ encryptionKey: KEY }).readResources(path, never), message);
  });

  test('other keys under the right passphrase', async () => {
    const path = await saved(KEY);
    const { salt } = JSON.parse(await get(`${path}/manifest.json`)).encryption;
    const other = pack(Readable.from(Buffer.from('{}')), deriveSecrets(KEY, salt).resourcesPassphrase);
    await put(`${path}/resources.json.gz.enc`, await buffer(other));
    await expectRefusal(store({ encryptionKey: KEY }).readResources(path, never), 'not hold what the manifest says');
  });

  async function shortenBoth(path) {
    const short = cut(await get(`${path}/snapshot.db`));
    await put(`${path}/snapshot.db`, short);
    await set({ sizeBytes: short.length, sha256: sha256(short).toString('hex') })(path);
  }

  test.for([
    ['a changed bit', 'encrypted', edit('snapshot.db.enc', flip(100)), 'holds a snapshot with SHA-256'],
    ['a changed header', 'encrypted', edit('snapshot.db.enc', flip(0)), 'holds a snapshot of 0 bytes'],
    ['a changed manifest', 'encrypted', set({ revision: 1 }), 'was changed after it was written'],
    ['a short snapshot that its manifest agrees with', 'plain', shortenBoth, "does not end with etcd's own checksum"],
  ])('%s in format 1', async ([, name, damage, message]) => {
    const path = await uploadFormat1(storage, name, newPath());
    await damage(path);
    await expectRefusal(store({ encryptionKey: FORMAT_1[name] }).verify(path, never), message);
  });

  test.for([
    ['another key', KEY, randomBytes(32), 'was encrypted with another key'],
    ['no key', KEY, undefined, 'is encrypted, but its storage has no encryption key'],
    ['a short key', KEY, KEY.subarray(1), 'the encryption key has 31 bytes, and needs at least 32'],
    ['a key for a plain backup', undefined, KEY, 'is not encrypted, but its storage has an encryption key'],
  ])('%s, and so does a download', async ([, written, encryptionKey, message]) => {
    const path = await saved(written);
    await expect(store({ encryptionKey }).verify(path, never)).rejects.toThrow(message);
    await expect(store({ encryptionKey }).download(path, 60)).rejects.toThrow(message);
  });
});

test.for([
  ['an empty key', () => ({ encryptionKey: Buffer.alloc(0) }), 'the encryption key has 0 bytes'],
  ['a wrong password', () => ({ secretAccessKey: 'hunter2-hunter2' }), 'SignatureDoesNotMatch'],
  ['no such bucket', () => ({ s3: { ...storage.access.s3, bucket: 'absent' } }), 'in bucket absent (NoSuchBucket)'],
  ['an unknown CA', () => ({ caCert: undefined }), 'unable to verify the first certificate'],
])("saving with %s says so, and doesn't blame the backup", async ([, access, message]) => {
  const error = await failureOf(store(access()).save(newPath(), Readable.from(SMALL), PROVENANCE, never));
  expect([error instanceof BadBackup, explain(error)]).toEqual([false, expect.stringContaining(message)]);
  expect(explain(error)).not.toMatch(new RegExp(`hunter2|${storage.secretAccessKey}`));
});

test('the environment has no say', async () => {
  onTestFinished(() => void vi.unstubAllEnvs());
  const variables = {
    AWS_ACCESS_KEY_ID: 'other',
    AWS_SECRET_ACCESS_KEY: 'other',
    AWS_SESSION_TOKEN: 'other',
    AWS_REGION: 'eu-north-1',
    AWS_ENDPOINT_URL: storage.endpoint,
    AWS_USE_FIPS_ENDPOINT: 'true',
    AWS_USE_DUALSTACK_ENDPOINT: 'true',
    AWS_DEFAULTS_MODE: 'nonsense',
    AWS_MAX_ATTEMPTS: 'nonsense',
    AWS_REQUEST_CHECKSUM_CALCULATION: 'nonsense',
  };
  for (const [name, value] of Object.entries(variables)) vi.stubEnv(name, value);
  const url = new URL((await store().download(await saved(), 60)).url);
  expect(url.searchParams.get('X-Amz-Credential')).toMatch(/^tester\/\d+\/us-east-1\//);
  expect([url.origin, url.searchParams.get('X-Amz-Expires')]).toEqual([storage.endpoint, '60']);
});

describe('removing', () => {
  test('takes unfinished uploads too, and leaves the exception and the neighbours', async () => {
    for (const path of ['gone/a/1', 'gone/a/10', 'gone/ab']) {
      await saved(undefined, SMALL, path);
      await send(CreateMultipartUploadCommand, { Key: `${path}/unfinished` });
    }
    const all = (path) => ['manifest.json', 'snapshot.db.gz', 'unfinished'].map((name) => `${path}/${name}`);
    await store().remove('gone/a', 'gone/a/1');
    expect(await below('gone')).toEqual([...all('a/1'), ...all('ab')]);
    await store().remove('gone/a/');
    await store().remove('gone/a');
    expect(await below('gone')).toEqual(all('ab'));
  });

  test.for(['', '/', 'a/..', '/a', 'a//b'])('refuses the path %j', async (path) => {
    await expect(store().remove(path)).rejects.toThrow('is not the path of a folder in a bucket');
  });
});

describe('a check of the storage', () => {
  test('leaves nothing behind', async () => {
    const path = newPath();
    await store().check(path, never);
    expect(await below(path)).toEqual([]);
  });

  test.for([
    ['NoSuchBucket', () => ({ s3: { ...storage.access.s3, bucket: 'absent' } })],
    ['SignatureDoesNotMatch', () => ({ secretAccessKey: 'wrong' })],
  ])('names the cause: %s', async ([cause, access]) => {
    expect(explain(await failureOf(store(access()).check(newPath(), never)))).toContain(cause);
  });

  test('ends at its deadline if the server is silent', async () => {
    const deadline = new AbortController();
    const server = createServer(() => deadline.abort()).listen(0, '127.0.0.1');
    onTestFinished(() => server.close().closeAllConnections());
    await once(server, 'listening');
    const s3 = { bucket: 'any', endpoint: `http://127.0.0.1:${server.address().port}` };
    await expect(store({ s3 }).check(newPath(), deadline.signal)).rejects.toThrow('could not write');
  });
});
