import { execFile, spawn } from 'node:child_process';
import { once } from 'node:events';
import {
  existsSync,
  mkdirSync,
  mkdtempSync,
  readdirSync,
  readFileSync,
  readlinkSync,
  rmSync,
  symlinkSync,
} from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import { promisify } from 'node:util';
import { expect, onTestFinished, test, vi } from 'vitest';
import { findOnPath } from '../../lib/setup/executables.js';
import { processesIn } from '../../tools/sandbox/guest/cgroup.ts';
import { FIRST_GUEST_ID } from '../../tools/sandbox/guest/image/owners.ts';
import { livingProcesses } from '../../tools/sandbox/processes/proc.ts';
import { layout, sandboxDown, sandboxProcesses } from '../../tools/sandbox/sandbox.ts';
import { readSettings } from '../../tools/sandbox/settings.ts';
import { asList, clusterObjects } from '../support/objects/manifests.ts';

const CLI = new URL('../../services/cli/main.ts', import.meta.url).pathname;
const eventually = (check) => vi.waitFor(check, { timeout: 180_000, interval: 500 });

// The strictest that people use.
process.umask(0o077);

async function quorate(args, { input = '', env } = {}) {
  const running = promisify(execFile)(process.execPath, [CLI, 'sandbox', ...args], { env, timeout: 180_000 });
  running.child.stdin.on('error', () => {}).end(input);
  return (await running).stdout.trim();
}

function directory() {
  // A comma is a separator in the options of an overlay mount.
  const dir = mkdtempSync(join(tmpdir(), 'quorate real, '));
  onTestFinished(async () => {
    if (existsSync(layout(dir).settings)) await sandboxDown(dir);
    rmSync(dir, { recursive: true });
  });
  return dir;
}

/** Starts a sandbox with a one-member etcd in each namespace, and returns the machines as `NAMESPACE/NAME`. */
async function upWithEtcd(dir, ...namespaces) {
  const output = await quorate(['up', '--dir', dir, '--machines', 'real', '--workers', '1']);
  const kubectl = (args, input) => quorate(['exec', '--dir', dir, '--', 'kubectl', ...args], { input });
  const objects = clusterObjects('demo', { etcd: {} }).filter(({ kind }) => kind !== 'ControlPlane');
  delete objects[0].spec.controlPlaneRef;
  for (const namespace of namespaces) {
    await kubectl(['create', 'namespace', namespace]);
    await kubectl(['apply', '-n', namespace, '-f', '-'], asList(...objects));
  }
  await kubectl(['wait', '-A', '--all', '--for=condition=Settled', '--timeout=170s', 'etcdclusters']);
  const names = 'jsonpath={range .items[*]}{.metadata.namespace}/{.metadata.name} {end}';
  return { output, machines: (await kubectl(['get', 'machines', '-A', '-o', names])).split(' ') };
}

function namespacesOf(pid) {
  try {
    return ['net', 'mnt', 'user', 'pid'].map((kind) => readlinkSync(`/proc/${pid}/ns/${kind}`));
  } catch {
    return [];
  }
}

/** Returns a function that lists what is left of all that the sandbox has now. */
function inventory(dir) {
  const { cgroup } = readSettings(layout(dir)).guests;
  const own = namespacesOf('self');
  const made = new Set(processesIn(cgroup).flatMap(namespacesOf)).difference(new Set(own));
  // The sandbox's network, and four for a guest.
  expect(made.size).toBeGreaterThanOrEqual(5);
  return () => [
    ...(existsSync(cgroup) ? [cgroup] : []),
    ...livingProcesses().flatMap(({ pid }) => namespacesOf(pid).filter((namespace) => made.has(namespace))),
    ...readFileSync('/proc/self/mounts', 'utf8')
      .split('\n')
      .filter((line) => line.includes(dir.replaceAll(' ', '\\040'))),
  ];
}

test('it names all that the host lacks, before it changes anything', async () => {
  const dir = directory();
  const [bin, cache, sandbox] = ['bin', 'cache', 'sandbox'].map((name) => join(dir, name));
  mkdirSync(bin);
  for (const tool of ['bash', 'unshare', 'nsenter', 'setpriv', 'ip']) symlinkSync(findOnPath(tool), join(bin, tool));
  const env = { PATH: bin, QUORATE_CACHE_DIR: cache };
  await expect(quorate(['up', '--dir', sandbox, '--machines', 'real'], { env })).rejects.toThrow(
    /lacks:\n {2}- nft on PATH .*nftables.*\n {2}- mmdebstrap on PATH .*\n$/,
  );
  expect(readdirSync(dir)).toEqual(['bin']);
});

test('the machines of two clusters are entered, switched off and on, and cut off; down leaves nothing', async () => {
  const dir = directory();
  const { output, machines } = await upWithEtcd(dir, 'one', 'two');
  const [first, second] = machines;
  const machine = (...args) => quorate(['machine', ...args, '--dir', dir]);
  const inside = (name, script) => quorate(['exec', '--dir', dir, '--machine', name, '--', 'sh', '-c', script]);
  const etcdOn = (name) => sandboxProcesses(dir).find((it) => it.role === 'etcd' && name.endsWith(`/${it.machine}`));
  expect((await fetch(/http:\S+/.exec(output)[0])).status).toBe(200);

  expect(await inside(first.split('/')[1], 'hostname; cat /proc/1/comm')).toBe(`${first.split('/')[1]}\nsystemd`);
  expect(await inside(first, 'cat /proc/1/uid_map')).toMatch(new RegExp(`^0 +${FIRST_GUEST_ID} +65536$`));
  expect(await inside(first, 'systemctl is-system-running --wait')).toBe('running');
  await expect(inside(first, 'exit 7')).rejects.toMatchObject({ code: 7 });
  await expect(inside('nobody', 'true')).rejects.toThrow(`There is no machine nobody. The sandbox has: ${first}`);
  await expect(machine('start', first)).rejects.toThrow('is already running');

  const { address } = etcdOn(first);
  const dial = (port) => `if timeout 2 bash -c '</dev/tcp/${address}/${port}'; then echo ${port}; fi`;
  const reachable = async () => ({
    fromQuorate: await quorate(['exec', '--dir', dir, '--', 'sh', '-c', dial(2379)]),
    fromMachines: await inside(second, `${dial(2379)}; ${dial(2380)}`),
  });
  for (const [command, fromQuorate, fromMachines] of [
    ['isolate', '', ''],
    ['isolate --from peers', '2379', '2379'],
    ['isolate --from quorate', '', '2379\n2380'],
    ['rejoin', '2379', '2379\n2380'],
  ]) {
    await machine(...command.split(' '), first);
    expect(await reachable()).toEqual({ fromQuorate, fromMachines });
  }

  const shutdowns = () => inside(first, 'journalctl -u etcd | grep -c "Stopped etcd" || true');
  for (const [off, orderly] of [
    [() => machine('kill', first), '0'],
    [() => machine('stop', first), '1'],
  ]) {
    await off();
    expect(etcdOn(first)).toBeUndefined();
    await expect(inside(first, 'true')).rejects.toThrow('is not running');
    await machine('start', first);
    await eventually(() => expect(etcdOn(first)).toBeDefined());
    expect(await shutdowns()).toBe(orderly);
  }

  const left = inventory(dir);
  await quorate(['down', '--dir', dir]);
  await eventually(() => expect(left()).toEqual([]));
});

test('a crash of the supervisor leaves nothing', async () => {
  const dir = directory();
  await upWithEtcd(dir, 'one');
  const left = inventory(dir);
  process.kill(sandboxProcesses(dir).find(({ role }) => role === 'supervisor').pid, 'SIGKILL');
  await eventually(() => expect(left()).toEqual([]));
});

test('Ctrl-C in the demo leaves nothing', async () => {
  const dir = directory();
  const demo = spawn(process.execPath, [CLI, 'sandbox', 'demo', '--machines', 'real', '--dir', dir]);
  const exit = once(demo, 'exit');
  for await (const line of createInterface({ input: demo.stdout })) if (line.includes('as a learner')) break;
  demo.stdout.resume();
  const left = inventory(dir);
  demo.kill('SIGINT');
  expect(await exit).toEqual([1, null]);
  await eventually(() => expect(left()).toEqual([]));
});
