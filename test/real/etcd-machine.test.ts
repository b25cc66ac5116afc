import { once } from 'node:events';
import { createServer } from 'node:https';
import { describe, expect } from 'vitest';
import { LABEL } from '../../lib/api/names.ts';
import { renderEtcdCloudConfig } from '../../lib/bootstrap/etcd.ts';
import { findCondition } from '../../lib/kube/objects.ts';
import { createCa, issueCertificate } from '../../lib/pki/certificates.ts';
import { GATEWAY } from '../../tools/sandbox/guest/network.ts';
import { LOCAL_MACHINES } from '../../tools/sandbox/crds/provider.ts';
import { CORRUPT_RUNBOOK, DAMAGE, differing, SOUND_VALUE } from '../support/sandbox/corruption.ts';
import { DISK_CONTENT, DISK_DETACHED, LATE_DISK, lateDisk } from '../support/sandbox/late-disk.ts';
import { bootCredentials } from '../support/objects/machine-inputs.ts';
import { asList, clusterObjects } from '../support/objects/manifests.ts';
import { guestOf, runIn, useRealSandbox } from '../support/sandbox/real.ts';
import { FROM } from '../support/objects/versions.ts';
import { restoreFromServer } from '../support/objects/restore-inputs.ts';
import { endpointOf, nameOf } from '../support/sandbox/test-cluster.ts';

// What Quorate's bootstrap data does under real systemd and cloud-init. The clusters have no control plane.

const { test } = useRealSandbox();

async function applyEtcd(apply, name, spec) {
  const cluster = await apply(name);
  const objects = clusterObjects(name, { etcd: { version: FROM.etcd, replicas: 1, ...spec } }).slice(0, -1);
  await cluster.kubectl(['apply', '-f', '-'], asList(...objects));
  return cluster;
}

/** How the provider saw a machine's boot end. */
const bootOf = (cluster, machine = '') =>
  cluster.until('a boot has ended', async () =>
    (await cluster.kube.list(LOCAL_MACHINES, { namespace: cluster.key.namespace }))
      .filter((local) => nameOf(local).startsWith(machine))
      .map((local) => findCondition(local, 'Ready'))
      .find((ready) => ['Ready', 'BootFailed'].includes(ready?.reason)),
  );

async function createEtcd(apply, name, spec) {
  const cluster = await applyEtcd(apply, name, spec);
  expect(await bootOf(cluster)).toMatchObject({ reason: 'Ready' });
  await cluster.settled();
  return [cluster, ...(await cluster.names('etcd'))];
}

const etcdctl = (cluster, machine, words) =>
  runIn(
    cluster,
    machine,
    `. /etc/etcd/common.sh; $etc/bin/etcdctl --endpoints=https://127.0.0.1:2379 --cacert=$pki/ca.crt \
      --cert=$pki/client.crt --key=$pki/client.key --command-timeout=30s ${words}`,
  );
const read = (cluster, machine, key) =>
  cluster.until(`${machine} serves ${key}`, () => etcdctl(cluster, machine, `get ${key} --print-value-only`));
const logs = (cluster, machine, text) =>
  cluster.until(`${machine} logs "${text}"`, async () => (await journal(cluster, machine)).includes(text));
const journal = (cluster, machine) => runIn(cluster, machine, 'journalctl -b -u etcd -o cat');

async function powerCycle(cluster, ...machines) {
  const guests = machines.map((machine) => guestOf(cluster, machine));
  await Promise.all(guests.map((guest) => guest.cutPower()));
  for (const guest of guests) guest.powerOn();
}

describe.concurrent('a data disk', () => {
  test('is waited for by the first member and by joiners, however late it comes', async ({ apply }) => {
    const [cluster, ...machines] = await createEtcd(apply, 'late', { replicas: 3, ...LATE_DISK });
    await etcdctl(cluster, machines[0], 'put key kept');
    const joiner = machines.at(-1);
    await runIn(cluster, joiner, `touch ${DISK_DETACHED}`);
    await powerCycle(cluster, ...machines);
    for (const machine of machines.slice(0, -1)) expect(await read(cluster, machine, 'key')).toBe('kept');

    // By now systemd has given up on the third disk once.
    await logs(cluster, joiner, 'Waiting for /var/lib/etcd to be mounted');
    await cluster.until('the disk has failed', () =>
      runIn(cluster, joiner, 'journalctl -b -u attach-disk | grep Failed'),
    );
    expect(await runIn(cluster, joiner, `ls -A /var/lib/etcd; rm ${DISK_DETACHED}`)).toBe('');
    expect(await read(cluster, joiner, 'key')).toBe('kept');
    for (const machine of machines) expect(await runIn(cluster, machine, `ls ${DISK_CONTENT}`)).toBe('member');
    await cluster.settled();
    expect(cluster.created.etcd).toEqual(machines);
  });

  const disk = lateDisk('/mnt/disk');
  const mountByCommand = `setsid -f sh -c 'sleep 20; mkdir -p ${DISK_CONTENT} /mnt/disk; mount --bind ${DISK_CONTENT} /mnt/disk' >&- 2>&-`;
  test.for([
    { name: 'linked', spec: { bootstrap: { ...disk, preEtcdCommands: ['ln -s /mnt/disk/etcd /var/lib/etcd'] } } },
    { name: 'wal', spec: { bootstrap: disk, extraArgs: [{ name: 'wal-dir', value: '/mnt/disk/wal' }] } },
    {
      name: 'by-command',
      spec: {
        dataDir: '/mnt/disk/etcd',
        // The first command fails at every boot but the first.
        bootstrap: {
          bootCommands: ['mkdir /srv/once', mountByCommand],
          preEtcdCommands: ['until mountpoint -q /mnt/disk; do sleep 1; done'],
        },
      },
    },
  ])('is waited for when it holds a parent directory: $name', async ({ name, spec }, { apply }) => {
    const [cluster, machine] = await createEtcd(apply, name, spec);
    await etcdctl(cluster, machine, 'put key kept');
    await powerCycle(cluster, machine);
    expect(await read(cluster, machine, 'key')).toBe('kept');
    expect(await runIn(cluster, machine, `find ${DISK_CONTENT} -type f`)).toMatch(/\.wal$/m);
    expect(await journal(cluster, machine)).not.toContain('is empty');
  });
});

describe.concurrent('the first boot', () => {
  const missingDisk = [['LABEL=absent', '/var/lib/etcd']];
  test.for([
    ['no-disk', { mounts: missingDisk }, '/var/lib/etcd is not mounted'],
    [
      'disk-setup',
      {
        diskSetup: { filesystems: [{ device: '/dev/absent', filesystem: 'ext4', label: 'absent' }] },
        mounts: missingDisk,
      },
      'cloud-init failed in disk_setup (Device /dev/absent did not exist',
    ],
    ['boot-command', { bootCommands: ['false && true', 'true'] }, 'cloud-init failed in bootcmd'],
    ['early-file', { files: [{ path: '/proc/absent/file', content: 'x' }] }, /cloud-init failed in write.files:/],
    ['late-file', { files: [{ path: '/etc/file', owner: 'absent', content: 'x' }] }, /failed in write.files.deferred/],
    ['no-value', { preEtcdCommands: ['echo {{ ds.meta_data.absent }}'] }, 'instance data has no ds.meta_data.absent'],
  ])('fails with its cause, starts no etcd and leaves no key: %s', async ([name, bootstrap, cause], { apply }) => {
    const cluster = await applyEtcd(apply, name, { bootstrap });
    const { reason, message } = await bootOf(cluster);
    expect([reason, message]).toEqual([
      'BootFailed',
      expect.stringMatching(cause.source ? cause : RegExp.escape(cause)),
    ]);
    const [machine] = await cluster.names('etcd');
    expect(await runIn(cluster, machine, 'ls -d /var/lib/etcd/member /run/quorate 2>/dev/null || true')).toBe('');
  });

  test('writes a file for one of the users, and fills in instance data', async ({ apply }) => {
    const content = '{{ local_hostname }} {{ v1.instance_id }} "{{ ds.meta_data["local-hostname"] }}" {{ .Go }}';
    const bootstrap = {
      users: [{ name: 'ops', gecos: 'On {{ local_hostname }}' }],
      files: [{ path: '/home/ops/note', owner: 'ops:ops', content }],
      preEtcdCommands: ['cp -p /home/ops/note /srv/note'],
    };
    const [cluster, machine] = await createEtcd(apply, 'owned', { bootstrap });
    const host = await runIn(cluster, machine, 'hostname');
    expect(await runIn(cluster, machine, 'stat -c %U:%G /srv/note /home/ops; cat /srv/note')).toBe(
      `ops:ops\nops:ops\n${host} ${host} "${host}" {{ .Go }}`,
    );
    expect(await runIn(cluster, machine, 'getent passwd ops')).toContain(`On ${host}`);
  });

  test("restores a backup with an RSA CA, a storage CA and 4 KB of the user's, within EC2's limit", async ({
    apply,
    onTestFinished,
  }) => {
    const [cluster, source] = await createEtcd(apply, 'restored', {});
    await etcdctl(cluster, source, 'put key kept');
    await etcdctl(cluster, source, 'snapshot save /srv/snapshot');
    const snapshot = Buffer.from(await runIn(cluster, source, 'base64 /srv/snapshot'), 'base64');
    const storageCa = await createCa('storage', 1, 'RSA-4096');
    const tls = await issueCertificate(storageCa, {
      commonName: 'storage',
      usages: ['server'],
      hosts: [GATEWAY],
      days: 1,
    });
    const server = createServer(tls);
    onTestFinished(() => void server.close());
    await once(server.listen(0, GATEWAY), 'listening');

    const value = renderEtcdCloudConfig({
      name: 'copy',
      spec: { version: FROM.etcd, bootstrap: { files: [{ path: '/srv/own', content: 'x'.repeat(4096) }] } },
      ...(await bootCredentials(await createCa('etcd', 1, 'RSA-2048'), 'copy')),
      start: await restoreFromServer(server, `https://${GATEWAY}:${server.address().port}`, snapshot, storageCa.cert),
    });
    expect(Buffer.byteLength(value)).toBeLessThanOrEqual(16_384);
    const infrastructureRef = { apiGroup: 'infrastructure.cluster.x-k8s.io', kind: 'LocalMachine', name: 'copy' };
    const metadata = { name: 'copy', labels: { [LABEL.clusterName]: 'restored' } };
    const spec = { clusterName: 'restored', infrastructureRef, bootstrap: { dataSecretName: 'copy' } };
    const objects = asList(
      { apiVersion: 'v1', kind: 'Secret', metadata, stringData: { value } },
      { apiVersion: `${infrastructureRef.apiGroup}/v1alpha1`, kind: 'LocalMachine', metadata, spec: {} },
      { apiVersion: 'cluster.x-k8s.io/v1beta2', kind: 'Machine', metadata, spec },
    );
    await cluster.kubectl(['apply', '-f', '-'], objects);
    expect(await bootOf(cluster, 'copy')).toMatchObject({ reason: 'Ready' });
    expect(await read(cluster, 'copy', 'key')).toBe('kept');
  });
});

test.concurrent(
  'a damaged member raises CORRUPT with the default flags, and the runbook cures it',
  async ({ apply }) => {
    const [cluster, ...machines] = await createEtcd(apply, 'damaged', { replicas: 3 });
    const [sound, , damaged] = await cluster.machines('etcd');
    const onSound = (words) => etcdctl(cluster, nameOf(sound), words);
    const { header } = JSON.parse(await onSound(`put key ${SOUND_VALUE} -w json`));
    await cluster.until('the value is damaged', () => runIn(cluster, nameOf(damaged), DAMAGE).then(() => true));
    // An API server would do this every five minutes.
    await onSound(`compact --physical ${header.revision}`);
    await cluster.waitsFor('etcd', 'EtcdAlarm', /CORRUPT/);

    expect(differing(await runIn(cluster, nameOf(sound), CORRUPT_RUNBOOK.compareHashes))).toEqual([
      endpointOf(damaged),
    ]);
    await runIn(cluster, nameOf(damaged), 'systemctl stop etcd');
    await runIn(cluster, nameOf(sound), CORRUPT_RUNBOOK.disarm);
    await cluster.deleteMachine(nameOf(damaged));
    await cluster.replaced(nameOf(damaged));
    const replacement = (await cluster.names('etcd')).find((name) => !machines.includes(name));
    expect(await read(cluster, replacement, 'key')).toBe(SOUND_VALUE);
    await onSound('put later written');
  },
);
