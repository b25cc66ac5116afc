import { X509Certificate } from 'node:crypto';
import { existsSync, readdirSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, beforeAll, describe, expect, onTestFinished, test, vi } from 'vitest';
import { openStore } from '../../lib/backup/store.ts';
import { ensurePrograms } from '../../services/sandbox/programs/programs.ts';
import { backUp, keyValueClient, newestOfEachMinor, shellOn, startEtcdMember } from '../support/etcd-member.ts';
import { etcdData } from '../support/machine-inputs.ts';
import { createRack, SOON } from '../support/machine-rack.ts';
import { startObjectStorage } from '../support/object-storage.ts';

const BUMP = 1_000_000;
const programs = await ensurePrograms();

let rack, storage, store;
beforeAll(async () => {
  [rack, storage] = await Promise.all([createRack(programs), startObjectStorage({ tls: true })]);
  store = openStore({ ...storage.access, encryptionKey: Buffer.alloc(32, 7) });
});
afterAll(() => Promise.all([rack?.close(), storage?.stop()]));

const serves = (machine) => vi.waitFor(() => rack.etcd(machine.clientUrl).proveQuorum(), SOON);
const has = (machine, path) => existsSync(join(machine.dir, path));

describe.for(newestOfEachMinor(programs))('a machine with etcd %s', (version) => {
  let backup, download, machine;
  const boot = (name, spec, changes = {}) => {
    const start = { kind: 'restore', token: 'restored', download: { ...download, ...changes }, bump: BUMP };
    return rack.boot(`${name}-${version}`, etcdData({ version, ...spec }, start));
  };

  beforeAll(async () => {
    const source = await startEtcdMember(programs.etcd[version]);
    try {
      await source.keys.put('kept').value('yes');
      backup = await backUp(source.etcd, store, version);
    } finally {
      await source.stop();
    }
    download = await store.download(version, 600);
    machine = boot('restored', {
      dataDir: '/mnt/etcd',
      extraArgs: [{ name: 'wal-dir', value: '/srv/wal' }],
      bootstrap: { preEtcdCommands: ['mkdir -p /mnt/etcd/lost+found'] },
      certificates: { lifetimeSeconds: 600 },
    });
    await machine.booted;
    await serves(machine);
  });

  test('starts a new cluster from an encrypted backup, and bumps the revision if it can', async () => {
    const keys = keyValueClient(machine.clientUrl);
    onTestFinished(() => keys.close());
    const etcd = rack.etcd(machine.clientUrl);
    const { clusterId, revision } = await etcd.status();
    expect(await keys.get('kept').string()).toBe('yes');
    expect(clusterId).not.toBe(backup.clusterId);
    expect(await etcd.listMembers()).toMatchObject([{ name: 'etcd-1', peerUrls: [`https://${machine.address}:2380`] }]);

    const bumps = !version.startsWith('3.4.');
    expect(revision).toBe(backup.revision + (bumps ? BUMP : 0));
    const past = await keys.get('kept').revision(backup.revision).string().catch(String);
    expect(past).toContain(bumps ? 'has been compacted' : 'yes');
  });

  test('leaves the disk as it was but for the data, and no secret', () => {
    expect(readdirSync(join(machine.dir, 'mnt/etcd'))).toEqual(['lost+found', 'member']);
    expect([has(machine, 'mnt/etcd/member/wal'), has(machine, 'run/quorate')]).toEqual([false, false]);
    const texts = machine.read('cloud-init.log') + machine.read('etc/etcd/settings.sh');
    expect(texts).not.toMatch(new RegExp(`X-Amz|${download.passphrase}`));
  });

  test('has certificates of the lifetime asked for, backdated by a tenth', () => {
    for (const name of ['server', 'peer', 'client']) {
      const { validFromDate, validToDate } = new X509Certificate(machine.read(`etc/etcd/pki/${name}.crt`));
      expect(validToDate - validFromDate).toBe(660_000);
    }
  });

  test('never founds an empty cluster', async () => {
    machine.process('etcd').kill('SIGKILL');
    for (const path of ['srv/wal', 'etc/etcd/address']) rmSync(join(machine.dir, path), { recursive: true });
    await expect(shellOn(machine, 'bash "$QUORATE_ROOT/etc/etcd/start.sh"')).rejects.toThrow(
      'will not found an empty cluster',
    );
  });

  test.for([
    ['passphrase', () => ({ passphrase: 'wrong' }), /^the backup has SHA-256 \w{64}, not \w{64}$/],
    ['signature', () => ({ url: `${download.url}0` }), /^could not download the backup: .*error: 40[03]$/],
    ['trust', () => ({ caCert: undefined }), /^could not download the backup: curl: \(60\) SSL/],
  ])('fails its boot with the wrong %s', async ([name, changes, message]) => {
    const failing = boot(name, {}, changes());
    await expect(failing.booted).rejects.toThrow(message);
    expect(readdirSync(join(failing.dir, 'var/lib/etcd'))).toEqual([]);
    expect([has(failing, 'run/quorate'), has(failing, 'etcd.log')]).toEqual([false, false]);
    expect(failing.read('cloud-init.log')).not.toContain('X-Amz');
  });
});
