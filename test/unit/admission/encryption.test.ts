import { describe, expect, test } from 'vitest';
import { validate } from '../../../functions/admission/admit.ts';
import { FINALIZER } from '../../../lib/api/names.ts';
import { NOW, request, seeing } from '../../support/objects/admission.ts';
import { controlPlane, etcdCluster, managed } from '../../support/objects/api-objects.ts';

const s3 = { bucket: 'backups', credentialsSecretRef: { name: 'storage' }, prefix: 'p'.repeat(300) };
const key = { encryptionSecretRef: { name: 'key' } };
const none = { encryption: 'None' };

describe.each([
  ['spec.backup', (backup, metadata?) => etcdCluster({ backup }, metadata)],
  ['spec.stackedEtcd.backup', (backup, metadata?) => controlPlane({ stackedEtcd: { backup } }, metadata)],
  [
    'spec.etcdClusterTemplate.spec.backup',
    (backup, metadata?) =>
      controlPlane({ ...managed(), etcdClusterTemplate: { spec: { version: '3.6.5', backup } } }, metadata),
  ],
])('%s.storage', (field, object) => {
  const refusal = async (written, stored?) => (await validate(request(written, stored), seeing(), NOW)).status?.message;
  const unnamed = `${field}.storage: names no encryption key`;
  const plain = object({ storage: { s3 } });

  test('needs either a key or encryption: None', async () => {
    expect(await refusal(plain)).toContain(unnamed);
    expect(await refusal(plain, object(undefined))).toContain(unnamed);
    expect(await refusal(object({ storage: { s3, ...key, ...none } }))).toContain('has both');
    for (const choice of [key, none]) expect(await refusal(object({ storage: { s3, ...choice } }))).toBeUndefined();
  });

  test("can't lose its key unnoticed", async () => {
    expect(await refusal(plain, object({ storage: { s3, ...key } }))).toContain(unnamed);
  });

  test('that was stored without a key may be kept and moved, but not changed', async () => {
    expect(await refusal(object({ storage: { s3 }, keep: 3 }), plain)).toBeUndefined();
    expect(await refusal(object({ storage: { s3 } }, { finalizers: [FINALIZER] }))).toBeUndefined();
    expect(await refusal(object({ storage: { s3: { ...s3, prefix: `${s3.prefix}/new` } } }), plain)).toContain(unnamed);
  });
});
