// Usage: test.ts PROJECT,PROJECT… [vitest arguments]. Installs the programs first, so that no test's time limit
// covers a download, then becomes vitest.
import { fileURLToPath } from 'node:url';
import { UserError } from '../lib/process/errors.ts';
import { ensurePrograms } from '../tools/sandbox/programs/programs.ts';

const [defaults = '', ...args] = process.argv.slice(2);

try {
  await ensurePrograms();
} catch (error) {
  if (!(error instanceof UserError)) throw error;
  process.stderr.write(`quorate: ${error.message}\n`);
  process.exit(1);
}

// Vitest adds up its --project options, so the defaults must make way for a person's choice to narrow the run.
const chosen = args.some((arg) => /^(--project|-p)(=|$)/.test(arg));
const projects = chosen ? [] : defaults.split(',').map((name) => `--project=${name}`);
const vitest = fileURLToPath(new URL('../node_modules/vitest/vitest.mjs', import.meta.url));
if (process.execve === undefined) throw new Error('The tests need Linux.');
process.execve(process.execPath, [process.execPath, vitest, 'run', ...projects, ...args], process.env);
