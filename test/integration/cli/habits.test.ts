import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import { describe, expect, test, vi } from 'vitest';
import { KubeError } from '../../../lib/kube/api.ts';
import { loadUserKubeConfig } from '../../../lib/kube/config.ts';
import { poll } from '../../../services/cli/actions/poll.ts';
import { withCommandFirst } from '../../../services/cli/commands/user-commands.ts';
import {
  api,
  ESCAPES,
  EXIT_ROWS,
  failure,
  file,
  MANUAL,
  program,
  quorate,
  ROOT,
  serve,
} from '../../support/programs/cli-fixture.ts';

describe("kubectl's conventions", () => {
  const context = (name, namespace) => ({ name, context: { cluster: 'test', user: 'test', namespace } });

  test('the namespace comes from -n, else from the context, and the first file wins', async () => {
    await serve('cp=1');
    const first = file('first', { 'current-context': 'a', contexts: [context('a', 'one'), context('b')] });
    const second = file('second', { 'current-context': 'b', contexts: [context('a', 'two')] });
    vi.stubEnv('KUBECONFIG', [join(api.dir, 'absent'), file('empty'), first, second, api.kubeconfig].join(':'));
    expect(await quorate('status')).toEqual({ code: 0, stdout: '', stderr: 'No clusters in namespace one.\n' });
    const flagged = ['status --context b', '-n default status', '--context=b status demo', 'status demo -A'];
    for (const line of [...flagged, 'rollout -ndefault status demo'])
      expect((await quorate(line)).stdout).toMatch(/ettled/);
    expect(await quorate('status --context c')).toEqual(failure(/no usable context "c".*one of: a, b/));
  });

  test('the home directory comes last', () => {
    vi.stubEnv('KUBECONFIG', '');
    expect(() => loadUserKubeConfig()).toThrow(`There is no kubeconfig at ${api.dir}/.kube/config`);
    mkdirSync(join(api.dir, '.kube'));
    writeFileSync(join(api.dir, '.kube/config'), readFileSync(api.kubeconfig));
    expect(loadUserKubeConfig().currentContext).toBe('test@test');
  });

  test.each([
    ['status absent', /runs no cluster "absent" in namespace default/],
    ['rollout pause absent', /runs no cluster "absent"/],
    ['kubeconfig absent', /runs no cluster "absent"/],
    ['status a/b', /must be a name/],
    ['status -o wide', /json, yaml/],
    ['rollout status demo --timeout 30', /with a unit/],
    ['plan', /--filename/],
    ['plan -f absent.yaml', /absent.yaml/],
    ['status --kubeconfig absent', /absent does not exist/],
    [`status --kubeconfig ${api.dir}/tls.key`, /tls.key (is not a valid kubeconfig|has no current context).$/],
  ])('%s', async (line, message) => {
    await serve('cp=1');
    expect(await quorate(line)).toEqual(failure(message));
  });

  test.each([
    [new KubeError(401, '', 'Unauthorized'), /refuses the credentials of the context "test@test"/],
    [
      new KubeError(404, 'NotFound', 'the server could not find the requested resource'),
      /Is it the management cluster/,
    ],
  ])('%s is explained', async (error, message) => {
    api.before = () => Promise.reject(error);
    expect(await quorate('status')).toEqual(failure(message));
  });

  test('a poll whose first read fails does not wait', async () => {
    await expect(poll(() => Promise.reject(new Error('refused'))).next()).rejects.toThrow('refused');
  });

  test('the process prints an error as one line without control characters', async () => {
    api.before = () => Promise.reject(new KubeError(403, 'Forbidden', `forbidden ${ESCAPES}`));
    const args = [join(ROOT, 'services/cli/main.ts'), '--kubeconfig', api.kubeconfig, 'status'];
    const child = spawn(process.execPath, args, { env: {} });
    const [stderr, [code]] = await Promise.all([text(child.stderr), once(child, 'close')]);
    expect({ code, stderr }).toEqual({
      code: 1,
      stderr: expect.stringMatching(/^quorate: forbidden \\u001b[ -~]*\n$/),
    });
  });
});

describe('the manual', () => {
  const commands = program().commands.flatMap((it) => (it.options.length > 0 ? [it, ...it.commands] : it.commands));
  const nameOf = (command) => `${command.parent.name()} ${command.name()}`.replace('quorate ', '');

  test('has a section for each command, which names its flags', () => {
    const [general, ...sections] = MANUAL.split(/^## /m);
    expect(sections.map((it) => it.split('\n')[0])).toEqual([...commands.map(nameOf), 'Exit codes']);
    commands.forEach(({ options }, index) => {
      for (const { long } of options) expect(general + sections[index]).toMatch(new RegExp(`[\` ]${long}[\` ]`));
    });
  });

  test('lists the exit codes that --help does', () => {
    const helped = commands.flatMap((command) => {
      let help = '';
      command.configureOutput({ writeOut: (chunk) => (help += chunk) }).outputHelp();
      expect(help).toContain(`Examples:\n  quorate ${nameOf(command)} `);
      return [...help.matchAll(/^ {2}([2-9]) {2}(.+)$/gm)].map(([, code, meaning]) => [nameOf(command), code, meaning]);
    });
    expect(EXIT_ROWS).toEqual(helped);
  });
});

test.each([
  ['--context prod restore demo --context staging', 'restore --context prod demo --context staging'],
  ['-n a rollout --namespace=b pause demo', 'rollout pause -n a --namespace=b demo'],
])('flags before the command keep their order, so that the last one wins: %s', (given, moved) => {
  expect(withCommandFirst(given.split(' ')).join(' ')).toBe(moved);
});
