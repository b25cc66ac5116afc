import { describe, expect, test } from 'vitest';
import { withRun } from '../../../functions/features/backup/change-log.ts';
import { expiredBackups, storageHash } from '../../../functions/model/backups.ts';
import { problemWithTime, restorableRanges, snapshotBefore } from '../../../functions/model/change-log.ts';
import { LABEL } from '../../../lib/api/names.ts';
import { emptyRecord } from '../../../lib/api/record.ts';

const STORAGE = { s3: { bucket: 'backups', credentialsSecretRef: { name: 'storage' } }, encryption: 'None' };
const hour = (count) => Date.UTC(2026, 0, 1, count);
const iso = (count) => new Date(hour(count)).toISOString().replace('.000', '');
const run = (from, more) => ({
  clusterId: 'a',
  storage: storageHash(STORAGE),
  from: hour(from),
  revision: from,
  ...more,
});

/** A verified backup that is named after its hour, which is also its revision. */
const backup = (at, trigger, { clusterID = 'a', ...spec } = {}) => ({
  metadata: { name: `${at}`, creationTimestamp: iso(at), labels: { [LABEL.trigger]: trigger } },
  spec: { clusterName: 'demo', stored: { storage: STORAGE, path: `${at}` }, ...spec },
  status: { phase: 'Verified', clusterID, revision: at, takenAt: iso(at), maxTime: iso(at) },
});

function worldOf(backups, changeLog = [], keep = 2) {
  const record = emptyRecord();
  Object.assign(record.etcd, { backupsSince: 0, clusterId: changeLog.at(-1)?.clusterId });
  const etcd = { scope: 'etcd', backup: { storage: STORAGE, keep } };
  return { key: { name: 'demo' }, backups, restores: [], etcd, record: { ...record, changeLog } };
}
const names = (backups) => backups.map(({ metadata }) => metadata.name);

describe('retention', () => {
  test('snapshots for the log push out only each other', () => {
    const backups = [backup(1, 'schedule'), backup(2, 'schedule'), ...[3, 4, 5].map((at) => backup(at, 'changes'))];
    expect(names(expiredBackups(worldOf(backups)))).toEqual(['3']);
  });

  test('keeps the snapshot of a backup that is a time', () => {
    const scheduled = [1, 2, 3, 4].map((at) => backup(at, 'schedule'));
    const time = backup(5, 'restore', { replayTo: iso(1), stored: scheduled[0].spec.stored });
    expect(names(expiredBackups(worldOf([...scheduled, time])))).toEqual(['2']);
  });
});

describe('the times that can be restored', () => {
  test('begin with the oldest snapshot whose changes are kept, and have no end while the log keeps up', () => {
    const backups = [backup(1, undefined), backup(2, 'changes'), backup(3, 'schedule'), backup(4, 'schedule')];
    const world = { ...worldOf(backups, [run(0)]), changeProgress: { copied: { run: hour(0), until: hour(5) - 500 } } };
    expect(restorableRanges(world, true)).toEqual([{ from: iso(3) }]);
    expect(restorableRanges(world, false)).toEqual([{ from: iso(3), until: iso(5) }]);
  });

  test('leave out a gap, and a run without a snapshot', () => {
    const runs = [run(0, { until: hour(2) }), run(3, { afterGap: 'one', until: hour(4) }), run(5, { afterGap: 'two' })];
    const ranges = restorableRanges(worldOf([backup(1, 'changes'), backup(6, 'changes')], runs), true);
    expect(ranges).toEqual([{ from: iso(1), until: iso(2), endedBecause: 'one' }, { from: iso(6) }]);
  });

  test("a restore does not start from the snapshot of a cancelled restore's etcd", () => {
    const world = worldOf(
      [backup(1, 'changes'), backup(2, undefined, { clusterID: 'b' }), backup(4, undefined)],
      [run(0)],
    );
    expect(snapshotBefore(world, hour(3)).metadata.name).toBe('1');
  });

  test('the latest data is that of the newest snapshot, if the log was turned off before a restore', () => {
    const world = worldOf([backup(1, 'changes'), backup(5, 'schedule', { clusterID: 'b' })], [run(0)]);
    world.record.etcd.clusterId = 'b';
    expect(snapshotBefore(world, Infinity).metadata.name).toBe('5');
  });

  test('a time in a gap starts from a snapshot that was taken in the gap', () => {
    const world = worldOf([backup(1, 'changes'), backup(3, 'schedule')], [run(0, { until: hour(2) }), run(5)]);
    expect([2, 3].map((at) => snapshotBefore(world, hour(at)).metadata.name)).toEqual(['1', '3']);
  });
});

test.for([
  [{ clusterId: 'b' }, undefined, 'etcd has a new cluster ID, as after a restore', 3],
  [{ storage: 'other' }, { reason: 'it has another key' }, 'the storage or its key was changed', 3],
  [{}, { reason: 'etcd compacted', until: hour(2) }, 'etcd compacted', 2],
  [{}, undefined, 'the head of the log was removed from the storage', 3],
])('a new run with %j and the gap %j is put down to: %s', ([change, gap, afterGap, until]) => {
  const world = { ...worldOf([], [run(0)]), changeProgress: { copied: { run: hour(0), until: hour(3) } } };
  const runs = withRun(world, [run(0)], run(4, change), gap);
  expect(runs).toEqual([run(0, { until: hour(until) }), run(4, { ...change, afterGap })]);
  expect(withRun(world, runs, run(4, change), gap)).toBeUndefined();
});

test.for([
  ['Latest', undefined],
  ['2026-01-01T02:00:00+01:00', undefined],
  ['2026-01-01T01:01:00Z', 'in the future'],
  ['2025-02-30T00:00:00Z', 'no such day'],
])('the time %s of a restore that is asked for at 01:00 has the problem: %s', ([time, problem]) => {
  const found = problemWithTime({ metadata: { creationTimestamp: iso(1) } }, time);
  expect(found).toEqual(problem && expect.stringContaining(problem));
});
