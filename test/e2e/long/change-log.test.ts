import { randomBytes, X509Certificate } from 'node:crypto';
import { describe, expect, test } from 'vitest';
import { ensurePrograms } from '../../../tools/sandbox/programs/programs.ts';
import { etcdClient } from '../../support/objects/machine-inputs.ts';
import { checkRandomHistory, contentOf, startLoggedEtcd } from '../../support/programs/change-log.ts';
import { newestOfEachMinor } from '../../support/programs/etcd-member.ts';

const SEEDS = Array.from({ length: Number(process.env.CHANGE_LOG_SEEDS ?? 5) }, (_, index) => index + 2);
const programs = await ensurePrograms();

describe.for(newestOfEachMinor(programs))('the log of the changes of etcd %s', (version) => {
  const bin = programs.etcd[version];

  test.for(SEEDS)('replays random history %i to what etcd had at that time', (seed) => checkRandomHistory(bin, seed));

  test('starts a new run, and says why, when etcd has compacted what was not copied', async () => {
    const { keys, etcd, copy } = await startLoggedEtcd(bin);
    await keys.put('a').value('1');
    const before = await copy();
    await keys.delete().key('a');
    await etcd.compact(3);
    const after = await copy();
    expect(after.run.revision).toBe(3);
    expect(after.gap).toEqual({ reason: 'etcd compacted revisions 3 to 3 before they were read', until: before.until });
  });

  test('catches up on more than a worker holds, with a deletion that etcd sends in fragments', async () => {
    const { keys, copy, snapshot, restore, chainTo } = await startLoggedEtcd(bin, ['--max-request-bytes=300000']);
    const facts = await snapshot();
    const putAll = (count, request) =>
      keys.kv.txn({ success: Array.from({ length: count }, (_, index) => ({ request_put: request(index) })) });
    for (let batch = 0; batch < 12; batch++)
      await putAll(100, (index) => ({
        key: Buffer.from(`gone/${batch}/${index}/`.padEnd(2000)),
        value: Buffer.from('x'),
      }));
    for (let index = 0; index < 60; index++) await keys.put(`large/${index % 50}`).value(randomBytes(200_000));
    await keys.delete().prefix('gone/');
    await copy();
    const chain = await chainTo(facts, Infinity);
    expect(chain.segments.length).toBeGreaterThan(10);
    const restored = await restore(chain);
    expect(await restored.getAll().count()).toBe(50);
    for (const key of ['large/0', 'large/49'])
      expect((await restored.get(key).buffer()).equals(await keys.get(key).buffer())).toBe(true);
  });

  test('keeps the TTL of a lease that ended after the time, and replays on a snapshot with an alarm', async () => {
    const { keys, etcd, source, copy, snapshot, restore, chainTo } = await startLoggedEtcd(bin);
    const memberID = BigInt(`0x${(await etcd.status()).id}`).toString();
    await keys.maintenance.alarm({ action: 'Activate', memberID, alarm: 'Nospace' });
    const facts = await snapshot();
    await keys.maintenance.alarm({ action: 'Deactivate', memberID, alarm: 'Nospace' });
    await keys.leaseClient.leaseGrant({ ID: '42', TTL: 777 });
    await keys.put('held').value('').lease('42');
    await copy();
    const [time, content] = [source.now(), await contentOf(keys)];
    await keys.leaseClient.leaseRevoke({ ID: '42' });
    await copy();
    expect(content).toEqual([['68656c64', '', '42', '777']]);
    expect(await contentOf(await restore(await chainTo(facts, time)))).toEqual(content);
  });

  test("replays on a snapshot with etcd's own authentication on, and leaves that on", async () => {
    const { keys, copy, snapshot, restore, chainTo } = await startLoggedEtcd(bin);
    const name = /CN=(.*)/.exec(new X509Certificate(etcdClient.cert).subject)[1];
    await keys.auth.roleAdd({ name: 'root' });
    for (const user of ['root', name]) {
      await keys.auth.userAdd({ name: user, password: 'secret' });
      await keys.auth.userGrantRole({ user, role: 'root' });
    }
    await keys.auth.authEnable();
    const facts = await snapshot();
    await keys.put('later').value('yes');
    await copy();
    // etcd refuses a password while its authentication is off.
    const restored = await restore(await chainTo(facts, Infinity), { username: 'root', password: 'secret' });
    expect(await restored.get('later').string()).toBe('yes');
  });
});
