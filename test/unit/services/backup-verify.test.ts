import { createHash } from 'node:crypto';
import { Readable } from 'node:stream';
import { buffer, text } from 'node:stream/consumers';
import { beforeEach, expect, test, vi } from 'vitest';
import { ANNOTATION } from '../../../lib/api/names.ts';
import { openStore } from '../../../lib/backup/store.ts';
import { verifyBackup, verifyStoredBackup } from '../../../services/cli/actions/backup-verify.ts';
import { chooseBackup } from '../../../services/cli/actions/stored-backups.ts';

/** Which data `quorate backup verify` examines, and how it ends. The bucket is in memory, and no etcd is started. */

const { files, examined, access, storage } = vi.hoisted(() => ({
  files: new Map(),
  examined: [],
  access: { encryptionKey: Buffer.alloc(32, 1) },
  storage: { s3: { bucket: 'backups' } },
}));
vi.mock('../../../lib/backup/bucket.ts', () => ({
  Bucket: class {
    read = async (key) => files.get(key) && Readable.from([files.get(key)]);
    write = async (key, content) => files.set(key, await buffer(Readable.from(content)));
    list = async () => [];
    entries = () => [...files.keys()].map((key) => ({ key }));
  },
}));
vi.mock('../../../functions/effects/storage.ts', () => ({ readStorageAccess: async () => access }));
vi.mock('../../../services/cli/actions/storage-file.ts', () => ({
  openStorageFiles: async () => ({ storage, store: openStore(access) }),
}));
vi.mock('../../../services/cli/output/terminal.ts');
vi.mock('../../../tools/sandbox/verify/verify.ts', () => ({
  async examineCopy({ takenAt }, { changes }) {
    examined.push(changes ? await text(changes) : takenAt.slice(0, 10));
    return { unreadable: [] };
  },
}));

const { signal } = new AbortController();
const OTHER_KEY = { encryptionKey: Buffer.alloc(32, 2) };
const OPTIONS = { cluster: 'demo', output: 'json' };

async function save(day, key = access, path = `default/demo/b${day}/2026010${day}T000000Z-1`) {
  const data = Buffer.alloc(512);
  const snapshot = Readable.from([data, createHash('sha256').update(data).digest()]);
  const origin = { cluster: 'default/demo', clusterId: '1', memberId: '2', etcdVersion: '3.6.5', revision: 1 };
  await openStore(key).save(path, snapshot, { ...origin, takenAt: `2026-01-0${day}T00:00:00Z` }, signal);
  return path;
}
const damage = (path) => files.set(`${path}/manifest.json`, Buffer.from('{'));

beforeEach(() => {
  files.clear();
  examined.length = 0;
});

test.each([undefined, 'default/demo/copied/1'])('an older backup does not hide damage (path: %s)', async (path) => {
  await save(1);
  damage(await save(2, access, path));
  expect([await verifyStoredBackup(OPTIONS), examined]).toEqual([2, []]);
});

test('an unreadable backup does not count if it is older, or later than the time asked for', async () => {
  await save(1, OTHER_KEY);
  await save(2);
  expect(await verifyStoredBackup(OPTIONS)).toBe(0);
  damage(await save(3));
  const chosen = await chooseBackup({ storage, store: openStore(access) }, OPTIONS, Date.UTC(2026, 0, 2, 12));
  expect(chosen).toMatchObject({ path: expect.stringContaining('b2'), passedOver: undefined });
});

test('a backup with another key is an error, and is not called damaged', async () => {
  await save(1);
  const path = await save(2, OTHER_KEY);
  for (const options of [OPTIONS, { ...OPTIONS, path }])
    await expect(verifyStoredBackup(options)).rejects.toThrow(/^Nothing was verified, .*b2.* with another key/);
});

test('a backup of a time is read from its own file, and needs no log', async () => {
  const [path, replayTo] = [await save(1), '2026-01-01T01:00:00Z'];
  const replay = await openStore(access).saveReplay(path, Readable.from([Buffer.from('the changes')]), signal);
  const status = { replay, revision: 5, takenAt: replayTo };
  const annotations = { [ANNOTATION.replayed]: JSON.stringify({ of: `${path} ${replayTo}`, status }) };
  const spec = { clusterName: 'demo', replayTo, stored: { storage, path } };
  const kube = { list: async () => [{ metadata: { name: 'then', annotations }, spec, status }] };
  const verify = () => verifyBackup({ kube, namespace: 'default' }, { ...OPTIONS, name: 'then' });
  expect([await verify(), examined]).toEqual([0, ['the changes']]);
  files.delete(`${path}/${replay.file}`);
  expect(await verify()).toBe(2);
});
