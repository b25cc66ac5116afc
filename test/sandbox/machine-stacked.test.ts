import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { request } from 'node:https';
import { createServer } from 'node:net';
import { join } from 'node:path';
import { PortForward } from '@kubernetes/client-node';
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from 'vitest';
import { CLUSTER_INFO } from '../../functions/observe/cluster-info.ts';
import { caCertIn } from '../../lib/kube/config.ts';
import { findCondition, secretText } from '../../lib/kube/objects.ts';
import { CONFIG_MAPS, NODES, PODS, SECRETS } from '../../lib/kube/resources.ts';
import { forCaBundle } from '../../lib/kubeadm/ca-bundle.ts';
import { reconcileClusterConfiguration } from '../../lib/kubeadm/cluster-configuration.ts';
import { createCa, issueCertificate } from '../../lib/pki/certificates.ts';
import { ensurePrograms } from '../../tools/sandbox/programs/programs.ts';
import { ca, INIT, JOIN, kubeadmData } from '../support/objects/machine-inputs.ts';
import { admin, createMachineGroup, SOON } from '../support/programs/machine-group.ts';

const system = (name) => ({ namespace: 'kube-system', name });
let programs;
beforeAll(async () => void (programs = await ensurePrograms()));

describe('kubeadm machines', () => {
  const local = { imageTag: '3.4.15-0', extraArgs: [{ name: 'snapshot-count', value: '5000' }] };
  const spec = { clusterConfiguration: { etcd: { local } } };
  let group, first, second;
  beforeAll(async () => {
    group = await createMachineGroup(programs);
    first = group.boot('cp-1', kubeadmData({ spec, endpoint: group.endpoint }));
    await first.booted;
    second = group.boot('cp-2', kubeadmData({ endpoint: group.endpoint, start: JOIN }));
    await second.booted;
  });
  afterAll(() => group?.close());

  test('each has a voting member of its own, set up as kubeadm-config says', async () => {
    const members = await group.etcd(first.clientUrl).listMembers();
    expect(members.map(({ name, learner, peerUrls }) => [name, learner, ...peerUrls].join(' ')).sort()).toEqual([
      `cp-1 false https://${first.address}:2380`,
      `cp-2 false https://${second.address}:2380`,
    ]);
    expect((await group.etcd(second.clientUrl).status()).version).toBe('3.4.15');
    expect(second.commandLine('etcd')).toContain('--snapshot-count=5000');
    expect(second.commandLine('kube-apiserver')).toContain(`--etcd-servers=${second.clientUrl}`);
    expect(findCondition(await group.kube().get(PODS, system('etcd-cp-2')), 'Ready').status).toBe('True');
  });

  test("a port-forward through one machine's API server reaches the other's member", async () => {
    const forward = new PortForward(group.kube().config);
    const relay = createServer((socket) => {
      socket.on('error', () => {});
      forward.portForward('kube-system', 'etcd-cp-2', [2379], socket, null, socket).catch(() => socket.destroy());
    });
    await once(relay.listen(0, '127.0.0.1'), 'listening');
    const etcd = group.etcd(`https://127.0.0.1:${relay.address().port}`);
    try {
      const { id } = await etcd.status();
      expect((await etcd.listMembers()).find((member) => member.id === id).name).toBe('cp-2');
    } finally {
      etcd.close();
      relay.close();
    }
  });

  test("so does kubectl's, which speaks SPDY as Cluster API does", async ({ onTestFinished }) => {
    const own = [
      `--kubeconfig=${join(first.dir, 'etc/kubernetes/admin.conf')}`,
      `--cache-dir=${group.directory}/cache`,
    ];
    const args = [...own, '-n', 'kube-system', 'port-forward', '--address=127.0.0.1', 'etcd-cp-2', ':2379'];
    const kubectl = spawn(programs.tools.kubectl, args);
    onTestFinished(() => void kubectl.kill('SIGKILL'));
    let output = '';
    for (const stream of [kubectl.stdout, kubectl.stderr]) stream.on('data', (data) => (output += data));
    await expect.poll(() => output, SOON).toMatch(/Forwarding from 127\.0\.0\.1:\d+ /);
    // Each connection is a pair of streams in the one session.
    const url = `https://${/127\.0\.0\.1:\d+/.exec(output)[0]}`;
    const { id } = await group.etcd(url).status();
    expect((await group.etcd(url).listMembers()).find((member) => member.id === id).name).toBe('cp-2');
  });

  test("the kubelet's port is for the API server alone", async () => {
    const { status } = await group.kube().get(NODES, { name: 'cp-2' });
    const upgrade = (credentials, path = '/portForward/kube-system/etcd-cp-2?port=2379') =>
      new Promise((resolve, reject) => {
        const headers = { connection: 'Upgrade', upgrade: 'websocket' };
        const target = { host: second.address, port: status.daemonEndpoints.kubeletEndpoint.Port, path, headers };
        request({ ...target, ...credentials, ca: second.read('etc/kubernetes/pki/ca.crt'), agent: false })
          .on('response', (response) => resolve(response.resume().statusCode))
          .on('error', reject)
          .end();
      });
    const file = (extension) => first.read(`etc/kubernetes/pki/apiserver-kubelet-client.${extension}`);
    await expect(upgrade({})).rejects.toThrow(/certificate required|ECONNRESET|hang up/);
    expect(await upgrade(admin)).toBe(403);
    expect(await upgrade({ cert: file('crt'), key: file('key') }, '/portForward/kube-system/etcd-cp-1?port=1')).toBe(
      404,
    );
  });

  test('the Pod of a member that was removed turns unready', async () => {
    const [etcd, { id }] = [group.etcd(first.clientUrl), await group.etcd(second.clientUrl).status()];
    await expect.poll(() => etcd.remove(id), SOON).toBeUndefined();
    const ready = async (name) => findCondition(await group.kube().get(PODS, system(name)), 'Ready').status;
    await expect.poll(() => ready('etcd-cp-2'), SOON).toBe('False');
    expect(await ready('etcd-cp-1')).toBe('True');
  });
});

test('with two CAs, a machine boots only with what Quorate adds, and joins servers of the other CA', async () => {
  const group = await createMachineGroup(programs);
  onTestFinished(group.close);
  const next = await createCa('next');
  const boot = (name, start, [signer, other], adapt = forCaBundle) => {
    const keys = { ca: { cert: signer.cert + other.cert, key: signer.key } };
    const spec = adapt({}, keys.ca.cert, start.kind);
    return group.boot(name, kubeadmData({ spec, endpoint: group.endpoint, start, keys })).booted;
  };
  await expect(boot('cp-1', INIT, [ca, next], () => ({}))).rejects.toThrow(/can't sign with .* 2 certificates/);
  await boot('cp-2', INIT, [ca, next]);
  const { data } = await group.kube().get(CONFIG_MAPS, CLUSTER_INFO);
  expect(caCertIn(data.kubeconfig)).toBe(ca.cert);
  await boot('cp-3', JOIN, [next, ca]);
});

describe('rke2-like machines', () => {
  let group;
  beforeAll(async () => void (group = await createMachineGroup(programs)));
  afterAll(() => group?.close());

  test('share a CA of their own, which the first upgraded one publishes', async () => {
    const boot = async (name, start) => {
      const data = kubeadmData({ endpoint: group.endpoint, start, etcd: {} });
      const machine = group.boot(name, data, { distribution: 'rke2-like' });
      await machine.booted;
      return machine;
    };
    const first = await boot('server-1');
    await boot('server-2', JOIN);
    const kube = group.kube();
    expect(await kube.get(SECRETS, system('cluster-etcd'))).toBeUndefined();

    const { data } = await kube.get(CONFIG_MAPS, system('kubeadm-config'));
    const wanted = { version: 'v1.34.3', configuration: {} };
    const ClusterConfiguration = reconcileClusterConfiguration(data.ClusterConfiguration, wanted);
    await kube.patch(CONFIG_MAPS, system('kubeadm-config'), { data: { ClusterConfiguration } });
    await boot('server-3', JOIN);

    const secret = await kube.get(SECRETS, system('cluster-etcd'));
    expect(secret.type).toBe('kubernetes.io/tls');
    const published = { cert: secretText(secret, 'tls.crt'), key: secretText(secret, 'tls.key') };
    const client = await issueCertificate(published, { commonName: 'operator', usages: ['client'], days: 1 });
    const etcd = group.etcd(first.clientUrl, { caCert: published.cert, client });
    const voters = (await etcd.listMembers()).filter((member) => !member.learner);
    expect(voters.map((member) => member.name).sort()).toEqual(
      [1, 2, 3].map((number) => expect.stringMatching(`^server-${number}-[0-9a-f]{8}$`)),
    );
    expect((await etcd.status()).version).toBe('3.4.16');
  });
});
