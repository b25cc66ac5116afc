import { once } from 'node:events';
import { existsSync, mkdirSync, mkdtempSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { afterEach, beforeEach, describe, expect, test } from 'vitest';
import { launch } from '../../tools/sandbox/processes/launch.ts';
import { killProcesses, runningProcesses } from '../../tools/sandbox/processes/pid-files.ts';
import { inspectProcess } from '../../tools/sandbox/processes/proc.ts';
import { layout, sandboxDown, sandboxEnv, sandboxProcesses, sandboxUp } from '../../tools/sandbox/sandbox.ts';
import { claimNetwork, Network } from '../../tools/sandbox/network.ts';
import { NODE_FLAGS } from '../../tools/sandbox/management/operator.ts';

let dir, paths;

beforeEach(() => {
  dir = mkdtempSync(join(tmpdir(), 'quorate-sandbox-'));
  paths = layout(dir);
});

afterEach(() => rmSync(dir, { recursive: true, force: true }));

describe('bad input', () => {
  test("up leaves someone else's directory alone", async () => {
    mkdirSync(paths.bin);
    await expect(sandboxUp({ dir, programs: {} })).rejects.toThrow('is not empty and is not a sandbox');
    expect(readdirSync(dir)).toEqual(['bin']);
  });

  test('up refuses a file', async () => {
    writeFileSync(join(dir, 'file'), '');
    await expect(sandboxUp({ dir: join(dir, 'file'), programs: {} })).rejects.toThrow("Can't use");
  });

  test('up refuses to share the machines of what is no sandbox', async () => {
    const machinesIn = join(dir, 'absent');
    await expect(sandboxUp({ dir, machinesIn, programs: {} })).rejects.toThrow(`There is no sandbox in ${machinesIn}`);
  });

  test.each([0, 1.5, 33])('up refuses %d workers', async (workers) => {
    await expect(sandboxUp({ dir, workers, programs: {} })).rejects.toThrow(`from 1 to 32, not ${workers}`);
  });

  test('the other commands say that there is no sandbox', async () => {
    expect(() => sandboxEnv(dir)).toThrow('There is no sandbox');
    expect(() => sandboxProcesses(dir)).toThrow('There is no sandbox');
    await expect(sandboxDown(dir)).rejects.toThrow('There is no sandbox');
  });
});

describe('pid files', () => {
  beforeEach(() => [paths.processes, paths.logs].forEach((path) => mkdirSync(path)));

  const shell = (script) => {
    const place = { cwd: dir, logFile: paths.log('shell'), env: { PATH: process.env.PATH } };
    return launch(paths, {
      role: 'shell',
      machine: null,
      address: null,
      command: 'sh',
      args: ['-c', script],
      ...place,
    });
  };

  test('kills what a finished process left in the background', async () => {
    await once(shell('sleep 60 & echo $!'), 'exit');
    const orphan = Number(readFileSync(paths.log('shell'), 'utf8'));
    expect(inspectProcess(orphan).alive).toBe(true);
    await killProcesses(paths, () => true);
    expect(inspectProcess(orphan)?.alive).toBeFalsy();
  });

  test('starts nothing in a sandbox that has been removed, and does not bring its directory back', () => {
    rmSync(dir, { recursive: true });
    expect(() => shell('true')).toThrow('ENOENT');
    expect(existsSync(dir)).toBe(false);
  });

  test.each([{ startedAt: 1 }, { boot: 'an earlier one' }])('spares a recycled pid: %o', async (earlier) => {
    const child = shell('exec sleep 60');
    expect(runningProcesses(paths)).toEqual([{ role: 'shell', machine: null, address: null, pid: child.pid }]);
    const file = join(paths.processes, readdirSync(paths.processes)[0]);
    writeFileSync(file, JSON.stringify({ ...JSON.parse(readFileSync(file, 'utf8')), ...earlier }));
    expect(runningProcesses(paths)).toEqual([]);
    await killProcesses(paths, () => true);
    child.kill('SIGTERM');
    expect(await once(child, 'exit')).toEqual([null, 'SIGTERM']);
  });
});

test.each(['bin/quorate', 'deploy/Dockerfile'])('%s gives Node the same flags as the sandbox', (path) => {
  const text = readFileSync(new URL(`../../${path}`, import.meta.url), 'utf8');
  expect(text.match(/--[a-z-]+=\d+/g)).toEqual(NODE_FLAGS);
});

describe('addresses', () => {
  test('claims made at once never share a network', async () => {
    const networks = await Promise.all(Array.from({ length: 50 }, claimNetwork));
    expect(new Set(networks.map(({ host }) => host)).size).toBe(50);
  });

  test('none is given twice, up to the last', () => {
    const network = new Network('127.77');
    const all = Array.from({ length: 127 * 254 }, () => network.nextAddress());
    expect(new Set([network.host, ...all]).size).toBe(all.length + 1);
    expect(all.at(-1)).toBe('127.77.127.254');
    expect(() => network.nextAddress()).toThrow('used up');
  });
});
