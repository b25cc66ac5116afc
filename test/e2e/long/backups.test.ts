import { hash, randomBytes } from 'node:crypto';
import { gunzipSync } from 'node:zlib';
import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { PutObjectCommand } from '@aws-sdk/client-s3';
import { describe, expect } from 'vitest';
import { LABEL } from '../../../lib/api/names.ts';
import { SECRETS } from '../../../lib/kube/resources.ts';
import { layout } from '../../../tools/sandbox/sandbox.ts';
import { backUp, backupsOf, fill, hasCondition, restore, useStorage } from '../../support/sandbox/backups.ts';
import { expectNoWrites, useSandbox } from '../../support/sandbox/e2e.ts';
import { nameOf } from '../../support/sandbox/test-cluster.ts';
import { FROM, TO } from '../../support/objects/versions.ts';

const bucket = useStorage();
const { sandbox, test } = useSandbox();
const MARKER = 'text-that-only-the-workload-holds';

const ALL_OF_REDIS = `
  local readers = { string = {'GET'}, hash = {'HGETALL'}, set = {'SMEMBERS'}, list = {'LRANGE', 0, -1},
    zset = {'ZRANGE', 0, -1}, stream = {'XRANGE', '-', '+'} }
  local all = {}
  for _, key in ipairs(redis.call('KEYS', '*')) do
    local reader = readers[redis.call('TYPE', key).ok]
    if reader then table.insert(all, { key, redis.call(reader[1], key, unpack(reader, 2)) }) end
  end
  return all`;

async function expectUntold(cluster, ...secrets) {
  const { logs } = layout(sandbox.dir);
  const places = {
    logs: readdirSync(logs).map((file) => readFileSync(join(logs, file), 'utf8')),
    redis: [sandbox.redis('EVAL', ALL_OF_REDIS, '0')],
    objects: [
      await cluster.kubectl(['get', 'events,cm,etcdbackups,etcdrestores,etcdclusters,controlplanes', '-o=json']),
    ],
  };
  const spellings = secrets.flatMap((secret) => [secret, Buffer.from(secret).toString('base64')]);
  for (const [place, texts] of Object.entries(places)) {
    const mention = (word) => texts.some((text) => text.includes(word));
    expect(mention(cluster.key.name), place).toBe(true);
    expect(spellings.filter(mention), place).toEqual([]);
  }
}

const triggered = async (cluster, trigger) =>
  (await backupsOf(cluster)).filter(({ metadata }) => metadata.labels?.[LABEL.trigger] === trigger);
const isVerified = ({ status }) => status?.phase === 'Verified';

async function expectPlainSnapshot({ spec, status }) {
  expect(status).toMatchObject({ phase: 'Verified' });
  const snapshot = gunzipSync(await bucket.read(`${spec.stored.path}/snapshot.db.gz`));
  expect([snapshot.length, hash('sha256', snapshot)]).toEqual([status.sizeBytes, status.sha256]);
  expect(snapshot.includes(MARKER)).toBe(true);
}

describe.concurrent('backups', () => {
  test('on demand, and on a schedule whose retention keeps the last good one', async ({ create }) => {
    const cluster = await create('plain', { etcd: {} });
    expect((await backUp(cluster, 'nowhere')).status.message).toMatch(/has no backup storage/);
    await fill(cluster, 'data', 1, MARKER);
    await cluster.edit('etcd', { backup: { continuous: false, storage: await bucket.offerTo(cluster) } });
    const asked = await backUp(cluster, 'asked');
    await expectPlainSnapshot(asked);
    const { clusterID } = (await cluster.get('etcd')).status;
    expect(asked.status).toMatchObject({ clusterID, etcdVersion: FROM.etcd });

    await cluster.edit('etcd', { backup: { schedule: '* * * * *', keep: 2 } });
    await cluster.until('one has been taken on schedule', async () =>
      (await triggered(cluster, 'schedule')).some(isVerified),
    );
    await cluster.edit('etcd', { backup: { schedule: null } });
    // A schedule would need a minute for each of these. Backups are dated to the second.
    for (const name of ['later-1', 'later-2', 'later-3']) {
      await sleep(1000);
      await backUp(cluster, name, {}, { [LABEL.trigger]: 'schedule' });
    }
    await cluster.settled();
    await sandbox.severalReconciles();
    const [older, newer] = await cluster.until('two are left', async () => {
      const left = await triggered(cluster, 'schedule');
      return left.length === 2 && left.every(isVerified) && left;
    });
    const files = ({ spec }) => ['manifest.json', 'snapshot.db.gz'].map((file) => `${spec.stored.path}/${file}`);
    expect(await bucket.keys('plain/')).toEqual([asked, older, newer].flatMap(files));
    expect((await cluster.get('etcd')).status.lastBackup.name).toBe(nameOf(newer));
    await expectNoWrites(sandbox, cluster);

    const Key = files(newer)[1];
    const { client, bucket: Bucket } = bucket.server();
    await client.send(new PutObjectCommand({ Bucket, Key, Body: (await bucket.read(Key)).subarray(0, -32) }));
    const { status } = await restore(cluster, 'from-cut', { backup: nameOf(newer) });
    expect(status).toMatchObject({ phase: 'Refused', message: expect.stringMatching(/is damaged.*bytes/) });
    await cluster.edit('etcd', { backup: { keep: 1 } });
    await hasCondition(cluster, 'etcd', 'BackupsHealthy', 'BackupFailed');
    await sandbox.severalReconciles();
    expect((await cluster.get('etcd')).status).toMatchObject({ clusterID, lastBackup: { name: nameOf(older) } });
    await expectPlainSnapshot(older);
    expect(cluster.history).toHaveLength(2);
  });

  test('a failing storage holds up an upgrade and no repair, and tells no secret', async ({ create }) => {
    const remediation = { unhealthyAfterSeconds: 5, retryPeriodSeconds: 0 };
    const cluster = await create('failing', { etcd: { replicas: 3, remediation } });
    const [key, wrong] = [randomBytes(32).toString('hex'), randomBytes(16).toString('hex')];
    await fill(cluster, 'data', 1, MARKER);
    const storage = await bucket.offerTo(cluster, { key, secretAccessKey: wrong });
    await cluster.edit('etcd', { backup: { storage, schedule: '* * * * *' } });
    const [killed] = await cluster.names('etcd');
    await cluster.until('a backup reports a problem', async () => (await backupsOf(cluster))[0]?.status?.message);
    cluster.signal('etcd', killed, 'SIGKILL');
    await cluster.replaced(killed);
    expect(await hasCondition(cluster, 'etcd', 'BackupsHealthy', 'BackupFailed')).toMatchObject({ status: 'False' });

    const servers = await cluster.names('controlPlane');
    await cluster.edit('controlPlane', { version: TO.kubernetes });
    await cluster.waitsFor('controlPlane', 'WaitingForBackup');
    await sandbox.severalReconciles();
    expect(await cluster.names('controlPlane')).toEqual(servers);
    await cluster.edit('controlPlane', { version: FROM.kubernetes });

    const { secretAccessKey } = bucket.server();
    await cluster.kube.patch(SECRETS, { ...cluster.key, name: 'storage' }, { stringData: { secretAccessKey } });
    await hasCondition(cluster, 'etcd', 'BackupsHealthy', 'Verified');
    const { spec, status } = (await backupsOf(cluster)).findLast(isVerified);
    const stored = await bucket.read(`${spec.stored.path}/snapshot.db.gz.enc`);
    expect(stored.length).toBe(status.storedBytes);
    expect(() => gunzipSync(stored)).toThrow('incorrect header check');
    await expectUntold(cluster, key, wrong, secretAccessKey);
  });

  test('stacked etcd is read through a port-forward, also before an upgrade', async ({ create }) => {
    const cluster = await create('stacked', {});
    await fill(cluster, 'data', 20, MARKER.repeat(20_000));
    await cluster.edit('controlPlane', {
      stackedEtcd: { backup: { continuous: false, storage: await bucket.offerTo(cluster) } },
    });
    const asked = await backUp(cluster, 'asked');
    await expectPlainSnapshot(asked);
    expect(asked.status.sizeBytes).toBeGreaterThan(12e6);

    await cluster.edit('controlPlane', { version: TO.kubernetes });
    await cluster.until('the upgrade has begun', () => cluster.created.controlPlane.length === 2);
    expect((await triggered(cluster, 'upgrade')).map(isVerified)).toEqual([true]);
    await cluster.settled();
    expect(await backupsOf(cluster)).toHaveLength(2);
  });

  test('an upgrade of etcd begins with a backup of the old version', async ({ create }) => {
    const cluster = await create('upgrade', { etcd: {} });
    await cluster.edit('etcd', {
      version: TO.etcd,
      backup: { continuous: false, storage: await bucket.offerTo(cluster) },
    });
    await cluster.until('the upgrade has begun', () => cluster.created.etcd.length === 2);
    expect(await triggered(cluster, 'upgrade')).toMatchObject([
      { status: { phase: 'Verified', etcdVersion: FROM.etcd } },
    ]);
    await cluster.replaced(cluster.created.etcd[0]);
    expect(await backupsOf(cluster)).toHaveLength(1);
  });
});
