import { spawnSync } from 'node:child_process';
import { expect } from 'vitest';

/** conda-forge's prometheus has no promtool, so this is the one tool that the tests don't install. */
export function promtool(args, input?) {
  const { error, status, stdout, stderr } = spawnSync('promtool', args, { input, encoding: 'utf8', timeout: 60_000 });
  if (error) throw new Error("These tests need promtool on PATH. Debian's prometheus package has it.", { cause: error });
  expect(status, stdout + stderr).toBe(0);
}
