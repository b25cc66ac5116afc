import { execFile } from 'node:child_process';
import { randomBytes } from 'node:crypto';
import { mkdtempSync } from 'node:fs';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { Etcd3 } from 'etcd3';
import { afterAll, beforeAll, describe, expect } from 'vitest';
import { CONFIG_MAPS } from '../../../lib/kube/resources.ts';
import { issueCertificate } from '../../../lib/pki/certificates.ts';
import { sandboxEnv } from '../../../tools/sandbox/sandbox.ts';
import { expectConsistent, useSandbox } from '../../support/sandbox/e2e.ts';
import { startObjectStorage } from '../../support/programs/object-storage.ts';
import { blocksOf } from '../../support/sandbox/runbook.ts';

const { sandbox, test } = useSandbox();

const NAME = 'books';
const QUOTA_MIB = 24;
// Every shell block of each page, in its order.
const PAGES = {
  'restore-backup': ['keep', 'list', 'restore', 'awaitRestore'],
  'lost-quorum': ['choices', 'restoreMember'],
  'expired-certificates': ['expiries', 'replaceServers'],
  nospace: ['count', 'deleteKeys', 'awaitSpace'],
  corrupt: ['findCorrupt', 'compareHashes', 'disarm', 'deleteCorrupt'],
};
const BLOCKS = Object.assign({}, ...Object.entries(PAGES).map(([page, names]) => blocksOf(page, names)));

let storage, cluster;

/** Runs the blocks in one shell, and returns what they printed. */
async function follow(names, variables = {}) {
  const cwd = mkdtempSync(join(sandbox.dir, 'runbook-'));
  const env = { ...sandboxEnv(sandbox.dir), HOME: sandbox.dir, NAMESPACE: NAME, CLUSTER: NAME, ...variables };
  const script = names.map((name) => BLOCKS[name]).join('');
  const args = ['--norc', '-euo', 'pipefail', '-c', script];
  const { stdout } = await promisify(execFile)('bash', args, { cwd, env, timeout: 180_000 }).catch(async (cause) => {
    throw new Error(`${names.join(', ')} failed. ${(await cluster.waits()).join(' ')}`, { cause });
  });
  return stdout;
}

const write = (name) =>
  cluster.workload((api) => api.create(CONFIG_MAPS, { metadata: { namespace: 'default', name } }));
const has = async (name) =>
  Boolean(await cluster.workload((api) => api.get(CONFIG_MAPS, { namespace: 'default', name })));
const status = async () => (await cluster.get('etcd')).status;

/** For what Quorate's own client never does. */
async function onEtcd(use) {
  const ca = await cluster.etcdCa();
  const { cert, key } = await issueCertificate(ca, { commonName: 'test', usages: ['client'], days: 1 });
  const [rootCertificate, certChain, privateKey] = [ca.cert, cert, key].map((pem) => Buffer.from(pem));
  const grpcOptions = { 'grpc.ssl_target_name_override': 'localhost', 'grpc.enable_http_proxy': 0 };
  const etcd = new Etcd3({
    hosts: (await status()).endpoints[0],
    credentials: { rootCertificate, certChain, privateKey },
    grpcOptions,
  });
  return use(etcd, () => ({ deadline: Date.now() + 20_000 })).finally(() => etcd.close());
}

describe('the runbooks, one after the other on one cluster', () => {
  beforeAll(async () => {
    storage = await startObjectStorage();
    const { endpoint, bucket, accessKeyId, secretAccessKey } = storage;
    const etcd = {
      replicas: 3,
      remediation: { unhealthyAfterSeconds: 15 },
      extraArgs: [{ name: 'quota-backend-bytes', value: String(QUOTA_MIB * 1024 ** 2) }],
      backup: { storage: { s3: { endpoint, bucket, credentialsSecretRef: { name: 'storage' } }, encryption: 'None' } },
    };
    cluster = await sandbox.apply(NAME, { etcd });
    const stringData = { accessKeyID: accessKeyId, secretAccessKey };
    const secret = { apiVersion: 'v1', kind: 'Secret', metadata: { name: 'storage' }, stringData };
    await cluster.kubectl(['create', '-f', '-'], JSON.stringify(secret));
    await cluster.settled();
  });
  afterAll(() => storage?.stop());

  test('NOSPACE: deleting live data brings writes back, on the same members', async () => {
    const before = await cluster.names('etcd');
    let keys = 0;
    const fill = async (etcd, options) => {
      while (keys < 8 * QUOTA_MIB) {
        const key = Buffer.from(`/registry/junk/${keys}`);
        await etcd.kv.put({ key, value: randomBytes(256 * 1024) }, options());
        keys++;
      }
    };
    await expect(onEtcd(fill)).rejects.toThrow(/database space exceeded/);
    // The file was larger than its live data, so Quorate frees some space at first, and that is filled too.
    await cluster.until('live data fills the quota', async () => {
      const { reason, message } = (await cluster.condition('etcd')) ?? {};
      if (reason === 'EtcdAlarm' && message.includes('NOSPACE')) return true;
      return onEtcd(fill);
    });
    expect(await follow(['count', 'deleteKeys', 'awaitSpace'], { PREFIX: '/registry/junk/' })).toMatch(
      /\d+ \/registry\/junk\n/,
    );
    await cluster.until('it takes writes', () => write('after-nospace'));
    expect(await cluster.names('etcd')).toEqual(before);
  });

  test('CORRUPT: the member is replaced, and writes come back', async () => {
    const { id, machine } = (await status()).members.find(({ role }) => role === 'Follower');
    const alarm = { action: 'Activate', memberID: BigInt(`0x${id}`).toString(), alarm: 'Corrupt' };
    await onEtcd((etcd, options) => etcd.maintenance.alarm(alarm, options()));
    await cluster.waitsFor('etcd', 'EtcdAlarm', /CORRUPT/);
    await expect(write('under-corrupt')).rejects.toThrow(/corrupt/i);
    expect(await follow(['findCorrupt'])).toMatch(new RegExp(`CORRUPT on ${id}.*^${id} ${machine}$`, 'ms'));
    cluster.signal('etcd', machine, 'SIGKILL');
    await follow(['deleteCorrupt'], { MACHINE: machine });
    await cluster.replaced(machine);
    await write('after-corrupt');
    await expectConsistent(cluster);
  });

  test('lost quorum: the survivor keeps what no backup has', async () => {
    await write('survives');
    const [survivor, ...lost] = (await status()).members.toSorted(
      (a, b) => (b.role === 'Leader') - (a.role === 'Leader'),
    );
    for (const { machine } of lost) cluster.signal('etcd', machine, 'SIGKILL');
    await cluster.until('choices are on offer', async () => (await status()).recovery);
    expect(await follow(['choices'])).toMatch(new RegExp(`^${survivor.id} at revision \\d+ loses: Writes`));
    await follow(['restoreMember', 'awaitRestore'], { MEMBER: survivor.id });
    await cluster.replaced(survivor.machine);
    expect(await has('survives')).toBe(true);
    await expectConsistent(cluster);
  });

  test('restore a backup: what came after it is gone', async () => {
    await write('before-backup');
    const [BACKUP] = (await follow(['keep', 'list'])).match(/books-before-restore-\w+(?= +books +Verified)/);
    await write('after-backup');
    expect(await follow(['restore', 'awaitRestore'], { BACKUP })).toMatch(/(True|False)$/);
    await cluster.settled();
    expect([await has('before-backup'), await has('after-backup')]).toEqual([true, false]);
  });

  test('expired certificates: the API servers are replaced, and the data stays', async () => {
    await write('outlives-servers');
    const servers = await cluster.names('controlPlane');
    expect(await follow(['expiries', 'replaceServers'])).toMatch(
      /^EtcdCluster: .+ until \d{4}-.*\nControlPlane: .+ until \d{4}-/,
    );
    await cluster.replaced(...servers);
    expect(await has('outlives-servers')).toBe(true);
  });
});
