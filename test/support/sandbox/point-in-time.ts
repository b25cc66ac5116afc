import { execFile } from 'node:child_process';
import { hash } from 'node:crypto';
import { once } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
import { fileURLToPath } from 'node:url';
import { promisify } from 'node:util';
import { expect } from 'vitest';
import { ETCD_RESTORES } from '../../../lib/api/etcd-restore.ts';
import { credentialsFrom } from '../../../lib/etcd/credentials.ts';
import { startWriter } from '../../../tools/sandbox/demo/writer.ts';
import { layout } from '../../../tools/sandbox/layout.ts';
import { keyValueClient } from '../programs/etcd-member.ts';
import { hasCondition } from './backups.ts';

const CLI = fileURLToPath(new URL('../../../services/cli/main.ts', import.meta.url));
const EVERYTHING = { key: Buffer.from([0]), range_end: Buffer.from([0]) };

async function atEtcd(cluster, use) {
  const [member] = (await cluster.members()).filter(({ learner }) => !learner);
  const keys = keyValueClient(member.clientUrls[0], await credentialsFrom(await cluster.etcdCa())());
  return use(keys).finally(() => keys.close());
}

const revisionOf = async ({ kv }) => Number((await kv.range({ key: Buffer.from('any') })).header.revision);

/** What `etcdctl get --prefix '' --rev` gives: each key, with the hash of its value and its lease. */
async function contentAt({ kv }, revision) {
  const { kvs } = await kv.range({ ...EVERYTHING, revision });
  return Object.fromEntries(kvs.map(({ key, value, lease }) => [key.toString(), `${hash('sha256', value)} ${lease}`]));
}

/** A restored etcd has no history from before its first start. */
async function firstRevision({ watchClient }) {
  const watch = await watchClient.watch();
  watch.write({ create_request: { ...EVERYTHING, start_revision: 1 } });
  try {
    for (;;) {
      const [{ compact_revision: revision }] = await once(watch, 'data');
      if (revision !== '0') return Number(revision);
    }
  } finally {
    watch.on('error', () => {}).cancel();
  }
}

/**
 * Deletes a namespace under a steady writer, and restores to ten seconds before with `quorate restore --to`. `kind` is
 * the object that has the backup policy. `earlier` runs before that time, and `during` while the restore runs.
 */
export async function expectRestoreToBeforeDeletion(cluster, kind, { earlier, during } = {}) {
  await hasCondition(cluster, kind, 'ChangesBackedUp', 'Current');
  const stopWriter = startWriter(await cluster.kubeconfig());
  const inShop = (...args) => cluster.workloadKubectl(['--namespace=shop', ...args]);
  await inShop('create', 'namespace', 'shop');
  await inShop('create', 'secret', 'generic', 'orders', '--from-literal=count=42');
  await earlier?.();

  const { time, contents, deletedAt } = await atEtcd(cluster, async (keys) => {
    // Quorate notes etcd's revision every second. The rest is room for a busy machine.
    const earliest = await revisionOf(keys);
    await sleep(5000);
    const time = Date.now();
    const latest = await revisionOf(keys);
    await sleep(time + 10_000 - Date.now());
    await inShop('delete', 'secret', 'orders');
    await inShop('delete', 'namespace', 'shop', '--wait=false');
    const contents = new Map();
    for (let revision = earliest; revision <= latest; revision++)
      contents.set(revision, await contentAt(keys, revision));
    return { time, contents, deletedAt: await revisionOf(keys) };
  });
  expect((await stopWriter()).acknowledged).toBeGreaterThan(20);

  const to = new Date(time).toISOString();
  const connection = ['--kubeconfig', layout(cluster.dir).kubeconfig, '--namespace', cluster.key.namespace];
  await promisify(execFile)(process.execPath, [
    CLI,
    'restore',
    cluster.key.name,
    '--to',
    to,
    '--yes',
    '--no-wait',
    ...connection,
  ]);
  const status = async () =>
    (await cluster.kube.list(ETCD_RESTORES, { namespace: cluster.key.namespace })).at(-1).status;
  const [{ phase, message, point, conditions }] = await Promise.all([
    cluster.until('the restore has ended', async () => {
      const found = await status();
      return ['Completed', 'Refused'].includes(found?.phase) && found;
    }),
    during && cluster.until('the time has been found', async () => (await status()).point).then(during),
  ]);
  expect({ phase, message }).toEqual({ phase: 'Completed' });
  const isOld = (
    await cluster.atMember((await cluster.members())[0].clientUrls[0], (member) => member.status())
  ).version.startsWith('3.4.');
  expect(conditions).toContainEqual(
    expect.objectContaining({ type: 'RevisionBumped', status: isOld ? 'False' : 'True' }),
  );
  expect(Date.parse(point.time)).toBeLessThanOrEqual(time);
  expect([...contents.keys()]).toContain(point.revision);
  const restored = await atEtcd(cluster, async (keys) => contentAt(keys, await firstRevision(keys)));
  expect(restored).toEqual(contents.get(point.revision));
  expect(await inShop('get', 'secret', 'orders', '--output=jsonpath={.data.count}')).toBe(btoa('42'));
  expect(await inShop('get', 'namespace', 'shop', '--output=jsonpath={.status.phase}')).toBe('Active');
  console.log(
    `${cluster.key.name}: all ${Object.keys(restored).length} keys are as at revision ${point.revision},` +
      ` ${time - Date.parse(point.time)} ms before the time asked for. The deletion was at ${deletedAt}.`,
  );

  // The new etcd gets a log and a snapshot of its own, and the old one's range stays.
  await hasCondition(cluster, kind, 'ChangesBackedUp', 'Current');
  const ranges = (await cluster.get(kind)).status.restorable;
  expect(ranges.at(-2).endedBecause).toContain('new cluster ID');
  expect(Date.parse(ranges.at(-2).until)).toBeGreaterThanOrEqual(time);
  expect(ranges.at(-1).until).toBeUndefined();
}
