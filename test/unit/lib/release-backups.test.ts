import { expect, test } from 'vitest';
import { validate } from '../../../functions/admission/admit.ts';
import { caKeyProtected, noteExposedCa } from '../../../functions/features/certificates/exposed-key.ts';
import { expiredBackups } from '../../../functions/model/backups.ts';
import { oldCaExpiry } from '../../../functions/model/certificates.ts';
import { driftOf, needsReplacement } from '../../../functions/model/drift.ts';
import { etcdLayout } from '../../../functions/model/etcd.ts';
import { describeMachine } from '../../../functions/observe/machines.ts';
import { EtcdBackupSpec } from '../../../lib/api/etcd-backup.ts';
import { ANNOTATION } from '../../../lib/api/names.ts';
import { readRecord } from '../../../lib/api/record.ts';
import { etcdRevision } from '../../../lib/api/revision.ts';
import { ownerReference } from '../../../lib/kube/objects.ts';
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

test('machines from release 0.1.0 are kept, and their CA is reported until a rotation has dropped it', () => {
  const [name] = Object.keys(record.etcd.timers);
  const annotations = { [ANNOTATION.revision]: etcdRevision(before.spec) };
  const ownerReferences = [ownerReference(before, 'controller')];
  const machine = describeMachine({ metadata: { name, annotations, ownerReferences }, spec: {} }, before);
  const poolWith = (machines, owner, ca) => {
    const etcd = { ...world.etcd, members: [{ peerUrls: [], endpoint: '' }] };
    const seen = { ...world, etcd, etcdCluster: owner, machines: { etcd: machines, controlPlane: [] } };
    return { world: { ...seen, secrets: { 'managed-etcd': ca } }, scope: 'etcd', owner, now: NOW };
  };
  const upgraded = poolWith([machine], before, { fingerprint: 'old' });
  expect(needsReplacement(driftOf(upgraded, etcdRevision(before.spec), machine, { addresses: [] }))).toBe(false);
  expect(caKeyProtected(upgraded)).toMatchObject({ reason: 'KeyOnMachines', message: expect.stringContaining(name) });
  expect(noteExposedCa(upgraded)).toEqual({ step: 'note-exposed-ca', fingerprint: 'old' });

  const noted = { ...before, metadata: { ...before.metadata, annotations: { [ANNOTATION.exposedCa]: 'old' } } };
  const reasons = [
    { fingerprint: 'old' },
    undefined,
    { fingerprint: 'new', rotation: { key: 'old', next: { key: 'new' } } },
    { fingerprint: 'old', rotation: { key: 'old', retired: ['new'], takenBack: true } },
    { fingerprint: 'new', rotation: { key: 'new', retired: ['old'] } },
  ].map((ca) => caKeyProtected(poolWith([], noted, ca)).reason);
  expect(reasons).toEqual([...Array(4).fill('RotationNeeded'), 'Protected']);
});
