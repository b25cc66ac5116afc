import * as fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { formatError } from '../../../functions/admission/review/validation-error.ts';
import { validateControlPlane } from '../../../functions/admission/validation/control-plane.ts';
import { validateEtcdCluster } from '../../../functions/admission/validation/etcd-cluster.ts';
import { decideBackups } from '../../../functions/features/backup/rules.ts';
import { expiredBackups } from '../../../functions/model/backups.ts';
import { clientReplacementTime } from '../../../functions/model/client-certificate.ts';
import { isDueForRenewal, servedExpiry } from '../../../functions/model/certificates.ts';
import { etcdLayout } from '../../../functions/model/etcd.ts';
import { nextRestore, refusalOf } from '../../../functions/model/restores.ts';
import { NO_CONTACT } from '../../../functions/observe/probe-members.ts';
import { hasChanged } from '../../../functions/status/changes.ts';
import { LABEL } from '../../../lib/api/names.ts';
import { emptyRecord } from '../../../lib/api/record.ts';
import { nextRun, scheduleProblem } from '../../../lib/api/schedule.ts';
import { cluster, controlPlane, etcdCluster, external, managed } from '../../support/objects/api-objects.ts';

const SEEDED = { seed: 7, numRuns: 300 };
const [MINUTE, DAY, MIB] = [60_000, 86_400_000, 1024 ** 2];
const storage = { s3: { bucket: 'backups', credentialsSecretRef: { name: 'storage' } }, encryption: 'None' };
const at = (minutes) => new Date(minutes * MINUTE).toISOString();
const namesOf = (objects) => objects.map(({ metadata }) => metadata.name);

function backup(
  name,
  minute,
  phase = 'Verified',
  { trigger = 'schedule', stored = phase === 'Verified', clusterName = 'demo', ...status } = {},
) {
  return {
    metadata: { name, creationTimestamp: at(minute), labels: trigger === 'none' ? {} : { [LABEL.trigger]: trigger } },
    spec: { clusterName, stored: stored ? { storage, path: name } : undefined },
    status: { phase, takenAt: stored ? at(minute) : undefined, updatedAt: at(minute), ...status },
  };
}

const request = (from, spec = {}, status?) => ({
  metadata: { name: 'back', uid: 'uid-back' },
  spec: { clusterName: 'demo', replacesClusterID: 'c1', from, ...spec },
  status,
});

function worldWith({ policy = {}, etcd = {}, ...rest } = {}) {
  const record = emptyRecord();
  Object.assign(record.etcd, { clusterId: 'c1', ...etcd });
  const world = {
    key: { namespace: 'default', name: 'demo' },
    cluster: cluster('demo', 'demo'),
    etcdCluster: etcdCluster(
      { version: '3.5.21', backup: policy ? { storage, ...policy } : undefined },
      { creationTimestamp: at(0) },
    ),
    controlPlane: controlPlane(managed()),
    record,
    machines: { etcd: [], controlPlane: [] },
    secrets: {},
    workload: { reachable: false, refusing: [] },
    backups: [],
    restores: [],
    ...rest,
  };
  return { ...world, etcd: { ...etcdLayout(world), ...NO_CONTACT } };
}

describe('retention', () => {
  const [a, b, c] = [backup('a', 1), backup('b', 2), backup('c', 3)];
  const failures = [4, 5, 6, 7].map((minute) => backup(`f${minute}`, minute, 'Failed'));

  test.each([
    ['all beyond `keep`', { policy: { keep: 2 }, backups: [a, b, c] }, ['a']],
    ['nothing while there are fewer', { policy: { keep: 4 }, backups: [a, b, c] }, []],
    ['nothing once storage is taken out of the spec', { policy: false, backups: [a, ...failures] }, []],
    ['only old failures, when all newer ones failed', { backups: [a, ...failures] }, ['f4']],
    ['nothing for one that is still running', { backups: [a, backup('r', 2, 'Running', { stored: true })] }, []],
    [
      "nothing for a person's, nor that",
      {
        backups: [backup('m', 0, 'Verified', { trigger: 'none' }), a, backup('n', 2, 'Verified', { trigger: 'none' })],
      },
      [],
    ],
    ["not another cluster's", { backups: [backup('x', 0, 'Verified', { clusterName: 'other' }), a] }, []],
    [
      'by when the data was taken, after a move',
      {
        backups: [backup('new', 9, 'Verified', { takenAt: at(2) }), backup('old', 10, 'Verified', { takenAt: at(1) })],
      },
      ['old'],
    ],
    ['not one that a restore asks for', { backups: [a, b, c], restores: [request({ backup: 'a' })] }, ['b']],
    [
      'one whose restore is over',
      { backups: [a, b], restores: [request({ backup: 'a' }, {}, { phase: 'Completed' })] },
      ['a'],
    ],
    ['not one that etcd is built from', { backups: [a, b, c], etcd: { restore: { source: { backup: 'b' } } } }, ['a']],
  ])('removes %s', (_, given, names) => {
    expect(namesOf(expiredBackups(worldWith({ policy: { keep: 1 }, ...given })))).toEqual(names);
  });

  const shelves = fc.array(
    fc.record({
      minute: fc.nat(12),
      phase: fc.constantFrom('Verified', 'Verified', 'Failed', 'Running'),
      trigger: fc.constantFrom('schedule', 'schedule', 'upgrade', 'restore', 'none'),
      stored: fc.boolean(),
    }),
    { maxLength: 16, size: 'max' },
  );

  test("never removes the `keep` newest good ones, a person's, a running one or one in use", async () => {
    let removals = 0;
    const holds = (drafts, keep, asked, building) => {
      const backups = drafts.map(({ minute, phase, trigger, stored }, n) =>
        backup(`b${n}`, minute, phase, { trigger, stored: stored || phase === 'Verified' }),
      );
      const [restores, etcd] = [
        [request({ backup: `b${asked}` })],
        { restore: { source: { backup: `b${building}` } } },
      ];
      const gone = expiredBackups(worldWith({ policy: { keep }, backups, restores, etcd }));
      removals += gone.length;
      for (const { metadata, spec, status } of gone) {
        expect(['schedule', 'upgrade']).toContain(metadata.labels[LABEL.trigger]);
        expect(status.phase).not.toBe('Running');
        if (!spec.stored) continue;
        expect([`b${asked}`, `b${building}`]).not.toContain(metadata.name);
        const newer = backups.filter(
          (each) => each.status.phase === 'Verified' && each.status.takenAt > status.takenAt,
        );
        expect(newer.filter((each) => !gone.includes(each)).length).toBeGreaterThanOrEqual(keep);
      }
    };
    await fc.assert(fc.property(shelves, fc.integer({ min: 1, max: 3 }), fc.nat(8), fc.nat(8), holds), SEEDED);
    expect(removals).toBeGreaterThan(100);
  });
});

describe('a schedule', () => {
  test.each([
    ['0 */6 * * *', '2026-03-01T05:59:59Z', '2026-03-01T06:00:00Z'],
    ['0 */6 * * *', '2026-03-01T06:00:00Z', '2026-03-01T12:00:00Z'],
    ['30 2 * * *', '2026-03-29T00:00:00Z', '2026-03-29T02:30:00Z'],
    ['0 0 29 2 *', '2026-01-01T00:00:00Z', '2028-02-29T00:00:00Z'],
    ['0 3 * * sun', '2026-01-01T00:00:00Z', '2026-01-04T03:00:00Z'],
    ['0/15 * * * *', '2026-01-01T00:16:00Z', '2026-01-01T00:30:00Z'],
    ['5/20 3 ? * MON', '2026-01-05T03:05:00Z', '2026-01-05T03:25:00Z'],
    ['*/3 * * * * *', '2026-01-01T00:00:00Z', '2026-01-01T00:00:03Z'],
    ['@daily', '2026-12-31T23:00:00Z', '2027-01-01T00:00:00Z'],
  ])('%s after %s is next due at %s', (expression, from, next) => {
    expect(nextRun(expression, Date.parse(from))).toBe(Date.parse(next));
  });

  test('is next due at the first of its times that is still to come', async () => {
    const periods = fc.constantFrom(1, 5, 15, 30);
    const holds = (minutes, time) =>
      nextRun(`*/${minutes} * * * *`, time) === (Math.floor(time / (minutes * MINUTE)) + 1) * minutes * MINUTE;
    await fc.assert(fc.property(periods, fc.integer({ min: 0, max: 30_000 * DAY }), holds), SEEDED);
  });

  test('is either faulted and never due, or due some day, whatever its text', async () => {
    const field = fc.constantFrom('*', '*', '0', '*/2', '1-3', '31', '2', '99', '*/0', 'mon', 'L', '-', ',', '');
    const texts = fc.oneof(
      fc.string(),
      fc.array(field, { minLength: 4, maxLength: 7 }).map((all) => all.join(' ')),
    );
    await fc.assert(
      fc.property(texts, (text) => (scheduleProblem(text) === undefined) === Number.isFinite(nextRun(text, 0))),
      SEEDED,
    );
  });

  test.each([
    ['waits for its first time', [], 59, { wait: 'WaitingForBackup', afterMs: MINUTE }],
    ['orders one that is named after its time', [], 61, { step: 'order-backup', backup: 'demo-19700101-010000' }],
    ['makes up for many missed times with one', [backup('late', 610)], 611, { afterMs: 49 * MINUTE }],
    ["does not count a person's", [backup('m', 60, 'Verified', { trigger: 'none' })], 61, { step: 'order-backup' }],
    ['rests after a failure', [backup('f', 60, 'Failed')], 61, { afterMs: MINUTE }],
    ['then tries again', [backup('f', 60, 'Failed')], 62, { step: 'order-backup', backup: 'demo-19700101-010200' }],
    [
      'orders none beside one that runs',
      [backup('r', 60, 'Running', { updatedAt: at(125) })],
      125,
      { wait: 'WaitingForBackup' },
    ],
  ])('%s', (_, backups, minute, decision) => {
    expect(decideBackups(worldWith({ policy: { schedule: '0 * * * *' }, backups }), minute * MINUTE)).toMatchObject(
      decision,
    );
  });
});

describe('admission', () => {
  const ofEtcd = (schedule, stored?) =>
    validateEtcdCluster(etcdCluster({ backup: { storage, schedule } }), stored).map(formatError);
  const ofPlane = (schedule, spec?) =>
    validateControlPlane(controlPlane({ ...spec, stackedEtcd: { backup: { storage, schedule } } })).map(formatError);

  test.each([undefined, '0 */6 * * *', '@hourly', '0/15 * * * *', '* * * * *', '30 * * * * *', ' 0  3 * * *\n'])(
    'accepts the schedule %j',
    (schedule) => {
      expect([...ofEtcd(schedule), ...ofPlane(schedule)]).toEqual([]);
    },
  );

  test.each(['', 'daily', '* * * *', '61 * * * *', '0 0 30 2 *', '2030-01-01T00:00:00'])(
    'refuses the schedule %j',
    (schedule) => {
      expect(ofEtcd(schedule)).toEqual([expect.stringMatching(/^spec\.backup\.schedule: .*can't be read \(.+\)/)]);
      expect(ofPlane(schedule)).toEqual([expect.stringMatching(/^spec\.stackedEtcd\.backup\.schedule: /)]);
    },
  );

  test.each(['* * * * * *', '*/30 * * * * *', '0,59 0 3 1 1 *', '* 0 */6 * * *'])(
    'refuses %j as too frequent',
    (schedule) => {
      for (const faults of [ofEtcd(schedule), ofPlane(schedule)])
        expect(faults).toEqual([expect.stringContaining('more than one backup a minute')]);
      expect(ofEtcd(schedule, etcdCluster({ backup: { storage, schedule } }))).toEqual([]);
    },
  );

  test('lets a bad schedule that is stored already stay', () => {
    expect(ofEtcd('daily', etcdCluster({ backup: { storage, schedule: 'daily' } }))).toEqual([]);
  });

  test.each([managed(), external(['https://10.0.0.1:2379'])])('refuses stackedEtcd.backup beside %j', (spec) => {
    expect(ofPlane('@daily', spec)).toEqual([
      expect.stringMatching(/^spec\.stackedEtcd\.backup.*only for stacked etcd/),
    ]);
  });
});

describe.each(['members', 'etcdMembers'])('changed of %s', (field) => {
  const status = (member, rest?) => ({
    [field]: [{ id: 'a', healthy: true, lag: 0, sizeBytes: 20 * MIB, ...member }],
    ...rest,
  });

  test.each([
    [{}, {}, false],
    [{ lag: 999 }, {}, false],
    [{ lag: 1000 }, {}, true],
    [{ lag: undefined }, {}, true],
    [{ sizeBytes: 27 * MIB }, {}, false],
    [{ sizeBytes: 12 * MIB }, {}, true],
    [{ sizeBytes: 1099 * MIB }, { sizeBytes: 1000 * MIB }, false],
    [{ sizeBytes: 1100 * MIB }, { sizeBytes: 1000 * MIB }, true],
    [{ lag: 1, healthy: false }, {}, true],
    [{ id: 'b' }, {}, true],
  ])('%j after %j: %s', (next, stored, changed) => {
    expect(hasChanged(status(next), status(stored))).toBe(changed);
  });

  test('a small drift is no changed, and hides none', async () => {
    const holds = (lag, bytes) => {
      const drift = { lag, sizeBytes: 20 * MIB + bytes };
      expect(hasChanged(status(drift), status({}))).toBe(false);
      expect(hasChanged(status(drift, { replicas: 3 }), status({}))).toBe(true);
      expect(hasChanged(status(drift), undefined)).toBe(true);
    };
    await fc.assert(fc.property(fc.nat(999), fc.integer({ min: 1 - 8 * MIB, max: 8 * MIB - 1 }), holds), SEEDED);
  });
});

describe('renewal', () => {
  const days = (count) => count && count * DAY;

  test.each([
    // Today, the end of what it serves, of the client certificate that it was given, and of the Secret's.
    [199, 300, undefined, undefined, false],
    [200, 300, undefined, undefined, true],
    [9999, undefined, undefined, undefined, false],
    [60, 300, 90, 400, true],
    [59, 300, 90, 400, false],
    [89, 300, 90, 90, false],
    [200, 300, 900, 1000, true],
  ])('on day %s, serving until %s, given %s, with %s on offer: %s', (today, served, given, offered, due) => {
    const world = worldWith({ secrets: { 'apiserver-etcd-client': { expiresAt: days(offered) } } });
    const machine = { createdAt: 0, etcdClientExpiresAt: days(given) };
    const context = { world, owner: {}, now: days(today) };
    expect(
      isDueForRenewal(context, machine, days(served)) || context.now >= clientReplacementTime(context, machine),
    ).toBe(due);
  });

  test('leaves a machine more than half its time, and the rollout at least a quarter', async () => {
    const holds = (createdAt, life) => {
      const isDueAfter = (share) => isDueForRenewal({ now: createdAt + share * life }, { createdAt }, createdAt + life);
      return !isDueAfter(1 / 2) && isDueAfter(3 / 4);
    };
    await fc.assert(
      fc.property(fc.integer({ min: 0, max: 30_000 * DAY }), fc.integer({ min: MINUTE, max: 3650 * DAY }), holds),
      SEEDED,
    );
  });

  test.each([
    [[30, 20], 10, 20],
    [[30, undefined], 10, 10],
    [[30, undefined], undefined, 30],
    [[undefined], undefined, undefined],
  ])('with %j served and %s remembered, the expiry is %s', (served, expiresAt, expiry) => {
    const world = worldWith({ etcd: { timers: { m: { expiresAt } } } });
    expect(servedExpiry({ world, scope: 'etcd' }, { name: 'm' }, served)).toBe(expiry);
  });
});

describe('a restore', () => {
  const checked = (phase, status?) => ({
    backups: [backup('a', 1, phase, { stored: true, checkedFor: 'uid-back', etcdVersion: '3.5.9', ...status })],
  });
  const [fromBackup, fromMember] = [request({ backup: 'a' }), request({ member: 'm1' })];

  test.each([
    [/^Quorate does not run this/, fromBackup, { controlPlane: controlPlane(external(['https://10.0.0.1:2379'])) }],
    [/restore other is in progress/, fromBackup, { etcd: { restore: { name: 'other', phase: 'building' } } }],
    [/is c0, but etcd has the ID c1/, request({ backup: 'a' }, { replacesClusterID: 'c0' }), {}],
    [/etcd has not started/, fromBackup, { etcd: { clusterId: undefined } }],
    [/EtcdBackup a does not exist/, fromBackup, { backups: [] }],
    [/Retention is removing a/, fromBackup, checked('Expired')],
    [/a has failed: bad hash/, fromBackup, checked('Failed', { message: 'bad hash' })],
    [/from etcd 3.6.4, which etcd 3.5.21 can't open/, fromBackup, checked('Verified', { etcdVersion: '3.6.4' })],
    [/from etcd 3.3.27/, fromBackup, checked('Verified', { etcdVersion: '3.3.27' })],
    [/spec.backup.storage, which is not set/, fromMember, { policy: false }],
  ])('is refused with %s', (message, restore, given) => {
    const world = worldWith({ ...checked('Verified'), ...given, restores: [restore] });
    expect(refusalOf(world, restore)).toMatch(message);
    expect(nextRestore(world)).toBeUndefined();
  });

  test.each([
    ['a verified backup', fromBackup, checked('Verified')],
    ['a backup of the minor version before', fromBackup, checked('Verified', { etcdVersion: '3.4.15' })],
    ['a stored backup that failed an earlier reading', fromBackup, checked('Failed', { checkedFor: 'another' })],
    ['a backup, with no storage in the spec', fromBackup, { ...checked('Verified'), policy: false }],
    ['a member', fromMember, {}],
  ])('may go on from %s', (_, restore, given) => {
    expect(nextRestore(worldWith({ ...given, restores: [restore] }))).toBe(restore);
  });

  test.each(['Refused', 'Completed'])('that is %s never starts, though nothing is in its way', (phase) => {
    const restores = [request({ backup: 'a' }, {}, { phase })];
    expect(nextRestore(worldWith({ ...checked('Verified'), restores }))).toBeUndefined();
  });
});
