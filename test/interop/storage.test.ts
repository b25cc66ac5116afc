import { execFileSync } from 'node:child_process';
import { randomBytes } from 'node:crypto';
import { readFileSync, writeFileSync } from 'node:fs';
import { basename, dirname, join } from 'node:path';
import { Readable } from 'node:stream';
import { buffer } from 'node:stream/consumers';
import { gunzipSync } from 'node:zlib';
import {
  CreateBucketCommand,
  HeadObjectCommand,
  ListObjectVersionsCommand,
  PutBucketVersioningCommand,
  PutObjectLegalHoldCommand,
} from '@aws-sdk/client-s3';
import { afterAll, beforeAll, describe, expect, onTestFinished, test, vi } from 'vitest';
import { BadBackup } from '../../lib/backup/api.ts';
import { Bucket } from '../../lib/backup/bucket.ts';
import { PART_BYTES } from '../../lib/backup/buckets/requests.ts';
import { unpack } from '../../lib/backup/pack.ts';
import { openStore } from '../../lib/backup/store.ts';
import { explain } from '../../lib/process/errors.ts';
import {
  AZURITE,
  FAKE_GCS,
  serviceAccount,
  startAzurite,
  startFakeGcs,
  startServer,
} from '../support/programs/storage-emulators.ts';
import { runBlock } from '../support/sandbox/runbook.ts';
import {
  accessWith,
  allowOnlyLoopback,
  changed,
  curl,
  failureOf,
  METADATA,
  never,
  sha256,
  snapshotOf,
  startMinio,
  temporaryFile,
} from '../support/storage-kinds.ts';

/** What every kind of storage must do, with the credentials of a Secret. */

allowOnlyLoopback();

const THREE_PARTS = snapshotOf(2 * PART_BYTES + 4096);
const WRONG = randomBytes(64).toString('base64');

function upload({ url, headers }, caCert, text) {
  const flags = Object.entries(headers).flatMap((header) => ['--header', header.join(': ')]);
  return curl(url, caCert, ...flags, '--upload-file', temporaryFile(text));
}

const KINDS = [
  {
    name: 'S3',
    start: startMinio,
    absent: [{ bucket: 'absent' }, 'NoSuchBucket'],
    wrong: [() => ({ secretAccessKey: WRONG }), 'SignatureDoesNotMatch'],
  },
  {
    name: 'Azure',
    start: AZURITE && startAzurite,
    absent: [{ container: 'absent' }, 'ContainerNotFound'],
    // Azure itself says AuthenticationFailed.
    wrong: [() => ({ accountKey: WRONG }), 'InvalidAuthenticationInfo'],
  },
  {
    name: 'Google',
    start: FAKE_GCS && startFakeGcs,
    absent: [{ bucket: 'absent' }, 'Not Found'],
    wrong: [({ gcs }) => ({ serviceAccountKey: JSON.stringify(serviceAccount(gcs.endpoint).file) }), 'invalid_grant'],
  },
];

describe.for(KINDS)('$name', ({ start, absent, wrong }) => {
  describe.skipIf(!start)('on its server', () => {
    let server, access, bucket;
    beforeAll(async () => {
      server = await start();
      access = await accessWith(server.storage, server.secret);
      bucket = new Bucket(access);
    });
    afterAll(() => server?.stop());

    const content = async (key) => buffer(await bucket.read(key, never));

    test.for([0, 1, PART_BYTES, PART_BYTES + 1, 2 * PART_BYTES])('%i bytes replace an object', async (size) => {
      const bytes = randomBytes(size);
      await bucket.write('sizes/one', 'before', never);
      await bucket.write('sizes/one', Readable.from([bytes.subarray(0, 1000), bytes.subarray(1000)]), never);
      expect(sha256(await content('sizes/one'))).toBe(sha256(bytes));
      expect(await Array.fromAsync(bucket.entries('sizes/'))).toEqual([{ key: 'sizes/one', sizeBytes: size }]);
    });

    test('a deleted object is missing, and can be deleted again', async () => {
      await bucket.write('deleted/one', 'text', never);
      await bucket.delete('deleted/one');
      await bucket.delete('deleted/one');
      expect([await bucket.read('deleted/one', never), await bucket.list('deleted/')]).toEqual([undefined, []]);
    });

    test('a listing is in order, starts after a key, and may stop at folders', async () => {
      for (const key of ['list/b/2', 'list/c', 'list/a', 'list/b/10', 'list/d/e/f', 'lister'])
        await bucket.write(key, key, never);
      const keys = async (options) => (await Array.fromAsync(bucket.entries('list/', options))).map(({ key }) => key);
      expect(await keys()).toEqual(['list/a', 'list/b/10', 'list/b/2', 'list/c', 'list/d/e/f']);
      expect(await keys({ after: 'list/b/10' })).toEqual(['list/b/2', 'list/c', 'list/d/e/f']);
      expect(await keys({ shallow: true })).toEqual(['list/a', 'list/b/', 'list/c', 'list/d/']);
      expect(await bucket.list('')).toContain('lister');
    });

    test('a listing goes on over several pages', async () => {
      const keys = Array.from({ length: 1010 }, (_, index) => `many/${1000 + index}`);
      await Readable.from(keys).forEach((key) => bucket.write(key, key, never), { concurrency: 8 });
      expect(await bucket.list('many/')).toEqual(keys);
    });

    test('content that breaks leaves the object as it was', async () => {
      async function* broken() {
        yield THREE_PARTS;
        throw new Error('etcd went away');
      }
      await bucket.write('broken/one', 'before', never);
      expect(explain(await failureOf(bucket.write('broken/one', broken(), never)))).toContain('etcd went away');
      expect(String(await content('broken/one'))).toBe('before');
    });

    test('a cancelled upload leaves no object, and closes its source', async () => {
      const [stop, closed] = [new AbortController(), vi.fn()];
      async function* endless() {
        try {
          for (let count = 0; ; count++) {
            if (count === 12) stop.abort();
            yield Buffer.alloc(2 ** 20);
          }
        } finally {
          closed();
        }
      }
      expect(explain(await failureOf(bucket.write('cancelled/one', endless(), stop.signal)))).toContain('aborted');
      await expect.poll(() => closed.mock.calls.length, { timeout: 30_000 }).toBe(1);
      expect(await bucket.list('cancelled/')).toEqual([]);
    });

    test('a download can be cancelled before and while it is read', async () => {
      await bucket.write('large/one', THREE_PARTS, never);
      for (const chunksRead of [0, 1]) {
        const stop = new AbortController();
        const chunks = (await bucket.read('large/one', stop.signal))[Symbol.asyncIterator]();
        if (chunksRead) await chunks.next();
        stop.abort();
        await new Promise(setImmediate);
        await expect(Array.fromAsync({ [Symbol.asyncIterator]: () => chunks })).rejects.toThrow(/abort|stopped/);
      }
    });

    test('a restore script is stored encrypted, and its URL ends when its folder is erased', async () => {
      const store = openStore(access);
      const [link, other] = await Promise.all(
        ['scripts/1', 'scripts/10'].map((path) => store.saveScript(path, 'secret', 600, never)),
      );
      const stored = await curl(link.url, link.caCert);
      expect(sha256(stored)).toBe(link.sha256);
      expect(String(await buffer(unpack(Readable.from(stored), link.key)))).toBe('secret');
      expect(link.key).not.toBe(other.key);
      expect(await store.list('scripts', never)).toEqual([]);

      for (const _ of [1, 2]) expect(await store.erase('scripts/1', never)).toBeUndefined();
      await expect(curl(link.url, link.caCert)).rejects.toThrow('404');
      expect(sha256(await curl(other.url, other.caCert))).toBe(other.sha256);
    });

    test('a backup is saved, verified, downloaded as a machine does it, and removed', async () => {
      const store = openStore({ ...access, encryptionKey: randomBytes(32) });
      await store.check('team-a/prod', never);
      await store.save('team-a/prod/1', Readable.from(THREE_PARTS), METADATA, never);
      expect(await store.verify('team-a/prod/1', never)).toMatchObject({ ...METADATA, sha256: sha256(THREE_PARTS) });
      expect(await store.list('team-a', never)).toMatchObject([{ path: 'team-a/prod/1' }]);

      const { url, caCert, passphrase } = await store.download('team-a/prod/1', 600);
      const args = ['enc', '-d', '-aes-256-ctr', '-pbkdf2', '-pass', 'env:PASSPHRASE'];
      const options = { input: await curl(url, caCert), env: { ...process.env, PASSPHRASE: passphrase } };
      expect(sha256(gunzipSync(execFileSync('openssl', args, { ...options, maxBuffer: 2 ** 26 })))).toBe(
        sha256(THREE_PARTS),
      );

      await store.remove('team-a/prod/1');
      expect(await bucket.list('team-a/')).toEqual([]);
      await expect(store.verify('team-a/prod/1', never)).rejects.toThrow(BadBackup);
    });

    test('the runbook opens a copy of a backup', async () => {
      const [encryptionKey, snapshot] = [Buffer.from(randomBytes(32).toString('hex')), snapshotOf(4096)];
      await openStore({ ...access, encryptionKey }).save('copied', Readable.from(snapshot), METADATA, never);
      const [KEY_FILE, copy] = [temporaryFile(encryptionKey), dirname(temporaryFile(''))];
      for (const key of await bucket.list('copied/')) writeFileSync(join(copy, basename(key)), await content(key));
      const credentials = { ACCESS_KEY_ID: 'none', SECRET_ACCESS_KEY: 'none' };
      await runBlock('fetch', dirname(KEY_FILE), { BACKUP_URL: `file://${copy}`, ...credentials, KEY_FILE });
      expect(readFileSync(join(dirname(KEY_FILE), 'snapshot.db')).equals(snapshot)).toBe(true);
    });

    test('a signed URL allows only reading its own object, for a week at most', async () => {
      for (const key of ['signed/one', 'signed/two']) await bucket.write(key, key, never);
      const url = await bucket.presign('signed/one', 30 * 24 * 3600);
      expect(String(await curl(url, server.caCert))).toBe('signed/one');
      await expect(curl(url.replace('/one', '/two'), server.caCert)).rejects.toThrow('403');
      await expect(curl(url, server.caCert, '--request', 'DELETE')).rejects.toThrow('403');
      const query = new URL(url).searchParams;
      const seconds = query.get('X-Amz-Expires') ?? query.get('X-Goog-Expires');
      expect(Math.round(Number(seconds ?? (Date.parse(query.get('se')) - Date.now()) / 1000) / 3600)).toBe(7 * 24);
    });

    test('a signed upload writes only its own object, and reads none', async () => {
      const link = await bucket.presignUpload('uploaded/one', 600);
      for (const text of ['first', 'second']) await upload(link, server.caCert, text);
      expect(String(await content('uploaded/one'))).toBe('second');
      await expect(upload({ ...link, url: link.url.replace('/one', '/two') }, server.caCert, '')).rejects.toThrow(
        '403',
      );
      await expect(curl(link.url, server.caCert)).rejects.toThrow('403');
    });

    test.for([
      ['no such bucket', absent[0], () => ({}), absent[1]],
      ['wrong credentials', {}, ...wrong],
      ['an unknown CA', {}, () => ({ 'ca.crt': '' }), 'unable to verify the first certificate'],
    ])("with %s the error says so, shows no secret and doesn't blame the backup", async ([, fields, data, cause]) => {
      const secret = { ...server.secret, ...data(server.storage) };
      const store = openStore(await accessWith(changed(server.storage, fields), secret));
      for (const request of [() => store.verify('any', never), () => store.check('any', never)]) {
        const error = await failureOf(request());
        expect([error instanceof BadBackup, explain(error)]).toEqual([false, expect.stringContaining(cause)]);
        expect(explain(error)).not.toMatch(/[\w+/]{32}|redacted/);
      }
    });
  });
});

describe('encryption by the server', () => {
  test('S3 uses the named KMS key, and a signed URL still works', async () => {
    const server = await startMinio({ MINIO_KMS_SECRET_KEY: `etcd-key:${randomBytes(32).toString('base64')}` });
    onTestFinished(server.stop);
    const under = async (kmsKeyID) =>
      new Bucket(await accessWith(changed(server.storage, { kmsKeyID }), server.secret));
    const bucket = await under('etcd-key');
    await upload(await bucket.presignUpload('signed', 600), server.caCert, 'text');
    const signed = await server.client.send(new HeadObjectCommand({ Bucket: server.bucket, Key: 'signed' }));
    expect(signed.SSEKMSKeyId).toMatch(/etcd-key$/);
    for (const [Key, bytes] of Object.entries({ small: Buffer.from('text'), large: THREE_PARTS })) {
      await bucket.write(Key, bytes, never);
      expect(await server.client.send(new HeadObjectCommand({ Bucket: server.bucket, Key }))).toMatchObject({
        ServerSideEncryption: 'aws:kms',
        SSEKMSKeyId: expect.stringMatching(/etcd-key$/),
      });
      expect(sha256(await curl(await bucket.presign(Key, 60), server.caCert))).toBe(sha256(bytes));
    }
    expect(explain(await failureOf((await under('other')).write('small', 'text', never)))).toMatch(/key/i);
  });

  // The emulators of the other two have no keys, so these look at the requests.
  test('Azure is told the scope in every request that writes', async () => {
    const server = await startServer((_, response) => response.writeHead(201).end());
    onTestFinished(server.stop);
    const azure = { endpoint: server.origin, account: 'tester', container: 'backups', encryptionScope: 'etcd' };
    const bucket = new Bucket(await accessWith({ azure }, { accountKey: WRONG, 'ca.crt': server.caCert }));
    for (const bytes of ['text', THREE_PARTS]) await bucket.write('one', bytes, never);
    const seen = server.requests.map(({ url, headers }) => [
      url.searchParams.get('comp'),
      headers['x-ms-encryption-scope'],
    ]);
    expect(seen).toEqual([null, 'block', 'block', 'block', 'blocklist'].map((request) => [request, 'etcd']));
  });

  test.skipIf(!FAKE_GCS)('Google is told the key at the start of every upload', async () => {
    const server = await startFakeGcs();
    onTestFinished(server.stop);
    const kmsKeyName = 'projects/p/locations/eu/keyRings/r/cryptoKeys/etcd';
    const bucket = new Bucket(await accessWith(changed(server.storage, { kmsKeyName }), server.secret));
    for (const bytes of ['text', THREE_PARTS]) await bucket.write('one', bytes, never);
    const starts = server.requests.filter(({ method, url }) => method === 'POST' && url.pathname !== '/token');
    expect(starts.map(({ url }) => Object.fromEntries(url.searchParams))).toEqual(
      ['media', 'resumable'].map((uploadType) => ({ uploadType, name: 'one', kmsKeyName })),
    );
  });
});

describe('erasing a folder in a bucket with versioning', () => {
  test('S3 loses every version, and says so if a lock keeps one', async () => {
    const server = await startMinio();
    onTestFinished(server.stop);
    const send = (Command, Bucket, more?) => server.client.send(new Command({ Bucket, ...more }));
    await send(PutBucketVersioningCommand, server.bucket, { VersioningConfiguration: { Status: 'Enabled' } });
    await send(CreateBucketCommand, 'locked', { ObjectLockEnabledForBucket: true });
    const bucket = new Bucket(server.access);
    for (const key of ['a/1', 'a/1', 'a/2', 'b/1']) await bucket.write(key, 'text', never);
    expect(await bucket.erase('a/', never)).toBeUndefined();
    const { Versions, DeleteMarkers } = await send(ListObjectVersionsCommand, server.bucket);
    expect([Versions.map(({ Key }) => Key), DeleteMarkers]).toEqual([['b/1'], undefined]);

    const locked = new Bucket({ ...server.access, s3: { ...server.access.s3, bucket: 'locked' } });
    await locked.write('a/1', 'text', never);
    await send(PutObjectLegalHoldCommand, 'locked', { Key: 'a/1', LegalHold: { Status: 'ON' } });
    expect(explain(await locked.erase('a/', never))).toContain('could not delete the versions of a/ in bucket locked');
    expect(await locked.list('')).toEqual([]);
  });

  // The emulators of the other two keep no versions, so these look at the requests.
  const deletions = ({ requests }, parameter) =>
    requests.filter(({ method }) => method === 'DELETE').map(({ url }) => url.searchParams.get(parameter));

  test('Azure is asked to delete the blob, and then its version', async () => {
    const blob =
      '<Blob><Name>a/1</Name><VersionId>7</VersionId><IsCurrentVersion>true</IsCurrentVersion><Properties/></Blob>';
    const server = await startServer(({ method, url }, response) => {
      const blobs = url.searchParams.get('include') === 'versions' ? blob : '';
      if (method === 'DELETE') response.writeHead(202).end();
      else
        response
          .writeHead(200, { 'content-type': 'application/xml' })
          .end(`<EnumerationResults><Blobs>${blobs}</Blobs></EnumerationResults>`);
    });
    onTestFinished(server.stop);
    const azure = { endpoint: server.origin, account: 'tester', container: 'backups' };
    await new Bucket(await accessWith({ azure }, { accountKey: WRONG, 'ca.crt': server.caCert })).erase('a/', never);
    expect(deletions(server, 'versionid')).toEqual([null, '7']);
  });

  test('Google is asked to delete each generation', async () => {
    const items = ['7', '8'].map((generation) => ({ name: 'a/1', generation }));
    const server = await startServer(({ url }, response) =>
      response.json(url.searchParams.has('versions') ? { items } : { access_token: 'token', expires_in: 3600 }),
    );
    onTestFinished(server.stop);
    const secret = { serviceAccountKey: JSON.stringify(serviceAccount(server.origin).file), 'ca.crt': server.caCert };
    await new Bucket(await accessWith({ gcs: { endpoint: server.origin, bucket: 'backups' } }, secret)).erase(
      'a/',
      never,
    );
    expect(deletions(server, 'generation')).toEqual(['7', '8']);
  });
});

describe.for([
  ['S3', (endpoint) => ({ s3: { endpoint, bucket: 'backups' } })],
  ['Azure', (endpoint) => ({ azure: { endpoint, account: 'tester', container: 'backups' } })],
  ['Google', (endpoint) => ({ gcs: { endpoint, bucket: 'backups' } })],
])('%s, at an endpoint that misbehaves,', ([name, storageAt]) => {
  async function bucketAt(answer) {
    const server = await startServer((request, response) =>
      request.url.pathname === '/token'
        ? response.json({ access_token: 'token', expires_in: 3600 })
        : answer(request, response),
    );
    onTestFinished(server.stop);
    const serviceAccountKey = JSON.stringify(serviceAccount(server.origin).file);
    const keys = { accessKeyID: 'id', secretAccessKey: WRONG, accountKey: WRONG, serviceAccountKey };
    const bucket = new Bucket(await accessWith(storageAt(server.origin), { ...keys, 'ca.crt': server.caCert }));
    return { bucket, server };
  }
  const everyRequest = (bucket) => [
    () => bucket.read('one', never),
    () => bucket.write('one', 'text', never),
    () => bucket.list('one'),
    () => bucket.delete('one'),
  ];

  test('follows no redirect', async () => {
    const { bucket, server } = await bucketAt((_, response) => response.writeHead(307, { location: '/moved' }).end());
    for (const request of everyRequest(bucket)) await failureOf(request());
    expect(server.requests.map(({ url }) => url.pathname)).not.toContain('/moved');
  });

  test.for(['text/plain', 'application/xml', 'application/json'])('repeats no answer in %s', async (type) => {
    const { bucket } = await bucketAt((_, response) =>
      response.writeHead(400, { 'content-type': type }).end('private'),
    );
    for (const request of everyRequest(bucket)) expect(explain(await failureOf(request()))).not.toContain('private');
  });

  test('tries a part again', async () => {
    const sizes = [];
    const { bucket } = await bucketAt(({ body }, response) => {
      sizes.push(body.length);
      response.writeHead(sizes.length === 1 ? 503 : name === 'Azure' ? 201 : 200).end();
    });
    await bucket.write('one', 'text', never);
    expect(sizes).toEqual([4, 4]);
  });

  test('takes a download that is cut off for an error', async () => {
    const { bucket } = await bucketAt((_, response) =>
      response.writeHead(200, { 'content-length': 100, etag: 'a' }).write('part', () => response.destroy()),
    );
    await expect(bucket.read('one', never).then(buffer)).rejects.toThrow(/abort|close|corruption/i);
  });

  test('gives up on a silent one at the deadline', async () => {
    const { bucket } = await bucketAt(() => void vi.advanceTimersByTime(120_000));
    vi.useFakeTimers({ toFake: ['setTimeout', 'clearTimeout'] });
    onTestFinished(() => void vi.useRealTimers());
    expect(explain(await failureOf(bucket.read('one', never)))).toContain('there was no answer in 120 s');
  });
});
