// Does the set-up that must come before any TypeScript can run, and prints the Node to run it with.
import { fileURLToPath } from 'node:url';
import { ensureDependencies } from './dependencies.js';
import { findNode } from './find-node.js';
import { SetupError } from './setup-error.js';

// A signal that is sent only to the launcher ends that shell and never reaches this process, so exit when the parent
// does.
const launcher = process.ppid;
setInterval(() => process.ppid === launcher || process.kill(process.pid, 'SIGTERM'), 200).unref();

try {
  const node = await findNode();
  const development = process.argv.includes('--development');
  await ensureDependencies(fileURLToPath(new URL('../..', import.meta.url)), { development });
  process.stdout.write(node);
} catch (error) {
  if (!(error instanceof SetupError)) throw error;
  process.stderr.write(`quorate: ${error.message}\n`);
  process.exitCode = 1;
}
