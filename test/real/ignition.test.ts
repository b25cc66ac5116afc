import { randomBytes } from 'node:crypto';
import { expect } from 'vitest';
import { renderEtcdBootstrapData } from '../../lib/bootstrap/etcd.ts';
import { findCondition, secretText } from '../../lib/kube/objects.ts';
import { SECRETS } from '../../lib/kube/resources.ts';
import { LOCAL_MACHINES } from '../../tools/sandbox/crds/provider.ts';
import { GATEWAY } from '../../tools/sandbox/guest/network.ts';
import { EVERY_SECTION, HOST_SETTINGS, ignitionWith } from '../support/objects/ignition.ts';
import { etcdBoot, NEW_CLUSTER } from '../support/objects/machine-inputs.ts';
import { asList, clusterObjects } from '../support/objects/manifests.ts';
import { backUp, fill, filled, restore, useStorage } from '../support/sandbox/backups.ts';
import { expectConsistent } from '../support/sandbox/e2e.ts';
import { guestOf, runIn, useRealSandbox } from '../support/sandbox/real.ts';
import { nameOf } from '../support/sandbox/test-cluster.ts';

// Debian's Ignition writes these machines' files before systemd starts. cloud-init is off, and /usr is read-only.

const { test } = useRealSandbox();
const bucket = useStorage({ tls: true, host: GATEWAY });

/** As in providers' templates for Flatcar: a drop-in orders the unit, and gives its commands the machine's metadata. */
const withMetadata = (unit) => `
storage:
  files:
    - { path: /opt/metadata, mode: 0644, contents: { inline: ZONE=north } }
systemd:
  units:
    - name: ${unit}
      dropins:
        - name: 10-metadata.conf
          contents: |
            [Unit]
            After=containerd.service network-online.target
            [Service]
            EnvironmentFile=/opt/metadata`;

async function applyEtcd(apply, name, etcd) {
  const cluster = await apply(name);
  await cluster.kubectl(['apply', '-f', '-'], asList(...clusterObjects(name, { etcd }).slice(0, -1)));
  return cluster;
}

/** How the provider saw the machine's boot end. */
const bootOf = (cluster, name) =>
  cluster.until(`the boot of ${name} has ended`, async () => {
    const local = await cluster.kube.get(LOCAL_MACHINES, { ...cluster.key, name });
    const ready = local && findCondition(local, 'Ready');
    return ['Ready', 'BootFailed'].includes(ready?.reason) && ready;
  });
const firstMachine = (cluster, kind) => cluster.until('a Machine exists', async () => (await cluster.names(kind))[0]);
const leftovers = (cluster, machine) =>
  runIn(cluster, machine, 'ls -d /etc/etcd/first-boot /run/quorate /var/log/cloud-init.log 2>/dev/null || true');

test.concurrent('etcd boots from Ignition 3, has members join, and survives a power cut', async ({ apply }) => {
  const bootstrap = {
    ...ignitionWith(withMetadata('etcd-setup.service'), { version: '3.0', strict: true }),
    users: [{ name: 'ops', groups: 'adm, staff', sudo: 'ALL=(ALL) NOPASSWD:ALL', sshAuthorizedKeys: ['ssh-rsa key'] }],
    files: [{ path: '/home/ops/note', owner: 'ops:ops', permissions: '0640', content: '{{ .Go }} 100%' }],
    preEtcdCommands: ['echo $ZONE >>/srv/runs'],
  };
  const cluster = await applyEtcd(apply, 'three', { replicas: 3, bootstrap });
  const first = await firstMachine(cluster, 'etcd');
  expect(await bootOf(cluster, first)).toMatchObject({ reason: 'Ready' });
  await cluster.settled();
  const note = 'stat -c "%U:%G %a" /home/ops/note; cat /home/ops/.ssh/authorized_keys; sudo -u ops sudo cat ~ops/note';
  expect(await runIn(cluster, first, note)).toBe('ops:ops 640\nssh-rsa key\n{{ .Go }} 100%');
  await expect(runIn(cluster, first, 'touch /usr/local/bin/file')).rejects.toThrow('Read-only file system');

  const guest = guestOf(cluster, first);
  await guest.cutPower();
  guest.powerOn();
  await cluster.until('it has booted again', () =>
    runIn(cluster, first, 'test -e /run/sandbox-boot-ended; journalctl -b -u etcd | grep "ready to serve"'),
  );
  for (const machine of await cluster.names('etcd')) {
    expect([await runIn(cluster, machine, 'cat /srv/runs'), await leftovers(cluster, machine)]).toEqual(['north', '']);
  }
  expect(cluster.created.etcd).toHaveLength(3);
});

test.concurrent('a failed command starts no etcd, and leaves no key', async ({ apply }) => {
  const bootstrap = { format: 'ignition', preEtcdCommands: ['echo error: on purpose', 'false'] };
  const cluster = await applyEtcd(apply, 'failed', { bootstrap });
  const machine = await firstMachine(cluster, 'etcd');
  expect(await bootOf(cluster, machine)).toMatchObject({
    reason: 'BootFailed',
    message: expect.stringContaining('error: on purpose'),
  });
  expect(await leftovers(cluster, machine)).toBe('');
  expect(await runIn(cluster, machine, 'ls /etc/etcd/pki')).toBe('ca.crt');

  // A guest has no disks and no uplink, so Ignition can only validate the settings for those.
  const everything = { ...HOST_SETTINGS, ...ignitionWith(EVERY_SECTION, { version: '3.0' }) };
  const spec = { version: '3.6.5', bootstrap: everything };
  const { value } = renderEtcdBootstrapData({ name: 'all', spec, ...etcdBoot, start: NEW_CLUSTER });
  const validate = (text) => runIn(cluster, machine, `base64 -d <<<${btoa(text)} | ignition-validate - 2>&1`);
  expect(await validate(value)).toBe('');
  await expect(validate(value.replace('/opt/remote', '/opt/plain'))).rejects.toThrow('Command failed');
});

test('a control plane and its etcd boot from Ignition 2.3, and so do the machines of a restore', async ({ apply }) => {
  const node = { nodeRegistration: { kubeletExtraArgs: [{ name: 'node-labels', value: 'zone=@ZONE@' }] } };
  const kubeadmConfigSpec = {
    ...ignitionWith(withMetadata('kubeadm.service')),
    initConfiguration: node,
    joinConfiguration: node,
    files: [{ path: '/etc/version', contentFormat: 'Template', content: '{{ .controlPlane.version }}' }],
    preKubeadmCommands: ['sed -i "s/@ZONE@/$ZONE/" /etc/kubeadm.yml'],
  };
  const shape = { etcd: { bootstrap: { format: 'ignition' } }, controlPlane: { kubeadmConfigSpec } };
  const cluster = await apply('rewind', shape);
  const expectBooted = async () => {
    const [member, server] = [await firstMachine(cluster, 'etcd'), await firstMachine(cluster, 'controlPlane')];
    for (const machine of [member, server]) expect(await bootOf(cluster, machine)).toMatchObject({ reason: 'Ready' });
    await cluster.settled();
    expect(await leftovers(cluster, member)).toBe('');
    expect(await runIn(cluster, server, 'cat /etc/version')).toBe((await cluster.get('controlPlane')).spec.version);
    expect(await cluster.workloadKubectl(['get', 'nodes', '--selector=zone=north', '--output=name'])).toContain(server);
    for (const machine of [...(await cluster.machines('etcd')), ...(await cluster.machines('controlPlane'))]) {
      const secret = await cluster.kube.get(SECRETS, { ...cluster.key, name: machine.spec.bootstrap.dataSecretName });
      const { version } = JSON.parse(secretText(secret, 'value')).ignition;
      expect([nameOf(machine), secretText(secret, 'format'), version]).toEqual([nameOf(machine), 'ignition', '2.3.0']);
    }
    return [member, server];
  };
  const before = await expectBooted();

  const storage = await bucket.offerTo(cluster, { key: randomBytes(32).toString('hex') });
  await cluster.edit('etcd', { backup: { storage } });
  const kept = await fill(cluster, 'kept', 2);
  expect((await backUp(cluster, 'before')).status.phase).toBe('Verified');
  await fill(cluster, 'undone', 2);
  expect((await restore(cluster, 'back', { backup: 'before' })).status.phase).toBe('Completed');
  await cluster.settled();
  for (const machine of await expectBooted()) expect(before).not.toContain(machine);
  expect(await filled(cluster)).toEqual(kept);
  await expectConsistent(cluster);
});
