import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdtempSync, readFileSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import { expect, test } from 'vitest';

const page = readFileSync('docs/tutorial.md', 'utf8');
// A `text` block directly after a shell block holds lines that the shell block prints.
const blocks = [...page.matchAll(/^```sh\n(.*?)^```\n(?:\n```text\n(.*?)\n```$)?/gms)];
const SEPARATOR = '--- end of block ---';
const STOP_ON_FAILURE = `trap 'test $? = 0 || quorate sandbox down --dir "$SANDBOX"' EXIT\n`;

test("the tutorial's commands work as they are written, and print what it shows", { timeout: 1_200_000 }, async () => {
  const temporary = mkdtempSync(join(tmpdir(), 'quorate-test-'));
  const script = STOP_ON_FAILURE + blocks.map(([, commands]) => `${commands}echo '${SEPARATOR}'\n`).join('');
  const shell = spawn('bash', ['--norc', '-euo', 'pipefail', '-c', script], {
    env: { ...process.env, TMPDIR: temporary, KUBECACHEDIR: join(temporary, 'kubectl') },
    stdio: ['ignore', 'pipe', 'pipe'],
  });
  const [stdout, stderr, [code]] = await Promise.all([text(shell.stdout), text(shell.stderr), once(shell, 'exit')]);
  expect(code, `${stdout}\n${stderr}\nThe sandbox's logs are in ${temporary}`).toBe(0);

  const printed = stdout.split(SEPARATOR).map((output) => output.split('\n'));
  const shown = blocks.flatMap(([, , lines], index) => lines?.split('\n').map((line) => [line, index]) ?? []);
  expect(shown).not.toEqual([]);
  for (const [line, index] of shown) expect(printed[index]).toContain(line);

  rmSync(temporary, { recursive: true });
});
