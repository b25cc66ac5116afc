import { afterAll, beforeAll, expect, test } from 'vitest';
import { RecordStore } from '../../functions/effects/record-store.ts';
import { secretSteps } from '../../functions/features/secrets/steps.ts';
import { describeSecrets, readSecrets } from '../../functions/observe/secrets.ts';
import { emptyRecord, readRecord } from '../../lib/api/record.ts';
import { CONFIG_MAPS, SECRETS } from '../../lib/kube/resources.ts';
import { startKubernetes } from '../support/programs/backing-services.ts';

/** What keeps a frozen worker from storing a second CA rests on how a real API server treats its requests. */

let kubernetes;
beforeAll(async () => void (kubernetes = await startKubernetes()));
afterAll(() => kubernetes?.remove());

async function issue(key, kube = kubernetes.kube) {
  const stored = await kube.get(CONFIG_MAPS, { ...key, name: `${key.name}-quorate-record` });
  const { record } = readRecord(stored);
  const world = { key, record, recordMetadata: stored.metadata, etcd: { caSecret: 'managed-etcd' } };
  const owner = { apiVersion: 'v1', kind: 'ConfigMap', metadata: stored.metadata, spec: {} };
  const context = { world, owner, scope: 'etcd', secrets: await readSecrets(kube, key), clients: { kube } };
  await secretSteps['issue-secret'].run(
    { purposes: ['managed-etcd'] },
    { ...context, record: new RecordStore(kube, world) },
  );
}

/** A client whose `verb` of a Secret is held back until `thaw`. */
function freezingAt(verb) {
  const { kube } = kubernetes;
  const [frozen, thawed] = [Promise.withResolvers(), Promise.withResolvers()];
  const send = (name) => async (resource, argument) => {
    if (name === verb && resource === SECRETS) {
      frozen.resolve();
      await thawed.promise;
    }
    return kube[name](resource, argument);
  };
  const client = Object.fromEntries(['get', 'create', 'replace'].map((name) => [name, send(name)]));
  return { client, frozen: frozen.promise, thaw: thawed.resolve };
}

test.each([
  ['create', 'Conflict'],
  ['replace', 'NotFound'],
])('a late %s stores no key in the place of one that was deleted, and the original goes back', async (verb, reason) => {
  const { kube, kubectl } = kubernetes;
  const key = { namespace: 'default', name: `late-${verb}` };
  const name = { ...key, name: `${key.name}-managed-etcd` };
  const authority = async () => describeSecrets(await readSecrets(kube, key), 'managed-etcd')['managed-etcd'];
  await new RecordStore(kube, { key, record: emptyRecord() }).update(() => {});

  const { client, frozen, thaw } = freezingAt(verb);
  const late = issue(key, client).catch((error) => error);
  expect(await Promise.race([frozen, late])).toBeUndefined();
  await issue(key);
  const original = await authority();
  expect(original).toMatchObject({ ours: true, expiresAt: expect.any(Number) });
  const copy = JSON.parse(await kubectl(`get secret ${name.name} -o json`));
  await kube.delete(SECRETS, name);
  thaw();
  expect(await late).toMatchObject({ reason });
  expect(await authority()).toBeUndefined();

  await kubectl(`delete secret ${name.name} --ignore-not-found`);
  await kubectl('create -f -', copy);
  expect(await authority()).toEqual(original);
});
