import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdtempSync, rmSync } from 'node:fs';
import { createServer } from 'node:net';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { expect } from 'vitest';
import { eventually } from '../support/programs/backing-services.ts';

export const ROOT = join(import.meta.dirname, '../..');
export const QUORATE = [process.execPath, join(ROOT, 'services/cli/main.ts')];

const cleanups = [];

/** Ends every process and removes every directory from this module, newest first. */
export async function cleanUp() {
  for (const cleanup of cleanups.splice(0).reverse()) await cleanup();
}

export function directory() {
  const dir = mkdtempSync(join(tmpdir(), 'quorate-deploy-'));
  cleanups.push(() => rmSync(dir, { recursive: true, force: true }));
  return dir;
}

export function start([command, ...args], env = {}, cwd?) {
  const child = spawn(command, args, { env, cwd, stdio: ['ignore', 'pipe', 'pipe'] });
  const ended = once(child, 'close').then(([code]) => code);
  let output = '';
  for (const stream of [child.stdout, child.stderr]) stream.on('data', (chunk) => (output += chunk));
  const stop = (signal) => (child.kill(signal), ended);
  cleanups.push(() => stop('SIGKILL'));
  const lines = () => output.split('\n').slice(0, -1).flatMap((line) => (line.startsWith('{') ? JSON.parse(line) : []));
  const said = (text) => eventually(() => expect(output).toContain(text));
  const ready = () => said('"msg":"ready"').then(() => lines().find(({ msg }) => msg === 'ready'));
  const metrics = async () => (await fetch(`${(await ready()).metricsUrl}/metrics`)).text();
  return { child, ended, stop, lines, said, ready, metrics, output: () => output };
}

// Below the range that the kernel hands to outgoing connections, so none takes a port before its server has started.
let nextPort = 20_000 + (process.pid % 100) * 100;

export async function freePort() {
  const port = nextPort++;
  const server = createServer().listen(port, '127.0.0.1');
  const free = await once(server, 'listening').then(
    () => true,
    () => false,
  );
  await new Promise((resolve) => server.close(resolve));
  return free ? port : freePort();
}
