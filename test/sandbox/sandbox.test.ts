import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdtempSync, readFileSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { Redis } from 'ioredis';
import { afterEach, beforeAll, expect, test, vi } from 'vitest';
import { CONTROL_PLANES } from '../../lib/api/control-plane.ts';
import { KubeClient } from '../../lib/kube/client.ts';
import { loadKubeConfig } from '../../lib/kube/config.ts';
import { inspectProcess } from '../../tools/sandbox/processes/proc.ts';
import { ensurePrograms } from '../../tools/sandbox/programs/programs.ts';
import { layout, sandboxDown, sandboxEnv, sandboxProcesses, sandboxUp } from '../../tools/sandbox/sandbox.ts';

const SANDBOX = new URL('../../tools/sandbox/sandbox.ts', import.meta.url).href;
const CLI = new URL('../../services/cli/main.ts', import.meta.url).pathname;
const eventually = (check) => vi.waitFor(check, { timeout: 90_000, interval: 50 });
const alive = (processes) => processes.filter(({ pid }) => inspectProcess(pid)?.alive);
const directories = [];
let programs;

function directory() {
  directories.push(mkdtempSync(join(tmpdir(), 'quorate sandbox ')));
  return directories.at(-1);
}

function untilApiServer(dir) {
  return eventually(() => {
    const processes = sandboxProcesses(dir);
    expect(processes.map(({ role }) => role)).toContain('kube-apiserver');
    return processes;
  });
}

beforeAll(async () => {
  programs = await ensurePrograms();
});

afterEach(async () => {
  for (const dir of directories.splice(0)) {
    await sandboxDown(dir);
    rmSync(dir, { recursive: true });
  }
});

test('runs Quorate, restarts what is killed, and goes down even without its supervisor', async () => {
  const dir = directory();
  const env = await sandboxUp({ dir, programs, tiedToParent: true });
  const started = sandboxProcesses(dir);
  const roles = (processes) => processes.map(({ role }) => role).sort();
  expect(roles(started).join(' ')).toBe(
    'dashboard etcd kube-apiserver kube-controller-manager redis supervisor watcher webhook worker worker',
  );
  await expect(sandboxUp({ dir, programs })).rejects.toThrow('already running');
  expect((await fetch(env.QUORATE_DASHBOARD_URL)).status).toBe(200);

  const infrastructureRef = { apiGroup: 'infrastructure.cluster.x-k8s.io', kind: 'LocalMachineTemplate', name: 'a' };
  const spec = { version: 'v1.34.3', replicas: 2, machineTemplate: { spec: { infrastructureRef } } };
  const kube = new KubeClient(loadKubeConfig(env.KUBECONFIG), { agent: 'test' });
  const evenStacked = kube.create(CONTROL_PLANES, { metadata: { namespace: 'default', name: 'a' }, spec });
  await expect(evenStacked).rejects.toThrow(/admission webhook ".*quorate.*must be odd/);
  await eventually(() =>
    expect(readFileSync(layout(dir).auditLog, 'utf8')).toContain(
      '"username":"system:serviceaccount:quorate-system:quorate-watcher"',
    ),
  );

  const { password, hostname, port } = new URL(env.QUORATE_REDIS_URL);
  expect(started.filter(({ pid }) => readFileSync(`/proc/${pid}/cmdline`, 'utf8').includes(password))).toEqual([]);
  const stranger = new Redis({ host: hostname, port: Number(port), retryStrategy: null, lazyConnect: true });
  const refused = once(stranger, 'error');
  stranger.ping().catch(() => {});
  expect(String((await refused)[0])).toContain('NOAUTH');
  stranger.on('error', () => {}).disconnect();

  const victims = started.filter(({ role }) => role === 'worker' || role === 'redis');
  for (const { pid } of victims) process.kill(pid, 'SIGKILL');
  const restarted = await eventually(() => {
    expect(alive(victims)).toEqual([]);
    const processes = sandboxProcesses(dir);
    expect(roles(processes)).toEqual(roles(started));
    return processes;
  });

  process.kill(started.find(({ role }) => role === 'supervisor').pid, 'SIGKILL');
  await eventually(() => expect(() => sandboxEnv(dir)).toThrow('not running'));
  expect(alive(restarted)).not.toEqual([]);
  await sandboxDown(dir);
  expect(alive(restarted)).toEqual([]);
});

test('a failed start names the program and quotes its log, and leaves nothing', async () => {
  const dir = directory();
  const tools = { ...programs.tools, kubeApiserver: programs.tools.kubectl };
  const starting = sandboxUp({ dir, programs: { ...programs, tools }, withOperator: false });
  await expect(starting).rejects.toThrow(
    /kube-apiserver ended with status 1\. See .*kube-apiserver\.log, which ends: \S/,
  );
  expect(readFileSync(layout(dir).log('etcd'), 'utf8')).toContain('serving client traffic');
  expect(sandboxProcesses(dir)).toEqual([]);
});

test('two start side by side; Ctrl-C ends one, and the death of its parent the other', async () => {
  const [tied, interrupted] = [directory(), directory()];
  const options = JSON.stringify({ dir: tied, programs, withOperator: false, tiedToParent: true });
  const script = `await (await import('${SANDBOX}')).sandboxUp(${options}); console.log('up'); process.stdin.resume();`;
  const parent = spawn(process.execPath, ['--input-type=module', '-e', script], { stdio: ['pipe', 'pipe', 'inherit'] });
  const up = once(parent.stdout, 'data');
  const command = spawn(process.execPath, [CLI, 'sandbox', 'up', '--dir', interrupted], { stdio: 'ignore' });
  const ended = once(command, 'exit');

  const starting = await untilApiServer(interrupted);
  command.kill('SIGINT');
  expect((await ended)[0]).toBe(1);
  expect([...alive(starting), ...sandboxProcesses(interrupted)]).toEqual([]);

  await up;
  const running = sandboxProcesses(tied);
  expect(running.at(-1).address).not.toBe(starting.at(-1).address);
  parent.kill('SIGKILL');
  await eventually(() => expect(alive(running)).toEqual([]));
});
