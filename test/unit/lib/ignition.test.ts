import * as fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { parse } from 'yaml';
import { renderEtcdBootstrapData } from '../../../lib/bootstrap/etcd.ts';
import { translateContainerLinuxConfig } from '../../../lib/bootstrap/ignition/container-linux-config.ts';
import { renderKubeadmBootstrapData } from '../../../lib/kubeadm/bootstrap-data.ts';
import { JINJA, SHELL_AND_YAML, textOf } from '../../support/objects/awkward-text.ts';
import { EVERY_SECTION, HOST_SETTINGS, ignitionWith } from '../../support/objects/ignition.ts';
import { certificates, etcdBoot, NEW_CLUSTER } from '../../support/objects/machine-inputs.ts';
import { RESTORE } from '../../support/objects/restore-inputs.ts';

// test/real/ignition.test.ts gives the same data to Ignition itself.

const etcd = (bootstrap, start = NEW_CLUSTER) =>
  renderEtcdBootstrapData({ name: 'etcd-1', spec: { version: '3.6.5', bootstrap }, ...etcdBoot, start });
const kubeadm = (spec) =>
  renderKubeadmBootstrapData({
    spec,
    version: 'v1.34.3',
    cluster: { name: 'test', endpoint: 'api.example:6443' },
    certificates,
    start: { kind: 'init', onExistingData: true },
  });
const configOf = ({ value }) => JSON.parse(value);
const fileAt = ({ storage }, path) => storage.files.find((file) => file.path === path);
const bytesOf = ({ source }) => Buffer.from(source.split(',')[1], 'base64');
const textAt = (config, path) => bytesOf(fileAt(config, path).contents).toString();
const unitsNamed = ({ systemd }, name) => systemd.units.filter((unit) => unit.name === name);

describe.for<[string, Function, string, string, string]>([
  ['an etcd machine', etcd, 'etcd-setup.service', 'preEtcdCommands', '/etc/etcd/first-boot.sh'],
  ['a control-plane machine', kubeadm, 'kubeadm.service', 'preKubeadmCommands', '/etc/kubeadm.sh'],
])('%s', ([, render, unit, commands, script]) => {
  test('gets cloud-config by default, and Ignition 2.3 with nothing under /run or /usr if it asks', () => {
    expect(render({})).toEqual({ format: 'cloud-config', value: expect.stringContaining('#cloud-config') });
    const data = render({ format: 'ignition' });
    expect([data.format, configOf(data).ignition]).toEqual(['ignition', { version: '2.3.0' }]);
    for (const file of configOf(data).storage.files) {
      expect(file).toMatchObject({ filesystem: 'root', mode: expect.any(Number) });
      expect(file.path).toMatch(/^\/etc\//);
      if (bytesOf(file.contents).includes('PRIVATE KEY')) expect(file.mode).toBe(0o600);
    }
  });

  test("gets the user's text as it is", () => {
    const property = fc.property(textOf([...JINJA, ...SHELL_AND_YAML, '{{ local_hostname }}']), (text) => {
      const files = [
        { path: '/a', content: text },
        { path: '/b', content: Buffer.from(text).toString('base64'), encoding: 'base64' },
      ];
      const config = configOf(render({ format: 'ignition', files, [commands]: [text] }));
      expect([textAt(config, '/a'), textAt(config, '/b')]).toEqual([text, text]);
      expect(textAt(config, script)).toContain(`\n${text}\n`);
    });
    return fc.assert(property, { seed: 17, numRuns: 50 });
  });

  test('gets its users, NTP servers and disks', () => {
    const config = configOf(render({ format: 'ignition', ...HOST_SETTINGS }));
    expect(config.passwd.users).toEqual([
      { name: 'core', groups: ['wheel', 'docker'], sshAuthorizedKeys: ['first'] },
      { name: 'j.doe', passwordHash: '$6$hash', homeDir: '/srv/doe' },
    ]);
    expect(fileAt(config, '/etc/note')).toMatchObject({ mode: 0o640, user: { name: 'core' }, group: { id: 500 } });
    expect(textAt(config, '/etc/sudoers.d/core')).toBe('core ALL=(ALL) NOPASSWD:ALL\n');
    expect(textAt(config, '/etc/ssh/sshd_config.d/90-j%2Edoe.conf')).toMatch(/^Match User j.doe\n/);
    expect(textAt(config, '/etc/ntp.conf')).toMatch(/^server time.example\n/);
    expect(unitsNamed(config, 'ntpd.service')).toEqual([{ name: 'ntpd.service', enabled: true }]);
    expect(config.storage.disks).toEqual([{ device: '/dev/sdb', partitions: [{ number: 1 }] }]);
    const mount = { device: '/dev/sdb1', format: 'ext4', label: 'etcd', wipeFilesystem: false, options: ['-F'] };
    expect(config.storage.filesystems).toEqual([{ name: 'etcd', mount }]);
    expect(unitsNamed(config, String.raw`var-lib-etcd\x2ddisk.mount`)).toMatchObject([
      { contents: expect.stringContaining('What=/dev/sdb1\nWhere=/var/lib/etcd-disk\nOptions=noatime,nodev\n') },
    ]);
  });

  test('has one entry for a unit, a user or a file that additionalConfig names too', () => {
    const additional = `
      systemd: { units: [{ name: ${unit}, dropins: [{ name: 10-own.conf, contents: own }] }] }
      passwd: { users: [{ name: core, groups: [docker, audit], ssh_authorized_keys: [first, second] }] }
      storage: { files: [{ path: /etc/note, contents: { inline: later } }] }`;
    const config = configOf(render({ ...HOST_SETTINGS, ...ignitionWith(additional) }));
    const dropins = [{ name: '10-own.conf', contents: 'own' }];
    expect(unitsNamed(config, unit)).toEqual([
      { name: unit, enabled: true, contents: expect.stringContaining(`ExecStart=${script}\n`), dropins },
    ]);
    expect(config.passwd.users.filter(({ name }) => name === 'core')).toEqual([
      { name: 'core', groups: ['wheel', 'docker', 'audit'], sshAuthorizedKeys: ['first', 'second'] },
    ]);
    expect(textAt(config, '/etc/note')).toBe('later');
  });

  test('gets a diskLayout in cloud-config', () => {
    const guid = '0fc63daf-8483-4772-8e79-3d69d8477de4';
    const types = [undefined, 'LinuxSwap', 'NTFS', guid];
    const diskLayout = types.map((partitionType) => ({ percentage: 25, partitionType }));
    const { value } = render({ diskSetup: { partitions: [{ device: '/dev/sdb', diskLayout }] } });
    expect(parse(value, { version: '1.1' }).disk_setup).toEqual({
      '/dev/sdb': { layout: [25, [25, '82'], [25, '07'], [25, guid]] },
    });
  });
});

test('an etcd machine that starts from a backup fits in the user data of EC2', () => {
  const data = etcd({ format: 'ignition' }, RESTORE);
  expect(fileAt(configOf(data), '/etc/etcd/first-boot/script.key').mode).toBe(0o600);
  expect(Buffer.byteLength(data.value)).toBeLessThan(16_384 - 4096);
});

describe('a Container Linux Config', () => {
  test('has its values read by the type of their field', () => {
    const config = configOf(etcd(ignitionWith(EVERY_SECTION, { strict: true })));
    expect(config.ignition).toMatchObject({
      config: { append: [{ verification: { hash: `sha512-${'a'.repeat(128)}` } }] },
      timeouts: { httpResponseHeaders: 20, httpTotal: 300 },
    });
    const typeGuid = 'a19d880f-05fc-4d3b-a006-743f0f84911e';
    expect(config.storage.disks).toMatchObject([
      { wipeTable: true, partitions: [{ startMiB: 1, sizeMiB: 1536, typeGuid }, { sizeMiB: 0 }] },
    ]);
    const own = config.storage.files.filter(({ path }) => /^\/opt\/(plain|empty)/.test(path));
    expect(own.map(({ mode, contents }) => [mode, bytesOf(contents).toString('latin1')])).toEqual([
      [0o744, 'off'],
      [0o744, '\0\xff'],
      [0o644, ''],
    ]);
    expect(textAt(config, '/etc/coreos/update.conf')).toBe('GROUP=beta\nMACHINE_ALIAS=etcd\nREBOOT_STRATEGY="off"\n');
  });

  test('is translated to version 3, which has one entry for a path and no networkd section', () => {
    const config = configOf(etcd(ignitionWith(EVERY_SECTION, { version: '3.0' })));
    expect(config.ignition).toMatchObject({
      version: '3.0.0',
      config: { merge: [{ source: 'https://config.example/more.ign' }] },
    });
    expect(config.storage.files.filter(({ path }) => path === '/opt/plain')).toMatchObject([
      {
        overwrite: true,
        user: { name: 'core' },
        contents: { source: 'data:;base64,b2Zm' },
        append: [{ source: 'data:;base64,AP8=' }],
      },
    ]);
    expect(textAt(config, '/etc/systemd/network/10-eth.network.d/mtu.conf')).toBe('[Link]');
    expect(config.systemd.units.slice(-2)).toEqual([
      { name: 'old.timer', enabled: true },
      { name: 'unwanted.timer', enabled: false },
    ]);
    expect(JSON.stringify(config)).not.toMatch(/"(networkd|filesystem|mount)":/);
  });

  test.for([
    ['systemd: { unit: [] }', 'systemd: Unrecognized key: "unit"'],
    ['storage: { files: [{ path: /a }] }', 'storage.files[0].mode: Required, because strict is set'],
  ])('%s is refused only with strict', ([source, message]) => {
    expect(() => translateContainerLinuxConfig(source, false)).not.toThrow();
    expect(() => translateContainerLinuxConfig(source, true)).toThrow(message);
  });

  test.for([
    ['a: b\n  hunter2: [', 'is not valid YAML'],
    ['a: *hunter2', 'a YAML alias has no anchor'],
    ['hunter2', 'the top level: Invalid input: expected object'],
    ['storage: { files: [{ path: hunter2 }] }', 'storage.files[0].path: Expected an absolute path'],
    ['storage: { files: [{ path: /a, mode: 0999 }] }', 'storage.files[0].mode: Expected a whole number'],
    ['storage: { files: [{ path: /a, contents: { local: b } }] }', 'contents.local: Not supported. Use inline'],
    ['storage: { disks: [{ device: /a, partitions: [{ size: 1KiB }] }] }', 'Expected a whole number of MiB'],
    ['systemd: { units: [{ name: hunter2 }] }', 'systemd.units[0].name: Expected a file name with the extension'],
    ['ignition: { config: { replace: { source: "data:," } } }', 'ignition.config.replace: Not supported'],
    ['etcd: { name: hunter2 }', 'etcd: Not supported'],
  ])('%j is refused, and the error does not repeat it', ([source, message]) => {
    expect(() => translateContainerLinuxConfig(source)).toThrow(message);
    expect(() => translateContainerLinuxConfig(source)).not.toThrow('hunter2');
  });
});
