import { setImmediate } from 'node:timers/promises';
import { gzipSync } from 'node:zlib';
import { describe, expect, test } from 'vitest';
import { BadBackup } from '../../../lib/backup/api.ts';
import { copyChanges, openRun } from '../../../lib/backup/changes/copy.ts';
import { ChangeLog } from '../../../lib/backup/changes/log.ts';
import { findChain } from '../../../lib/backup/changes/point.ts';
import { replayScript } from '../../../lib/backup/changes/replay.ts';
import { MAX_OBJECT_BYTES, sealedObjects } from '../../../lib/backup/sealed-objects.ts';
import { HistoryLost } from '../../../lib/etcd/api.ts';
import { revisionsIn } from '../../../lib/etcd/watch.ts';
import { memoryBucket } from '../../support/objects/memory-bucket.ts';

const never = new AbortController().signal;
const KEY = Buffer.alloc(32, 1);
const START = Date.parse('2026-01-01T00:00:00Z');
const at = (seconds) => START + 1000 * seconds;

/** Each `copy` is 30 seconds after the last, and finds one more revision, which writes its own number to `secret`. */
async function logged(copies, { key } = { key: KEY }) {
  const bucket = memoryBucket();
  const open = (withKey) => new ChangeLog(sealedObjects(bucket, withKey), 'ns/demo', 'abc');
  const world = { time: START, revision: 10, clusterId: 'abc', failsAt: Infinity };
  const etcd = {
    latestRevision: async () => ({ ...world }),
    leaseTtl: async () => undefined,
    async *revisionsAfter(after) {
      for (let revision = after + 1; revision < world.failsAt; revision++)
        yield { revision, changes: [{ key: Buffer.from('secret'), value: Buffer.from(`${revision}`), lease: '5' }] };
      throw new Error('the member is gone');
    },
  };
  const [log, source] = [open(key), { etcd, now: () => world.time }];
  await openRun(log, source, never);
  const snapshot = { revision: 10, maxRevision: 10, maxTime: new Date(at(1)).toISOString() };
  async function copy(seconds = 30, revisions = 1) {
    world.time += 1000 * seconds;
    world.revision += revisions;
    const options = { next: async () => false, snapshot: { time: at(1), revision: 10 } };
    return copyChanges(log, await openRun(log, source, never), source, options, never);
  }
  for (let count = 0; count < copies; count++) await copy();
  const segment = (revision) =>
    Object.keys(bucket.objects).find((name) => name.endsWith(`-${revision - 1}-${revision}`));
  const replay = async (target, from = log) => {
    const chain = await findChain(from, snapshot, target, never);
    const script = Buffer.concat(await Array.fromAsync(replayScript(from, chain, never))).toString();
    return script.split('\nexit\n')[1];
  };
  return {
    bucket,
    world,
    etcd,
    log,
    open,
    copy,
    segment,
    snapshot,
    replay,
    chain: (target) => findChain(log, snapshot, target, never),
  };
}

describe('finding a time', () => {
  test.for([
    [1, 10],
    [29.999, 10],
    [30, 11],
    [89.999, 12],
    [150, 13],
    [Infinity, 13],
  ])('second %d is revision %i', async ([second, revision]) => {
    expect((await (await logged(3)).chain(at(second))).point.revision).toBe(revision);
  });

  test('a time more than a minute after the last point is refused, with the time that would do', async () => {
    const { chain, copy } = await logged(1);
    await copy(200);
    const refusal = 'The last time before it that can be restored is 2026-01-01T00:00:30.000Z.';
    await expect(chain(at(91))).rejects.toThrow(refusal);
    await expect(chain(at(0.5))).rejects.toThrow('may hold writes from as late as');
  });

  test('a snapshot from before the run began gets none of its changes', async () => {
    const { log } = await logged(3);
    const older = { revision: 9, maxRevision: 9, maxTime: new Date(at(-5)).toISOString() };
    expect(await findChain(log, older, Infinity, never)).toMatchObject({ point: { revision: 9 }, segments: [] });
    await expect(findChain(log, older, at(90), never)).rejects.toThrow('does not cover');
  });

  test('only the last write to a key is replayed, and a lease whose TTL is unknown gets a minute', async () => {
    const put = { requestPut: { key: btoa('secret'), value: btoa('12'), lease: '5' } };
    expect(await (await logged(3)).replay(at(60))).toBe(`5 60\n${JSON.stringify({ success: [put] })}\n`);
  });
});

const flip = (stored) => {
  const bytes = Buffer.from(stored, 'base64');
  bytes[bytes.length - 12] ^= 1;
  return bytes.toString('base64');
};
const DAMAGE = {
  missing: ({ objects }, name) => delete objects[name],
  'changed after it was written': ({ objects }, name) => (objects[name] = flip(objects[name])),
  'written under another name': ({ objects }, name, other) => (objects[name] = objects[other]),
};

describe.for([{ key: KEY }, { key: undefined }])('damage, with the key $key', (options) => {
  test.for(
    Object.keys(DAMAGE).flatMap((how) => [
      [how, 12],
      [how, 14],
    ]),
  )('a segment that is %s (revision %i) stops a restore', async ([how, revision]) => {
    const { bucket, segment, replay } = await logged(4, options);
    DAMAGE[how](bucket, segment(revision), segment(11));
    const error = await replay(Infinity).catch((cause) => cause);
    expect(error).toBeInstanceOf(BadBackup);
    expect(error.message).toContain(how);
    const advised = /Choose a time up to (\S+)$/.exec(error.message)[1];
    expect(await replay(Date.parse(advised))).toContain(btoa(`${revision - 1}`));
  });

  test.for(Object.keys(DAMAGE))('a segment that is %s is noticed, and a new run begins', async (how) => {
    const { bucket, segment, copy, log } = await logged(8, options);
    DAMAGE[how](bucket, segment(11), segment(12));
    for (let count = 0; count < 12; count++) await copy();
    expect(await log.runs(never)).toHaveLength(2);
    expect((await log.head(never)).gap).toEqual({ reason: expect.stringContaining(how), until: at(1) });
  });
});

test('with a key, a renamed segment and one without encryption are refused', async () => {
  const [encrypted, plain] = [await logged(2), await logged(2, {})];
  const [first, second] = [encrypted.segment(11), encrypted.segment(12)];
  const nameIn = (key) => key.replace('ns/demo/changes/', '');
  encrypted.bucket.objects[second] = btoa(atob(encrypted.bucket.objects[first]).replace(nameIn(first), nameIn(second)));
  await expect(encrypted.replay(Infinity)).rejects.toThrow('changed after it was written');
  await expect(plain.replay(Infinity, plain.open(KEY))).rejects.toThrow('is not encrypted');
  await expect(encrypted.replay(at(30), encrypted.open(Buffer.alloc(32, 2)))).rejects.toThrow('another key');
});

test.for([
  ['etcd went back from revision 11 to 6', 30, -5],
  ["the workers' clocks differ, or went back", -61, 1],
])('a new run begins if %s', async ([reason, seconds, revisions]) => {
  const { copy } = await logged(1);
  expect((await copy(seconds, revisions)).gap).toEqual({ reason, until: at(30) });
});

test('a clock that is a little behind dates no revision before an earlier one', async () => {
  const { copy, chain } = await logged(1);
  await copy(-10);
  expect((await chain(at(29))).point.revision).toBe(10);
});

test('what was read before a member failed is kept, and another etcd is not copied', async () => {
  const { copy, world, log } = await logged(1);
  world.failsAt = 14;
  await expect(copy(30, 5)).rejects.toThrow('the member is gone');
  expect(await log.head(never)).toMatchObject({ last: { revision: 13 }, until: at(30) });
  world.clusterId = 'def';
  await expect(copy()).rejects.toThrow('belongs to the etcd def');
});

test('retention keeps all that a later snapshot needs, even if its member was behind', async () => {
  const { log, segment } = await logged(5);
  const later = { revision: 12, maxRevision: 13, maxTime: new Date(at(100)).toISOString() };
  await log.removeBefore({ time: at(100), revision: 12 }, never);
  expect([11, 12, 13, 14, 15].filter(segment)).toEqual([13, 14, 15]);
  expect((await findChain(log, later, Infinity, never)).segments).toHaveLength(3);
});

test('retention removes many segments at once, since a day has thousands', async () => {
  const { log, bucket } = await logged(0);
  const first = Object.keys(bucket.objects).find((key) => key.endsWith('-10-10'));
  for (let revision = 11; revision <= 30; revision++) bucket.objects[first.replace(/10$/, `${revision}`)] = '';
  const [erase, inFlight] = [bucket.delete, { now: 0, most: 0 }];
  bucket.delete = (key) => {
    inFlight.most = Math.max(inFlight.most, ++inFlight.now);
    return setImmediate().then(() => erase(key).finally(() => inFlight.now--));
  };
  await log.removeBefore({ time: at(700), revision: 30 }, never);
  expect(Object.keys(bucket.objects)).toEqual(['ns/demo/changes/abc/head']);
  expect(inFlight.most).toBe(16);
});

describe('an object that is too large for a worker', () => {
  const value = Buffer.alloc(MAX_OBJECT_BYTES + 1);

  test('is not unpacked, however small it is in storage', async () => {
    const { bucket, log } = await logged(0, {});
    const header = Buffer.from('{"formatVersion":1,"name":"abc/head"}\n');
    await bucket.write('ns/demo/changes/abc/head', Buffer.concat([header, gzipSync(value, { level: 1 })]));
    await expect(log.head(never)).rejects.toThrow('is too large');
  });

  test('is not written, and leaves a gap', async () => {
    const { copy, etcd } = await logged(1);
    etcd.revisionsAfter = async function* () {
      yield { revision: 12, changes: [{ key: Buffer.from('k'), value }] };
    };
    expect(await copy()).toMatchObject({
      run: { revision: 12 },
      gap: { reason: expect.stringContaining('too large') },
    });
  });
});

describe('a watch', () => {
  const response = (revisions, more = {}) => ({
    compact_revision: '0',
    events: revisions.map((number) => ({ type: 'Delete', kv: { key: Buffer.from('k'), mod_revision: `${number}` } })),
    ...more,
  });
  async function read(...responses) {
    const sizes = [];
    try {
      for await (const { revision, changes } of revisionsIn(responses, 4)) sizes.push([revision, changes.length]);
    } catch (error) {
      return { sizes, isLost: error instanceof HistoryLost };
    }
  }

  test('gives a revision only once it is whole', async () => {
    const fragment = { fragment: true };
    const { sizes } = await read(response([4, 5, 6], fragment), response([6, 6]), response([7], fragment));
    expect(sizes).toEqual([
      [5, 1],
      [6, 3],
    ]);
  });

  test('reports a skipped revision as lost', async () => {
    expect(await read(response([5]), response([7]))).toEqual({ sizes: [[5, 1]], isLost: true });
  });
});
