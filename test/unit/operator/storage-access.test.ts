import { Readable } from 'node:stream';
import * as fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { readStorageAccess } from '../../../functions/effects/storage.ts';
import { runBackup } from '../../../functions/features/backup/effects/task.ts';
import { reconcile } from '../../../functions/reconcile/reconcile.ts';
import { ETCD_BACKUPS } from '../../../lib/api/etcd-backup.ts';
import { partsOf } from '../../../lib/backup/buckets/requests.ts';
import { parseIdentityGrants } from '../../../lib/backup/identity-grants.ts';
import { openStore } from '../../../lib/backup/store.ts';
import { findCondition, withEncodedData } from '../../../lib/kube/objects.ts';
import { modelClients } from '../../../tools/model/clients.ts';
import { amend } from '../../../tools/model/objects.ts';
import { KEY } from '../../../tools/simulator/cluster/manifests.ts';
import { objectOf } from '../../../tools/simulator/cluster/queries.ts';
import { playScript } from '../../../tools/simulator/commands/history.ts';

const SEED = 20_271;
const s3 = { endpoint: 'https://127.0.0.1:1', bucket: 'backups', region: 'eu-west-1', prefix: 'fleet', kmsKeyID: 'a' };
const azure = { account: 'company', container: 'backups' };
const gcs = { bucket: 'backups' };
const parse = (grants) => parseIdentityGrants('--allow', JSON.stringify(grants));
const changed = (storage, change) =>
  Object.fromEntries(Object.entries(storage).map(([kind, fields]) => [kind, { ...fields, ...change }]));
const withIdentity = (storage, change = {}) => changed(storage, { useCloudIdentity: true, ...change });

describe("a storage's Secret", () => {
  const read = (storage, stringData) => {
    const get = async (_, { name }) => withEncodedData({ metadata: { name }, stringData });
    return readStorageAccess({ get }, 'team-a', changed(storage, { credentialsSecretRef: { name: 'login' } }), 'own');
  };
  const keyFile = { type: 'service_account', client_email: 'a@b.example', private_key: 'PRIVATE KEY hunter2' };

  test.for([
    [{ s3 }, { accessKeyID: 'a\n', secretAccessKey: 'b' }, { accessKeyId: 'a', secretAccessKey: 'b' }],
    [{ azure }, { accountKey: 'a\n' }, { accountKey: 'a' }],
    [
      { gcs },
      { serviceAccountKey: JSON.stringify({ ...keyFile, credential_source: { file: '/token' } }) },
      { serviceAccount: { email: 'a@b.example', privateKey: keyFile.private_key } },
    ],
  ])('gives keys, and never the identity: %j', async ([storage, data, keys]) => {
    const [kind] = Object.keys(storage);
    expect(await read(storage, data)).toEqual({ [kind]: expect.objectContaining(storage[kind]), ...keys });
    await expect(read(storage, {})).rejects.toThrow(`The Secret login lacks the key "${Object.keys(data)[0]}".`);
  });

  test.for([
    ['is cut off', JSON.stringify(keyFile).slice(0, -2)],
    ['names a source of tokens', JSON.stringify({ ...keyFile, type: 'external_account' })],
    ['has no account', JSON.stringify({ ...keyFile, client_email: '' })],
  ])('is refused, and not quoted, if its key file %s', async ([, serviceAccountKey]) => {
    const { message, cause } = await read({ gcs }, { serviceAccountKey }).catch((error) => error);
    expect([message, cause]).toEqual([
      'The serviceAccountKey of the Secret login is not a key file in JSON of the type service_account.',
      undefined,
    ]);
  });
});

test.for([
  [{}, 'The storage must have exactly one of s3, azure and gcs.'],
  [withIdentity({ s3, gcs }), 'The storage must have exactly one of s3, azure and gcs.'],
  [{ azure }, "The storage's azure must have either credentialsSecretRef or useCloudIdentity: true."],
  [withIdentity({ s3 }, { useCloudIdentity: false }), "The storage's s3 must have either"],
  [withIdentity({ gcs }, { credentialsSecretRef: { name: 'login' } }), "The storage's gcs must have either"],
])('a storage needs one kind and one way to log in: %j', async ([storage, message]) => {
  await expect(readStorageAccess({}, 'team-a', storage, 'own')).rejects.toThrow(message);
});

describe('the cloud identity', () => {
  const grants = parse([
    { namespaces: ['team-a', 'team-b'], s3 },
    { namespaces: ['team-a'], azure },
    { namespaces: ['team-b'], gcs },
  ]);

  test.for([
    ['team-a', withIdentity({ s3 }), 'fleet/team-a/'],
    ['team-b', withIdentity({ s3 }, { prefix: 'fleet/' }), 'fleet/team-b/'],
    ['team-a', withIdentity({ azure }), 'team-a/'],
    ['team-b', withIdentity({ gcs }), 'team-b/'],
  ])('is allowed for %s with %j, below %s', async ([namespace, storage, onlyBelow]) => {
    expect(await readStorageAccess({}, namespace, storage, grants)).toEqual({
      ...storage,
      cloudIdentity: true,
      onlyBelow,
    });
  });

  test.for([
    [{ s3 }, { endpoint: 'https://127.0.0.1:2' }],
    [{ s3 }, { endpoint: undefined }],
    [{ s3 }, { region: 'us-east-1' }],
    [{ s3 }, { bucket: 'other' }],
    [{ s3 }, { prefix: undefined }],
    [{ s3 }, { prefix: 'fleet/team-b' }],
    [{ s3 }, { prefix: 'fleet/team-a/..' }],
    [{ s3 }, { kmsKeyID: 'b' }],
    [{ s3 }, { kmsKeyID: undefined }],
    [{ azure }, { account: 'other' }],
    [{ azure }, { endpoint: 'https://127.0.0.1:2' }],
    [{ azure }, { encryptionScope: 'other' }],
    [{ gcs }, {}],
  ])('is refused for a storage that differs from the allowed ones: %j with %j', async ([storage, change]) => {
    const { message } = await readStorageAccess({}, 'team-a', withIdentity(storage, change), grants).catch((e) => e);
    expect(message).toContain("team-a may use Quorate's cloud identity only with exactly these fields");
    expect(message).toContain(JSON.stringify({ azure }));
    expect(message).not.toContain('gcs');
  });

  test('is refused for any other namespace, and for a command unless the person asks for it', async () => {
    const read = (use) => readStorageAccess({}, 'team', withIdentity({ s3 }), use);
    for (const use of [grants, []]) await expect(read(use)).rejects.toThrow('The namespace team may not use');
    await expect(read(undefined)).rejects.toThrow('add --use-my-identity');
    expect(await read('own')).toEqual({ ...withIdentity({ s3 }), cloudIdentity: true });
  });

  test.for([
    [{}, '--allow: Invalid input: expected array'],
    [[{ s3 }], '--allow[0].namespaces: '],
    [[{ namespaces: ['*'], s3 }], '--allow[0].namespaces[0]: must be the name of a namespace'],
    [[{ namespaces: ['a'] }], 'exactly one of s3, azure and gcs'],
    [[{ namespaces: ['a'], s3, gcs }], 'exactly one of s3, azure and gcs'],
    [[{ namespaces: ['a'], gcs: { ...gcs, prefx: 'a' } }], '--allow[0].gcs: Unrecognized key: "prefx"'],
    [[{ namespaces: ['a'], gcs: { ...gcs, prefix: 'a/../b' } }], "can't have . or .. in its prefix"],
    [[{ namespaces: ['a'], gcs: { ...gcs, endpoint: 'http://127.0.0.1' } }], 'needs an https:// endpoint'],
    [
      [
        { namespaces: ['fleet'], s3: { bucket: 'backups' } },
        { namespaces: ['a'], s3 },
      ],
      'would let the namespace fleet use the backups of a, because backups/fleet/a/ is inside backups/fleet/',
    ],
  ])("a worker doesn't start with the list %j", ([list, message]) => {
    expect(() => parse(list)).toThrow(message);
  });
});

describe('a worker', () => {
  const log = { debug() {}, info() {}, warn() {} };
  const identityGrants = parse([{ namespaces: [KEY.namespace], s3 }]);
  const storage = withIdentity({ s3 });

  test.for([
    [undefined, /^False StorageUnusable .*may not use Quorate's cloud identity/],
    [identityGrants, /^True NoBackupYet/],
  ])('reports in status whether the namespace may use its identity: %#', async ([allowed, expected]) => {
    const { state } = await playScript('given etcd=1 cp=1');
    amend(state, objectOf(state, 'etcd'), { spec: { backup: { storage, continuous: false } } });
    for (let count = 0; count < 3; count++)
      await reconcile({ ...modelClients(state), identityGrants: allowed }, KEY, log);
    const { status, reason, message } = findCondition(objectOf(state, 'etcd'), 'BackupsHealthy');
    expect(`${status} ${reason} ${message}`).toMatch(expected);
  });

  test.for([
    'fleet/other/demo/1',
    `fleet/${KEY.namespace}-2/demo/1`,
    `fleet/${KEY.namespace}/%2e%2e/other`,
    `fleet/${KEY.namespace}/..\\other`,
    `fleet/${KEY.namespace}/.../other`,
  ])('neither imports nor removes the folder %s', async (path) => {
    const { state } = await playScript('given etcd=1 cp=1');
    const clients = { ...modelClients(state), identityGrants, storage: async (access) => openStore(access) };
    for (const [phase, outcome] of Object.entries({ Running: 'Failed', Expired: 'Expired' })) {
      const metadata = { namespace: KEY.namespace, name: phase.toLowerCase() };
      const labels = { 'quorate.cluster.x-k8s.io/trigger': 'schedule' };
      const spec = { clusterName: KEY.name, stored: { storage, path } };
      const created = await clients.kube.create(ETCD_BACKUPS, { metadata: { ...metadata, labels }, spec });
      await clients.kube.replace(ETCD_BACKUPS, { ...created, status: { phase } }, 'status');
      const message = expect.stringContaining(`may use only plain paths below fleet/${KEY.namespace}/,`);
      await expect(runBackup(clients, KEY, metadata.name)).rejects.toMatchObject({ message });
      expect((await clients.kube.get(ETCD_BACKUPS, metadata)).status).toMatchObject({ phase: outcome, message });
    }
  });
});

test('an upload is cut into full parts, and only the last is marked', async () => {
  const property = fc.asyncProperty(fc.array(fc.uint8Array()), fc.integer({ min: 1, max: 8 }), async (chunks, size) => {
    const whole = Buffer.concat(chunks);
    const count = Math.max(1, Math.ceil(whole.length / size));
    expect(await Array.fromAsync(partsOf(Readable.from(chunks), size))).toEqual(
      Array.from({ length: count }, (_, index) => ({
        bytes: whole.subarray(index * size, (index + 1) * size),
        offset: index * size,
        isLast: index === count - 1,
      })),
    );
  });
  await fc.assert(property, { seed: SEED });
});
