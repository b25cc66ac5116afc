import { execFileSync } from 'node:child_process';
import { tmpdir } from 'node:os';
import { gzipSync } from 'node:zlib';
import * as fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { parse } from 'yaml';
import { renderEtcdCloudConfig } from '../../../lib/bootstrap/etcd.ts';
import { createCa } from '../../../lib/pki/certificates.ts';
import { parseCloudConfig } from '../../../tools/sandbox/machine/cloud-init/cloud-config.ts';
import { renderTemplate } from '../../../tools/sandbox/machine/cloud-init/template.ts';
import { userDataFor } from '../../../tools/sandbox/provider/behaviors.ts';
import { JINJA, SHELL_AND_YAML, textOf } from '../../support/objects/awkward-text.ts';
import { hasCloudInit, readAsCloudInit } from '../../support/programs/cloud-config-reader.ts';
import { bootCredentials, etcdBoot, etcdData, NEW_CLUSTER, kubeadmData } from '../../support/objects/machine-inputs.ts';
import { RESTORE } from '../../support/objects/restore-inputs.ts';

const SEED = 20_263;
const NO_CLOUD_INIT = 'cloud-init is not installed';
const INSTANCE = { name: 'host-1', address: '192.0.2.7', providerID: 'local://host-1' };
const hostile = async (pieces, numRuns) => [...pieces, ...(await fc.sample(textOf(pieces), { seed: SEED, numRuns }))];
const readAsSandbox = (data) => parseCloudConfig(renderTemplate(data, INSTANCE));
const fileOf = (data, path) =>
  readAsSandbox(data)
    .files.find((file) => file.path === path)
    .content.toString();

const everywhere = (text) => ({
  files: [
    { path: `/etc/${text}`, content: text },
    { path: '/etc/lines', content: `first\n${text}\n` },
  ],
  users: [{ name: 'ops', gecos: text }],
  bootCommands: [text],
  diskSetup: { partitions: [{ device: text, layout: false }] },
});

function expectText(config, text) {
  const [file, lines] = config.write_files.filter(({ path }) => [`/etc/${text}`, '/etc/lines'].includes(path));
  expect([file.content, lines.content]).toEqual([text, `first\n${text}\n`]);
  expect([config.users[0].gecos, ...Object.keys(config.disk_setup)]).toEqual([text, text]);
  for (const commands of [config.bootcmd, config.runcmd]) expect(`\n${commands.join('\n')}\n`).toContain(`\n${text}\n`);
}

describe("a user's text stays text", () => {
  test("in an etcd machine's data, as cloud-init reads it", async ({ skip }) => {
    skip(!hasCloudInit, NO_CLOUD_INIT);
    const texts = await hostile([...SHELL_AND_YAML, ...JINJA], 100);
    // The look-up makes cloud-init run Jinja.
    const postEtcdCommands = ['echo {{ local_hostname }}'];
    const read = readAsCloudInit(
      texts.map((text) => etcdData({ bootstrap: { ...everywhere(text), preEtcdCommands: [text], postEtcdCommands } })),
    );
    texts.forEach((text, index) => expectText(read[index].config, text));
  });

  test("in an etcd machine's data without look-ups, after a provider has written the YAML again", async ({ skip }) => {
    skip(!hasCloudInit, NO_CLOUD_INIT);
    const texts = await hostile([...JINJA, '${#word}', '"', '\n'], 30);
    const render = (text) => etcdData({ bootstrap: { ...everywhere(text), preEtcdCommands: [text] } });
    const read = readAsCloudInit(texts.map((text) => userDataFor(['RewriteYAML'], render(text))));
    texts.forEach((text, index) => expectText(read[index].config, text));
  });

  test("in a control-plane machine's data, where all Jinja is the user's to write", async ({ skip }) => {
    skip(!hasCloudInit, NO_CLOUD_INIT);
    const texts = await hostile(SHELL_AND_YAML, 100);
    const render = (text) =>
      kubeadmData({ spec: { ...everywhere(text), preKubeadmCommands: [text] }, endpoint: 'api:6443' });
    const read = readAsCloudInit(texts.map(render));
    texts.forEach((text, index) => expectText(read[index].config, text));
  });

  test('in the settings that bash reads, while the scripts and the unit never change', async () => {
    const constant = (data) => readAsSandbox(data).files.filter(({ path }) => !path.endsWith('settings.sh'));
    const usual = constant(etcdData());
    const property = fc.property(textOf([...SHELL_AND_YAML, ...JINJA]), (text) => {
      const spec = { dataDir: `/${text}`, extraArgs: [{ name: 'flag', value: text }] };
      const data = etcdData(spec, { ...NEW_CLUSTER, token: text }, text);
      const print = 'printf "%s\\0" "$NAME" "$TOKEN" "$DATA_DIR" "${EXTRA_ARGS[-1]}"';
      // With no PATH, text that did get run could start no program.
      const script = `PATH=/nowhere\n${fileOf(data, '/etc/etcd/settings.sh')}${print}`;
      const printed = execFileSync('bash', ['--norc', '-c', script], { cwd: tmpdir() });
      expect(printed.toString().split('\0')).toEqual([text, text, `/${text}`, `--flag=${text}`, '']);
      expect(constant(data).map((file) => file.content.toString())).toEqual(
        usual.map((file) => file.content.toString()),
      );
    });
    await fc.assert(property, { seed: SEED, numRuns: 100 });
  });
});

describe('instance data', () => {
  const CASES = [
    ['{{ ds.meta_data.local_hostname }}', 'host-1'],
    ['"{{ds.meta_data["local-ipv4"]}}"', '"192.0.2.7"'],
    ["{{{ ds.meta_data['local-ipv4'] }}}", '{192.0.2.7}'],
    ['{{ local_hostname }} {{v1.local_hostname}}', 'host-1 host-1'],
    ['{{ job }} {{ local_hostnames }}', '{{ job }} {{ local_hostnames }}'],
    ['{{ ds.meta_data.local_hostname }} {{ .Go }}', 'host-1 {{ .Go }}'],
    ['{{ ds.meta_data.local_hostname.upper() }}', '{{ ds.meta_data.local_hostname.upper() }}'],
  ];
  const render = (text) => etcdData({ bootstrap: { ...everywhere(text), files: [{ path: '/etc/f', content: text }] } });

  test('is filled in by cloud-init in files, commands and the other settings', ({ skip }) => {
    skip(!hasCloudInit, NO_CLOUD_INIT);
    const filledIn = readAsCloudInit(CASES.map(([text]) => render(text))).map(({ config }) => [
      config.write_files.at(-1).content,
      config.bootcmd[0].split('\n')[1],
      config.users[0].gecos,
      ...Object.keys(config.disk_setup),
    ]);
    expect(filledIn).toEqual(CASES.map(([, filled]) => [filled, filled, filled, filled]));
  });

  test.each(CASES)('leaves valid YAML for a provider that parses before cloud-init: %s', (text) => {
    const alike = (content) => content.replaceAll('"', "'").replaceAll(' ', '');
    expect(alike(parse(render(text)).write_files.at(-1).content)).toBe(alike(text));
  });

  test.each(CASES)('is filled in alike by the sandbox: %s', (text, filled) => {
    expect(fileOf(render(text), '/etc/f')).toBe(filled);
  });

  test('is not filled in in flags', () => {
    const value = '{{ ds.meta_data.local_hostname }}';
    expect(fileOf(etcdData({ extraArgs: [{ name: 'flag', value }] }), '/etc/etcd/settings.sh')).toContain(value);
  });
});

describe("an etcd machine's data", () => {
  test("has one key, the boot certificate's, in memory and for root alone", () => {
    const holders = readAsSandbox(etcdData()).files.filter((file) => file.content.includes('PRIVATE KEY'));
    expect(holders).toMatchObject([{ path: '/run/quorate/boot.key', mode: 0o600 }]);
    expect(holders[0].content.toString()).toBe(etcdBoot.boot.key);
  });

  describe("within EC2's 16 KiB of user data", async () => {
    const [ecdsa, rsa2048, rsa4096] = await Promise.all(
      ['ECDSA-P256', 'RSA-2048', 'RSA-4096'].map((algorithm) => createCa('etcd-ca', 3650, algorithm)),
    );
    const token = `${crypto.randomUUID()}-production-etcd-12`;
    const join = { kind: 'join', endpoints: Array(7).fill('https://[2001:db8:1234:5678:9abc:def0:1234:5678]:2379') };
    // A presigned URL has about 500 characters, and 2,000 with a session token.
    const restore = (length, storageCa?) => ({
      ...RESTORE,
      token,
      oldEndpoints: [101, 102, 103].map((zone) => `https://10.100.${zone}.100:2379`),
      script: { ...RESTORE.script, url: 'u'.repeat(length), caCert: storageCa?.cert },
    });

    test.for([
      ['a first member', ecdsa, { kind: 'found', token }, 7400],
      ['a joiner', ecdsa, join, 6700],
      ['a first member with an RSA-4096 CA', rsa4096, { kind: 'found', token }, 5500],
      ['a joiner with an RSA-4096 CA', rsa4096, join, 4800],
      ['a restore with a session token and a storage CA', ecdsa, restore(2000, rsa4096), 4300],
      ['a restore with an RSA-2048 CA and a session token', rsa2048, restore(2000), 5400],
      ['a restore with an RSA-2048 CA and a storage CA', rsa2048, restore(500, rsa4096), 5000],
      ['a restore with an RSA-4096 CA', rsa4096, restore(500), 5800],
      ['a restore with an RSA-2048 CA, a session token and a storage CA', rsa2048, restore(2000, rsa4096), 3500],
      ['a restore with an RSA-4096 CA and a storage CA', rsa4096, restore(500, rsa4096), 4000],
      ['a restore with an RSA-4096 CA and a session token', rsa4096, restore(2000), 4300],
      ['a restore with an RSA-4096 CA, a session token and a storage CA', rsa4096, restore(2000, rsa4096), 2500],
    ])('%s leaves room for the user', async ([, ca, start, room]) => {
      const name = 'production-etcd-12';
      const data = renderEtcdCloudConfig({
        name,
        spec: { version: '3.5.30' },
        ...(await bootCredentials(ca, name)),
        start,
      });
      expect(16_384 - Buffer.byteLength(data)).toBeGreaterThanOrEqual(room);
    });
  });

  test("writes Quorate's files first, and a path that a user owns once the users exist", () => {
    const files = [
      { path: '/etc/early', owner: 'root:root' },
      { path: '/etc/shared', content: 'first' },
      { path: '/etc/shared', owner: 'ops', append: true },
      { path: '/etc/group-only', owner: 'root:ops' },
      { path: '/etc/etcd/pki/ca.crt', content: 'another CA' },
    ];
    const own = parse(etcdData()).write_files;
    const written = parse(etcdData({ bootstrap: { files } })).write_files;
    expect(written.slice(0, own.length)).toEqual(own);
    expect(written.slice(own.length).map(({ path, defer }) => [path, defer])).toEqual([
      ['/etc/early', undefined],
      ['/etc/shared', true],
      ['/etc/shared', true],
      ['/etc/group-only', true],
    ]);
  });

  const INITIAL = '--experimental-initial-corrupt-check=true';
  const PERIODIC = '--experimental-corrupt-check-time=6h';
  const PROGRESS = '--experimental-watch-progress-notify-interval=5s';
  const GATES = ['--feature-gates=InitialCorruptCheck=true', '--feature-gates=CompactHashCheck=true'];
  test.for([
    ['3.4.10', [INITIAL, PERIODIC]],
    ['3.4.16', [INITIAL, PERIODIC, PROGRESS]],
    ['3.5.9', [INITIAL, PERIODIC, PROGRESS]],
    ['v3.5.10', [INITIAL, '--experimental-compact-hash-check-enabled=true', PROGRESS]],
    ['3.6.0-rc.1', [...GATES, '--watch-progress-notify-interval=5s']],
    ['3.7.1', [...GATES, '--watch-progress-notify-interval=5s']],
  ])('turns on the corruption checks that etcd %s has', ([version, flags]) => {
    expect(fileOf(etcdData({ version }), '/etc/etcd/settings.sh')).toContain(`EXTRA_ARGS=('${flags.join("' '")}')`);
  });

  test('has the URL and the key of a restore script once, in memory and for root alone', () => {
    const { files, ...commands } = readAsSandbox(etcdData({}, RESTORE));
    for (const secret of [RESTORE.script.url, RESTORE.script.key]) {
      const holders = files.filter((file) => file.content.includes(secret));
      expect(holders).toMatchObject([{ path: expect.stringMatching(/^\/run\/quorate\//), mode: 0o600 }]);
      expect(JSON.stringify(commands)).not.toContain(secret);
    }
  });

  test('leaves out flags that would change who the member is', () => {
    const extraArgs = [{ name: 'force-new-cluster', value: 'true' }];
    expect(fileOf(etcdData({ extraArgs }), '/etc/etcd/settings.sh')).not.toContain('force-new-cluster');
  });

  test('is refused where it could not work', () => {
    expect(() => etcdData({}, { kind: 'join', endpoints: [] })).toThrow('etcd-1 has no endpoints to join');
    expect(() => etcdData({ extraArgs: [{ name: 'flag', value: 'a\0b' }] })).toThrow('NUL');
  });
});

describe("the sandbox's cloud-init", () => {
  test('decodes files', () => {
    const content = gzipSync('hello').toString('base64');
    const data = etcdData({ bootstrap: { files: [{ path: '/f', encoding: 'gzip+base64', content }] } });
    expect(fileOf(data, '/f')).toBe('hello');
  });

  test.each([
    ['#!/bin/sh\n', 'the bootstrap data is not cloud-config'],
    ['#cloud-config\nkey: "secret\n', /^the bootstrap data is not valid YAML \(line \d\)$/],
    ['#cloud-config\nwrite_files: [{ content: x }]\n', 'unusable write_files.0.path'],
    ['#cloud-config\nwrite_files: [{ path: /f, encoding: gzip, content: x }]\n', 'the content of /f is not gzip'],
    ['## template: jinja\n#cloud-config\n{% if x %}\n', 'line 3 of the bootstrap data has Jinja other than'],
  ])('refuses %j', (data, message) => {
    expect(() => readAsSandbox(data)).toThrow(message);
  });
});
