import { execFile } from 'node:child_process';
import { once } from 'node:events';
import { mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:https';
import { dirname, join } from 'node:path';
import { promisify } from 'node:util';
import { beforeAll, expect, onTestFinished, test, vi } from 'vitest';
import { describeSecrets, keyPairIn } from '../../../functions/observe/secrets.ts';
import { Bucket } from '../../../lib/backup/bucket.ts';
import { renderEtcdCloudConfig } from '../../../lib/bootstrap/etcd.ts';
import { credentialsFrom } from '../../../lib/etcd/credentials.ts';
import { peerUrl } from '../../../lib/etcd/endpoints.ts';
import { KubeClient } from '../../../lib/kube/client.ts';
import { parseKubeConfig, renderKubeConfig } from '../../../lib/kube/config.ts';
import { SECRETS } from '../../../lib/kube/resources.ts';
import { issueCertificate } from '../../../lib/pki/certificates.ts';
import { ensurePrograms } from '../../../tools/sandbox/programs/programs.ts';
import { bootCredentials, NEW_CLUSTER } from '../../support/objects/machine-inputs.ts';
import { createMachineGroup, SOON } from '../../support/programs/machine-group.ts';
import { newCa, openssl } from '../../support/programs/openssl.ts';
import { ETCD_ONLY, USABLE } from '../../support/sandbox/supplied-cas.ts';

// Each kind of CA that Quorate accepts, on real etcd and real kubeadm.

const run = promisify(execFile);
const base64 = (text) => Buffer.from(text).toString('base64');
const secretOf = ({ cert, key }) => ({
  metadata: { name: 'theirs' },
  data: { 'tls.crt': base64(cert), 'tls.key': base64(key) },
});
const problemAs = (purpose, pair) => describeSecrets({ [purpose]: secretOf(pair) }, 'etcd')[purpose].problem;

let programs;
beforeAll(async () => void (programs = await ensurePrograms()));

async function newGroup() {
  const group = await createMachineGroup(programs);
  onTestFinished(group.close);
  return group;
}

/** Boots an etcd machine from Quorate's bootstrap data, signs its request, and connects as a worker does. */
async function startEtcd(group, ca, spec = {}, { name = 'node-1', start = NEW_CLUSTER, voter } = {}) {
  const input = { name, spec: { version: '3.4.16', ...spec }, ...(await bootCredentials(ca, name)), start };
  const machine = group.boot(name, renderEtcdCloudConfig(input));
  const etcd = group.etcd(machine.clientUrl, await credentialsFrom(ca)());
  await group.certify(machine, voter ?? etcd, { ca, hosts: spec.extraSANs });
  return { machine, etcd };
}
const serves = ({ etcd }) => vi.waitFor(() => etcd.proveQuorum(), SOON);

async function expectTwoMembers(ca, spec) {
  const group = await newGroup();
  const first = await startEtcd(group, ca, spec);
  await serves(first);
  const start = { kind: 'join', endpoints: [first.machine.clientUrl] };
  const second = await startEtcd(group, ca, spec, { name: 'node-2', start, voter: first.etcd });
  await first.etcd.addLearner(peerUrl(second.machine.address));
  await vi.waitFor(async () => expect((await second.etcd.status()).revision).toBeGreaterThan(0), SOON);
}

/** Signs the API server's certificate with the Secret's bytes as they are, as a machine's kubeadm does. */
async function kubeadmSigns(directory, { cert, key }) {
  const version = Object.keys(programs.kubernetes).at(-1);
  const at = (name) => join(directory, 'pki', name);
  mkdirSync(dirname(at('ca.crt')));
  writeFileSync(at('ca.crt'), cert);
  writeFileSync(at('ca.key'), key);
  const apiVersion = 'kubeadm.k8s.io/v1beta4';
  const documents = [
    {
      kind: 'InitConfiguration',
      localAPIEndpoint: { advertiseAddress: '192.0.2.10' },
      nodeRegistration: { name: 'node-1', criSocket: 'unix:///none' },
    },
    {
      kind: 'ClusterConfiguration',
      kubernetesVersion: version,
      certificatesDir: at(''),
      encryptionAlgorithm: 'ECDSA-P256',
    },
  ];
  writeFileSync(at('config'), documents.map((each) => JSON.stringify({ apiVersion, ...each })).join('\n---\n'));
  await run(join(programs.kubernetes[version], 'kubeadm'), [
    'init',
    'phase',
    'certs',
    'apiserver',
    `--config=${at('config')}`,
  ]);
  return { cert: readFileSync(at('apiserver.crt')), key: readFileSync(at('apiserver.key')) };
}

async function listen(pair, respond) {
  const server = createServer(pair, respond).listen(0, '127.0.0.1');
  await once(server, 'listening');
  onTestFinished(() => server.close().closeAllConnections());
  return `https://127.0.0.1:${server.address().port}`;
}

test.each(Object.entries(USABLE))('a CA with %s works for etcd, and for kubeadm', async (_, make) => {
  const supplied = make();
  for (const purpose of ['ca', 'proxy', 'etcd', 'managed-etcd']) expect(problemAs(purpose, supplied)).toBeUndefined();
  const [group, ca] = [await newGroup(), keyPairIn(secretOf(supplied))];
  await serves(await startEtcd(group, ca));

  const server = await listen(await kubeadmSigns(group.directory, supplied), (_, response) =>
    response.end('{"metadata":{},"items":[]}'),
  );
  const client = await issueCertificate(ca, { commonName: 'admin', usages: ['client'], days: 1 });
  const kubeconfig = renderKubeConfig({ clusterName: 'a', server, caCert: ca.cert, userName: 'admin', client });
  // The certificate is not for 127.0.0.1, so it is only `tls-server-name` that makes this work.
  const config = parseKubeConfig(kubeconfig.replace('server:', 'tls-server-name: kubernetes\n      server:'));
  for (config.multiplexed of [false, true]) {
    expect(await new KubeClient(config).list(SECRETS)).toEqual([]);
    config.close();
  }
});

test.each(Object.entries(ETCD_ONLY))('a CA with %s works for etcd, and kubeadm does refuse it', async (_, [make]) => {
  const [group, supplied] = [await newGroup(), make()];
  await serves(await startEtcd(group, keyPairIn(secretOf(supplied))));
  await expect(kubeadmSigns(group.directory, supplied)).rejects.toThrow(/ca certificate|ca key|certificate authority/i);
});

test('members under a CA with name constraints join each other', async () => {
  await expectTwoMembers(USABLE['name constraints that allow the servers']());
});

test('members under an intermediate CA join each other, with the TLS flags that admission allows', async () => {
  const ca = USABLE['an intermediate without its root']();
  const config = '[ca]\ndefault_ca=own\n[own]\ndatabase=index\ndefault_md=sha256\ndefault_crl_days=1';
  const crl = openssl(['ca', '-gencrl', '-config', 'config', '-cert', 'cert', '-keyfile', 'key'], {
    ...ca,
    config,
    index: '',
  });
  const group = await newGroup();
  const crlFile = join(group.directory, 'crl');
  // etcd 3.6 reads only DER.
  writeFileSync(crlFile, Buffer.from(crl.replace(/-----[^-]+-----/g, ''), 'base64'));
  const flags = {
    'cipher-suites': 'TLS_ECDHE_RSA_WITH_AES_128_GCM_SHA256,TLS_ECDHE_ECDSA_WITH_AES_128_GCM_SHA256',
    'peer-cert-allowed-cn': 'etcd-peer',
    'client-crl-file': crlFile,
    'peer-crl-file': crlFile,
  };
  await expectTwoMembers(ca, { extraArgs: Object.entries(flags).map(([name, value]) => ({ name, value })) });
});

test.for([
  ['tls-min-version', 'TLS1.3'],
  ['cipher-suites', 'TLS_ECDHE_RSA_WITH_AES_128_GCM_SHA256'],
  ['peer-cert-allowed-hostname', 'etcd.example'],
])('members that have TLS 1.3 join each other with %s=%s', async ([name, value], { skip }) => {
  const versions = Object.keys(programs.etcd).filter((version) => !version.startsWith('3.4.'));
  skip(versions.length === 0, 'it needs etcd 3.5 or later');
  for (const version of versions)
    await expectTwoMembers(newCa(), { version, extraArgs: [{ name, value }], extraSANs: ['etcd.example'] });
});

test("a storage's ca.crt may be an intermediate CA", async () => {
  const ca = USABLE['an intermediate without its root']();
  const pair = await issueCertificate(ca, {
    commonName: 's3',
    usages: ['server'],
    hosts: ['127.0.0.1'],
    days: 1,
  });
  const endpoint = await listen(pair, (_, response) => response.end('<ListBucketResult/>'));
  const list = (caCert) =>
    new Bucket({ s3: { endpoint, bucket: 'b' }, accessKeyId: 'a', secretAccessKey: 'b', caCert }).list('a/');
  expect(await list(ca.cert)).toEqual([]);
  await expect(list(newCa().cert)).rejects.toThrow();
});

test('the command line trusts the CAs that are installed on the computer, as kubectl does', async () => {
  const [{ directory }, ca] = [await newGroup(), newCa()];
  const pair = await issueCertificate(ca, {
    commonName: 'api',
    usages: ['server'],
    hosts: ['127.0.0.1'],
    days: 1,
  });
  const server = await listen(pair, (_, response) =>
    response.end(JSON.stringify({ data: { value: base64('found') } })),
  );
  const [kubeconfig, store] = ['kubeconfig', 'store'].map((name) => join(directory, name));
  const text = renderKubeConfig({ clusterName: 'a', server, caCert: '', userName: 'admin', client: pair });
  writeFileSync(kubeconfig, text.replace(/.*certificate-authority-data.*\n/, ''));
  writeFileSync(store, ca.cert);
  const quorate = join(import.meta.dirname, '../../../bin/quorate');
  const ask = (env) =>
    run(quorate, ['kubeconfig', 'demo', '--kubeconfig', kubeconfig], { env: { ...process.env, ...env } });
  expect((await ask({ SSL_CERT_FILE: store })).stdout).toContain('found');
  await expect(ask({})).rejects.toThrow(/certificate/);
});
