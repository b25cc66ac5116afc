import { expect, onTestFinished, test, vi } from 'vitest';
import { S3Provider } from '../../../lib/backup/buckets/s3.ts';
import { segmentName } from '../../../lib/backup/changes/names.ts';
import { openStore } from '../../../lib/backup/store.ts';

const PAGE = 10;

test('a list of backups passes over the logs of changes, and misses no backup around them', async () => {
  const log = (cluster) =>
    Array.from({ length: 50 * PAGE }, (_, time) => segmentName({ time, after: 1, revision: 1 })).map(
      (segment) => `${cluster}/changes/abc/20260101T000000000Z-1/${segment}`,
    );
  const paths = [
    'ns/a/before-1/20260101T000000Z-1',
    'ns/a/changes/abd-1/20260101T000000Z-1',
    'ns/a/later-1/20260101T000000Z-1',
    'ns/changes/abc/20260101T000000Z-1',
  ];
  const keys = [...paths.map((path) => `${path}/manifest.json`), ...log('ns/a'), ...log('ns/changes')].sort();
  onTestFinished(() => vi.restoreAllMocks());
  vi.spyOn(S3Provider.prototype, 'read').mockResolvedValue(undefined);
  const listPage = vi.spyOn(S3Provider.prototype, 'listPage').mockImplementation(async ({ after = '', token }) => {
    const entries = keys.filter((key) => key > (token ?? after)).map((key) => ({ key, sizeBytes: 1 }));
    return { entries: entries.slice(0, PAGE), next: entries[PAGE] && entries[PAGE - 1].key };
  });
  const s3 = { bucket: 'backups', endpoint: 'http://127.0.0.1:1' };
  const store = openStore({ s3, accessKeyId: 'id', secretAccessKey: 'secret' });

  const listed = await store.list('', new AbortController().signal);
  expect(listed.map(({ path }) => path)).toEqual(paths);
  expect(listPage).toHaveBeenCalledTimes(3);
});
