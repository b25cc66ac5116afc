import { execFile } from 'node:child_process';
import { X509Certificate } from 'node:crypto';
import { existsSync, readdirSync, readFileSync, realpathSync, statSync } from 'node:fs';
import { connect } from 'node:net';
import { join, relative } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { promisify } from 'node:util';
import { afterAll, beforeAll, describe, expect, onTestFinished, test, vi } from 'vitest';
import { renderEtcdCloudConfig } from '../../../lib/bootstrap/etcd.ts';
import { peerUrl } from '../../../lib/etcd/endpoints.ts';
import { certificateMessage, parseRequest } from '../../../lib/etcd/messages.ts';
import { issueCertificate } from '../../../lib/pki/certificates.ts';
import { memberPki } from '../../../lib/etcd/member-pki.ts';
import { servedUntil } from '../../../lib/pki/served.ts';
import { ensurePrograms } from '../../../tools/sandbox/programs/programs.ts';
import { etcdBoot, etcdCa, etcdData, NEW_CLUSTER } from '../../support/objects/machine-inputs.ts';
import { keyValueClient, newestOfEachMinor } from '../../support/programs/etcd-member.ts';
import { createMachineGroup, SOON } from '../../support/programs/machine-group.ts';
import { requestOf, signForMember } from '../../support/programs/member-certificates.ts';

// An etcd machine's side of getting and renewing its certificate, on real etcd. The tests do Quorate's part.

const programs = await ensurePrograms();
let group;
beforeAll(async () => void (group = await createMachineGroup(programs)));
afterAll(() => group?.close());

const SHORT_LIVED = { certificates: { lifetimeSeconds: 24 } };
// No etcd listens at the group's own address.
const nobody = () => `https://${group.endpoint.split(':')[0]}:2379`;
const joining = (first) => ({ kind: 'join', endpoints: [nobody(), first.clientUrl] });
const served = (machine, port = 2379) => servedUntil(connect(port, machine.address));
const expiryOf = (cert) => new X509Certificate(cert).validToDate.getTime();
const has = (machine, path) => existsSync(join(machine.dir, path));

function shell({ dir, children }, script) {
  const { env } = children.find(({ role }) => role === 'cloud-init');
  return promisify(execFile)('bash', ['--norc', '-c', script], { cwd: dir, env, timeout: 60_000 });
}

function filesWith(machine, key) {
  const paths = readdirSync(machine.dir, { recursive: true, withFileTypes: true })
    .filter((entry) => entry.isFile() && !entry.parentPath.includes('/var/lib/etcd'))
    .map((entry) => join(entry.parentPath, entry.name));
  const holders = paths.filter((path) => readFileSync(path).includes(key.split('\n')[1]));
  return [...new Set(holders.map((path) => relative(realpathSync(machine.dir), realpathSync(path))))];
}

async function renew(voter, request, machine, seconds) {
  const cert = await signForMember(parseRequest(request).publicKey, machine.address, { seconds });
  await voter.leaveMessage(certificateMessage(request.name, cert));
  return expiryOf(cert);
}

async function withBootCertificate(name, seconds, start = NEW_CLUSTER) {
  const request = { commonName: 'quorate', usages: ['server', 'client'], hosts: ['localhost'], days: seconds / 86_400 };
  const boot = await issueCertificate(etcdCa, request);
  return { name, spec: { version: '3.4.16' }, caCert: etcdCa.cert, boot, start };
}

describe.for(newestOfEachMinor(programs))('with etcd %s', (version) => {
  let first, etcd, request;

  test('the first member serves with its boot certificate until it has its own, and then keeps no boot key', async () => {
    first = group.boot(`first-${version}`, etcdData({ version, ...SHORT_LIVED }, NEW_CLUSTER, 'first'));
    etcd = group.etcd(first.clientUrl);
    await first.booted;
    const left = await requestOf(etcd, 'first');
    expect(memberPki.verifyRequest(left, etcdBoot.boot.cert, [etcdCa])).toBeDefined();
    expect(await served(first)).toBe(expiryOf(etcdBoot.boot.cert));
    expect(filesWith(first, etcdBoot.boot.key)).toEqual(['etc/etcd/pki/boot/key']);

    request = await group.certify(first, etcd, { seconds: 600 });
    expect(await served(first)).toBe(expiryOf(first.read('etc/etcd/pki/own/crt')));
    expect(filesWith(first, etcdBoot.boot.key)).toEqual([]);
    expect(statSync(join(first.dir, 'etc/etcd/pki/client.key')).mode & 0o777).toBe(0o600);
  });

  test('it finishes the removal of the boot certificate after a power cut', async () => {
    await shell(first, 'systemctl stop etcd-certificate.timer etcd-certificate; mkdir etc/etcd/pki/boot');
    await shell(first, 'systemctl start etcd-certificate.timer');
    await expect.poll(() => has(first, 'etc/etcd/pki/boot'), SOON).toBe(false);
    expect(await served(first)).toBe(expiryOf(first.read('etc/etcd/pki/own/crt')));
  });

  test('a joiner starts etcd only once it has its own certificate', async () => {
    const joiner = group.boot(`joiner-${version}`, etcdData({ version }, joining(first), 'joiner'));
    await joiner.booted;
    await vi.waitFor(() => etcd.addLearner(peerUrl(joiner.address)), SOON);
    await requestOf(etcd, 'joiner');
    await sleep(1000);
    expect(has(joiner, 'var/lib/etcd/member')).toBe(false);
    await group.certify(joiner, etcd);
    const { id } = (await etcd.listMembers()).find(({ learner }) => learner);
    await vi.waitFor(() => etcd.promote(id), SOON);
  });

  test.for(['NOSPACE', 'CORRUPT'])(
    'under %s a request is answered, and the timer installs a renewal on both ports with no restart',
    async (type) => {
      const keys = keyValueClient(first.clientUrl);
      onTestFinished(() => keys.close());
      const alarm = type === 'NOSPACE' ? 'Nospace' : 'Corrupt';
      await keys.maintenance.alarm({ action: 'Activate', memberID: '1', alarm });
      await expect(keys.put('key').value('refused').exec()).rejects.toThrow(/space exceeded|corrupt/);

      const name = type.toLowerCase();
      await group.certify(group.boot(`${name}-${version}`, etcdData({ version }, joining(first), name)), etcd);
      const expiry = await renew(etcd, request, first, type === 'NOSPACE' ? 700 : 800);
      await expect.poll(() => Promise.all([served(first), served(first, 2380)]), SOON).toEqual([expiry, expiry]);
      expect(first.children.filter(({ role }) => role === 'etcd')).toHaveLength(1);
    },
  );

  test('a member whose certificate has expired takes the renewal from its own database', async () => {
    const late = group.boot(`late-${version}`, etcdData({ version }, NEW_CLUSTER, 'late'));
    const own = group.etcd(late.clientUrl);
    const its = await group.certify(late, own, { seconds: 10 });
    await sleep((await served(late)) + 1500 - Date.now());
    const look = () => shell(late, 'bash etc/etcd/member-certificate.sh');
    await expect(look()).rejects.toThrow('could not look for a renewed certificate');
    const expiry = await renew(own, its, late, 600);
    await vi.waitFor(look, SOON);
    expect(await served(late)).toBe(expiry);
  });
});

describe('a boot certificate that has expired', () => {
  const MESSAGE = /boot certificate expired on .* the machine has to be replaced/;

  test('fails the boot', async () => {
    const input = await withBootCertificate('expired', 1);
    await sleep(2000);
    const machine = group.boot('expired', renderEtcdCloudConfig(input));
    await expect(machine.booted).rejects.toThrow(MESSAGE);
    expect(filesWith(machine, input.boot.key)).toEqual([]);
  });

  test('ends the wait for a certificate', async () => {
    const start = { kind: 'join', endpoints: [nobody()] };
    const machine = group.boot('waiting', renderEtcdCloudConfig(await withBootCertificate('waiting', 8, start)));
    await machine.booted;
    await expect.poll(() => machine.read('etcd-certificate.log'), SOON).toMatch(MESSAGE);
    expect(machine.read('etcd.log')).toContain('see journalctl -u etcd-certificate');
  });
});
