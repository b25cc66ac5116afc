import { expect, onTestFinished, test } from 'vitest';
import { createLogger } from '../../../lib/process/log.ts';
import { renderMembers } from '../../../services/worker/member-metrics.ts';
import { MemberReadings } from '../../../services/worker/member-readings.ts';
import { ensurePrograms } from '../../../tools/sandbox/programs/programs.ts';
import { newestOfEachMinor, randomHost, startEtcdMember } from '../../support/programs/etcd-member.ts';

const programs = await ensurePrograms();
const PATIENT = { timeout: 60_000, interval: 500 };

test.for(newestOfEachMinor(programs))(
  'a member of etcd %s has every series, and its totals only grow',
  async (version) => {
    const hosts = [randomHost(), randomHost()];
    const initial = `--initial-cluster=${hosts.map((host) => `${host}=http://${host}:2380`).join()}`;
    const members = await Promise.all(
      hosts.map((host) => startEtcdMember(programs.etcd[version], [initial, `--name=${host}`], host)),
    );
    onTestFinished(() => Promise.all(members.map((member) => member.stop())));
    const reports = await Promise.all(members.map(({ etcd }) => etcd.status()));
    const index = reports.findIndex(({ id, leader }) => id !== leader);
    const [{ etcd, keys }, { id, leader }] = [members[index], reports[index]];

    let now = 0;
    const readings = new MemberReadings(10_000, () => now);
    readings.follow('a/b', [{ id, name: 'one', etcd }]);
    const read = async () => {
      now += 60_000;
      await readings.readIfDue('a/b', createLogger('test', 'silent'));
      const lines = [...renderMembers(readings.list())]
        .join('')
        .matchAll(/^quorate_etcd_member_(\w+)\{(?:le="(.*?)")?.* (\S+)$/gm);
      return Object.fromEntries(lines.map(([, name, le, value]) => [le ? `${name} ${le}` : name, Number(value)]));
    };

    // etcd first measures a round trip some seconds after it has started.
    await expect.poll(async () => Object.keys(await read()), PATIENT).toHaveLength(32);
    const before = await read();
    expect(before).toMatchObject({ metrics_up: 1, is_leader: 0 });

    await keys.put('large').value('x'.repeat(2 ** 20));
    await members[1 - index].etcd.moveLeader(id);
    await expect.poll(() => etcd.remove(leader).then(() => 'removed'), PATIENT).toBe('removed');
    await expect.poll(async () => (await read()).database_used_bytes, PATIENT).toBeGreaterThan(2 ** 20);
    const after = await read();
    expect(after.is_leader).toBe(1);
    expect(after.database_bytes).toBeGreaterThanOrEqual(after.database_used_bytes);
    for (const name of [
      'leader_changes_total',
      'wal_fsync_duration_seconds_count',
      'backend_commit_duration_seconds_sum',
    ])
      expect(after[name], name).toBeGreaterThan(before[name]);
    expect(Object.keys(before).filter((name) => !(after[name] >= before[name]))).toEqual([]);
  },
);
