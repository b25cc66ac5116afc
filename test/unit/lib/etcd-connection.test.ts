import { Readable } from 'node:stream';
import * as fc from 'fast-check';
import { expect, test } from 'vitest';
import { decodeResponse, messageDecoder } from '../../../lib/etcd/grpc.ts';
import { nextCertificateCheck } from '../../../lib/etcd/member-pki.ts';

/** A SnapshotResponse, whose field 3 is the blob. */
const frame = (blob) => Buffer.of(0, 0, 0, 0, blob.length + 2, (3 << 3) | 2, blob.length, ...blob);

async function blobsIn(chunks) {
  const responses = await Readable.from(chunks).pipe(messageDecoder('Maintenance/Snapshot')).toArray();
  return responses.map(({ blob }) => [...blob]);
}

test('a stream gives the same messages wherever its chunks are cut', async () => {
  const blobs = fc.array(fc.array(fc.nat(255), { maxLength: 20 }));
  const property = fc.asyncProperty(blobs, fc.array(fc.nat(200)), async (sent, cuts) => {
    const bytes = Buffer.concat(sent.map(frame));
    const starts = [0, ...cuts.toSorted((a, b) => a - b)];
    expect(await blobsIn(starts.map((start, index) => bytes.subarray(start, starts[index + 1])))).toEqual(sent);
  });
  await fc.assert(property, { seed: 1 });
});

test.for([1, 5, 7])('a message that ends after %i of its 8 bytes is an error', async (length) => {
  const part = frame([1]).subarray(0, length);
  await expect(blobsIn([frame([2]), part])).rejects.toThrow('ends within a message');
  expect(() => decodeResponse('Maintenance/Snapshot', part)).toThrow('is not one whole message');
});

const [MINUTE, DAY] = [60_000, 86_400_000];

test.for([
  ['before its renewal is due', 10 * DAY, 100 * DAY],
  ['just after that', 100 * DAY + 20_000, 100 * DAY + 21_000],
  ['months after that', 200 * DAY, 200 * DAY + 5 * MINUTE],
  ['just before it expires', 300 * DAY - 20_000, 300 * DAY - 19_000],
])('a certificate of 300 days that was seen %s is looked at again in time', ([, seenAt, expected]) => {
  expect(nextCertificateCheck({ notBefore: 0, notAfter: 300 * DAY }, seenAt)).toBe(expected);
});

test('a boot certificate, or one that has expired, is looked at again at once', () => {
  expect(nextCertificateCheck({ notBefore: 0, notAfter: DAY, bootOf: 'a' }, MINUTE)).toBeLessThanOrEqual(MINUTE);
  expect(nextCertificateCheck({ notBefore: 0, notAfter: DAY }, 2 * DAY)).toBeLessThanOrEqual(2 * DAY);
});
