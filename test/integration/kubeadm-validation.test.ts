import { spawnSync } from 'node:child_process';
import { X509Certificate } from 'node:crypto';
import { existsSync, mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { afterAll, beforeAll, beforeEach, describe, expect, onTestFinished, test } from 'vitest';
import { parse } from 'yaml';
import { reconcileClusterConfiguration as reconcile } from '../../lib/kubeadm/cluster-configuration.ts';
import { parseCloudConfig } from '../../tools/sandbox/machine/cloud-init/cloud-config.ts';
import { renderTemplate } from '../../tools/sandbox/machine/cloud-init/template.ts';
import { ensurePrograms } from '../../tools/sandbox/programs/programs.ts';
import { SHELL_AND_YAML } from '../support/objects/awkward-text.ts';
import { containerOf, startControlPlane } from '../support/sandbox/kubeadm-control-plane.ts';
import { ADDRESSES, canMakeNamespaces, createNamespace } from '../support/programs/kubeadm-namespace.ts';
import { EXTERNAL, NODE_SETUP, STACKED, UPLOADED_V1BETA3 } from '../support/objects/kubeadm-specs.ts';
import { ca, etcdCa, INIT, JOIN, kubeadmData } from '../support/objects/machine-inputs.ts';
import { SOON } from '../support/programs/machine-group.ts';

// Real kubeadm is the judge. Every document here names its version, so kubeadm looks none up.

const [FIRST, SECOND] = ADDRESSES;
const [OLD, NEW] = ['v1.33.4', 'v1.34.3'];
let programs, directory;

beforeAll(async () => {
  programs = await ensurePrograms();
  directory = mkdtempSync(join(tmpdir(), 'quorate-kubeadm-'));
});
afterAll(() => rmSync(directory, { recursive: true, force: true }));
beforeEach(({ skip }) =>
  skip(![OLD, NEW].every((version) => existsSync(kubeadm(version))), 'kubeadm is not installed'),
);

const kubeadm = (version) => join(programs.kubernetes[version] ?? '', 'kubeadm');

function filesFor(start, version, clusterConfiguration, setup = NODE_SETUP, own = {}) {
  const [name, address] = start === INIT ? ['cp-1', FIRST] : ['cp-2', SECOND];
  const localAPIEndpoint = { advertiseAddress: address };
  const spec = {
    clusterConfiguration,
    initConfiguration: { ...setup, localAPIEndpoint, ...own },
    joinConfiguration: { ...setup, controlPlane: { localAPIEndpoint }, ...own },
  };
  const data = kubeadmData({ spec, version, endpoint: `${FIRST}:6443`, start });
  return parseCloudConfig(renderTemplate(data, { name, address, providerID: name })).files;
}

describe('kubeadm config validate', () => {
  function check(text, version) {
    const path = join(directory, 'config.yaml');
    // No kubeadm that is at hand deploys 1.30, but 1.33's still reads the format.
    writeFileSync(path, text.replace('kubernetesVersion: v1.30.2', `kubernetesVersion: ${OLD}`));
    const args = ['config', 'validate', '--config', path];
    const judge = kubeadm(version === NEW ? NEW : OLD);
    const { stdout, stderr, status } = spawnSync(judge, args, { encoding: 'utf8', timeout: 30_000 });
    return status === 0 ? stdout.trim() : stderr;
  }

  const cases = ['v1.30.2', OLD, NEW].flatMap((version) =>
    Object.entries({ external: EXTERNAL, stacked: STACKED, bare: {} }).map((entry) => [version, ...entry]),
  );
  test.each(cases)('accepts kubeadm-config, init and join for %s, %s', (version, _, configuration) => {
    const rendered = [INIT, JOIN].map((start) =>
      filesFor(start, version, configuration)
        .find(({ path }) => path.startsWith('/run/kubeadm/'))
        .content.toString(),
    );
    for (const text of [reconcile(UPLOADED_V1BETA3, { version, configuration }), ...rendered]) {
      expect(text).toContain(version === 'v1.30.2' ? 'v1beta3' : 'v1beta4');
      expect(check(text, version)).toBe('ok');
    }
  });

  const token = 'aaaaaa.aaaaaaaaaaaaaaaa';
  const groups = ['system:bootstrappers:spare'];
  const tokens = (more) => ({
    bootstrapTokens: [{ token, description: 'spare', usages: ['authentication'], groups, ...more }],
  });
  test.each([
    [INIT, tokens({ ttlSeconds: 0 }), 'ttl: "0s"'],
    [JOIN, { discovery: { bootstrapToken: { token }, tlsBootstrapToken: token } }, ` token: ${token}`],
    [JOIN, { discovery: { bootstrapToken: { apiServerEndpoint: 'api.example:443' } } }, 'Endpoint: api.example:443'],
    [JOIN, { discovery: { file: { kubeConfigPath: 'https://api.example/a' } } }, 'Path: https://api.example/a'],
    [JOIN, { caCertPath: '/srv/pki/ca.crt' }, 'caCertPath: /srv/pki/ca.crt'],
  ])('accepts %j with %j', (start, own, expected) => {
    for (const version of ['v1.30.2', NEW]) {
      const files = filesFor(start, version, {}, NODE_SETUP, own);
      const text = files.find(({ path }) => path.startsWith('/run/kubeadm/')).content.toString();
      expect(text).toContain(expected);
      expect(check(text, version)).toBe('ok');
    }
  });

  test("refuses a token's `expires` even without a lifetime, which is why a ControlPlane has no such field", () => {
    const files = filesFor(INIT, NEW, {}, NODE_SETUP, tokens({ expires: '2040-01-01T00:00:00Z' }));
    const text = files.find(({ path }) => path.startsWith('/run/kubeadm/')).content.toString();
    expect(text).not.toContain('ttl');
    expect(check(text, NEW)).toContain('mutually exclusive');
  });

  test("reads a flag's value as text, whatever it looks like", () => {
    const extraArgs = SHELL_AND_YAML.map((value) => ({ name: 'flag', value }));
    expect(check(reconcile(UPLOADED_V1BETA3, { version: NEW, configuration: { scheduler: { extraArgs } } }), NEW)).toBe(
      'ok',
    );
  });

  test('refuses a document whose flags were not converted', () => {
    expect(check(UPLOADED_V1BETA3.replace('v1beta3', 'v1beta4'), OLD)).toContain('extraArgs');
  });
});

test("kubeadm signs with the cluster's CAs in another certificatesDir", () => {
  const certificatesDir = join(directory, 'elsewhere');
  const config = join(directory, 'elsewhere.yaml');
  for (const { path, content } of filesFor(INIT, NEW, { certificatesDir })) {
    if (path === '/run/kubeadm/kubeadm.yaml') writeFileSync(config, content);
    if (!path.startsWith(certificatesDir)) continue;
    mkdirSync(dirname(path), { recursive: true });
    writeFileSync(path, content);
  }
  // Without this, kubeadm would write to the host's own directory.
  expect(readFileSync(config, 'utf8')).toContain(`certificatesDir: ${certificatesDir}`);
  const signs = (phase, file, { cert }) => {
    const args = ['init', 'phase', 'certs', phase, '--config', config];
    expect(spawnSync(kubeadm(NEW), args, { encoding: 'utf8', timeout: 30_000 })).toMatchObject({ status: 0 });
    return new X509Certificate(readFileSync(join(certificatesDir, file))).verify(new X509Certificate(cert).publicKey);
  };
  expect([signs('apiserver', 'apiserver.crt', ca), signs('etcd-peer', 'etcd/peer.crt', etcdCa)]).toEqual([true, true]);
});

test("a joining machine gets the kubeconfig that discovery describes, with the cluster's endpoint and CA", () => {
  const exec = { command: '/usr/bin/credentials', args: ['get'] };
  const kubeConfig = { cluster: { tlsServerName: 'api.example' }, user: { exec } };
  const discovery = { file: { kubeConfigPath: '/etc/discovery.yaml', kubeConfig } };
  const { content } = filesFor(JOIN, NEW, {}, NODE_SETUP, { discovery }).find(
    ({ path }) => path === '/etc/discovery.yaml',
  );
  const cluster = {
    server: `https://${FIRST}:6443`,
    'tls-server-name': 'api.example',
    'certificate-authority-data': Buffer.from(ca.cert).toString('base64'),
  };
  expect(parse(content.toString())).toMatchObject({ clusters: [{ cluster }], users: [{ user: { exec } }] });
});

test('kubeadm join renders an API server from the kubeadm-config that Quorate updated', async ({ skip }) => {
  skip(!canMakeNamespaces(), 'this user cannot make a network namespace with a veth here');
  const namespace = await createNamespace(directory);
  onTestFinished(namespace.close);
  const setup = { nodeRegistration: NODE_SETUP.nodeRegistration };
  const configuration = {
    ...EXTERNAL,
    etcd: { external: { endpoints: ['https://127.0.0.1:2379'] } },
    // It only has to sign cluster-info for the bootstrap token.
    controllerManager: {
      extraArgs: [
        { name: 'controllers', value: 'bootstrapsigner' },
        { name: 'leader-elect', value: 'false' },
      ],
    },
  };
  const first = namespace.machine('cp-1', filesFor(INIT, OLD, configuration, setup));
  const kubectl = await initialize(first);

  const config = ['--namespace=kube-system', 'configmap/kubeadm-config'];
  const uploaded = await kubectl('get', ...config, '--output=jsonpath={.data.ClusterConfiguration}');
  expect(reconcile(uploaded, { version: OLD, configuration })).toBeUndefined();
  const ClusterConfiguration = reconcile(uploaded, { version: NEW, configuration: EXTERNAL });
  await kubectl('patch', ...config, '--patch', JSON.stringify({ data: { ClusterConfiguration } }));

  const second = namespace.machine('cp-2', filesFor(JOIN, NEW, configuration, setup));
  await second.run(
    kubeadm(NEW),
    'join',
    'phase',
    'control-plane-prepare',
    'all',
    '--config=/run/kubeadm/kubeadm-join-config.yaml',
  );
  const { command, image, env } = containerOf(second, 'kube-apiserver');
  expect(command).toContain(`--etcd-servers=${EXTERNAL.etcd.external.endpoints.join()}`);
  // kubeadm sorts the variables.
  expect(env).toMatchObject(EXTERNAL.apiServer.extraEnvs.toSorted((a, b) => a.name.localeCompare(b.name)));
  expect(image).toBe(`registry.example/kube-apiserver:${NEW}`);
});

async function initialize(machine) {
  const { phase, kubectl } = await startControlPlane(machine, programs, OLD);
  await phase('upload-config', 'all');
  await phase('bootstrap-token');
  await machine.run(kubeadm(OLD), 'token', 'create', JOIN.token, '--kubeconfig=/etc/kubernetes/admin.conf');
  const clusterInfo = () => kubectl('get', '--namespace=kube-public', 'configmap/cluster-info', '--output=yaml');
  await expect.poll(clusterInfo, { ...SOON, interval: 500 }).toContain(`jws-kubeconfig-${JOIN.token.split('.')[0]}`);
  return kubectl;
}
