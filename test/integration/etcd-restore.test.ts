import { execFile } from 'node:child_process';
import { randomBytes } from 'node:crypto';
import { existsSync, mkdirSync, mkdtempSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { buffer } from 'node:stream/consumers';
import { promisify } from 'node:util';
import { PutObjectCommand } from '@aws-sdk/client-s3';
import { afterAll, beforeAll, describe, expect, onTestFinished, test, vi } from 'vitest';
import { canFollow } from '../../lib/api/versions.ts';
import { Bucket } from '../../lib/backup/bucket.ts';
import { openStore } from '../../lib/backup/store.ts';
import { restoreScript } from '../../lib/bootstrap/restore-script.ts';
import { ensurePrograms } from '../../tools/sandbox/programs/programs.ts';
import { backUp, keyValueClient, newestOfEachMinor, startEtcdMember } from '../support/programs/etcd-member.ts';
import { FORMAT_1, uploadFormat1 } from '../support/objects/format-1-backups.ts';
import { etcdData } from '../support/objects/machine-inputs.ts';
import { createMachineGroup, SOON } from '../support/programs/machine-group.ts';
import { startObjectStorage } from '../support/programs/object-storage.ts';
import { fetchByHand, restoreByHand, runBlock } from '../support/sandbox/runbook.ts';

const BUMP = 1_000_000;
const KEY = Buffer.from('any bytes: \0 and a last newline too\n');
const LARGE = randomBytes(600_000).toString('hex');
const never = new AbortController().signal;
const resources = { apiVersion: 'v1', kind: 'List', items: [{ kind: 'Secret', metadata: { name: 'test-ca' } }] };
const programs = await ensurePrograms();

let group, storage, store;
beforeAll(async () => {
  [group, storage] = await Promise.all([createMachineGroup(programs), startObjectStorage({ tls: true })]);
  store = openStore({ ...storage.access, encryptionKey: KEY });
});
afterAll(() => Promise.all([group?.close(), storage?.stop()]));

const serves = (machine) => vi.waitFor(() => group.etcd(machine.clientUrl).proveQuorum(), SOON);
const has = (machine, path) => existsSync(join(machine.dir, path));
const newDirectory = () => mkdtempSync(join(group.directory, 'by hand '));
const logIn = ({ dir, children }) => ({ dir, env: children.find(({ role }) => role === 'cloud-init').env });

function atKeys(machine, use) {
  const keys = keyValueClient(machine.clientUrl);
  return use(keys).finally(() => keys.close());
}

describe.for(newestOfEachMinor(programs))('a machine with etcd %s', (version) => {
  const bumps = !version.startsWith('3.4.');
  let backup, download, machine;
  const scriptOf = (name, changes) => {
    const text = restoreScript({ download: { ...download, ...changes }, bump: BUMP });
    return store.saveScript(`scripts/${name}-${version}`, text, 600, never);
  };
  const bootWith = (name, spec, script) =>
    group.boot(`${name}-${version}`, etcdData({ version, ...spec }, { kind: 'restore', token: 'restored', script }));
  const boot = async (name, spec, changes?) => bootWith(name, spec, await scriptOf(name, changes));

  beforeAll(async () => {
    const source = await startEtcdMember(programs.etcd[version]);
    try {
      await source.keys.put('kept').value('yes');
      // This makes the snapshot longer than one part.
      await source.keys.put('large').value(LARGE);
      backup = await backUp(source.etcd, store, version, { resources });
      await backUp(source.etcd, openStore(storage.access), `plain/${version}`);
    } finally {
      await source.stop();
    }
    download = await store.download(version, 600);
    machine = await boot('restored', {
      dataDir: '/mnt/etcd',
      extraArgs: [{ name: 'wal-dir', value: '/srv/wal' }],
      bootstrap: { preEtcdCommands: ['mkdir -p /mnt/etcd/lost+found'] },
    });
    await group.certify(machine);
    await serves(machine);
  });

  test('starts a new cluster from an encrypted backup, and bumps the revision if it can', async () => {
    const keys = keyValueClient(machine.clientUrl);
    onTestFinished(() => keys.close());
    const etcd = group.etcd(machine.clientUrl);
    const { clusterId, revision } = await etcd.status();
    expect(await keys.get('kept').string()).toBe('yes');
    expect(download.parts.compressedParts.length).toBeGreaterThan(1);
    expect(await keys.get('large').string()).toBe(LARGE);
    expect(clusterId).not.toBe(backup.clusterId);
    expect(await etcd.listMembers()).toMatchObject([{ name: 'etcd-1', peerUrls: [`https://${machine.address}:2380`] }]);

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

  test('is restored once more by the runbook, which keeps the old data', async () => {
    const before = await group.etcd(machine.clientUrl).status();
    await atKeys(machine, (keys) => keys.put('later').value('lost').exec());
    const snapshot = await fetchByHand(storage, version, newDirectory(), KEY);
    const clusterId = await restoreByHand([logIn(machine)], snapshot);
    expect(clusterId).not.toBe(before.clusterId);
    const revision = backup.revision + (bumps ? 1e9 : 0);
    expect(await group.etcd(machine.clientUrl).status()).toMatchObject({ clusterId, revision });
    expect(await atKeys(machine, (keys) => keys.getAll().keys())).toEqual(['kept', 'large']);
    expect(readdirSync(join(machine.dir, 'mnt/etcd/before-restore-1'))).toEqual(['member', 'new', 'wal']);
  });

  test('never founds an empty cluster', async () => {
    machine.process('etcd').kill('SIGKILL');
    for (const path of ['srv/wal', 'etc/etcd/address']) rmSync(join(machine.dir, path), { recursive: true });
    const { dir, env } = logIn(machine);
    const starting = promisify(execFile)('bash', [join(dir, 'etc/etcd/start.sh')], { env, timeout: 30_000 });
    await expect(starting).rejects.toThrow('will not start an empty cluster');
  });

  test('starts from a plain backup, whose manifest lists no parts', async () => {
    const whole = await openStore(storage.access).download(`plain/${version}`, 600);
    const plain = await boot('plain', {}, { ...whole, parts: undefined });
    await plain.booted;
    await serves(plain);
    expect(await atKeys(plain, (keys) => keys.get('kept').string())).toBe('yes');
  });

  test.runIf(canFollow('3.4.0', version)).for(Object.entries(FORMAT_1))(
    'starts from a backup of format 1, %s',
    async ([name, encryptionKey]) => {
      const path = await uploadFormat1(storage, name, `format-1/${name}`);
      const restored = await boot(
        `old-${name}`,
        {},
        await openStore({ ...storage.access, encryptionKey }).download(path, 600),
      );
      await restored.booted;
      await serves(restored);
      expect(await atKeys(restored, (keys) => keys.get('kept').string())).toBe('yes');
    },
  );

  test.for(newestOfEachMinor(programs).filter((older) => older !== version && canFollow(older, version)))(
    'starts from a backup of etcd %s',
    async (older) => {
      const source = await startEtcdMember(programs.etcd[older]);
      onTestFinished(() => source.stop());
      await source.keys.put('kept').value('yes');
      await backUp(source.etcd, store, `older/${older}`);
      const upgraded = await boot('upgraded', {}, await store.download(`older/${older}`, 600));
      await upgraded.booted;
      await serves(upgraded);
      expect(await atKeys(upgraded, (keys) => keys.get('kept').string())).toBe('yes');
    },
  );

  async function cutShort() {
    const bucket = new Bucket(storage.access);
    const file = await buffer(await bucket.read(`${version}/snapshot.db.gz.enc`, never));
    await bucket.write(`short/${version}`, file.subarray(0, -32), never);
    return { url: await bucket.presign(`short/${version}`, 600) };
  }

  const withDownload = (changes) => async (name) => scriptOf(name, await changes());
  const withLink = (changes) => async (name) => ({ ...(await scriptOf(name, {})), ...changes });
  async function deleted(name) {
    const script = await scriptOf(name, {});
    await store.erase(`scripts/${name}-${version}`, never);
    return script;
  }

  test.for([
    [
      'passphrase',
      withDownload(() => ({ passphrase: 'wrong' })),
      /^could not unpack the backup: gzip: .*not in gzip format$/,
    ],
    ['file', withDownload(cutShort), /^the backup has SHA-256 \w{64}, not \w{64}$/],
    [
      'content',
      withDownload(() => ({ sha256: '0'.repeat(64) })),
      /^the unpacked backup has SHA-256 \w{64}, not 0{64}$/,
    ],
    ['trust', withLink({ caCert: undefined }), /^could not download the restore script: curl: \(60\) SSL/],
    ['script', withLink({ sha256: '0'.repeat(64) }), /^the restore script has SHA-256 \w{64}, not 0{64}$/],
    ['time', deleted, /^could not download the restore script: .*error: 404$/],
  ])('fails its boot with the wrong %s', async ([name, script, message]) => {
    const failing = bootWith(name, {}, await script(name));
    await expect(failing.booted).rejects.toThrow(message);
    expect(readdirSync(join(failing.dir, 'var/lib/etcd'))).toEqual([]);
    expect([has(failing, 'run/quorate'), has(failing, 'etcd.log')]).toEqual([false, false]);
    expect(failing.read('cloud-init.log')).not.toContain('X-Amz');
  });
});

describe('the runbook', () => {
  const [version] = newestOfEachMinor(programs);

  test('fetches a plain backup, and leaves no snapshot.db of a damaged one', async () => {
    const path = `plain/${version}`;
    const snapshot = readFileSync(await fetchByHand(storage, path, newDirectory()));
    expect(snapshot.length % 512).toBe(32);
    const damage = { Bucket: storage.bucket, Key: `${path}/snapshot.db.gz`, Body: snapshot.subarray(0, -32) };
    await storage.client.send(new PutObjectCommand(damage));
    const directory = newDirectory();
    await expect(fetchByHand(storage, path, directory)).rejects.toMatchObject({ stderr: 'The backup is damaged.\n' });
    expect(readdirSync(directory)).not.toContain('snapshot.db');
  });

  test('takes the keys out of an encrypted backup', async () => {
    const directory = newDirectory();
    await fetchByHand(storage, version, directory, KEY);
    expect(JSON.parse(readFileSync(join(directory, 'resources.json'), 'utf8'))).toEqual(resources);
  });

  test.for(Object.entries(FORMAT_1))('fetches a backup of format 1, %s', async ([name, key]) => {
    const path = await uploadFormat1(storage, name, `format-1/by-hand/${name}`);
    expect(readFileSync(await fetchByHand(storage, path, newDirectory(), key)).includes('kept')).toBe(true);
  });

  test.for([
    ['no key', undefined, 'The backup is encrypted: set KEY_FILE.\n'],
    ['a key that lost its newline', KEY.subarray(0, -1), 'The backup was not encrypted with this key.\n'],
  ])('says that it has %s', async ([, key, stderr]) => {
    await expect(fetchByHand(storage, version, newDirectory(), key)).rejects.toMatchObject({ stderr });
  });

  test("takes the control plane's static Pods from the kubelet, and gives them back", async () => {
    const root = newDirectory();
    const manifests = join(root, 'etc/kubernetes/manifests');
    const names = ['apiserver', 'controller-manager', 'scheduler', 'vip'].map((name) => `kube-${name}.yaml`);
    mkdirSync(manifests, { recursive: true });
    for (const name of names) writeFileSync(join(manifests, name), '');
    await runBlock('stopApiServers', root);
    expect(readdirSync(manifests)).toEqual(['kube-vip.yaml']);
    await runBlock('startApiServers', root);
    expect(readdirSync(manifests)).toEqual(names);
  });
});
