import { createHash, randomBytes } from 'node:crypto';
import { once } from 'node:events';
import { connect, createServer } from 'node:net';
import { pipeline } from 'node:stream';
import { buffer } from 'node:stream/consumers';
import { createServer as createTlsServer } from 'node:tls';
import { afterAll, beforeAll, describe, expect, onTestFinished, test, vi } from 'vitest';
import { EtcdClient } from '../../lib/etcd/client.ts';
import { issueBootCertificate } from '../../lib/pki/boot-certificate.ts';
import { createCa, validityOf } from '../../lib/pki/certificates.ts';
import { servedUntil } from '../../lib/pki/served.ts';
import { ensurePrograms } from '../../tools/sandbox/programs/programs.ts';
import { newestOfEachMinor, serverPair, startEtcdMember } from '../support/programs/etcd-member.ts';
import { etcdCa, etcdClient } from '../support/objects/machine-inputs.ts';

const MIB = 2 ** 20;
const never = new AbortController().signal;
const programs = await ensurePrograms();

async function issuedDaysAgo(days, request?, authority?) {
  vi.useFakeTimers({ toFake: ['Date'], now: Date.now() - days * 86_400_000 });
  return serverPair(request, authority).finally(() => vi.useRealTimers());
}

// The same name as the real one, so that only the signature tells them apart.
const otherCa = await createCa('etcd-ca');
const expired = await issuedDaysAgo(2);
const REFUSED = [
  ['of another CA', await serverPair({}, otherCa), 'UNABLE_TO_GET_ISSUER_CERT_LOCALLY'],
  ['for another name', await serverPair({ hosts: ['other.example'] }), 'ERR_TLS_CERT_ALTNAME_INVALID'],
  ['for a client', await serverPair({ usages: ['client'] }), 'INVALID_PURPOSE'],
  ['that is not valid yet', await issuedDaysAgo(-2), 'CERT_NOT_YET_VALID'],
  ['expired, of another CA', await issuedDaysAgo(2, {}, otherCa), "not signed by etcd's CA"],
  ['expired, for another name', await issuedDaysAgo(2, { hosts: ['other.example'] }), 'is not for localhost'],
  ['expired, for a client', await issuedDaysAgo(2, { usages: ['client'] }), 'is not for a server'],
];

async function listen(server) {
  await once(server.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => void server.close());
  return server.address().port;
}

describe.for(newestOfEachMinor(programs))('etcd %s', (version) => {
  let member;
  beforeAll(async () => {
    member = await startEtcdMember(programs.etcd[version], [`--quota-backend-bytes=${8 * MIB}`]);
  });
  afterAll(() => member?.stop());

  async function serving(pair) {
    member.serve(pair);
    onTestFinished(async () => member.serve(await serverPair()));
    return member.connect();
  }

  test('is brought back from NOSPACE by compacting, defragmenting and disarming', async () => {
    const { etcd, keys } = member;
    const fill = async () => {
      for (let count = 0; count < 1000; count++) await keys.put('large').value(randomBytes(MIB / 2));
    };
    await expect(fill()).rejects.toThrow('database space exceeded');
    await expect.poll(async () => (await etcd.status()).alarms, { timeout: 30_000 }).not.toEqual([]);
    const full = await etcd.status();
    expect(full.alarms).toEqual([{ type: 'NOSPACE', member: full.id }]);
    expect(full.revision).toBeGreaterThanOrEqual(Number((await keys.get('large').exec()).kvs[0].mod_revision));

    await etcd.compact(full.revision);
    await etcd.compact(full.revision);
    await expect(etcd.compact(full.revision + 1000)).rejects.toThrow('future revision');
    expect((await etcd.status()).sizeBytes).toBeGreaterThan(7 * MIB);
    await etcd.defragment();
    const { sizeBytes, usedBytes } = await etcd.status();
    expect(sizeBytes).toBeLessThan(2 * MIB);
    expect([usedBytes > MIB / 2, usedBytes <= sizeBytes]).toEqual([true, true]);

    await etcd.disarm(full.alarms[0]);
    await etcd.disarm(full.alarms[0]);
    expect((await etcd.status()).alarms).toEqual([]);
    await keys.put('small').value('fits');
  });

  test('reports and disarms an alarm of no member', async () => {
    await member.keys.maintenance.alarm({ action: 'Activate', memberID: 0, alarm: 'Nospace' });
    expect((await member.etcd.status()).alarms).toStrictEqual([{ type: 'NOSPACE' }]);
    await member.etcd.disarm({ type: 'NOSPACE' });
    expect((await member.etcd.status()).alarms).toEqual([]);
  });

  test('stops a snapshot when it is told to', async () => {
    await member.keys.put('large').value(randomBytes(MIB));
    const stop = new AbortController();
    const read = async () => {
      for await (const _ of member.etcd.snapshot(stop.signal)) stop.abort();
    };
    await expect(read()).rejects.toThrow('stopped reading from etcd');
    await expect(read()).rejects.toThrow('stopped reading from etcd');
  });

  test('says when its certificate expires, and gives a snapshot after that', async () => {
    const current = await serverPair({ days: 10 / 1440 });
    expect((await (await serving(current)).status()).expiresAt).toBe(validityOf(current.cert).notAfter);

    const etcd = await serving(expired);
    const { notAfter } = validityOf(expired.cert);
    expect(notAfter).toBeLessThan(Date.now());
    expect((await etcd.status()).expiresAt).toBe(notAfter);
    const snapshot = await buffer(etcd.snapshot(never));
    expect(createHash('sha256').update(snapshot.subarray(0, -32)).digest()).toEqual(snapshot.subarray(-32));
  });

  test('shows a client that is connected already when it has replaced its boot certificate', async () => {
    const boot = await issueBootCertificate(etcdCa, { machine: 'first', serves: true, bootTimeoutSeconds: 600 });
    const etcd = await serving(boot);
    expect((await etcd.status()).certificate.bootOf).toBe('first');
    const own = await serverPair();
    member.serve(own);
    expect((await etcd.status()).certificate.pem).toBe(own.cert);
  });

  /** A client whose connections go through a relay. `sockets` has the relay's end of each. */
  async function relayed() {
    const sockets = [];
    const relay = (socket) => sockets.push(pipeline(socket, connect(2379, member.host), socket, () => {}));
    const url = `https://127.0.0.1:${await listen(createServer(relay))}`;
    const etcd = new EtcdClient(url, async () => ({ caCert: etcdCa.cert, client: etcdClient }));
    onTestFinished(() => etcd.close());
    return { etcd, sockets };
  }

  test('is probed over one connection', async () => {
    const { etcd, sockets } = await relayed();
    const [{ id }] = await Promise.all([etcd.status(), etcd.proveQuorum()]);
    expect(await etcd.metrics()).toContain(`etcd_server_id{server_id="${id}"} 1`);
    await expect(etcd.moveLeader('1')).rejects.toThrow('leadership has changed');
    expect(await etcd.listMembers()).toHaveLength(1);
    expect(sockets).toHaveLength(1);
  });

  test('is read again if a firewall has dropped the connection, but is never sent a change twice', async () => {
    const { etcd, sockets } = await relayed();
    const resetAtNextPacket = (socket) =>
      socket
        .unpipe()
        .once('data', () => socket.resetAndDestroy())
        .resume();
    await etcd.status();
    resetAtNextPacket(sockets[0]);
    await etcd.status();
    resetAtNextPacket(sockets[1]);
    await expect(etcd.remove('1')).rejects.toThrow(/ECONNRESET|closed/);
    expect(sockets).toHaveLength(2);
  });

  test.for(REFUSED)('is refused with a certificate %s', async ([, pair, why]) => {
    const etcd = await serving(pair);
    await expect(etcd.status()).rejects.toThrow(why);
  });
});

describe('a server', () => {
  const expiryAt = (port) => servedUntil(connect(port, '127.0.0.1'));

  async function bytesSentTo(pair) {
    const server = createTlsServer({ ...pair, ALPNProtocols: ['h2'] });
    let bytes = 0;
    server.on('secureConnection', (socket) =>
      socket.on('error', () => {}).on('data', (chunk) => ((bytes += chunk.length), socket.destroy())),
    );
    const closed = once(server, 'connection').then(([socket]) => new Promise((done) => socket.on('close', done)));
    const url = `https://127.0.0.1:${await listen(server)}`;
    const etcd = new EtcdClient(url, async () => ({ caCert: etcdCa.cert, client: etcdClient }));
    await Promise.allSettled([etcd.status(), closed]);
    return bytes;
  }

  test('is sent nothing unless its certificate is accepted', async () => {
    expect(await bytesSentTo(expired)).toBeGreaterThan(0);
    for (const [name, pair] of REFUSED) expect([name, await bytesSentTo(pair)]).toEqual([name, 0]);
  });

  test('shows the end of its certificate, even one that has passed', async () => {
    const port = await listen(createTlsServer({ ...expired, requestCert: true }));
    expect(await expiryAt(port)).toBe(validityOf(expired.cert).notAfter);
  });

  test('shows none if it hangs up or stays silent', async () => {
    expect(await expiryAt(await listen(createServer((socket) => socket.destroy())))).toBeUndefined();
    expect(await expiryAt(await listen(createServer((socket) => socket.resume())))).toBeUndefined();
  });
});

test.for([
  [10, 1],
  [1440, 5],
])('a certificate for %i minutes is backdated by %i', async ([minutes, backdated]) => {
  const { notBefore, notAfter } = validityOf((await serverPair({ days: minutes / 1440 })).cert);
  expect(notAfter - notBefore).toBe((minutes + backdated) * 60_000);
});
