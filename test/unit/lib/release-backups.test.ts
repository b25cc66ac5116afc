import { expect, test } from 'vitest';
import { validate } from '../../../functions/admission/admit.ts';
import { expiredBackups } from '../../../functions/model/backups.ts';
import { oldCaExpiry } from '../../../functions/model/certificates.ts';
import { etcdLayout } from '../../../functions/model/etcd.ts';
import { EtcdBackupSpec } from '../../../lib/api/etcd-backup.ts';
import { readRecord } from '../../../lib/api/record.ts';
import { NOW, request, seeing } from '../../support/objects/admission.ts';

import stored from '../../fixtures/backups-0.1.0.json' with { type: 'json' };

/** The fixture is what release 0.1.0 stored for a cluster with unencrypted backups, on the simulator's model. */

const { backups, etcdCluster: before } = stored;
const { record, problem } = readRecord(stored.record);
const etcdCluster = { ...before, spec: { ...before.spec, backup: { ...before.spec.backup, keep: 1 } } };
const secrets = { 'managed-etcd': { expiresAt: NOW } };
const world = {
  key: { name: 'demo' },
  etcdCluster,
  etcd: etcdLayout({ etcdCluster }),
  record,
  backups,
  restores: [],
  secrets,
};

test('objects from release 0.1.0 can still be changed, with no error or warning about encryption', async () => {
  expect(problem).toBeUndefined();
  for (const { spec } of backups) expect(EtcdBackupSpec.parse(spec)).toEqual(spec);
  expect(await validate(request(etcdCluster, before), seeing(), NOW)).toEqual({ allowed: true });
});

test('backups from release 0.1.0 are still rotated', () => {
  expect(expiredBackups(world)).toEqual([backups[0]]);
});

test('machines from release 0.1.0 are not taken to have an old CA', () => {
  expect(Object.keys(record.etcd.timers).map((machine) => oldCaExpiry(world, 'etcd', machine))).toEqual([undefined]);
});
