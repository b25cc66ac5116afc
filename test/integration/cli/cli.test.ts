import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { createServer } from 'node:net';
import { join } from 'node:path';
import { Command } from 'commander';
import { afterAll, expect, onTestFinished, test } from 'vitest';
import { VERSION } from '../../../lib/process/version.ts';
import { addServiceCommands } from '../../../services/cli/commands/service-commands.ts';
import { credentials, eventually } from '../../support/programs/backing-services.ts';

const ROOT = join(import.meta.dirname, '../../..');
// Stands where Redis or an API server would, and never answers.
const silent = createServer((socket) => socket.on('error', () => {})).listen(0, '127.0.0.1');
await once(silent, 'listening');
const address = `127.0.0.1:${silent.address().port}`;
const files = await credentials(`https://${address}`);
const REDIS = { QUORATE_REDIS_URL: `redis://:hunter2@${address}` };
const WEBHOOK = 'webhook --kubeconfig kubeconfig --port 0';

afterAll(() => {
  silent.close();
  files.remove();
});

function quorate(line, env = {}) {
  const child = spawn(process.execPath, [join(ROOT, 'services/cli/main.ts'), ...line.split(' ')], {
    env,
    cwd: files.dir,
  });
  onTestFinished(() => void child.kill('SIGKILL'));
  const output = { stdout: '', stderr: '' };
  child.stdout.on('data', (chunk) => (output.stdout += chunk));
  child.stderr.on('data', (chunk) => (output.stderr += chunk));
  const logs = () =>
    output.stdout
      .trim()
      .split('\n')
      .map((text) => JSON.parse(text));
  return { child, logs, ended: once(child, 'close').then(([code]) => ({ code, ...output })) };
}

test('--version', async () => {
  expect(await quorate('--version').ended).toEqual({ code: 0, stdout: `${VERSION}\n`, stderr: '' });
});

test.each([
  ['dashboard --port 70000', {}, /--port.*70000.*from 0 to 65535/],
  ['dashboard --host=', {}, /--host.*IP address or a host name/],
  ['worker --probe-seconds 0', {}, /--probe-seconds.*number of seconds/],
  ['worker --concurrency 1.5', {}, /--concurrency.*whole number/],
  ['worker', { QUORATE_CONCURRENCY: 'many' }, /'many' from env 'QUORATE_CONCURRENCY'.*whole number/],
  ['worker', { QUORATE_LOG_LEVEL: 'loud' }, /QUORATE_LOG_LEVEL.*debug, info/],
  ['watcher --lease quorate', {}, /--lease.*namespace\/name/],
  ['watcher --redis-sentinels one.test', {}, /--redis-sentinels.*host:port/],
  [`worker --metrics-port ${silent.address().port}`, {}, /Can't listen on .*--metrics-port/],
  ['webhook', {}, /--tls-cert/],
  ['dashboard', {}, /Set QUORATE_REDIS_URL/],
  ['watcher --kubeconfig absent', REDIS, /kubeconfig absent does not exist/],
  [`${WEBHOOK} --tls-cert absent --tls-key tls.key`, {}, /Can't read --tls-cert absent/],
  [`${WEBHOOK} --tls-cert ca.crt --tls-key tls.key`, {}, /ca.crt and tls.key are not a PEM certificate and its key/],
])('%s fails with one line', async (line, env, message) => {
  const { code, stderr } = await quorate(line, env).ended;
  expect(code).toBe(1);
  expect(stderr.trim().split('\n')).toEqual([expect.stringMatching(message)]);
});

test.each(['SIGTERM', 'SIGINT'])('a service logs JSON, listens on loopback and stops on %s', async (signal) => {
  const { child, logs, ended } = quorate(`${WEBHOOK} --tls-cert tls.crt --tls-key tls.key`);
  const ready = { msg: 'ready', service: 'webhook', url: expect.stringMatching(/^https:\/\/127.0.0.1:\d+$/) };
  await eventually(() => expect(logs()).toMatchObject([ready]));
  child.kill(signal);
  expect(await ended).toMatchObject({ code: 0, stderr: '' });
  expect(logs().map((line) => line.msg)).toEqual(['ready', 'stopping', 'stopped']);
});

test('a service that is still waiting for Redis is not ready, and can be stopped', async () => {
  const connected = once(silent, 'connection');
  const { child, logs, ended } = quorate('dashboard --port 0', REDIS);
  await connected;
  child.kill('SIGTERM');
  expect(await ended).toMatchObject({ code: 0, stderr: '' });
  expect(logs().map((line) => line.msg)).not.toContain('ready');
});

test('a variable stands in for a flag, and a flag wins over it', async () => {
  const env = { QUORATE_TLS_CERT: 'tls.crt', QUORATE_TLS_KEY: 'absent', QUORATE_METRICS_PORT: '0' };
  const { logs } = quorate(`${WEBHOOK} --tls-key tls.key`, env);
  const ready = { msg: 'ready', metricsUrl: expect.stringMatching(/^http:\/\/127.0.0.1:\d+$/) };
  await eventually(() => expect(logs()).toMatchObject([ready]));
});

test('every flag has a variable, and the manual names the flag', () => {
  const program = new Command();
  addServiceCommands(program);
  const manual = readFileSync(join(ROOT, 'docs/reference/services.md'), 'utf8');
  for (const { long, envVar } of program.commands.flatMap((command) => command.options)) {
    expect(envVar).toBe(`QUORATE_${long.slice(2).replaceAll('-', '_').toUpperCase()}`);
    expect(manual).toContain(`\`${long}\``);
  }
});
