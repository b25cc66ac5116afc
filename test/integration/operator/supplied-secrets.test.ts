import { describe, expect, test } from 'vitest';
import { validateControlPlane } from '../../../functions/admission/validation/control-plane.ts';
import { validateEtcdCluster } from '../../../functions/admission/validation/etcd-cluster.ts';
import { tlsData } from '../../../functions/features/secrets/effects/content.ts';
import { describeSecrets, keyPairIn, problemWithAdoptedCa } from '../../../functions/observe/secrets.ts';
import { MACHINES } from '../../../lib/api/cluster-api.ts';
import { parseKubeConfig } from '../../../lib/kube/config.ts';
import { findCondition, secretText } from '../../../lib/kube/objects.ts';
import { CONFIG_MAPS, SECRETS } from '../../../lib/kube/resources.ts';
import { issueCertificate, validityOf } from '../../../lib/pki/certificates.ts';
import { publicKeyPem } from '../../../lib/pki/keys.ts';
import { all, amend, find, insert, store } from '../../../tools/model/objects.ts';
import { machinesOf, objectOf } from '../../../tools/simulator/cluster/queries.ts';
import { playScript } from '../../../tools/simulator/commands/history.ts';
import { perform } from '../../../tools/simulator/commands/perform.ts';
import { controlPlane, etcdCluster } from '../../support/objects/api-objects.ts';
import { AS_CA, ecKey, newCa, newKey, rsaKey, signedAgain } from '../../support/programs/openssl.ts';
import { ETCD_ONLY, UNUSABLE, USABLE } from '../../support/sandbox/supplied-cas.ts';

const base64 = (text) => Buffer.from(text).toString('base64');
const secret = ({ cert, key }) => ({
  metadata: { name: 'theirs' },
  data: { 'tls.crt': base64(cert), 'tls.key': base64(key) },
});
const problemAs = (purpose, pair, others = {}) =>
  describeSecrets({ ...others, [purpose]: secret(pair) }, 'etcd')[purpose].problem;

describe('a CA that a person supplies', () => {
  test.each(Object.entries(UNUSABLE))('is refused with the reason if it has %s', (_, [make, reason]) => {
    const pair = make();
    for (const purpose of ['ca', 'etcd', 'managed-etcd']) expect(problemAs(purpose, pair)).toMatch(reason);
    expect(problemWithAdoptedCa({ adopted: secret(pair) })).toMatch(reason);
  });

  test.each(Object.entries(ETCD_ONLY))(
    'is refused only where kubeadm would read it, if it has %s',
    (_, [make, reason]) => {
      const pair = make();
      for (const purpose of ['ca', 'proxy', 'etcd']) expect(problemAs(purpose, pair)).toMatch(reason);
      expect(problemAs('managed-etcd', pair)).toBeUndefined();
    },
  );

  test.each([
    ['permitted;IP:10.0.0.0/255.0.0.0', /don't allow 127.0.0.1, ::1,/],
    ['permitted;IP:127.0.0.0/255.0.0.0', /don't allow ::1,/],
    ['permitted;IP:127.0.0.0/255.0.0.0,permitted;IP:::1/ffff:ffff:ffff:ffff:ffff:ffff:ffff:ffff', undefined],
    ['excluded;IP:0.0.0.0/0.0.0.0', /don't allow 127.0.0.1,/],
    ['permitted;DNS:.localhost', /don't allow localhost,/],
    ['permitted;DNS:host', /don't allow localhost,/],
    ['permitted;email:example.com', undefined],
  ])("is judged on the members' names, under the constraint %s", (constraint, reason) => {
    const fault = problemAs(
      'managed-etcd',
      newCa({ extensions: [...AS_CA, `nameConstraints=critical,${constraint}`] }),
    );
    expect(fault).toEqual(reason && expect.stringMatching(reason));
  });

  test('hands on no key that was saved beside its certificate', () => {
    expect(keyPairIn(secret(USABLE['one file for the key and the certificate']())).cert).not.toContain('PRIVATE');
  });

  test.each([
    ['new etcd=1 cp=1', 'managed-etcd', 'etcd'],
    ['new cp=1', 'ca', 'cp'],
  ])('starts no machine once it has expired: %s', async (world, purpose, role) => {
    const simulation = await playScript(`given ${world}`);
    const [{ state }, pair] = [simulation, newCa()];
    insert(state, { ...secret(pair), apiVersion: 'v1', kind: 'Secret', metadata: { name: `demo-${purpose}` } });
    state.now = validityOf(pair.cert).notAfter;
    await perform(simulation, 'wait 30');
    expect(findCondition(objectOf(state, role), 'Settled').message).toContain(`Secret demo-${purpose} expired at`);
    expect(machinesOf(state, role)).toEqual([]);
  });
});

test("etcd's client certificate may come from any CA in the bundle, through an intermediate too", async () => {
  const [first, second] = [newCa(), newCa({ subject: '/CN=Second' })];
  const intermediate = newCa({ subject: '/CN=Intermediate', issuer: second });
  const client = await issueCertificate(intermediate, { commonName: 'client', usages: ['client'], days: 1 });
  const judge = (cert, authorities) =>
    problemAs(
      'apiserver-etcd-client',
      { ...client, cert },
      { 'managed-etcd': secret({ ...first, cert: authorities }) },
    );
  expect(judge(client.cert + intermediate.cert, first.cert + second.cert)).toBeUndefined();
  expect(judge(client.cert, first.cert + second.cert)).toMatch(/another CA/);
  expect(judge(client.cert + intermediate.cert, first.cert)).toMatch(/another CA/);
});

test('a service-account key must be of a kind that Kubernetes signs with, and have its public key listed', () => {
  const judge = (key, cert = publicKeyPem(key)) => problemAs('sa', { cert, key });
  const [key, earlier] = [rsaKey(), publicKeyPem(ecKey())];
  for (const cert of [undefined, earlier + publicKeyPem(key), newCa({ key }).cert])
    expect(judge(key, cert)).toBeUndefined();
  expect(judge(key, earlier)).toMatch(/lacks the public key/);
  expect(judge(newKey('ED25519'))).toMatch(/only RSA and ECDSA/);
});

describe('a kubeconfig in a Secret', () => {
  const text = (cluster, user = { token: 'inline' }) =>
    JSON.stringify({
      'current-context': 'a',
      contexts: [{ name: 'a', context: { cluster: 'b', user: 'c' } }],
      clusters: [{ name: 'b', cluster: { server: 'https://127.0.0.1:1/', ...cluster } }],
      users: [{ name: 'c', user }],
    });

  test.each([
    [text({ 'insecure-skip-tls-verify': true }), /always verifies/],
    [text({ 'certificate-authority': 'ca.crt' }), /names a file/],
    [text({}, { exec: { command: 'login' } }), /runs no plugin/],
    [text({}, { 'client-certificate': 'a.crt', 'client-key': 'a.key' }), /reads no file/],
    [text({}, { 'token-file': import.meta.filename }), /reads no file/],
    [text({}).replace('"a"', '"z"'), /no current context/],
    ['{ secret', /^it is not a valid kubeconfig$/],
  ])('is refused with the reason: %$', (value, reason) => {
    expect(() => parseKubeConfig(value)).toThrow(reason);
  });

  test('is read the same with a byte order mark and CRLF', () => {
    const config = parseKubeConfig(`\uFEFF${text({ 'tls-server-name': 'api' }).replaceAll(',', ',\r\n')}`);
    expect(config.getCurrentCluster()).toMatchObject({ server: 'https://127.0.0.1:1', tlsServerName: 'api' });
  });
});

describe("etcd's TLS flags", () => {
  const RSA = 'TLS_ECDHE_RSA_WITH_AES_128_GCM_SHA256';
  const args = (flags) => Object.entries(flags).map(([name, value]) => ({ name, value }));

  test.each([
    ['3.4.15', { 'cipher-suites': RSA }, /no suite for the members' ECDSA keys/],
    ['3.4.15', { 'cipher-suites': `${RSA},TLS_ECDHE_ECDSA_WITH_AES_128_GCM_SHA256` }],
    ['3.5.8', { 'cipher-suites': RSA }],
    ['3.6.5', { 'cipher-suites': RSA, 'tls-max-version': 'TLS1.2' }, /only TLS 1.2/],
    ['3.6.5', { 'tls-min-version': 'TLS1.3', 'client-crl-file': '/etc/crl' }],
    ['3.6.5', { 'peer-cert-allowed-cn': 'etcd' }, /common name etcd-peer/],
    ['3.6.5', { 'peer-cert-allowed-cn': 'etcd,etcd-peer' }],
    ['3.6.5', { 'peer-cert-allowed-hostname': 'etcd.other' }, /spec.extraSANs/],
    ['3.6.5', { 'peer-cert-allowed-hostname': 'etcd.example' }],
    ['3.6.5', { 'client-cert-allowed-hostname': 'etcd.example' }, /lock out Quorate/],
  ])('for %s, %j', (version, flags, reason?) => {
    const faults = validateEtcdCluster(
      etcdCluster({ version, extraArgs: args(flags), extraSANs: ['*.example'] }),
      undefined,
    );
    expect(faults.map(({ advice }) => advice)).toEqual(reason ? [expect.stringMatching(reason)] : []);
  });

  test("can't lock Quorate out of stacked etcd either", () => {
    const local = { extraArgs: args({ 'client-cert-allowed-hostname': 'a' }) };
    const spec = { kubeadmConfigSpec: { clusterConfiguration: { etcd: { local } } } };
    expect(validateControlPlane(controlPlane(spec), undefined)).toMatchObject([
      { value: 'client-cert-allowed-hostname' },
    ]);
  });
});

describe('CAs that are signed again with the same key', () => {
  const YEAR = 365 * 86_400_000;
  const names = (state) =>
    ['etcd', 'cp'].flatMap((role) => machinesOf(state, role).map(({ metadata }) => metadata.name));
  const stored = (state, purpose) => find(state, SECRETS, `demo-${purpose}`);

  function signAgain(state, purposes) {
    for (const secret of purposes.map((purpose) => stored(state, purpose)))
      amend(state, secret, { stringData: tlsData(signedAgain(keyPairIn(secret), 36_500)) });
  }

  async function resigned(world, purposes) {
    const simulation = await playScript(`given ${world}`);
    const { state } = simulation;
    const old = keyPairIn(stored(state, 'ca')).cert;
    const data = {
      kubeconfig: `clusters:\n- cluster:\n    certificate-authority-data: ${base64(old)}\n    server: x\n`,
    };
    store(state, { apiVersion: 'v1', kind: 'ConfigMap', metadata: { name: 'cluster-info' }, data }, 'workload');
    signAgain(state, purposes);
    return { simulation, state, oldEnd: validityOf(old).notAfter };
  }

  test('reach the kubeconfig and cluster-info at once, and replace no machine while the old ones last', async () => {
    const { simulation, state } = await resigned('cp=1', ['ca', 'proxy', 'etcd']);
    const before = names(state);
    await perform(simulation, 'wait 60');
    const renewed = base64(keyPairIn(stored(state, 'ca')).cert);
    expect(parseKubeConfig(secretText(stored(state, 'kubeconfig'), 'value')).getCurrentCluster().caData).toBe(renewed);
    expect(find(state, CONFIG_MAPS, 'cluster-info', 'workload').data.kubeconfig).toContain(
      `: ${renewed}\n    server: x`,
    );
    expect(names(state)).toEqual(before);
  });

  test("keep the warning alive for a person's kubeconfig that has the old certificate", async () => {
    const { state, oldEnd } = await resigned('cp=1', ['ca']);
    const value = secretText(stored(state, 'kubeconfig'), 'value').replace(/client-certificate-data:/, 'token:');
    const secrets = { ca: stored(state, 'ca'), kubeconfig: { metadata: {}, data: { value: base64(value) } } };
    expect(describeSecrets(secrets, 'etcd').kubeconfig).toMatchObject({ ours: false, expiresAt: oldEnd });
  });

  test.each([
    ['cp=1', ['ca', 'proxy', 'etcd']],
    ['etcd=1 cp=1', ['ca', 'proxy', 'managed-etcd']],
  ])('replace the machines of %s once, before the old ones end', async (world, purposes) => {
    const { simulation, state } = await resigned(world, []);
    const before = names(state);
    // The model's clock can't jump, so the machines are made so old that the CAs' time is two thirds over for them.
    const creationTimestamp = new Date(state.now - 60 * YEAR).toISOString();
    for (const machine of all(state, MACHINES)) amend(state, machine, { metadata: { creationTimestamp } });
    await perform(simulation, 'wait 30');
    expect(names(state)).toEqual(before);
    signAgain(state, purposes);
    await perform(simulation, 'wait 200');
    const after = names(state);
    expect([after.length, after.filter((name) => before.includes(name))]).toEqual([before.length, []]);
    await perform(simulation, 'wait 60');
    expect(names(state)).toEqual(after);
  });
});
