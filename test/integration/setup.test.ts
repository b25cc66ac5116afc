import { cpSync, rmSync, symlinkSync } from 'node:fs';
import { dirname } from 'node:path';
import { describe, expect, test } from 'vitest';
import { ensurePrograms } from '../../tools/sandbox/programs/programs.ts';
import { fakeHost, isRunning, NO_TIME_LIMIT } from '../support/programs/fake-host.ts';

const CLI = `
  const args: string[] = process.argv.slice(2);
  if (args[0] === 'wait') setInterval(() => {}, 1000);
  console.log(JSON.stringify({ args, pid: process.pid, cwd: process.cwd() }));
  process.exitCode = Number(process.env.EXIT ?? 0);`;

/** The real launcher in a checkout of its own, on a host whose Node says that it is version 20. */
function checkout({ oldNode = true } = {}) {
  const host = fakeHost();
  for (const path of ['bin/quorate', 'lib/setup']) {
    cpSync(new URL(`../../${path}`, import.meta.url), host.at('repo', path), { recursive: true });
  }
  host.write('repo/package.json', '{ "type": "module" }');
  host.write('repo/services/cli/main.ts', CLI);
  const lock = (packages) =>
    host.write('repo/package-lock.json', JSON.stringify({ packages: { '': {}, ...packages } }));
  lock({ 'node_modules/a': { version: '1.0.0' } });

  host.write('old.cjs', oldNode ? `Object.defineProperty(process, 'version', { value: 'v20.0.0' })` : '');
  host.script('bin/node', `exec '${process.execPath}' --require "$HOME/old.cjs" "$@"`);
  host.script(
    'bin/npm',
    `echo "$1" >> "$HOME/npm"; echo chatter
    mkdir -p node_modules/a; cp package-lock.json node_modules/.package-lock.json`,
  );
  const launch = (args = [], env = {}) => host.start(host.at('repo/bin/quorate'), args, env);
  return { ...host, lock, launch };
}

describe('the launcher', () => {
  test('sets up from an old Node, through links, and passes on arguments, directory and status', async () => {
    const host = checkout();
    host.condaTool();
    symlinkSync('../repo/bin/quorate', host.at('bin/inner'));
    symlinkSync('bin/inner', host.at('outer'));
    const args = ['two words', '', '--version', '*'];
    const first = await host.start(host.at('outer'), args, { EXIT: '7' }).done;
    expect(first.code).toBe(7);
    expect(JSON.parse(first.stdout)).toMatchObject({ args, cwd: host.at() });
    expect(first.stderr).toMatch(/Installing nodejs 24.*npm ci/s);

    expect(await host.launch().done).toMatchObject({ code: 0, stderr: '' });
    expect(host.lines('installs')).toHaveLength(1);
    expect(host.lines('npm')).toEqual(['ci']);
  });

  test('needs no conda tool when this Node, or QUORATE_NODE, is new enough', async () => {
    expect((await checkout({ oldNode: false }).launch().done).code).toBe(0);
    expect((await checkout().launch([], { QUORATE_NODE: process.execPath }).done).code).toBe(0);
  });

  test.each([
    [{}, /nodejs 24.*micromamba, mamba or conda.*QUORATE_NODE/s],
    [{ QUORATE_NODE: './nowhere' }, /QUORATE_NODE=.\/nowhere can't be run/],
    [{ QUORATE_NODE: 'node22' }, /QUORATE_NODE=node22 reports version "v22.1.0"/],
  ])('says what to do with no usable Node (%o)', async (env, message) => {
    const host = checkout();
    host.script('bin/node22', 'echo v22.1.0');
    const { code, stdout, stderr } = await host.launch([], env).done;
    expect({ code, stdout }).toEqual({ code: 1, stdout: '' });
    expect(stderr).toMatch(message);
    expect(stderr).not.toMatch(/^\s+at /m);
  });

  test('runs npm ci exactly when node_modules lacks something that the CLI needs', async () => {
    const host = checkout({ oldNode: false });
    const runs = async () => (await host.launch().done).stderr.includes('npm ci');
    const a = { 'node_modules/a': { version: '1.0.0' } };
    expect(await runs()).toBe(true);
    host.lock({ ...a, 'node_modules/other-platform': { optional: true }, 'node_modules/linter': { dev: true } });
    expect(await runs()).toBe(false);
    host.lock({ 'node_modules/a': { version: '1.0.1' } });
    expect(await runs()).toBe(true);
    for (const lost of ['a', '.package-lock.json']) {
      rmSync(host.at('repo/node_modules', lost), { recursive: true });
      expect(await runs()).toBe(true);
    }
    for (const path of ['node_modules', 'package-lock.json']) rmSync(host.at('repo', path), { recursive: true });
    expect(await runs()).toBe(false);
  });

  test('becomes the CLI, so that signals reach it and nothing is left between', async () => {
    const running = checkout({ oldNode: false }).launch(['wait']);
    await expect.poll(() => running.output.stdout, NO_TIME_LIMIT).toContain('\n');
    expect(JSON.parse(running.output.stdout).pid).toBe(running.child.pid);
    running.child.kill('SIGINT');
    expect((await running.done).signal).toBe('SIGINT');
  });

  test('takes its installer with it when stopped during set-up', async () => {
    const host = checkout();
    host.condaTool();
    host.write('hold', '');
    const running = host.launch();
    await expect.poll(() => host.lines('holder')[0], NO_TIME_LIMIT).toBeTruthy();
    running.child.kill('SIGTERM');
    await running.done;
    expect(isRunning(host.lines('holder')[0])).toBe(false);
  });
});

test('the real programs report the versions that they are filed under', async () => {
  const programs = await ensurePrograms();
  const asked = await ensurePrograms({
    etcd: Object.values(programs.etcd),
    kubernetes: Object.values(programs.kubernetes),
    kubectl: dirname(programs.tools.kubectl),
    redis: dirname(programs.tools.redisServer),
  });
  expect(asked.etcd).toEqual(programs.etcd);
  expect(asked.kubernetes).toEqual(programs.kubernetes);
});
