import { once } from 'node:events';
import { request } from 'node:https';
import { existsSync } from 'node:fs';
import { getPriority } from 'node:os';
import { join } from 'node:path';
import { Watch } from '@kubernetes/client-node';
import { afterAll, beforeAll, expect, test, vi } from 'vitest';
import { findCondition } from '../../lib/kube/objects.ts';
import { CONFIG_MAPS, NODES, PODS, resource } from '../../lib/kube/resources.ts';
import { reconcileClusterConfiguration } from '../../lib/kubeadm/cluster-configuration.ts';
import { ensurePrograms } from '../../tools/sandbox/programs/programs.ts';
import { ca, etcdData, externalEtcd, JOIN, kubeadmData } from '../support/objects/machine-inputs.ts';
import { admin, createMachineGroup, SOON } from '../support/programs/machine-group.ts';

// One cluster's life, in order.

const KUBEADM_CONFIG = { namespace: 'kube-system', name: 'kubeadm-config' };
let programs, group, firstMember, joiner, first, second;

beforeAll(async () => {
  programs = await ensurePrograms();
  group = await createMachineGroup(programs, "quorate machine's ");
});
afterAll(() => group?.close());

const direct = (machine) => group.kube(`${machine.address}:6443`);
const readiness = async (kube, name) =>
  findCondition(await kube.get(PODS, { namespace: 'kube-system', name }), 'Ready')?.status;
const audit = (machine) =>
  machine
    .read('audit.log')
    .trim()
    .split('\n')
    .map((line) => JSON.parse(line));

test('an etcd machine bootstraps a cluster at the version asked for, and keeps no boot key', async () => {
  const extraArgs = [{ name: 'snapshot-count', value: '5000' }];
  firstMember = group.boot('etcd-1', etcdData({ version: '3.4.15', extraArgs }));
  await group.certify(firstMember);
  const etcd = group.etcd(firstMember.clientUrl);
  await vi.waitFor(() => etcd.proveQuorum(), SOON);

  expect((await etcd.status()).version).toBe('3.4.15');
  expect(firstMember.commandLine('etcd')[0]).toMatch(/\/etcd$/);
  expect(firstMember.commandLine('etcd')).toContain('--snapshot-count=5000');
  expect(existsSync(join(firstMember.dir, 'run/quorate'))).toBe(false);
});

test('a second one boots, waits to be added as a learner, and then starts', async () => {
  joiner = group.boot('etcd-2', etcdData({}, { kind: 'join', endpoints: [firstMember.clientUrl] }, 'etcd-2'));
  await group.certify(joiner, group.etcd(firstMember.clientUrl));
  await vi.waitFor(() => expect(joiner.read('etcd.log')).toContain('Waiting to be added'), SOON);

  const etcd = group.etcd(firstMember.clientUrl);
  await etcd.addLearner(`https://${joiner.address}:2380`);
  const { id } = (await etcd.listMembers()).find((member) => member.learner);
  await vi.waitFor(() => etcd.promote(id), SOON);
  await vi.waitFor(() => group.etcd(joiner.clientUrl).proveQuorum(), SOON);
  expect((await etcd.listMembers()).map((member) => member.name).sort()).toEqual(['etcd-1', 'etcd-2']);
});

test('the first control-plane machine serves, registers and installs what kubeadm does', async () => {
  const spec = externalEtcd([firstMember.clientUrl], {
    apiServer: { extraArgs: [{ name: 'bind-address', value: '0.0.0.0' }] },
  });
  first = group.boot('cp-1', kubeadmData({ spec, endpoint: group.endpoint }));
  await first.booted;
  const kube = group.kube();

  const node = await kube.get(NODES, { name: 'cp-1' });
  expect(node.spec.providerID).toBe('local://cp-1');
  expect(node.metadata.labels).toHaveProperty(['node-role.kubernetes.io/control-plane']);
  expect(node.status.addresses).toContainEqual({ type: 'InternalIP', address: first.address });
  const pods = await kube.list(PODS, { namespace: 'kube-system', labelSelector: 'tier=control-plane' });
  expect(pods.map((pod) => [pod.metadata.name, findCondition(pod, 'Ready').status])).toEqual([
    ['kube-apiserver-cp-1', 'True'],
    ['kube-controller-manager-cp-1', 'True'],
    ['kube-scheduler-cp-1', 'True'],
  ]);
  const image = async (kind, name) =>
    (await kube.get(resource('apps/v1', kind), { namespace: 'kube-system', name })).spec.template.spec.containers[0]
      .image;
  expect(await image('DaemonSet', 'kube-proxy')).toBe('registry.k8s.io/kube-proxy:v1.33.4');
  expect(await image('Deployment', 'coredns')).toBe('registry.k8s.io/coredns/coredns:v1.12.0');
  expect(first.commandLine('kube-apiserver').filter((arg) => arg.startsWith('--bind-address'))).toEqual([
    `--bind-address=${first.address}`,
  ]);
  expect(getPriority(first.process('kube-apiserver').pid)).toBeGreaterThan(getPriority());

  const uploaded = (await kube.get(CONFIG_MAPS, KUBEADM_CONFIG)).data.ClusterConfiguration;
  const wanted = { version: 'v1.33.4', configuration: spec.clusterConfiguration };
  expect(reconcileClusterConfiguration(uploaded, wanted)).toBeUndefined();
});

test('a joiner takes its version and endpoints from kubeadm-config, not from its own data', async () => {
  const kube = group.kube();
  const { data } = await kube.get(CONFIG_MAPS, KUBEADM_CONFIG);
  const configuration = externalEtcd([joiner.clientUrl]).clusterConfiguration;
  const ClusterConfiguration = reconcileClusterConfiguration(data.ClusterConfiguration, {
    version: 'v1.34.3',
    configuration,
  });
  await kube.patch(CONFIG_MAPS, KUBEADM_CONFIG, { data: { ClusterConfiguration } });

  second = group.boot(
    'cp-2',
    kubeadmData({ spec: externalEtcd([firstMember.clientUrl]), endpoint: group.endpoint, start: JOIN }),
  );
  await second.booted;
  expect(second.commandLine('kube-apiserver')).toContain(`--etcd-servers=${joiner.clientUrl}`);
  expect((await direct(second).call('GET', '/version')).gitVersion).toMatch(/^v1\.34\.3/);
});

test('the audit log has writes only, and none by a machine whose state has not changed', () => {
  const events = audit(first);
  expect(events.filter((event) => /get|list|watch/.test(event.verb) || event.level !== 'Metadata')).toEqual([]);
  expect(events.filter((event) => event.userAgent.startsWith('quorate'))).toEqual([]);
  const sincePatch = events.slice(events.findIndex((event) => event.userAgent.startsWith('tester')));
  expect(sincePatch[0].objectRef.name).toBe('kubeadm-config');
  expect(sincePatch.filter((event) => event.userAgent.startsWith('sandbox-machine'))).toEqual([]);
});

test("an API server's Pod follows its process: frozen, thawed, killed", async () => {
  const kube = direct(first);
  const becomes = (status) => expect.poll(() => readiness(kube, 'kube-apiserver-cp-2'), SOON).toBe(status);
  second.process('kube-apiserver').kill('SIGSTOP');
  await becomes('False');
  second.process('kube-apiserver').kill('SIGCONT');
  await becomes('True');
  second.process('kube-apiserver').kill('SIGKILL');
  await becomes('False');
  expect(await readiness(kube, 'kube-apiserver-cp-1')).toBe('True');
});

test('a stop lets a write finish and waits for no watch, and init then leaves the data in etcd as it is', async () => {
  const kube = direct(first);
  const proxy = { namespace: 'kube-system', name: 'kube-proxy' };
  await kube.delete(resource('apps/v1', 'DaemonSet'), proxy);
  await kube.patch(CONFIG_MAPS, proxy, { data: { 'config.conf': 'mode: ipvs' } });
  const uploaded = await kube.get(CONFIG_MAPS, KUBEADM_CONFIG);
  await new Watch(kube.config).watch(
    '/api/v1/nodes',
    {},
    () => {},
    () => {},
  );
  const body = JSON.stringify({ metadata: { name: 'in-flight' } });
  const target = `https://${first.address}:6443/api/v1/namespaces/kube-system/configmaps`;
  const headers = { 'content-type': 'application/json', expect: '100-continue' };
  const write = request(target, { method: 'POST', headers, ca: ca.cert, ...admin, agent: false });
  await once(write, 'continue');
  const stopped = first.stop();
  await vi.waitFor(() => expect(first.read('kube-apiserver.log')).toContain('Shutting down'), SOON);
  const [response] = await once(write.end(body), 'response');
  expect(response.resume().statusCode).toBe(201);
  await stopped;
  expect(first.process('kube-apiserver').exitCode).toBe(0);

  group.backends.length = 0;
  const spec = externalEtcd([firstMember.clientUrl, joiner.clientUrl]);
  const start = { kind: 'init', onExistingData: true };
  await group.boot('cp-3', kubeadmData({ spec, version: 'v1.34.3', endpoint: group.endpoint, start })).booted;
  expect((await group.kube().list(NODES)).map((node) => node.metadata.name)).toEqual(['cp-1', 'cp-2', 'cp-3']);
  expect(await group.kube().get(CONFIG_MAPS, KUBEADM_CONFIG)).toEqual(uploaded);
  expect((await group.kube().get(CONFIG_MAPS, proxy)).data['config.conf']).toBe('mode: ipvs');
  expect(await group.kube().get(resource('apps/v1', 'DaemonSet'), proxy)).toBeUndefined();
});

test('a flag that kube-apiserver does not know fails the boot by name', async () => {
  const spec = externalEtcd([firstMember.clientUrl], {
    apiServer: { extraArgs: [{ name: 'no-such-flag', value: '1' }] },
  });
  const machine = group.boot(
    'bad-flag',
    kubeadmData({ spec: { ...spec, postKubeadmCommands: ['echo done'] }, endpoint: group.endpoint }),
  );
  await expect(machine.booted).rejects.toThrow(/^kube-apiserver exited .*unknown flag: --no-such-flag$/);
});

test('a version that the sandbox lacks is named, with the way out', async () => {
  await expect(group.boot('old-etcd', etcdData({ version: '3.3.1' })).booted).rejects.toThrow(
    /^etcd 3\.3\.1 is not on this image, which has .*3\.4\.16.*--etcd DIR.*$/,
  );
  const data = kubeadmData({
    spec: externalEtcd([firstMember.clientUrl]),
    version: 'v1.99.0',
    endpoint: group.endpoint,
  });
  await expect(group.boot('new-kube', data).booted).rejects.toThrow(
    /^Kubernetes v1\.99\.0 is not in this sandbox, which has .*v1\.34\.3.*--kubernetes DIR.*$/,
  );
});

test('a stop in mid-boot leaves no process', async () => {
  const machine = group.boot(
    'hasty',
    kubeadmData({ spec: externalEtcd([firstMember.clientUrl]), endpoint: group.endpoint }),
  );
  await vi.waitFor(() => machine.process('kube-apiserver'), SOON);
  await machine.stop();
  await expect(machine.booted).rejects.toThrow('hasty was stopped before it had booted');
  expect(machine.children.filter(({ child }) => child.exitCode === null && child.signalCode === null)).toEqual([]);
});
