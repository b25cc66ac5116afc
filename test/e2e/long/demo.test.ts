import { execFile, spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdtempSync, readdirSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import { promisify } from 'node:util';
import { expect, test } from 'vitest';
import { inspectProcess } from '../../../tools/sandbox/processes/proc.ts';
import { sandboxProcesses } from '../../../tools/sandbox/sandbox.ts';
import { plainNames } from '../../../tools/simulator/cluster/plain-names.ts';

// `npm run test:package` runs the demo to its end.

test.for(['Installing the CRDs', 'Add demo-etcd-2 as a learner'])(
  'Ctrl-C at "%s" ends the demo, and leaves no process and no file',
  async (moment, { onTestFinished }) => {
    const temporary = mkdtempSync(join(tmpdir(), 'quorate-test-'));
    onTestFinished(() => rmSync(temporary, { recursive: true, force: true }));
    const demo = spawn('bin/quorate', ['sandbox', 'demo'], { env: { ...process.env, TMPDIR: temporary } });
    const exit = once(demo, 'exit');
    for await (const line of createInterface({ input: demo.stdout })) if (plainNames(line).includes(moment)) break;
    demo.stdout.resume();

    const running = sandboxProcesses(join(temporary, readdirSync(temporary)[0]));
    expect(running.map(({ role }) => role)).toContain('kube-apiserver');
    demo.kill('SIGINT');
    expect(await exit).toEqual([1, null]);
    expect(running.filter(({ pid }) => inspectProcess(pid)?.alive)).toEqual([]);
    expect(readdirSync(temporary)).toEqual([]);
  },
);

test('a version that no machine could boot is refused before anything starts', async () => {
  await expect(promisify(execFile)('bin/quorate', ['sandbox', 'demo', '--to-etcd', '3.4.99'])).rejects.toMatchObject({
    code: 1,
    stdout: '',
    stderr: expect.stringMatching(/^quorate: etcd 3\.4\.99 is not in this sandbox, which has .*--etcd/),
  });
});
