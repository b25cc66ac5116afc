import { spawnSync } from 'node:child_process';
import { copyFileSync, mkdirSync, mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { beforeEach, expect, onTestFinished, test } from 'vitest';
import { parseCloudConfig } from '../../../tools/sandbox/machine/cloud-init/cloud-config.ts';
import { etcdData } from '../../support/objects/machine-inputs.ts';
import { RESTORE } from '../../support/objects/restore-inputs.ts';

// The first machine's choice of an address, with the real `ip` in a network namespace of its own.

const inNamespace = (script, env = {}) =>
  spawnSync('unshare', ['--map-root-user', '--net', 'bash', '--norc', '-ec', script], {
    env: { PATH: `${process.env.PATH}:/usr/sbin:/sbin`, ...env },
    encoding: 'utf8',
    timeout: 60_000,
  });
const addInterface = (name) => `ip link add ${name} up type veth peer name peer-${name} && ip link set peer-${name} up`;
const canMakeInterfaces = inNamespace(addInterface('eth0')).status === 0;
beforeEach(({ skip }) => skip(!canMakeInterfaces, 'this needs ip, and user namespaces'));

/** `eth0` has the default route. */
function chosenAmong(interfaces, spec?, start?) {
  const root = mkdtempSync(join(tmpdir(), 'quorate-address-'));
  onTestFinished(() => rmSync(root, { recursive: true }));
  const etc = join(root, 'etc/etcd');
  mkdirSync(etc, { recursive: true });
  const settings = parseCloudConfig(etcdData(spec, start)).files.find(({ path }) => path.endsWith('settings.sh'));
  writeFileSync(join(etc, 'settings.sh'), settings.content);
  copyFileSync(new URL('../../../lib/bootstrap/etcd-machine/common.sh', import.meta.url), join(etc, 'common.sh'));
  const setUp = Object.entries(interfaces).flatMap(([name, addresses]) => [
    addInterface(name),
    ...addresses.split(' ').map((each) => `ip addr add ${each} dev ${name} ${each.includes(':') ? 'nodad' : ''}`),
  ]);
  const script = [...setUp, 'ip route add default dev eth0', '. "$QUORATE_ROOT/etc/etcd/common.sh"', 'main_address'];
  const { status, stdout, stderr } = inNamespace(script.join('\n'), { QUORATE_ROOT: root });
  return status === 0 ? stdout.trim() : `failed: ${stderr.trim()}`;
}

const TWO_NETWORKS = { eth0: '203.0.113.9/24 2001:db8::9/64', eth1: '10.0.0.9/24' };

test.for([
  ['a private address before the public one with the default route', TWO_NETWORKS, '10.0.0.9'],
  ['the private address with the default route', { eth1: '10.0.0.9/24', eth0: '192.168.0.9/24' }, '192.168.0.9'],
  ["a public address before Docker's", { docker0: '172.17.0.1/16', eth0: '203.0.113.9/24' }, '203.0.113.9'],
  ['IPv4 before IPv6', { eth0: '2001:db8::9/64 203.0.113.9/24 203.0.113.10/24' }, '203.0.113.9'],
  ['IPv6 if there is nothing else', { eth0: '2001:db8::9/64' }, '2001:db8::9'],
])('the first machine takes %s', ([, interfaces, chosen]) => {
  expect(chosenAmong(interfaces)).toBe(chosen);
});

test.for([
  ['203.0.113.0/24', '203.0.113.9'],
  ['2001:db8::/32', '2001:db8::9'],
  ['192.168.0.0/16', 'failed: quorate: this machine has no address in 192.168.0.0/16'],
])('with spec.memberNetwork %s: %s', ([memberNetwork, chosen]) => {
  expect(chosenAmong(TWO_NETWORKS, { memberNetwork })).toBe(chosen);
});

test("a restored cluster stays on the old members' network", () => {
  const start = { ...RESTORE, oldEndpoints: ['https://203.0.113.1:2379'] };
  expect(chosenAmong(TWO_NETWORKS, {}, start)).toBe('203.0.113.9');
});
