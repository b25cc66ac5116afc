import { createHash, randomBytes } from 'node:crypto';
import { PassThrough, Readable } from 'node:stream';
import { buffer } from 'node:stream/consumers';
import * as fc from 'fast-check';
import { expect, onTestFinished, test, vi } from 'vitest';
import { SnapshotHash } from '../../../lib/backup/digest.ts';
import { decrypt, encrypt } from '../../../lib/backup/encryption.ts';
import { openManifest } from '../../../lib/backup/manifest.ts';
import { pack, groupIntoParts, unpack } from '../../../lib/backup/pack.ts';
import { readWithDeadline } from '../../../lib/process/read-with-deadline.ts';

const SEED = 20_267;
const never = new AbortController().signal;
const sha256 = (bytes) => createHash('sha256').update(bytes).digest();
const database = Buffer.from(Array.from({ length: 1024 }, (_, index) => index % 251));
const snapshot = Buffer.concat([database, sha256(database)]);

// Cuts near the ends split the header and the trailer.
const cuts = fc.array(fc.oneof(fc.nat(20), fc.nat(snapshot.length), fc.integer({ min: 1000, max: snapshot.length })));
function split(bytes, at) {
  const ends = [...at.toSorted((a, b) => a - b), bytes.length];
  return ends.map((end, index) => bytes.subarray(ends[index - 1] ?? 0, end));
}
function digestOf(chunks) {
  const hash = new SnapshotHash();
  for (const chunk of chunks) hash.update(chunk);
  return hash.digest();
}

test('a snapshot is whole however it is cut into chunks, and not once it is short or changed', async () => {
  const property = fc.property(cuts, fc.nat(snapshot.length - 1), (at, place) => {
    const expected = { sizeBytes: snapshot.length, sha256: sha256(snapshot).toString('hex'), whole: true };
    expect(digestOf(split(snapshot, at))).toEqual(expected);
    const changed = Buffer.from(snapshot).fill(snapshot[place] ^ 1, place, place + 1);
    for (const bytes of [snapshot.subarray(0, place), changed]) expect(digestOf(split(bytes, at)).whole).toBe(false);
  });
  await fc.assert(property, { seed: SEED, numRuns: 300 });
});

test('decrypting undoes encrypting, however the file is cut into chunks', async () => {
  const stored = await buffer(encrypt(Readable.from(snapshot), 'passphrase'));
  expect(stored.includes(database.subarray(0, 16))).toBe(false);
  const property = fc.asyncProperty(cuts, async (at) => {
    expect((await buffer(decrypt(Readable.from(split(stored, at)), 'passphrase'))).equals(snapshot)).toBe(true);
  });
  await fc.assert(property, { seed: SEED, numRuns: 15 });
});

test('a manifest of format 1 stays readable', () => {
  // The three values were derived with openssl, by docs/reference/backup-format.md.
  const facts = {
    cluster: 'a/b',
    clusterId: 'c1',
    memberId: 'd2',
    etcdVersion: '3.6.5',
    revision: 7,
    takenAt: '2026-01-02T03:04:05Z',
    sizeBytes: 544,
    sha256: 'e'.repeat(64),
  };
  const encryption = {
    salt: 'f'.repeat(64),
    keyCheck: 'abd339bfd2ee22d7570e1ecedd3020ab0711b8bfb0fa9a05ba03465f8c3b813a',
    mac: 'a148b2215de54287bd683a1915d6469263d315524ee94c2f56fe9f8c9d47532f',
  };
  const text = JSON.stringify({ formatVersion: 1, ...facts, encryption, maxRevision: 8, addedLater: true });
  const opened = openManifest(text, Buffer.alloc(32, 'k'), 'it');
  expect(opened.facts).toEqual({ ...facts, storedBytes: 560, hasKeys: false });
  expect(opened.secrets.passphrase).toBe('7e025748d53c49e0b2ee43c31a7ee17088880336294214efd168f8bb76267410');
});

test('a manifest of format 2 stays readable, with a field that a later release has added', () => {
  // The values were derived with jq and openssl, by docs/reference/backup-format.md.
  const facts = {
    cluster: 'a/b',
    clusterId: 'c1',
    memberId: 'd2',
    etcdVersion: '3.6.5',
    revision: 7,
    maxRevision: 8,
    takenAt: '2026-01-02T03:04:05Z',
    sizeBytes: 544,
    storedBytes: 100,
    sha256: 'e'.repeat(64),
  };
  const hashes = { storedSha256: 'a'.repeat(64), resourcesSha256: 'b'.repeat(64) };
  const encryption = {
    salt: 'f'.repeat(64),
    keyCheck: 'abd339bfd2ee22d7570e1ecedd3020ab0711b8bfb0fa9a05ba03465f8c3b813a',
    mac: 'e09d1ac58f867bd5df439686782b622871418023ee3b5ebcc39c5f85c0910321',
  };
  const text = JSON.stringify({ formatVersion: 2, ...facts, ...hashes, encryption, addedLater: true });
  expect(openManifest(text, Buffer.alloc(32, 'k'), 'it')).toMatchObject({
    facts: { ...facts, hasKeys: true },
    ...hashes,
    secrets: { resourcesPassphrase: '25dd3941f882566dcb6935191fb39330fd944871011e0256605a8a8dd127ac57' },
  });
});

test('unpacking undoes packing, wherever the chunks and the content end', async () => {
  const MIB = 2 ** 20;
  // Every four bytes differ, so a block that is out of place or used again too early shows.
  const content = Buffer.from(Uint32Array.from({ length: 1.25 * MIB }, (_, index) => index).buffer);
  const ends = fc.oneof(fc.constantFrom(0, MIB, 4 * MIB, 5 * MIB), fc.nat(5 * MIB));
  const property = fc.asyncProperty(ends, fc.array(ends), fc.constantFrom('word', undefined), async (end, at, word) => {
    const plain = content.subarray(0, end);
    expect((await buffer(unpack(pack(Readable.from(split(plain, at)), word), word))).equals(plain)).toBe(true);
  });
  await fc.assert(property, {
    seed: SEED,
    numRuns: 4,
    examples: [
      [0, [], 'word'],
      [5 * MIB, [1, MIB], undefined],
    ],
  });
});

test.for([
  [1, 1, 1],
  [32, 1, 32],
  [33, 2, 17],
  [8000, 250, 32],
])('%d gzip members are grouped by %d, into %d parts', ([members, mebibytes, count]) => {
  const { partBytes, compressedParts } = groupIntoParts(Array(members).fill(7));
  expect(partBytes).toBe(mebibytes * 2 ** 20);
  const last = members - (count - 1) * mebibytes;
  expect(compressedParts).toEqual([...Array(count - 1).fill(7 * mebibytes), 7 * last]);
});

test("unpacking does not blame the file for its source's failure", async () => {
  const failure = new Error('the storage went away');
  async function* broken() {
    yield (await buffer(pack(Readable.from(snapshot)))).subarray(0, 20);
    throw failure;
  }
  await expect(buffer(unpack(broken()))).rejects.toBe(failure);
});

test('a read gives up on a silent sender, but not on a slow consumer', async () => {
  vi.useFakeTimers({ toFake: ['setTimeout', 'clearTimeout'] });
  onTestFinished(() => void vi.useRealTimers());
  const stream = new PassThrough();
  const chunks = readWithDeadline(stream, 'the sender', never)[Symbol.asyncIterator]();
  for (const chunk of [randomBytes(8), randomBytes(8)]) {
    stream.write(chunk);
    expect((await chunks.next()).value).toEqual(chunk);
    vi.advanceTimersByTime(3_600_000);
  }
  const next = chunks.next().catch(String);
  await vi.advanceTimersByTimeAsync(60_000);
  expect(await next).toContain('the sender sent nothing for 60 s');
});
