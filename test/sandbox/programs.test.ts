import { existsSync, readFileSync, rmSync } from 'node:fs';
import { describe, expect, test } from 'vitest';
import { parse } from 'yaml';
import { PINS } from '../../lib/setup/pins.js';
import { fakeHost, isRunning, NO_TIME_LIMIT } from '../support/programs/fake-host.ts';

const root = new URL('../../', import.meta.url);
const COMMAND = `
  import { Command } from '${new URL('node_modules/commander/index.js', root).href}';
  import { addProgramOptions } from '${new URL('tools/sandbox/programs/options.ts', root).href}';
  import { ensurePrograms } from '${new URL('tools/sandbox/programs/programs.ts', root).href}';
  const options = addProgramOptions(new Command()).parse().opts();
  const result = await ensurePrograms(options).catch(({ name, message }) => ({ error: name + ': ' + message }));
  console.log(JSON.stringify(result));`;

function setUp() {
  const host = fakeHost();
  const command = host.write('command.mjs', COMMAND);
  const start = (args = [], env = {}) => host.start(process.execPath, [command, ...args], env);
  const ensure = async (args, env) => JSON.parse((await start(args, env).done).stdout);
  const directory = (name, programs, says) => {
    for (const program of programs) host.script(`${name}/${program}`, `echo '${says}'`);
    return host.at(name);
  };
  return {
    ...host,
    start,
    ensure,
    installed: () => host.lines('installs').map((line) => line.split(' ').at(-1)),
    etcd: (version) => directory(`etcd-${version}/bin`, ['etcd', 'etcdctl'], `etcd Version: ${version}\nGit SHA: 1`),
    kubernetes: (version) => directory(version, ['kube-apiserver', 'kube-controller-manager'], `Kubernetes ${version}`),
    kubectl: () => directory('kubectl', ['kubectl'], 'Client Version: v1.35.0'),
    redis: () => directory('redis', ['redis-server', 'redis-cli'], 'Redis server v=7.0.15 sha=0:0'),
  };
}

const specOf = (pin) => `${pin.name}==${pin.version}`;
const ALL = [PINS.etcd, PINS.kubernetes, PINS.kubectl, PINS.redis].flat().map(specOf);

describe('pinned programs', () => {
  test.each(['micromamba', 'mamba', 'conda'])('come through %s from conda-forge alone, once', async (tool) => {
    const host = setUp();
    const path = host.condaTool(tool);
    const first = await host.start().done;
    const programs = JSON.parse(first.stdout);
    expect(host.installed()).toEqual(ALL);
    for (const line of host.lines('installs')) expect(line).toContain('--override-channels --channel conda-forge');
    expect(first.stderr).toContain('Installing etcd 3.4.15');
    expect(Object.keys(programs.etcd)).toEqual(['3.4.15', '3.4.16']);
    expect(Object.keys(programs.kubernetes)).toEqual(['v1.33.4', 'v1.34.3']);
    expect(programs.tools.etcd).toBe(host.at('.cache/quorate/etcd-3.4.16/bin/etcd'));
    expect(Object.values(programs.tools).filter((program) => !existsSync(program))).toEqual([]);

    rmSync(path);
    expect(await host.start().done).toMatchObject({ stdout: first.stdout, stderr: '' });
  });

  test('go under XDG_CACHE_HOME, unless QUORATE_CACHE_DIR is set', async () => {
    const host = setUp();
    host.condaTool();
    const shared = { XDG_CACHE_HOME: host.at('xdg') };
    expect((await host.ensure([], shared)).tools.etcd).toContain(host.at('xdg/quorate/'));
    expect((await host.ensure([], { ...shared, QUORATE_CACHE_DIR: 'own' })).tools.etcd).toContain(host.at('own/'));
    const blocked = { QUORATE_CACHE_DIR: host.write('a-file', '') };
    expect((await host.ensure([], blocked)).error).toMatch(/^UserError: Can't write to .*QUORATE_CACHE_DIR/);
  });

  test('are installed again after a failure, or when a program has gone', async () => {
    const host = setUp();
    host.condaTool();
    const fail = host.write('fail', '');
    expect((await host.ensure()).error).toMatch(/^UserError: Installing etcd 3.4.15 .*failed.*the download broke off/s);
    rmSync(fail);
    rmSync((await host.ensure()).tools.redisCli);
    await host.ensure();
    expect(host.installed()).toEqual([ALL[0], ...ALL, ALL.at(-1)]);
  });

  test.each(['SIGINT', 'SIGTERM'])('%s ends the installer too, and its work is not trusted', async (signal) => {
    const host = setUp();
    host.condaTool();
    const hold = host.write('hold', '');
    const first = host.start();
    await expect.poll(() => host.lines('holder')[0], NO_TIME_LIMIT).toBeTruthy();
    first.child.kill(signal);
    expect((await first.done).signal).toBe(signal);
    expect(isRunning(host.lines('holder')[0])).toBe(false);
    rmSync(hold);
    await host.ensure();
    expect(host.installed()).toEqual([ALL[0], ...ALL]);
  });

  test.each([
    ['another set-up', false, ALL],
    ['the installer that a killed set-up left', true, [ALL[0], ...ALL]],
  ])('a set-up waits for %s', async (_, killed, installs) => {
    const host = setUp();
    host.condaTool();
    const hold = host.write('hold', '');
    const first = host.start();
    await expect.poll(() => host.lines('holder')[0], NO_TIME_LIMIT).toBeTruthy();
    if (killed) first.child.kill('SIGKILL');
    const second = host.start();
    await expect.poll(() => second.output.stderr, NO_TIME_LIMIT).toContain('Waiting for another set-up');
    rmSync(hold);
    await first.done;
    expect(JSON.parse((await second.done).stdout)).toHaveProperty('tools');
    expect(host.installed()).toEqual(installs);
  });

  test('with no conda tool, one message names all that is missing and both ways out', async () => {
    const host = setUp();
    const { error } = await host.ensure(['--etcd', host.etcd('3.6.5')]);
    expect(error).toMatch(/^UserError: .*kubernetes-server 1.33.4.*redis-server.*micromamba, mamba or conda/s);
    expect(error).toMatch(/--kubernetes DIR.*--kubectl DIR.*--redis DIR/);
    expect(error).not.toContain('etcd');
  });

  test('are the ones in environment.yml and docs/reference/setup.md', () => {
    const read = (path) => readFileSync(new URL(path, root), 'utf8');
    const kinds = Object.values(PINS);
    expect(parse(read('environment.yml')).dependencies).toEqual(kinds.map((pins) => specOf(pins.at(-1))));
    const table = read('docs/reference/setup.md').replaceAll(/ +/g, ' ');
    for (const pins of kinds) {
      expect(table).toContain(`| \`${pins[0].name}\` | ${pins.map((pin) => pin.version).join(', ')} |`);
    }
  });
});

describe('programs that are pointed to', () => {
  test('need no conda tool, by options or by variables, and the newest run the management cluster', async () => {
    const host = setUp();
    const [newer, older, kubernetes] = [host.etcd('3.5.26'), host.etcd('3.5.9'), host.kubernetes('v1.35.0-eks-1')];
    const others = ['--kubernetes', kubernetes, '--kubectl', host.kubectl(), '--redis', host.redis()];
    const programs = await host.ensure(['--etcd', newer, '--etcd', 'etcd-3.5.9/bin', ...others], {
      QUORATE_ETCD_DIRS: host.etcd('3.6.0'),
    });
    expect(programs.etcd).toEqual({ '3.5.9': older, '3.5.26': newer });
    expect(programs.kubernetes).toEqual({ 'v1.35.0-eks-1': kubernetes });
    expect(programs.tools).toMatchObject({ etcdctl: `${newer}/etcdctl`, redisCli: host.at('redis/redis-cli') });
    expect(existsSync(host.at('.cache'))).toBe(false);

    const variables = {
      QUORATE_ETCD_DIRS: `${newer}:${older}`,
      QUORATE_KUBERNETES_DIRS: kubernetes,
      QUORATE_KUBECTL_DIR: host.kubectl(),
      QUORATE_REDIS_DIR: host.redis(),
    };
    expect(await host.ensure([], variables)).toEqual(programs);
  });

  test('join the cached versions, and win over the same one', async () => {
    const host = setUp();
    host.condaTool();
    const { etcd } = await host.ensure();
    const [same, other] = [host.etcd('3.4.16'), host.etcd('3.5.26')];
    const programs = await host.ensure(['--etcd', same, '--etcd', other]);
    expect(programs.etcd).toEqual({ '3.4.15': etcd['3.4.15'], '3.4.16': same, '3.5.26': other });
  });

  test.each([
    ['nowhere', /no such directory/],
    ['etcd-3.6.5', /no executable etcd or etcdctl.*such as .*etcd-3.6.5\/bin\.$/],
    ['etcd-3.6.5/bin/etcd', /not a directory.*such as .*etcd-3.6.5\/bin\.$/],
    ['half', /no executable etcdctl/],
    ['broken', /`etcd --version` failed.*wrong architecture/],
    ['etcd-latest/bin', /found no version.*etcd Version: latest/],
  ])('a wrong directory (%s) is refused before anything is installed', async (directory, fault) => {
    const host = setUp();
    host.condaTool();
    host.etcd('3.6.5');
    host.etcd('latest');
    for (const path of ['half/etcd', 'broken/etcd', 'broken/etcdctl']) {
      host.script(path, 'echo wrong architecture >&2; exit 1');
    }
    const { error } = await host.ensure([], { QUORATE_ETCD_DIRS: directory });
    expect(error).toContain(`UserError: QUORATE_ETCD_DIRS ${directory}: `);
    expect(error).toMatch(fault);
    expect(host.installed()).toEqual([]);
  });
});
