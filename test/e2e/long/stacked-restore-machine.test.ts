import { existsSync, readdirSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from 'vitest';
import { openStore } from '../../../lib/backup/store.ts';
import { stackedRestoreScript } from '../../../lib/kubeadm/restore-stacked.ts';
import { trialScript } from '../../../lib/kubeadm/restore-trial.ts';
import { ensurePrograms } from '../../../tools/sandbox/programs/programs.ts';
import { kubeadmData } from '../../support/objects/machine-inputs.ts';
import { backUp, keyValueClient, newestOfEachMinor, startEtcdMember } from '../../support/programs/etcd-member.ts';
import { createMachineGroup } from '../../support/programs/machine-group.ts';
import { startObjectStorage } from '../../support/programs/object-storage.ts';

const programs = await ensurePrograms();
const version = newestOfEachMinor(programs).at(-1);

describe('a control-plane machine that restores stacked etcd', () => {
  let group, storage, store, backup, download;
  beforeAll(async () => {
    const starting = [createMachineGroup(programs), startObjectStorage({ tls: true })];
    const source = await startEtcdMember(programs.etcd[version]);
    try {
      [group, storage] = await Promise.all(starting);
      store = openStore({ ...storage.access, encryptionKey: Buffer.alloc(32, 'k') });
      await source.keys.put('kept').value('yes');
      backup = await backUp(source.etcd, store, 'stacked');
      download = await store.download('stacked', 600);
    } finally {
      await source.stop();
    }
  });
  afterAll(() => Promise.all([group?.close(), storage?.stop()]));

  async function boot(name, changes = {}, more = '') {
    const local = { imageTag: `${version}-0`, dataDir: '/mnt/etcd' };
    const spec = { clusterConfiguration: { etcd: { local } } };
    const text = stackedRestoreScript({ download: { ...download, ...changes }, bump: 1000 }) + more;
    const restore = { token: 'restored', script: await store.saveScript(name, text, 600, AbortSignal.timeout(30_000)) };
    return group.boot(name, kubeadmData({ spec, endpoint: group.endpoint, start: { kind: 'init', restore } }));
  }
  const leftOn = ({ dir }) =>
    ['run/quorate', 'run/kubeadm/restore-etcd.sh', 'run/kubeadm/restore-etcd.sh.gz', 'mnt/etcd/.restore'].filter(
      (path) => existsSync(join(dir, path)),
    );

  test("starts kubeadm's etcd on the backup's data, as a new cluster, and keeps no secret", async () => {
    const machine = await boot('first');
    await machine.booted;
    const keys = keyValueClient(machine.clientUrl);
    onTestFinished(() => keys.close());
    const etcd = group.etcd(machine.clientUrl);
    expect(await keys.get('kept').string()).toBe('yes');
    expect((await etcd.status()).clusterId).not.toBe(backup.clusterId);
    expect(await etcd.listMembers()).toMatchObject([{ name: 'first', peerUrls: [`https://${machine.address}:2380`] }]);
    expect(leftOn(machine)).toEqual([]);
    expect(machine.read('cloud-init.log')).not.toMatch(new RegExp(`X-Amz|${download.passphrase}`));
  });

  const soon = () => AbortSignal.timeout(30_000);
  const asTrial = async (name) => trialScript(await store.notes.links(`${name}/start`, `${name}/report`, 600), 600);

  test('as a trial, it reports that it has restored the backup, and starts nothing until it reads the word', async () => {
    const machine = await boot('trial', {}, await asTrial('trial'));
    await expect.poll(() => store.notes.read('trial/report', soon()), { timeout: 60_000 }).toBe('restored');
    await store.notes.write('trial/start', 'another text', soon());
    await sleep(2500);
    expect(machine.children.map(({ role }) => role)).toEqual(['cloud-init']);

    await store.notes.write('trial/start', 'start', soon());
    await machine.booted;
    const keys = keyValueClient(machine.clientUrl);
    onTestFinished(() => keys.close());
    expect(await keys.get('kept').string()).toBe('yes');
    expect(leftOn(machine)).toEqual([]);
    expect(machine.read('cloud-init.log')).not.toContain('X-Amz');
  });

  test('as a trial, it reports why it failed', async () => {
    const machine = await boot('failed-trial', { url: `${download.url}0` }, await asTrial('failed-trial'));
    await expect(machine.booted).rejects.toThrow('could not download the backup');
    expect(await store.notes.read('failed-trial/report', soon())).toMatch(/^failed: could not download .*: 40[03]$/);
  });

  test('starts no empty etcd if the download fails', async () => {
    const machine = await boot('failing', { url: `${download.url}0` });
    await expect(machine.booted).rejects.toThrow(/^could not download the backup: .*error: 40[03]$/);
    expect(machine.children.map(({ role }) => role)).toEqual(['cloud-init']);
    expect(readdirSync(join(machine.dir, 'mnt/etcd'))).toEqual([]);
    expect(leftOn(machine)).toEqual([]);
  });
});
