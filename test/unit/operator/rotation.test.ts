import { expect, test } from 'vitest';
import { rotationWarnings } from '../../../functions/admission/warnings/rotation.ts';
import { earlierTrustIn } from '../../../functions/features/rotation/effects/annotations.ts';
import { prepareWorkload } from '../../../functions/features/rotation/workload.ts';
import { storeSecret } from '../../../functions/features/secrets/effects/store.ts';
import { issuerOf, keyRingData, keyRingIn, withoutOther } from '../../../functions/observe/key-ring.ts';
import { describeSecrets } from '../../../functions/observe/secrets.ts';
import { observeSuppliedKeys } from '../../../functions/observe/supplied-keys.ts';
import { SKIP_WAIT_ANNOTATION } from '../../../lib/api/rotation.ts';
import { withEncodedData } from '../../../lib/kube/objects.ts';
import { createCa, issueCertificate } from '../../../lib/pki/certificates.ts';
import { publicKeyHash } from '../../../lib/pki/keys.ts';

const [dropped, old, next, namesake, clusterCa] = await Promise.all(
  ['dropped', 'old', 'next', 'old', 'kubernetes'].map((name) => createCa(name)),
);
const clientOf = (ca) => issueCertificate(ca, { commonName: 'client', usages: ['client'], days: 1 });
const [oldClient, nextClient] = [await clientOf(old), await clientOf(next)];

const hashOf = ({ key }) => publicKeyHash(key);
const secretOf = (stringData) => withEncodedData({ metadata: { name: 'secret' }, stringData });
const tls = ({ cert, key }) => secretOf({ 'tls.crt': cert, 'tls.key': key });
const before = { generation: 1, key: hashOf(old), retired: [hashOf(dropped)] };
const state = { ...before, next: { generation: 2, key: hashOf(next) } };
const trustBoth = { signer: old, other: next, state };
const signWithNew = { signer: next, other: old, state };

test('the Secret gives Cluster API both certificates with the signer first, and reads back the same', () => {
  const data = keyRingData(signWithNew);
  expect(data).toMatchObject({ 'tls.crt': next.cert + old.cert, 'tls.key': next.key });
  expect(keyRingIn(secretOf(data))).toEqual(signWithNew);
});

test('a root that both CAs are bundled with stays when the old CA is dropped', () => {
  const [signer, other] = [next, old].map(({ cert, key }) => ({ cert: cert + clusterCa.cert, key }));
  const secret = secretOf(keyRingData({ signer, other, state }));
  expect(keyRingData(withoutOther(keyRingIn(secret)))['tls.crt']).toBe(next.cert + clusterCa.cert);
});

test('the generation changes only if the old key is the one that is dropped', () => {
  const retired = (ca) => [hashOf(dropped), hashOf(ca)];
  expect(withoutOther(signWithNew).state).toEqual({ generation: 2, key: hashOf(next), retired: retired(old) });
  expect(withoutOther(trustBoth).state).toEqual({ ...before, retired: retired(next), takenBack: true });
});

test("a certificate's issuer is found whichever CA signs, until it is dropped", () => {
  for (const ring of [trustBoth, signWithNew]) {
    const secret = secretOf(keyRingData(ring));
    expect([issuerOf(secret, oldClient.cert), issuerOf(secret, nextClient.cert)]).toEqual([old, next]);
  }
  expect(issuerOf(secretOf(keyRingData(withoutOther(signWithNew))), oldClient.cert)).toBeUndefined();
});

test.each([
  ['TrustBoth', trustBoth, old.cert, oldClient, [true, undefined]],
  ['TrustBoth', trustBoth, old.cert + next.cert, oldClient, [undefined, undefined]],
  ['SignWithNew', signWithNew, old.cert + next.cert, oldClient, [true, true]],
  ['DropOld', withoutOther(signWithNew), next.cert + old.cert, nextClient, [true, undefined]],
])(
  'in %s, derived Secrets of the phase before still work, and are issued again (%#)',
  (_, ring, cert, client, stale) => {
    const secrets = {
      'managed-etcd': secretOf(keyRingData(ring)),
      etcd: secretOf({ 'tls.crt': cert }),
      'apiserver-etcd-client': tls(client),
    };
    const facts = describeSecrets(secrets, 'managed-etcd');
    const derived = [facts.etcd, facts['apiserver-etcd-client']];
    expect(derived.map(({ problem }) => problem)).toEqual([undefined, undefined]);
    expect(derived.map(({ hasOldCa }) => hasOldCa)).toEqual(stale);
  },
);

test.each([
  [trustBoth, { 'tls.crt': old.cert }, /changed during a rotation/],
  [signWithNew, { 'tls.crt': old.cert, 'tls.key': old.key }, /changed during a rotation/],
  [trustBoth, { 'other.key': '' }, /changed during a rotation/],
  [withoutOther(signWithNew), { 'tls.crt': old.cert, 'tls.key': old.key }, /that a rotation has dropped/],
  [trustBoth, { 'rotation.json': '{' }, /rotation.json is damaged/],
])('a Secret that another program has overwritten is not used (%#)', (ring, change, problem) => {
  const secrets = { 'managed-etcd': secretOf({ ...keyRingData(ring), ...change }) };
  expect(describeSecrets(secrets, 'managed-etcd')['managed-etcd'].problem).toMatch(problem);
});

test.each([
  ['this phase', next.cert + old.cert + next.key, undefined],
  ['the phase before', old.cert + next.cert + old.key, ['old', 'next']],
  ['the phase before, in Ignition', encodeURIComponent(old.cert + next.cert + old.key), ['old', 'next']],
  ['before the rotation', old.cert + old.key, ['old']],
  ['before the rotation, without a key', old.cert + oldClient.key, ['old']],
  ['a format that shows nothing', btoa(old.cert + old.key), undefined],
])('bootstrap data is checked before the old key is dropped: %s', (_, data, trust) => {
  expect(earlierTrustIn(data, signWithNew, ['next', 'old'])).toEqual(trust);
});

test.each([
  [0, 1, undefined, [/rotates etcd's CA.*three times/]],
  [0, 1, { generation: 1, phase: 'Complete' }, []],
  [1, 1, { generation: 0, phase: 'TrustBoth' }, []],
  [1, 0, { generation: 0, phase: 'SignWithNew' }, [/takes back/]],
  [1, 0, { generation: 1, phase: 'DropOld' }, [/too late/]],
])('the webhook says what a change from generation %i to %i does (%#)', (from, to, status, warnings) => {
  const spec = (generation) => ({ rotation: { etcd: { generation } } });
  const stored = { spec: spec(from), status: { rotations: status && [{ key: 'etcd', ...status }] } };
  expect(rotationWarnings({ stored, written: { spec: spec(to) } })).toEqual(
    warnings.map((each) => expect.stringMatching(each)),
  );
});

test('the webhook also warns about a rotation in spec.etcdClusterTemplate', () => {
  const written = { spec: { etcdClusterTemplate: { spec: { rotation: { etcd: { generation: 1 } } } } } };
  expect(rotationWarnings({ stored: { spec: {} }, written })).toEqual([expect.stringMatching(/rotates etcd's CA/)]);
  expect(rotationWarnings({ stored: written, written })).toEqual([]);
});

test.each([
  [undefined, /^WaitingForWorkload: .*can't be read: it timed out/],
  ['2025-01-01T00:00:00Z', /^undefined/],
])("a wait for Pods that can't be listed needs a person, who can skip it (%#)", (skip, outcome) => {
  const published = { for: 'drop', since: Date.parse('2025-01-01T00:00:00Z') };
  const world = {
    record: { controlPlane: { initialized: true } },
    controlPlane: { metadata: { annotations: { [SKIP_WAIT_ANNOTATION]: skip } } },
    secrets: { sa: { rotation: { hasSwitched: true, published } } },
    keyUsers: { problem: 'it timed out' },
  };
  const decision = prepareWorkload(world, { key: 'sa', purpose: 'sa', move: 'drop', waitingFor: [] }, 0);
  expect(`${decision?.wait}: ${decision?.message}`).toMatch(outcome);
});

test("an adopted Secret with the CA's certificate loses the old key when it is issued again", async () => {
  let written;
  const adopted = { ...tls(old), metadata: { name: 'demo-etcd', ownerReferences: [] } };
  const context = { secrets: { etcd: adopted }, clients: { kube: { replace: (_, secret) => (written = secret) } } };
  await storeSecret(context, 'etcd', { 'tls.crt': old.cert + next.cert });
  expect(withEncodedData(written).data).toEqual({ 'tls.crt': btoa(old.cert + next.cert) });
});

async function problemWith(supplied, now = Date.now(), signer = old) {
  const known = {
    key: { namespace: 'demo', name: 'demo' },
    etcd: { mode: 'managed', caSecret: 'managed-etcd' },
    etcdCluster: { spec: { rotation: { etcd: { generation: 2, secretRef: { name: 'supplied' } } } } },
  };
  const secrets = { 'managed-etcd': secretOf(keyRingData({ signer, state: before })), ca: tls(clusterCa) };
  return (await observeSuppliedKeys({ get: async () => supplied && tls(supplied) }, known, secrets, now)).problems.etcd;
}

test.each([
  [undefined, /does not exist/],
  [nextClient, /is not a CA/],
  [{ ...next, key: old.key }, /not the key of its tls.crt/],
  [old, /uses its key already/],
  [clusterCa, /uses its key already/],
  [dropped, /an earlier rotation has dropped/],
  [{ ...next, cert: next.cert + old.cert }, /includes an old key/],
  [namesake, /same subject/],
])('an unsuitable new CA is refused (%#)', async (supplied, problem) => {
  expect(await problemWith(supplied)).toMatch(problem);
});

test("a new CA is refused if it comes with the old one's root, through which the old key would still admit clients", async () => {
  const intermediate = await clientOf(namesake);
  const bundled = { ...next, cert: next.cert + namesake.cert };
  expect(await problemWith(bundled, Date.now(), intermediate)).toMatch(/includes a CA that signed the old one/);
  expect(await problemWith(next, Date.now(), intermediate)).toBeUndefined();
  expect(await problemWith({ ...next, cert: next.cert + clusterCa.cert }, Date.now(), intermediate)).toBeUndefined();
});

test('a new CA is accepted only while it is valid', async () => {
  expect(await problemWith(next)).toBeUndefined();
  expect(await problemWith(next, 0)).toMatch(/not valid before/);
  expect(await problemWith(next, Date.now() + 4000 * 86_400_000)).toMatch(/expired at/);
});
