import { execFile, execFileSync, spawnSync } from 'node:child_process';
import { createHash } from 'node:crypto';
import { once } from 'node:events';
import { existsSync, mkdirSync, readdirSync, rmSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { afterAll, beforeAll, beforeEach, describe, expect, test, vi } from 'vitest';
import { parse } from 'yaml';
import { ensurePrograms } from '../../tools/sandbox/programs/programs.ts';
import { hasCloudInit, hasProgram, readAsCloudInit } from '../support/programs/cloud-config-reader.ts';
import { EXTERNAL, HOST } from '../support/objects/kubeadm-specs.ts';
import { etcdData, JOIN, kubeadmData } from '../support/objects/machine-inputs.ts';
import { createMachineGroup, SOON } from '../support/programs/machine-group.ts';

let programs, group;
beforeAll(async () => {
  programs = await ensurePrograms();
  group = await createMachineGroup(programs);
});
afterAll(() => group?.close());

function judge(name, content, command, ...args) {
  const path = join(group.directory, name);
  writeFileSync(path, content);
  const { status, stdout, stderr } = spawnSync(command, [...args, path], { encoding: 'utf8', timeout: 60_000 });
  return { status, output: stdout + stderr };
}
const serves = (machine) => vi.waitFor(() => group.etcd(machine.clientUrl).proveQuorum(), SOON);
const has = (machine, path) => existsSync(join(machine.dir, path));

test('cloud-init schema accepts both kinds of data', ({ skip }) => {
  skip(!hasCloudInit, 'cloud-init is not installed');
  const spec = { ...HOST, clusterConfiguration: EXTERNAL };
  const [etcd, kubeadm] = readAsCloudInit([
    etcdData({ bootstrap: { ...HOST, preEtcdCommands: ['true'], postEtcdCommands: ['true'] } }),
    kubeadmData({ spec, endpoint: 'api.example:6443', start: JOIN }),
  ]);
  const check = (text) => judge('user-data', text, 'cloud-init', 'schema', '--config-file');
  expect(check(etcd.text)).toMatchObject({ status: 0, output: expect.stringMatching(/^Valid/m) });
  expect(check(kubeadm.text)).toMatchObject({ status: 0, output: expect.stringMatching(/^Valid/m) });
  expect(check(etcd.text.replace('lock_passwd', 'lock_password')).status).toBe(1);
});

describe('an etcd machine', () => {
  let machine;
  beforeAll(async () => {
    const bootstrap = {
      files: [{ path: '/etc/motd', content: 'I am {{ ds.meta_data.local_hostname }}\n' }],
      bootCommands: ['echo boot >> /var/log/order'],
      preEtcdCommands: ['swapoff -a', 'cat /etc/motd >> "/var/log/order"'],
      postEtcdCommands: ['systemctl is-active etcd && echo post >> /var/log/order'],
    };
    const spec = { bootstrap, dataDir: "/srv/it's $here" };
    machine = group.boot('etcd-1', etcdData(spec));
    await machine.booted;
    await serves(machine);
  });

  test("runs the user's commands in order, on its own files", () => {
    expect(machine.read('var/log/order')).toBe('boot\nI am etcd-1\npost\n');
    expect(machine.read('cloud-init.log')).toContain('Skipped in the sandbox: swapoff');
    expect(has(machine, "srv/it's $here/member/wal")).toBe(true);
  });

  test('has units that systemd accepts', ({ skip }) => {
    skip(!hasProgram('systemd-analyze'), 'systemd-analyze is not installed');
    const units = ['etcd-certificate.service', 'etcd-certificate.timer'].map((name) => {
      writeFileSync(join(group.directory, name), machine.read(`etc/systemd/system/${name}`));
      return join(group.directory, name);
    });
    const unit = machine.read('etc/systemd/system/etcd.service');
    const check = (text) => judge('etcd.service', text, 'systemd-analyze', 'verify', '--man=no', ...units);
    const { status, output } = check(unit);
    expect([status, output.split('\n').filter((line) => /etcd[\w-]*\.(service|timer)/.test(line))]).toEqual([0, []]);
    expect(check(unit.replace('RestartSec', 'RestartSecs')).output).toContain('RestartSecs');
  });

  test('restarts on its data, and never founds a second cluster once that is lost', async () => {
    const { env } = machine.children.find(({ role }) => role === 'cloud-init');
    const systemctl = (verb) =>
      promisify(execFile)(join(machine.dir, 'usr/local/sbin/systemctl'), [verb, 'etcd'], { env });
    const { id } = await group.etcd(machine.clientUrl).status();
    await systemctl('restart');
    await serves(machine);
    expect(machine.commandLine('etcd')).toContain('--initial-cluster-state=existing');
    expect((await group.etcd(machine.clientUrl).status()).id).toBe(id);

    await systemctl('stop');
    rmSync(join(machine.dir, "srv/it's $here/member"), { recursive: true });
    await systemctl('start');
    await vi.waitFor(() => expect(machine.read('etcd.log')).toContain('it will not start a second cluster'), SOON);
  });
});

const cloudInitLog = (...lines) => ({ files: [{ path: '/var/log/cloud-init.log', content: `${lines.join('\n')}\n` }] });
const STARTED = "log_util.py[DEBUG]: Cloud-init v. 25.1.4 running 'init' at Tue, 29 Dec 2026 19:00:00 +0000.";
const NTP_FAILED = "log_util.py[WARNING]: Running module ntp (<module 'cloudinit.config.cc_ntp'>) failed";
const noDevice = (name) => `log_util.py[WARNING]: Failed during filesystem operation\nDevice ${name} did not exist`;

test.for([
  ['a command', { preEtcdCommands: ['echo no disk >&2; false'] }, 'cloud-init exited with 1: no disk'],
  ['a boot command', { bootCommands: ['false && true', 'true'] }, 'cloud-init failed in bootcmd'],
  ['a module', cloudInitLog(STARTED, NTP_FAILED), 'cloud-init failed in ntp'],
  ['a disk', cloudInitLog(noDevice('/dev/sdb')), 'cloud-init failed in disk_setup (Device /dev/sdb did not exist)'],
  [
    'instance data',
    { ntp: { servers: ['{{ ds.meta_data["ntp"] }}'] }, postEtcdCommands: ['echo {{ region }} {{ local_hostname }}'] },
    "this machine's instance data has no region, ds.meta_data['ntp']",
  ],
])('a failure in %s fails the boot, and leaves no key', async ([name, bootstrap, message]) => {
  const machine = group.boot(name.replaceAll(' ', '-'), etcdData({ bootstrap }));
  await expect(machine.booted).rejects.toThrow(message);
  expect([has(machine, 'run/quorate'), has(machine, 'etcd.log')]).toEqual([false, false]);
});

test("a failure in the image's own boot or modules, or for want of an ephemeral disk, does not fail the boot", async () => {
  const bootstrap = cloudInitLog(NTP_FAILED, STARTED, NTP_FAILED.replaceAll('ntp', 'locale'), noDevice('ephemeral0'));
  const machine = group.boot('old-failure', etcdData({ bootstrap }));
  await machine.booted;
  await serves(machine);
});

test("a machine boots where each command gets a shell of its own, as on Cluster API's Docker provider", async () => {
  const bootstrap = { preEtcdCommands: ['word=shared', 'cat > /var/log/word <<EOF', '$word', 'EOF'] };
  const config = parse(etcdData({ bootstrap }));
  const separate = { ...config, runcmd: config.runcmd.map((command) => `(${command}\n)`) };
  const machine = group.boot('docker', `#cloud-config\n${JSON.stringify(separate)}`);
  await machine.booted;
  await serves(machine);
  expect(machine.read('var/log/word')).toBe('shared\n');
});

test('a provider that runs the commands a second time repeats none of them', async () => {
  const config = parse(etcdData({ bootstrap: { preEtcdCommands: ['echo ran >> /var/log/runs'] } }));
  const twice = [...config.runcmd, ...config.runcmd].map((command) => `(${command}\n)`);
  const machine = group.boot('twice', `#cloud-config\n${JSON.stringify({ ...config, runcmd: twice })}`);
  await machine.booted;
  await serves(machine);
  expect(machine.read('var/log/runs')).toBe('ran\n');
});

describe('installing from a URL', () => {
  const asked = [];
  let server, sha256;
  beforeAll(async () => {
    // Wrappers keep the archive small. The programs behind them are real.
    const release = join(group.directory, 'etcd-v3.4.15-linux');
    mkdirSync(release);
    for (const name of ['etcd', 'etcdctl']) {
      writeFileSync(join(release, name), `#!/bin/sh\nexec '${programs.etcd['3.4.15']}/${name}' "$@"\n`, {
        mode: 0o755,
      });
    }
    const archive = execFileSync('tar', ['-czf', '-', '-C', group.directory, 'etcd-v3.4.15-linux']);
    sha256 = createHash('sha256').update(archive).digest('hex');
    server = createServer((request, response) => {
      asked.push(request.url);
      response.writeHead(request.url.startsWith('/v') ? 200 : 404).end(archive);
    });
    await once(server.listen(0, '127.0.0.1'), 'listening');
  });
  afterAll(() => void server?.close());
  beforeEach(({ skip }) => skip(!hasProgram('curl'), 'curl is not installed'));

  const boot = (name, { path = 'v{version}/{arch}.tar.gz', version = '3.4.15', sum = sha256 } = {}) => {
    const install = { url: `http://user:secret@127.0.0.1:${server.address().port}/${path}`, sha256: sum };
    return group.boot(name, etcdData({ version, bootstrap: { install } }), { programs: { ...programs, etcd: {} } });
  };

  test('runs the archive that has the checksum', async () => {
    const machine = boot('good');
    await machine.booted;
    await serves(machine);
    expect(asked).toEqual([expect.stringMatching(/^\/v3\.4\.15\/a(md|rm)64\.tar\.gz$/)]);
    expect(has(machine, 'opt/etcd/3.4.15/etcd')).toBe(true);
  });

  test.for([
    ['another checksum', { sum: '0'.repeat(64) }, /^the archive of etcd 3\.4\.15 has SHA-256 \w{64}, not 0{64}$/],
    ['another version', { version: '3.4.99' }, /^the archive does not hold etcd 3\.4\.99/],
    ['no archive', { path: 'missing' }, /^could not download etcd 3\.4\.15/],
  ])('refuses %s', async ([name, options, message]) => {
    const machine = boot(name.replace(' ', '-'), options);
    await expect(machine.booted).rejects.toThrow(message);
    expect(readdirSync(join(machine.dir, 'opt/etcd'))).toEqual([]);
    expect(has(machine, 'run/quorate')).toBe(false);
    expect(machine.read('cloud-init.log')).not.toContain('secret');
  });
});
